//! Compiling kernels through `moonwarp check`, and reading what it prints.

use serde_json::{Value, json};

use super::{Run, Scratch};

pub const GPU: &[&str] = &["--arch=sm_90", "--compiler=nvrtc"];
pub const CPU: &[&str] = &["--arch=cpu"];

/// Each function takes the flags for a target, and becomes a test for each.
macro_rules! on_both_targets {
    ($(fn $name:ident($target:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn test($target: &[&str]) $body

            #[test]
            fn cpu() {
                test(CPU);
            }

            #[test]
            #[ignore = "needs NVRTC: run tests/run"]
            fn nvrtc() {
                test(GPU);
            }
        }
    )*};
}
pub(crate) use on_both_targets;

pub fn check(scratch: &Scratch, file: &str, target: &[&str], more: &[&str]) -> Run {
    scratch.run(["check", file, "--json"].iter().chain(target).chain(more))
}

pub fn check_text(source: impl AsRef<[u8]>, target: &[&str], more: &[&str]) -> Run {
    let scratch = Scratch::new();
    scratch.write("k.cu", source);
    check(&scratch, "k.cu", target, more)
}

#[track_caller]
pub fn kernels(run: Run) -> Vec<Value> {
    serde_json::from_str(&run.succeeds().stdout).unwrap()
}

#[track_caller]
pub fn kernel(run: Run) -> Value {
    let [only] = kernels(run).try_into().unwrap();
    only
}

/// One field of each parameter.
pub fn each(kernel: &Value, field: &str) -> Value {
    kernel["parameters"].as_array().unwrap().iter().map(|each| each[field].clone()).collect()
}

pub fn pointer(element: impl Into<Value>, is_const: bool) -> Value {
    json!({"Pointer": {"element": element.into(), "is_const": is_const}})
}
