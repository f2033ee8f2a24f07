//! The example spec, changed copies of it, and what running a spec gives.

use std::ffi::OsStr;

use serde_json::Value;

use super::{Run, Scratch};

pub const SAXPY: &str = include_str!("../../specs/saxpy.toml");

/// A folder with the example's kernel, and `spec` as `s.toml`.
pub fn folder_with(spec: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("kernels/saxpy.cu", include_str!("../../../scripts/kernels/saxpy.cu"));
    scratch.write("s.toml", spec);
    scratch
}

#[track_caller]
pub fn saxpy_with(old: &str, new: &str) -> String {
    assert!(SAXPY.contains(old), "the example has no {old:?}");
    SAXPY.replacen(old, new, 1)
}

/// Checks the answers of a spec or script, and returns its JSON.
#[track_caller]
pub fn results(scratch: &Scratch, file: impl AsRef<OsStr>, flags: &[&str]) -> Value {
    let mut command = scratch.command([file]);
    command.args(["--verify-only", "--json", "out.json"]).args(flags);
    Run::of(&mut command).succeeds();
    serde_json::from_str(&scratch.read("out.json")).unwrap()
}

/// Each as "benchmark, axes with their types, status".
pub fn states(results: &Value) -> Vec<String> {
    let benchmarks = results["benchmarks"].as_array().unwrap().iter();
    let states = benchmarks.flat_map(|benchmark| {
        benchmark["states"].as_array().unwrap().iter().map(|state| {
            let status = state["status"].as_str().unwrap();
            format!("{} {} {} {status}", benchmark["name"], state["name"], state["axis_values"])
        })
    });
    states.collect()
}
