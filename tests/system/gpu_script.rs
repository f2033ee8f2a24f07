//! `benches/gpu/run.py`, as far as it goes with no GPU.

use std::process::Command;

use crate::support::{Run, Scratch, project};

#[test]
#[ignore = "slow: run tests/run-system"]
fn the_script_for_a_gpu_machine_finds_the_faults_on_cpu() {
    let scratch = Scratch::new();
    let moonwarp = scratch.command([""; 0]);
    let mut script = Command::new("python3");
    script.arg("-B").arg(project("benches/gpu/run.py")).arg(scratch.path("out"));
    script.args(["faults", "--cpu", "--moonwarp"]).arg(moonwarp.get_program());
    script.envs(moonwarp.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Run::of(&mut script).succeeds().prints("passed    selftest");
}
