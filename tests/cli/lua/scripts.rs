//! Every conformance script and example runs, on `cpu`.

use std::path::Path;

use crate::support::{Scratch, files_in, project};

#[track_caller]
fn succeeds(script: &Path) {
    let run = Scratch::new().run([script.as_os_str(), "--cpu-devices=2".as_ref()]);
    assert_eq!(run.code, 0, "{}:\n{}{}", script.display(), run.stdout, run.stderr);
}

macro_rules! conformance_scripts {
    ($($name:ident)+) => {
        $(#[test]
        fn $name() {
            succeeds(&project(concat!("tests/lua/", stringify!($name), ".lua")));
        })+

        #[test]
        fn every_conformance_script_is_a_test() {
            let listed = [$(project(concat!("tests/lua/", stringify!($name), ".lua"))),+];
            assert_eq!(files_in("tests/lua", "lua"), listed);
        }
    };
}

conformance_scripts! {
    benchmarks buffers checking cpu_arithmetic cpu_blocks cpu_warps devices float8 json kernels
    mistakes proc search shared_variables structs timed_runs timer tolerances unsigned
}

#[test]
fn examples_run() {
    files_in("scripts", "lua").iter().for_each(|example| succeeds(example));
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
