//! Working out from a kernel file how its kernels might be launched.

mod formula;
mod geometry;
pub mod guess;
pub mod instance;
pub mod launchers;
pub mod plan;
pub mod render;
pub mod source;
pub mod trial;

pub use instance::likely_instances;
