//! The crate's archive builds, and its binary works with no checkout in reach.

use std::process::Command;

use crate::support::{Run, Scratch, project};

#[test]
#[ignore = "builds the crate again: run tests/run-system"]
fn a_binary_installed_from_the_package_runs_what_init_writes() {
    let scratch = Scratch::new();
    let name = concat!("moonwarp-", env!("CARGO_PKG_VERSION"));
    // A target folder of its own, kept between runs: the one in use is locked, and has the binary under test.
    let target = project("target/install");
    if !target.exists() {
        // The dependencies are the same, and need not be built again.
        std::fs::create_dir_all(target.join("debug")).unwrap();
        let built = ["deps", "build", ".fingerprint"].map(|it| project("target/debug").join(it));
        Run::of(Command::new("cp").arg("-a").args(built).arg(target.join("debug"))).succeeds();
    }
    let cargo = |args: &[&str], folder| {
        Run::of(
            Command::new(env!("CARGO"))
                .args(args)
                .env("CARGO_TARGET_DIR", &target)
                .current_dir(folder),
        )
        .succeeds()
    };
    cargo(&["package", "--locked", "--no-verify", "--allow-dirty"], project(""));
    let archive = target.join(format!("package/{name}.crate"));
    Run::of(Command::new("tar").arg("-xmf").arg(archive).current_dir(scratch.path(""))).succeeds();
    cargo(
        &["install", "--locked", "--debug", "--path", name, "--root", "prefix"],
        scratch.path(""),
    );
    std::fs::remove_dir_all(scratch.path(name)).unwrap();

    let installed = |args: &[&str]| {
        let mut command = Command::new(scratch.path("prefix/bin/moonwarp"));
        command
            .args(args)
            .current_dir(scratch.path(""))
            .env("MOONWARP_CACHE_DIR", scratch.path("cache"));
        Run::of(command.env("CUDA_VISIBLE_DEVICES", "")).succeeds()
    };
    installed(&["init"]);
    let written = std::fs::read_dir(scratch.path(""))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let runnable: Vec<_> =
        written.filter(|name| name.ends_with(".lua") || name.ends_with(".toml")).collect();
    assert_eq!(runnable.len(), 2, "{runnable:?}");
    runnable.iter().for_each(|file| drop(installed(&[file]).prints("CPU Time")));
    installed(&["doctor"])
        .prints("Python calls need the worker's library, and libmoonwarp.so was not found");
}

#[test]
#[ignore = "takes minutes: run tests/run-system"]
fn the_script_for_a_gpu_machine_runs_the_examples_and_faults_on_cpu() {
    let scratch = Scratch::new();
    let moonwarp = scratch.command([""; 0]);
    let mut script = Command::new("python3");
    script.arg("-B").arg(project("benches/gpu/run.py")).arg(scratch.path("out"));
    script.args(["examples", "faults", "--cpu", "--moonwarp"]).arg(moonwarp.get_program());
    script.envs(moonwarp.get_envs().filter_map(|(name, value)| Some((name, value?))));
    Run::of(&mut script).succeeds().prints("passed    selftest");
}
