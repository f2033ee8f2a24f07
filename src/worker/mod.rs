//! The process that owns one device, so that a kernel's crash or hang costs only itself.

mod backend;
mod batch;
mod calibration;
mod calls;
mod cpu;
mod cuda;
mod emulator;
mod fork;
mod sampler;
mod server;
mod socket;
mod variables;

pub use calls::python;
pub use cuda::{read_from_gpu, write_to_gpu};
pub use server::serve;
pub use socket::notify;

use crate::model::{Error, Result, exit};

/// The `main` of a worker process, whose standard input is its socket.
pub fn main() -> Result<u8> {
    let socket =
        socket::take_from_stdin().map_err(|cause| Error::io("open the worker's socket", cause))?;
    emulator::report_faults_with(socket::report_fault);
    serve(socket);
    Ok(exit::SUCCESS)
}
