//! From a user's kernel file to an image that a device can load.

mod arch;
mod build;
pub mod cache;
mod cached_kernel;
mod call;
mod choice;
mod copies;
pub mod cpu;
mod cubin;
mod dependencies;
mod diagnostics;
mod digest;
mod dispatch;
mod identity;
mod kernel;
pub mod layout;
mod libraries;
mod listing;
mod nvcc;
pub mod nvrtc;
mod options;
mod prepare;
mod project;
mod queue;
mod reader;
mod release;
mod shim_headers;
mod signature;
mod sources;
mod toolkit;
pub mod tools;
mod word_list;

// For fuzz/ alone.
pub mod binary;
pub mod request;
pub mod unit;

pub use choice::{KernelName, variable_instance};
pub use kernel::*;
pub use listing::{arch_of_compiled_file, headers_of, kernel_names, launchers};
pub use prepare::lexer;
pub use project::databases;
pub use queue::{Compilation, start, wait_until_idle};
pub use signature::{cuda_type, kind_by_name};
