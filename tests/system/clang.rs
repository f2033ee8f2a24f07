//! The `cpu` device with clang++ in place of g++.

use crate::support::{Run, Scratch, project};

#[test]
#[ignore = "needs clang++: run tests/run-system"]
fn blocks_and_warps_conform() {
    let scratch = Scratch::new();
    for script in ["tests/lua/cpu_blocks.lua", "tests/lua/cpu_warps.lua"] {
        let mut run = scratch.command([project(script).to_str().unwrap(), "-d", "cpu"]);
        Run::of(run.env("CXX", "clang++")).succeeds();
    }
}
