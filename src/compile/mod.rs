//! From a user's kernel file to an image that a device can load.

mod kernel;

pub use kernel::*;
