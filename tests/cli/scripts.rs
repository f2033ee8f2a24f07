//! Every conformance script and example runs, on `cpu`.

use std::path::PathBuf;

use crate::support::{Scratch, project};

pub fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(project(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    files.sort();
    assert!(!files.is_empty(), "{folder} has no .{extension} file");
    files
}

fn all_succeed(folder: &str) {
    let failures: Vec<String> = (files_in(folder, "lua").iter())
        .map(|script| {
            (script, Scratch::new().run([script.as_os_str(), "--cpu-devices=2".as_ref()]))
        })
        .filter(|(_, run)| run.code != 0)
        .map(|(script, run)| {
            format!("{} exited {}:\n{}{}", script.display(), run.code, run.stdout, run.stderr)
        })
        .collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn conformance_scripts_pass() {
    all_succeed("tests/lua");
}

#[test]
fn examples_run() {
    all_succeed("scripts");
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn examples_compile_for_ampere_and_hopper() {
    let examples = [files_in("scripts", "lua"), files_in("configs", "toml")].concat();
    for example in examples.iter().filter(|example| example.file_stem().unwrap() != "plan") {
        for arch in ["sm_80", "sm_90"] {
            Scratch::new()
                .run(["check", example.to_str().unwrap(), "--arch", arch])
                .succeeds()
                .prints(arch);
        }
    }
}
