//! What `libmoonwarp.so` gives the Python that loads it. `native.py` is the other side.

use std::ffi::{CStr, c_char};

use crate::device::protocol::{BUILD, Reply};
use crate::model::exit;
use crate::worker::{self, python};

/// The binary looks for these bytes in the file. Exported, they stay whole under optimisation.
#[unsafe(no_mangle)]
static MOONWARP_BUILD: &str = BUILD;

/// Runs the worker until the host is done with it, and returns an exit code.
///
/// # Safety
/// `build` must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn moonwarp_serve(build: *const c_char, handler: python::Handler) -> u8 {
    // SAFETY: the caller vouches for it.
    if unsafe { CStr::from_ptr(build) }.to_bytes() != BUILD.as_bytes() {
        notice!("the worker's library was rebuilt during this run; start the run again");
        return exit::FAILURE;
    }
    python::HANDLER.get_or_init(|| handler);
    worker::main().inspect_err(|error| notice!("{error}")).unwrap_or(exit::FAILURE)
}

#[unsafe(no_mangle)]
extern "C" fn moonwarp_say_busy() {
    worker::notify(&Reply::Busy);
}

/// Copies between the host's memory and a GPU's, after all queued work. Returns whether it could.
///
/// # Safety
/// Both ranges must be live.
#[unsafe(no_mangle)]
unsafe extern "C" fn moonwarp_copy(
    device: u64,
    host: *mut u8,
    bytes: usize,
    to_device: bool,
) -> bool {
    // SAFETY: the caller vouches for the range.
    let host = unsafe { std::slice::from_raw_parts_mut(host, bytes) };
    let stream = std::ptr::null_mut();
    match to_device {
        true => worker::write_to_gpu(device, host, stream).is_ok(),
        false => worker::read_from_gpu(device, host, stream).is_ok(),
    }
}
