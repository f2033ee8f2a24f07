//! NVBench's JSON 1.0.0, with more keys.

pub mod read;
mod write;

pub use write::*;
