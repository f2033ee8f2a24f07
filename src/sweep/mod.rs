//! Benchmarks, and the order in which their states are measured.

mod baseline;
mod benchmark;
pub mod catalog;
pub mod config;
pub mod local;
mod order;
pub mod plan;
mod progress;
pub mod provenance;
pub mod recorder;
mod runner;
mod state_runner;
pub mod tune;
pub mod validate;
mod verdict;

pub use benchmark::{Benchmark, Modifier, Prepared};
pub use runner::{Executor, Runner, Selected};
pub use verdict::has_failed;
