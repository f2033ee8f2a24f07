//! Measuring one state once, and checking its answer.

mod batch;
mod calls;
mod checker;
mod cold;
mod diagnosis;
mod exec;
mod expectation;
mod inputs;
mod sampling;
mod shortcuts;
pub mod state;
pub mod stopping;
mod timed_kernels;
mod timer;
mod warmup;

pub use exec::{ExecFunction, ExecOptions};
pub use expectation::Answer;
pub use state::State;
pub use timer::TimerAction;
