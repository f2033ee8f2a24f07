//! A kernel's shared library, loaded.

use std::path::Path;

use libloading::Library;
use object::{Object, ObjectSymbol, SymbolKind};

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
    pub(super) library: Library,
    pub(super) entry: Entry,
    pub(super) parameter_sizes: Vec<usize>,
    /// The size of the `__shared__` variables that the kernel uses.
    pub static_shared_bytes: usize,
    /// A hash of each variable as it was loaded, by its symbol.
    first_values: Vec<(String, blake3::Hash)>,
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
        let entry = *unsafe { library.get::<Entry>(kernel.symbol.as_str()) }.map_err(failed)?;
        let parameter_sizes = kernel.parameters.iter().map(|parameter| parameter.size).collect();
        let static_shared_bytes = shared_variable_bytes(&kernel.image).unwrap_or(0);
        let mut program =
            Self { library, entry, parameter_sizes, static_shared_bytes, first_values: Vec::new() };
        for symbol in kernel.variables.values() {
            let hash = blake3::hash(program.value(symbol)?);
            program.first_values.push((symbol.clone(), hash));
        }
        Ok(program)
    }

    fn value(&self, symbol: &str) -> Result<&[u8]> {
        let (address, size) = self.variable(symbol)?;
        // SAFETY: the variable lives as long as the library, and no kernel runs during this borrow.
        Ok(unsafe { std::slice::from_raw_parts(address as *const u8, size) })
    }

    /// Gives another build of this kernel the variables that have changed since this one was loaded.
    /// The others may be read-only, or point into their own library.
    pub(super) fn copy_variables_to(&self, twin: &Self) -> Result<()> {
        for (symbol, first) in &self.first_values {
            let (value, (to, size)) = (self.value(symbol)?, twin.variable(symbol)?);
            if size == value.len() && blake3::hash(value) != *first {
                // SAFETY: the twin's variable has this size, and is writable since ours was written.
                unsafe { std::ptr::copy(value.as_ptr(), to as *mut u8, size) };
            }
        }
        Ok(())
    }

    /// The address and size of a `__constant__` or `__device__` variable.
    pub fn variable(&self, symbol: &str) -> Result<(u64, usize)> {
        // SAFETY: `compile::cpu::exports` defines each variable's symbol as a constant `Variable`.
        let variable = unsafe { self.library.get::<*const Variable>(symbol).map(|found| **found) }
            .map_err(|_| error!(NotFound, "the kernel has no variable {symbol}"))?;
        Ok((variable.address as u64, variable.size))
    }
}

/// `__shared__` variables are the library's thread-locals, less the emulation's own.
fn shared_variable_bytes(image: &Path) -> Option<usize> {
    const OURS: [&str; 7] = [
        "_ZL9threadIdx",
        "_ZL8blockIdx",
        "_ZL8blockDim",
        "_ZL7gridDim",
        "_ZN8moonwarp",
        "__tls_guard",
        "_ZGV",
    ];
    let bytes = std::fs::read(image).ok()?;
    let elf = object::File::parse(&bytes[..]).ok()?;
    let thread_locals = elf.symbols().filter(|symbol| symbol.kind() == SymbolKind::Tls);
    let is_ours = |name: &str| OURS.iter().any(|start| name.starts_with(start));
    let shared = thread_locals.filter(|symbol| !symbol.name().is_ok_and(is_ours));
    Some(shared.map(|symbol| symbol.size() as usize).sum())
}
