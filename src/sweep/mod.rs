//! Benchmarks, and the order in which their states are measured.

pub mod baseline;
mod benchmark;
pub mod catalog;
pub mod config;
pub mod local;
pub mod plan;
pub mod progress;
pub mod recorder;
pub mod revision;
mod runner;
pub mod state_runner;
pub mod strategy;
pub mod validate;
mod verdict;

pub use benchmark::{Benchmark, Modifier, Prepared};
pub use runner::{Executor, Runner, Selected};
pub use verdict::has_failed;
