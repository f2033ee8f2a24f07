//! Plain values that every layer shares.

#[macro_use]
pub mod error;

pub mod axis;
pub mod axis_syntax;
pub mod budget;
pub mod criterion;
pub mod declaration;
pub mod element;
pub mod exit;
mod float8;
pub mod grouping;
pub mod options;
pub mod path_text;
pub mod seconds;
pub mod sharing;
pub mod space;
pub mod stats;
pub mod suggest;
pub mod text;
pub mod unsigned;

pub use error::{Error, Kind, Overrun, Result};

/// Property tests try the same cases on every run.
#[cfg(test)]
pub fn seeded_proptest() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
