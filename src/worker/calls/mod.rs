//! Calling the user's host functions, which is the same on every kind of device.

mod compiled;
pub mod python;

use std::collections::HashMap;

use self::compiled::CompiledFunction;
pub use self::compiled::{MESSAGE_BYTES, Runtime};
use crate::compile::CompiledKernel;
use crate::device::protocol::{Call, Function, KernelId, LoadedKernel};
use crate::model::Result;
use crate::os::c_streams;

#[derive(Default)]
pub struct Calls {
    compiled: HashMap<KernelId, CompiledFunction>,
    /// Python holds what a call returned, until `collect`.
    has_uncollected: bool,
}

impl Calls {
    pub fn load(&mut self, id: KernelId, function: &CompiledKernel) -> Result<LoadedKernel> {
        self.compiled.insert(id, CompiledFunction::load(function)?);
        Ok(LoadedKernel { id, max_threads: 0, static_shared_bytes: 0, registers: None })
    }

    pub fn unload(&mut self, id: KernelId) {
        self.compiled.remove(&id);
    }

    pub fn prepare(&mut self, call: &Call) -> Result<()> {
        match &call.function {
            Function::Compiled { .. } => Ok(()),
            Function::Python { request, .. } => python::prepare(request),
        }
    }

    /// `stream` is the driver's handle, and `runtime` what the `cpu` device has in place of CUDA's.
    pub fn run(
        &mut self,
        call: &Call,
        stream: usize,
        runtime: Option<&'static Runtime>,
    ) -> Result<()> {
        match &call.function {
            Function::Compiled { id, arguments } => self.compiled[id]
                .call(arguments, stream, runtime)
                .inspect_err(|_| c_streams::flush()),
            Function::Python { request, .. } => {
                self.has_uncollected = true;
                python::call(request, stream)
            }
        }
    }

    /// Copies the latest results into their buffers, on `stream`.
    pub fn collect(&mut self, stream: usize) -> Result<()> {
        c_streams::flush();
        if std::mem::take(&mut self.has_uncollected) { python::collect(stream) } else { Ok(()) }
    }

    pub fn has_uncollected(&self) -> bool {
        self.has_uncollected
    }
}
