//! The formats in which results are kept on disk.

pub mod archive;
mod format;
pub mod journal;
pub mod nvbench;
pub mod shard_file;
