//! From a user's kernel file to an image that a device can load.

mod arch;
mod cache;
mod choice;
pub mod cpu;
mod cubin;
mod diagnostics;
mod host;
mod kernel;
mod nvcc;
pub mod nvrtc;
mod options;
mod prepare;
mod queue;
mod signature;
mod sources;
mod standins;
mod toolkit;

// For fuzz/ alone.
pub mod binary;
pub mod job;
pub mod unit;

pub use choice::{KernelName, arch_of_compiled_file, kernel_names};
pub use kernel::*;
pub use queue::{Compilation, start, wait_until_idle};

use crate::model::Result;

/// The headers that the kernel includes, less the system's.
pub fn headers_of(spec: &KernelSpec) -> Vec<std::path::PathBuf> {
    let read = options::Options::of(spec).and_then(|it| sources::Sources::current(spec, &it));
    let headers = read.iter().flat_map(|read| &read.files[sources::MAIN + 1..]);
    headers.map(|header| header.name.clone().into()).collect()
}

/// What `moonwarp doctor` shows: each a description, or an error that says how to get it.
pub struct Tools {
    pub nvrtc: Result<String>,
    pub cuda_headers: Result<String>,
    pub nvcc: Result<String>,
    pub host_compiler: Result<String>,
    pub cache: Result<String>,
}

pub fn tools(driver_version: Option<u32>) -> Tools {
    let nvrtc = toolkit::nvrtc(driver_version);
    Tools {
        nvrtc: nvrtc.clone().map(|found| format!("{} ({})", found.name(), found.library.display())),
        cuda_headers: toolkit::describe_headers(nvrtc.ok().as_deref(), driver_version),
        nvcc: nvcc::describe(driver_version),
        host_compiler: host::describe(),
        cache: cache::describe(),
    }
}
