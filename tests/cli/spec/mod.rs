//! TOML specs.

mod benchmarks;
mod check;
mod errors;
mod jobs;
