//! Sharing a sweep among processes, and joining their results.

pub mod folder;
pub mod merge;
mod progress;
mod slurm_array;
mod spread;
