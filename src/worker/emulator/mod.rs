//! Runs kernels that were compiled for the `cpu` device.

mod core;
mod cores;
mod fault;
mod mapping;
mod memory;
mod pool;
mod program;
mod runtime;
mod sanitizer;

pub use cores::launch;
pub use fault::report_faults_with;
pub use memory::Memory;
pub use pool::Pool;
pub use program::Program;
pub use runtime::RUNTIME;
pub use sanitizer::Sanitizer;
