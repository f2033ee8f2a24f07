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

#[test]
#[ignore = "needs clang++: run tests/run-system"]
fn the_sanitizer_tells_wrong_kernels_from_right_ones() {
    crate::sanitizer_tables::each_mistake_is_named("clang++");
    crate::sanitizer_tables::right_kernels_pass("clang++");
}
