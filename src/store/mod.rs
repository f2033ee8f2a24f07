//! The formats in which results are kept on disk.

pub mod archive;
mod format;
mod here;
pub mod journal;
mod line_file;
pub mod nvbench;
pub mod run_journal;
pub mod runs_file;
pub mod shard_file;
