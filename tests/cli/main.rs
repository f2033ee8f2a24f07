//! Whole-program tests: each drives the real binary.

mod host;
mod standin;
mod support;
