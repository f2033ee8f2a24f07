//! Sweeps that several processes share.

mod merge;
mod spread;
