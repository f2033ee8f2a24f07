//! Runs of many states.

mod repeated_runs;
mod survival;
mod tuning;
