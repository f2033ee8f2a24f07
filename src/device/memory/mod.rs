//! Buffers, and filling, checking, loading and saving them.

pub mod buffer;
pub mod buffer_job;
pub mod check;
pub mod fill;
pub mod migration;
pub mod npy;
pub mod npy_header;
pub mod poison;
pub mod scratch;
pub mod tolerance;
