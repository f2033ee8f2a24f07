//! TOML specs.

pub mod benchmarks;
mod check;
mod errors;
mod jobs;
