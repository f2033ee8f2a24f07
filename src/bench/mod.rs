//! Benchmarks: what to measure, and measuring it.

mod baseline;
mod benchmark;
mod calls;
mod checker;
mod cold;
mod dealer;
mod diagnosis;
mod exec;
mod expectation;
mod hot;
mod plan;
mod progress;
pub mod provenance;
pub mod rehearsal;
mod runner;
mod sampling;
mod state;
mod stopping;
mod sweep;
pub mod team;
mod timer;
mod tune;
mod verdict;
mod visit;
mod warm;

pub use benchmark::{Benchmark, Modifier, Prepared};
pub use exec::{ExecOptions, Launcher};
pub use expectation::Answer;
pub use plan::select;
pub use runner::Runner;
pub use state::State;
pub use timer::TimerAction;
pub use verdict::has_failed;
