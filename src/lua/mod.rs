//! The Lua bindings. They only convert: the work is done by the layers below.

mod axis;
mod convert;
mod error;
mod host;
mod interrupt;
mod timer;

pub use host::Host;
