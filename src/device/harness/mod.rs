//! The harness's own kernels. `buffer.cu` does all bulk work on buffers, on either kind of device.

mod job;

use std::path::PathBuf;

pub(super) use self::job::{BufferJob, MAX_GATHERED, Operation, Scratch, Tally, word};
use super::handle::Device;
use crate::compile::{self, Compilation, KernelSpec, Origin};
use crate::model::Result;

fn start_compiling(source: &str, name: &str, device: &Device) -> Result<Compilation> {
    let mut spec = KernelSpec::new(Origin::Text { source: source.into(), directory: "/".into() });
    spec.name = Some(name.into());
    compile::start(&spec, device.target()?)
}

fn compile_buffer_kernel(device: &Device) -> Result<Compilation> {
    start_compiling(include_str!("buffer.cu"), "moonwarp_buffer", device)
}

/// Starts what a new worker will need, and returns the image of `timing.cu` for a GPU.
pub(super) fn compile_ahead(device: &Device) -> Result<Option<PathBuf>> {
    if !device.id().is_gpu() {
        return Ok(None);
    }
    let timing = start_compiling(include_str!("timing.cu"), "moonwarp_gate", device)?;
    compile_buffer_kernel(device)?;
    Ok(Some(timing.wait()?.image.clone()))
}
