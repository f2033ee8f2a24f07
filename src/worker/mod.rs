//! The process that owns one device, so that a kernel's crash or hang costs only itself.

mod backend;
mod batch;
mod calibration;
mod cpu;
mod cuda;
mod emulator;
mod fork;
mod sampler;
mod server;
mod variables;

pub use server::serve;

use crate::child;
use crate::device::protocol;
use crate::model::{Error, Overrun, Result, exit};

/// The `main` of a worker process, whose standard input is its socket.
pub fn main() -> Result<u8> {
    let socket =
        child::stdin_socket().map_err(|cause| Error::io("open the worker's socket", cause))?;
    emulator::report_faults_with(report_fault);
    serve(socket);
    Ok(exit::SUCCESS)
}

fn report_fault(cause: &str, overrun: Option<Overrun>) -> ! {
    let mut space = [0; 1024];
    let frame = protocol::encode_crash(cause, overrun, &mut space);
    // SAFETY: both calls are async-signal-safe, and `frame` is alive for the write.
    unsafe {
        libc::write(libc::STDIN_FILENO, frame.as_ptr().cast(), frame.len());
        libc::_exit(exit::FAILURE.into())
    }
}
