//! The formats in which results are kept on disk.

pub mod archive;
mod format;
pub mod journal;
pub mod nvbench;
pub mod run_journal;
pub mod runs_file;
pub mod shard_file;
