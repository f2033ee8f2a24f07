//! benches/gpu/run.py keeps what it sees, and its exit code tells what went wrong.

use std::process::Command;

use crate::support::standin::Standin;
use crate::support::{Run, Scratch, project};

/// Runs it into `out`, with the stand-in as its driver. `-E -S` hides any installed peer.
fn run(scratch: &Scratch, settings: &str, words: &str) -> Run {
    let moonwarp = Standin::new(scratch, settings).command([""; 0]);
    let mut script = Command::new("python3");
    script.args(["-B", "-E", "-S"]).arg(project("benches/gpu/run.py")).arg(scratch.path("out"));
    script.args(words.split(' ')).arg("--moonwarp").arg(moonwarp.get_program());
    for (name, value) in moonwarp.get_envs() {
        match value {
            Some(value) => script.env(name, value),
            None => script.env_remove(name),
        };
    }
    Run::of(&mut script)
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_series_is_kept_in_nanoseconds_and_marked_as_not_a_gpus() {
    let scratch = Scratch::new();
    let first = run(&scratch, "tick=1024ns l2=4MiB", "timer flush").succeeds();
    let first = first.prints("NOT A GPU").prints("the timer's step: 1.024 us");
    assert_eq!(scratch.read("out/summary.txt").trim(), first.stdout.trim());
    let series = scratch.read("out/timer.not-a-gpu/series/spin-16us.txt");
    assert_eq!(series.lines().filter(|line| ["17408", "18432"].contains(line)).count(), 1000);
    run(&scratch, "", "timer").exits(2).warns("holds an earlier run");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_missed_target_a_timeout_and_a_missing_peer_each_have_their_code() {
    run(&Scratch::new(), "tick=2048ns", "timer").exits(3).prints("MISSED    the timer's step");
    run(&Scratch::new(), "tick=2048ns sm=100", "timer").succeeds();
    run(&Scratch::new(), "realtime=1 scale=1000", "timer --seconds 3").exits(4).prints("TIMEOUT");
    run(&Scratch::new(), "", "sweep").exits(5).prints("MISSING   nvbench");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn a_failure_costs_only_its_own_finding() {
    let run = run(&Scratch::new(), "fail=cuLaunchKernelEx:1", "timer features").exits(1);
    run.prints("FAILED    cooperative").prints("passed    two_streams").prints("timer: 4 measured");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn what_a_device_cannot_do_is_not_passed() {
    let on = |settings, words| run(&Scratch::new(), settings, words).succeeds();
    on("sm=80", "features").prints("cannot    tma: it needs sm_90");
    on("sm=90", "features").prints("cannot    tma_in_struct: launched");
    on("", "features --cpu").prints("NOT A GPU").prints("passed    large_stack");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn intervals_are_counted_against_long_series() {
    let scratch = Scratch::new();
    let run = run(&scratch, "noise=0.003", "intervals --seconds 60");
    // How many trials fit the time, and so the verdict, depends on this machine.
    assert!(!run.stdout.contains("FAILED"), "{}", run.stdout);
    assert!(scratch.read("out/intervals.not-a-gpu/coverage.md").contains("rounds-5, matmul-512"));
    assert!(!scratch.read("out/intervals.not-a-gpu/series/copy-16MiB-after.txt").is_empty());
}

#[test]
#[ignore = "needs nvcc: run tests/run"]
fn calls_are_tried_on_each_kind_of_stream() {
    let run = run(&Scratch::new(), "", "calls").succeeds();
    run.prints("passed    stream: side")
        .prints("passed    stream: waiting")
        .prints("cannot    cublas");
}
