//! Benchmarks, and the order in which their states are measured.

mod baseline;
mod benchmark;
pub mod catalog;
pub mod config;
pub mod local;
pub mod plan;
mod progress;
pub mod recorder;
pub mod revision;
mod runner;
mod state_runner;
mod strategy;
pub mod validate;
mod verdict;

pub use benchmark::{Benchmark, Modifier, Prepared};
pub use runner::{Executor, Runner, Selected};
pub use verdict::has_failed;
