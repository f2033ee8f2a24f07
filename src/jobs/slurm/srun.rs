//! The srun that starts one moonwarp on each node, with all of the job's CPUs there.

use std::ffi::OsString;
use std::process::Command;

/// With any of these, srun gives a task only its share of the CPUs and ignores or refuses `--whole`.
/// sbatch and salloc export them, and from Slurm 23.11 on srun reads the first two.
const TASK_LIMITS: [&str; 5] = [
    "SLURM_CPUS_PER_TASK",
    "SLURM_TRES_PER_TASK",
    "SLURM_CPUS_PER_GPU",
    "SLURM_EXACT",
    "SRUN_CPUS_PER_TASK",
];

/// The prefix of a limit's name while it passes srun, which keeps `SLURM_` variables even under
/// `--export=NONE`.
const SET_ASIDE: &str = "SLURM_MOONWARP_";

pub fn variable_name(number: usize) -> String {
    format!("{SET_ASIDE}ENV_{number}")
}

/// The `NAME=VALUE` of each `--env` that the moonwarp which ran srun was given.
pub fn variables_from_srun() -> impl Iterator<Item = OsString> {
    (0..).map(variable_name).map_while(std::env::var_os)
}

pub fn words(nodes: usize) -> Vec<OsString> {
    let words = format!(
        "srun --nodes={nodes} --ntasks={nodes} --ntasks-per-node=1 --whole --kill-on-bad-exit=0"
    );
    words.split(' ').map(Into::into).collect()
}

pub fn command(nodes: usize) -> Command {
    let words = words(nodes);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    for name in TASK_LIMITS {
        if let Some(value) = std::env::var_os(name) {
            command.env_remove(name).env(format!("{SET_ASIDE}{name}"), value);
        }
    }
    command
}

/// The lines of a batch script that set the limits aside, as `command` does.
pub fn script_preamble() -> String {
    let names = TASK_LIMITS.join(" ");
    format!(
        "for name in {names}; do\n    \
         [[ -n ${{!name}} ]] && export \"{SET_ASIDE}$name=${{!name}}\"\n    \
         unset \"$name\"\n\
         done\n"
    )
}

/// The changes that give a worker the limits back, since programs size their thread pools by them.
pub fn restored_limits() -> impl Iterator<Item = (String, Option<OsString>)> {
    let restore = |name: &str| {
        let aside = format!("{SET_ASIDE}{name}");
        let value = std::env::var_os(&aside)?;
        Some([(name.into(), Some(value)), (aside, None)])
    };
    // A launch by a worker must not take these for its own.
    let passed = (0..variables_from_srun().count()).map(|number| (variable_name(number), None));
    TASK_LIMITS.into_iter().filter_map(restore).flatten().chain(passed)
}
