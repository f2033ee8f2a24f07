//! Scripts that launch the kernels which the stand-in driver acts out.

use super::standin::{Standin, Traced};
use super::{Run, project};

/// A script in which `kernel(name)` gives one of the kernels that the stand-in acts out.
pub fn with_kernels(script: &str) -> String {
    let file = project("tests/standin/kernels.cu");
    format!(
        "local function kernel(name) return gpu.kernel {{ file = {file:?}, name = name }} end \
         local one = {{ grid = 1, block = 1 }} \
         local function us(seconds) return ('%.1f'):format(seconds * 1e6) end {script}"
    )
}

/// Prints `report`, Lua code over `row`, for a benchmark whose function is `body`.
pub fn measured(standin: &Standin, body: &str, report: &str, flags: &[&str]) -> Run {
    let script = format!(
        "local spin = kernel 'spin' \
         bench.register(function(state) {body} end) \
         for _, row in ipairs(bench.run_all_benchmarks()) do print(row.reason, {report}) end"
    );
    standin.script(&with_kernels(&script), flags)
}

pub const SPIN_100: &str = "state:exec(function() spin:launch(one, 98000) end)";
pub const NOTES: &str = "table.concat(row.notes, ' ')";

pub fn label(operation: &Traced) -> &str {
    if operation.kind == "kernel" { &operation.name } else { &operation.kind }
}
