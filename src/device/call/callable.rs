//! A host function in either language, and a call of it.

use std::fmt::{self, Display};
use std::rc::Rc;

use super::python::{PythonFunction, PythonSpec};
use crate::compile::KernelSpec;
use crate::device::launch::argument::Argument;
use crate::device::launch::kernel::{Kernel, encode_arguments};
use crate::device::link::handle::Device;
use crate::device::link::protocol::{Call, Command, Function, Work};
use crate::device::memory::buffer::Buffer;
use crate::device::registry;
use crate::device::stream::Stream;
use crate::model::Result;

#[derive(Clone)]
pub enum CallableSpec {
    Compiled(KernelSpec),
    Python(PythonSpec),
}

#[derive(Clone)]
pub enum Callable {
    Compiled(Kernel),
    /// With the buffers that its results are copied into.
    Python(Rc<PythonFunction>, Rc<[Buffer]>),
}

impl Callable {
    pub fn new(spec: CallableSpec) -> Result<Self> {
        Ok(match spec {
            CallableSpec::Compiled(spec) => Self::Compiled(Kernel::new(spec)?),
            CallableSpec::Python(spec) => {
                Self::Python(PythonFunction::new(spec)?.into(), [].into())
            }
        })
    }

    pub fn with_results_in(&self, buffers: Vec<Buffer>) -> Result<Self> {
        match self {
            Self::Python(function, _) => Ok(Self::Python(function.clone(), buffers.into())),
            Self::Compiled(_) => bail!(
                Usage,
                "into is for the arrays that a Python function returns; pass a C++ function its output"
            ),
        }
    }

    /// Compiles or imports it, which its first call would do otherwise.
    pub fn load_on(&self, device: &Device) -> Result<()> {
        match self {
            Self::Compiled(kernel) => kernel.loaded_on(device).map(drop),
            Self::Python(function, _) => function.id_on(device).map(drop),
        }
    }

    /// In a sample the call is recorded. Elsewhere it is waited for, so that an error has its place.
    pub fn call(&self, arguments: &[Argument]) -> Result<()> {
        let device = &registry::current()?;
        let (function, results) = match self {
            Self::Compiled(kernel) => {
                let (compiled, loaded) = kernel.loaded_on(device)?;
                let encoded = encode_arguments(&compiled, arguments, device);
                let arguments = encoded.map_err(|error| error.context(&compiled.name))?;
                (Function::Compiled { id: loaded.id, arguments }, &[][..])
            }
            Self::Python(function, results) => {
                (function.bind(device, arguments, results)?, &results[..])
            }
        };
        let given =
            arguments.iter().map(Argument::buffers).chain(results.iter().map(|it| vec![it]));
        let mut buffers = Vec::new();
        for (position, held) in given.enumerate() {
            for buffer in held {
                buffers.push((position, buffer.region()?));
            }
        }
        let work = Work::Call(Call { function, buffers });
        device.run(Command { stream: Stream::default_on(device).id()?, work })?;
        if device.is_recording() { Ok(()) } else { device.synchronize() }
    }
}

impl Display for Callable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Compiled(kernel) => kernel.fmt(f),
            Self::Python(function, _) => write!(f, "Callable({})", function.spec),
        }
    }
}
