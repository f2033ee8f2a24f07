//! Source preparation: a file as its author keeps it becomes one that a device compiler can read.
//!
//! It may fail, but must not change what a kernel means. So it takes out only what no code that
//! stays can tell from its absence: a declaration that nothing names, and the body of a host
//! function. Whatever is in doubt stays, until the compiler rejects it. Nothing moves to another
//! line, so the compilers' messages stay true.

mod classify;
mod cut;
mod functions;
mod host_function;
pub mod lexer;
mod macros;
mod outline;
mod rejections;
mod selection;
mod split;
#[cfg(test)]
mod tests;

pub use classify::{Role, Storage};
pub use cut::{Edit, blank, edited};
pub use functions::FunctionDefinition;
pub use macros::definition;
pub use outline::{Declaration, Inclusion, Outline};
pub use rejections::Complaint;
pub use selection::{Rejections, Selection};
