//! Benchmarks, and the order in which their states are measured.

mod assign;
mod baseline;
mod benchmark;
mod order;
mod plan;
mod progress;
pub mod provenance;
mod runner;
mod state_runner;
pub mod team;
pub mod tune;
pub mod validate;
mod verdict;

pub use benchmark::{Benchmark, Modifier, Prepared};
pub use plan::select;
pub use runner::Runner;
pub use verdict::has_failed;
