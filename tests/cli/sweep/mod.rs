//! Runs of many states.

mod repeated_runs;
mod staleness;
mod survival;
mod tuning;
