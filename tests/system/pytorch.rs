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
