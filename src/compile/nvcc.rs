//! Compiling the untouched file with nvcc.

use std::path::Path;

use super::job::Job;
use super::{CompiledKernel, toolkit};
use crate::model::Result;

pub fn describe(driver_version: Option<u32>) -> Result<String> {
    Ok(toolkit::nvcc(driver_version)?.display().to_string())
}

pub fn compile(_: &Job, _: &Path) -> Result<CompiledKernel> {
    bail!(Compile, "nvcc cannot be used yet")
}
