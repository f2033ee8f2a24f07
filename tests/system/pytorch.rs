//! PyTorch under `moonwarp launch`. Its store listens on every interface, so each test runs in a
//! network namespace that has only loopback.

use std::process::Command;

use crate::support::{Run, Scratch, project};

/// Runs a shell script in which `launch FLAGS` starts the PyTorch program.
fn isolated(scratch: &Scratch, script: &str) -> Run {
    let mut command = Command::new(project("tests/loopback-only"));
    let launch =
        r#"launch() { "$MOONWARP" launch --timeout 10m "$@" -- "$PYTHON" "$PROGRAM" fault; }"#;
    command.args(["sh", "-ec", &format!("{launch}\n{script}")]).current_dir(scratch.path(""));
    command.env("MOONWARP", env!("CARGO_BIN_EXE_moonwarp"));
    command.env("PYTHON", project("target/system-parts/pytorch/bin/python"));
    command.env("CONDA_PREFIX", project("target/system-parts/pytorch")).env_remove("VIRTUAL_ENV");
    command.env("PROGRAM", project("tests/system/all_reduce.py"));
    Run::of(command.env("GLOO_SOCKET_IFNAME", "lo").env("CUDA_VISIBLE_DEVICES", ""))
}

fn assert_four_ranks_agree(run: Run) {
    (0..4).fold(run.succeeds(), |run, rank| {
        run.prints(&format!("[{rank}] rank {rank} of 4 has 10\n"))
    });
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn four_ranks_all_reduce() {
    assert_four_ranks_agree(isolated(&Scratch::new(), "launch -n 4"));
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn a_restart_recovers_from_a_rank_that_dies_once() {
    let scratch = Scratch::new();
    scratch.write("fault", "");
    assert_four_ranks_agree(isolated(&scratch, "launch -n 4 --restarts 1").warns("restart 1 of 1"));
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn two_launchers_make_one_job() {
    let script = "launch -n 2 --nnodes 2 --node-rank 1 >second &
        launch -n 2 --nnodes 2 --node-rank 0; wait $!; cat second";
    assert_four_ranks_agree(isolated(&Scratch::new(), script));
}

/// Set MOONWARP_RECOVERIES to try it more often.
#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn ddp_recovers_from_a_crash_a_hang_and_a_lost_node_and_saves_on_sigterm() {
    for trial in 1..=std::env::var("MOONWARP_RECOVERIES").map_or(1, |it| it.parse().unwrap()) {
        let [script, train] =
            ["recovery.sh", "train.py"].map(|it| project("tests/system").join(it));
        let line = format!("TRAIN={train:?} sh -e {script:?} {}", trial % 2);
        let run = isolated(&Scratch::new(), &line)
            .succeeds()
            .prints("    [rank1]: ValueError: a planted crash");
        run.prints("it stalled")
            .prints("Python's stacks in rank 0")
            .prints("saved on SIGTERM")
            .prints("exit 143");
    }
}

#[test]
#[ignore = "needs PyTorch: run tests/run-system"]
fn workers_get_the_arguments_and_ranks_that_torchrun_gives() {
    let show = "import os, sys
names = 'RANK LOCAL_RANK WORLD_SIZE LOCAL_WORLD_SIZE GROUP_RANK GROUP_WORLD_SIZE ROLE_NAME ROLE_RANK \
    ROLE_WORLD_SIZE TORCHELASTIC_RESTART_COUNT TORCHELASTIC_MAX_RESTARTS TORCHELASTIC_SIGNALS_TO_HANDLE \
    OMP_NUM_THREADS'.split()
seen = [os.environ.get(name) for name in names], 'TORCHELASTIC_ERROR_FILE' in os.environ
open('seen' + os.environ['RANK'], 'w').write(f'{sys.executable} {sys.argv[1:]} {seen}\\n'.replace('python3.12', 'python').replace('python3', 'python'))";
    for line in include_str!("torchrun-lines.txt").lines().filter(|line| !line.starts_with('#')) {
        let has_two = ["nodes 2", "nodes=2", "nodes=1:2"].iter().any(|flag| line.contains(flag));
        let [theirs, ours] = ["torchrun", "$MOONWARP launch"].map(|launcher| {
            let scratch = Scratch::new();
            scratch.write("show.py", show);
            let node =
                |rank| format!("{launcher} {} >&2", line.replace("NODE", rank).replace('$', "\\$"));
            let second = if has_two { node("1") } else { "true".into() };
            let script = format!(
                "export TMPDIR=$PWD PATH=${{PYTHON%/*}}:$PATH; {second} & {}; wait; cat seen*",
                node("0")
            );
            isolated(&scratch, &script).succeeds().stdout
        });
        assert_eq!(ours, theirs, "{line}");
    }
}
