//! A kernel's shared library, loaded.

use libloading::Library;

use super::core::Entry;
use crate::compile::CompiledKernel;
use crate::model::Result;

/// Mirrors `Variable` in moonwarp/entry.h.
#[repr(C)]
#[derive(Clone, Copy)]
struct Variable {
    address: usize,
    size: usize,
}

pub struct Program {
    library: Library,
    pub(super) entry: Entry,
    pub(super) parameter_sizes: Vec<usize>,
}

impl Program {
    pub fn load(kernel: &CompiledKernel) -> Result<Self> {
        let failed = |cause: libloading::Error| {
            let cause = std::error::Error::source(&cause).unwrap_or(&cause);
            error!(Device, "cannot load the kernel {}: {cause}", kernel.name)
        };
        // SAFETY: running the user's code is what this process is for, and a crash ends only it.
        let library = unsafe { Library::new(&kernel.image) }.map_err(failed)?;
        // SAFETY: `compile::cpu::exports` defines the symbol with this type, and the pointer is
        // kept beside its library.
        let entry =
            *unsafe { library.get::<Entry>(crate::compile::cpu::ENTRY_SYMBOL) }.map_err(failed)?;
        let parameter_sizes = kernel.parameters.iter().map(|parameter| parameter.size).collect();
        Ok(Self { library, entry, parameter_sizes })
    }

    /// The address and size of a `__constant__` or `__device__` variable.
    pub fn variable(&self, symbol: &str) -> Result<(u64, usize)> {
        // SAFETY: `compile::cpu::exports` defines each variable's symbol as a constant `Variable`.
        let variable = unsafe { self.library.get::<*const Variable>(symbol).map(|found| **found) }
            .map_err(|_| error!(NotFound, "the kernel has no variable {symbol}"))?;
        Ok((variable.address as u64, variable.size))
    }

    /// Not known yet, so 0.
    pub fn static_shared_bytes(&self) -> usize {
        0
    }
}
