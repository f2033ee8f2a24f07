//! Deciding which times have changed: between two separate runs, or between the sides of one.

pub mod paired;
pub mod unpaired;
mod verdict;

pub use verdict::{Judgement, Pair, Verdict};
