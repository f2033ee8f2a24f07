//! Runs of many states.

mod repeated_runs;
mod search;
mod staleness;
mod survival;
mod tuning;
