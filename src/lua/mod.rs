//! The Lua bindings. They only convert: the work is done by the layers below.

pub mod api;
mod axis;
mod bench;
mod convert;
mod error;
mod error_text;
mod exact;
pub mod expression;
mod gpu;
mod help;
mod host;
mod interrupt;
mod json;
mod proc;
mod prompt;
mod session;
mod timer;
mod watch;

pub use host::{Host, Script, without_preamble};
pub use prompt::{Prompt, tokens};
