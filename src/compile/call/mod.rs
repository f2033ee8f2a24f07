//! From a host function to a shared library with one entry, which `headers/call.h` makes.

mod cpu;
mod entry;
mod explain;
mod gpu;
mod launches;
mod link;
mod shared_object;

use std::path::Path;

pub use self::shared_object::importer;
use super::request::CompileRequest;
use super::{CompiledKernel, Target};
use crate::model::Result;

pub fn compile(job: &CompileRequest, work: &Path) -> Result<CompiledKernel> {
    match job.target {
        _ if job.sources.image.is_some() => {
            bail!(Value, "{} has only kernels; launch one with gpu.kernel", job.sources.name())
        }
        Target::Cpu => cpu::compile(job, work),
        Target::Cuda { .. } => gpu::compile(job, work),
    }
}
