//! Benchmarks, and the order in which their states are measured.

pub mod baseline;
mod benchmark;
pub mod catalog;
pub mod config;
mod finals;
mod groups;
pub mod local;
mod minimize;
pub mod peers;
pub mod plan;
pub mod progress;
pub mod recorder;
pub mod revision;
mod runner;
mod searching;
pub mod state_runner;
pub mod strategy;
pub mod validate;
mod verdict;

pub use benchmark::{Benchmark, Modifier, Prepared};
pub use minimize::minimize;
pub use runner::{Executor, Runner, Selected};
pub use verdict::has_failed;
