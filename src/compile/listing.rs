//! What a file holds, before any kernel is chosen.

use std::path::PathBuf;

use super::choice::names_in;
use super::options::Options;
use super::sources::{MAIN, Sources};
use super::{KernelName, KernelSpec, binary};
use crate::model::Result;

/// The kernels that a file and its local headers define, in their order.
pub fn kernel_names(spec: &KernelSpec) -> Result<Vec<KernelName>> {
    let options = Options::of(spec)?;
    let sources = Sources::current(spec, &options)?;
    match &sources.image {
        Some(image) => binary::kernel_names(sources.name(), image),
        None => Ok(names_in(&super::unit::outline(&sources, &options))),
    }
}

/// The GPU that a `.ptx` or `.cubin` file was compiled for.
pub fn arch_of_compiled_file(spec: &KernelSpec) -> Result<Option<String>> {
    let sources = Sources::current(spec, &Options::of(spec)?)?;
    let arch = sources.image.as_ref().map(|image| binary::arch(sources.name(), image));
    Ok(arch.transpose()?.map(|arch| arch.to_string()))
}

/// The headers that the kernel includes, less the system's.
pub fn headers_of(spec: &KernelSpec) -> Vec<PathBuf> {
    let read = Options::of(spec).and_then(|options| Sources::current(spec, &options));
    let headers = read.iter().flat_map(|read| &read.files[MAIN + 1..]);
    headers.map(|header| header.name.clone().into()).collect()
}
