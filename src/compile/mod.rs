//! From a user's kernel file to an image that a device can load.

pub mod cpu;
mod kernel;

pub use kernel::*;
