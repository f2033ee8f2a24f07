//! The harness's own kernels. `buffer.cu` does all bulk work on buffers, on either kind of device.

use std::path::PathBuf;

use crate::compile::{self, Compilation, KernelSpec, Origin, Target};
use crate::model::Result;

fn start_compiling(source: &str, name: &str, target: Target) -> Result<Compilation> {
    let mut spec = KernelSpec::new(Origin::Text { source: source.into(), directory: "/".into() });
    spec.name = Some(name.into());
    compile::start(&spec, target)
}

pub(super) fn compile_buffer_kernel(target: Target) -> Result<Compilation> {
    start_compiling(include_str!("buffer.cu"), "moonwarp_buffer", target)
}

/// Starts what a new worker will need, and returns the image of `timing.cu` for a GPU.
pub(super) fn compile_ahead(target: Target) -> Result<Option<PathBuf>> {
    if target == Target::Cpu {
        return Ok(None);
    }
    let timing = start_compiling(include_str!("timing.cu"), "moonwarp_gate", target)?;
    compile_buffer_kernel(target)?;
    Ok(Some(timing.wait()?.image.clone()))
}
