//! A C++ function's library, loaded. `compile/headers/call.h` is the other side.

use std::ffi::{CStr, c_void};

use libloading::os::unix::{Library, RTLD_LOCAL, RTLD_NOW};

use crate::compile::CompiledKernel;
use crate::model::Result;

pub const MESSAGE_BYTES: usize = 1024;

/// Mirrors `Runtime` in call.h.
#[repr(C)]
pub struct Runtime {
    /// Takes a kernel's entry, its one argument, its grid, block and shared bytes, and room for a
    /// message. Returns whether the kernel ran to its end.
    pub launch:
        unsafe extern "C" fn(*const c_void, usize, &[u32; 7], &mut [u8; MESSAGE_BYTES]) -> bool,
    pub allocate: extern "C" fn(usize) -> u64,
    pub release: extern "C" fn(u64) -> bool,
}

type Entry = unsafe extern "C" fn(*const *const u8, usize, Option<&Runtime>, *mut u8) -> i32;

/// Mirror `Outcome` in call.h.
const DONE: i32 = 0;
const UNFIT: i32 = 2;

pub struct CompiledFunction {
    name: String,
    entry: Entry,
}

impl CompiledFunction {
    /// The library stays loaded, as its threads and the handles that it has made may outlive a state.
    pub fn load(function: &CompiledKernel) -> Result<Self> {
        let failed = |cause: libloading::Error| {
            let cause = std::error::Error::source(&cause).unwrap_or(&cause);
            error!(Device, "cannot load {}: {cause}", function.name)
        };
        // SAFETY: running the user's code is what this process is for. `compile::call` defines the
        // symbol with this type, and the library is never closed.
        let entry = unsafe {
            let library =
                Library::open(Some(&function.image), RTLD_NOW | RTLD_LOCAL).map_err(failed)?;
            let entry = *library.get::<Entry>(function.symbol.as_str()).map_err(failed)?;
            library.into_raw();
            entry
        };
        Ok(Self { name: function.name.clone(), entry })
    }

    pub fn call(
        &self,
        arguments: &[Vec<u8>],
        stream: usize,
        runtime: Option<&'static Runtime>,
    ) -> Result<()> {
        let arguments = Vec::from_iter(arguments.iter().map(|bytes| bytes.as_ptr()));
        let mut message = [0; MESSAGE_BYTES];
        // SAFETY: the host has encoded each argument by this function's own signature.
        let outcome =
            unsafe { (self.entry)(arguments.as_ptr(), stream, runtime, message.as_mut_ptr()) };
        let message = CStr::from_bytes_until_nul(&message).unwrap_or_default().to_string_lossy();
        match outcome {
            DONE => Ok(()),
            UNFIT => Err(error!(Device, "{} {message}", self.name).unsupported()),
            _ => bail!(Device, "{} {message}", self.name),
        }
    }
}
