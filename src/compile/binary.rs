//! `.ptx` and `.cubin` files.

use std::path::Path;

use super::job::Job;
use super::{CompiledKernel, KernelName};
use crate::model::Result;

pub fn kernel_names(file: &str, _: &[u8]) -> Result<Vec<KernelName>> {
    bail!(Compile, "{file}: compiled files cannot be loaded yet")
}

pub fn load(job: &Job, _: &[u8], _: &Path) -> Result<CompiledKernel> {
    bail!(Compile, "{}: compiled files cannot be loaded yet", job.sources.name())
}
