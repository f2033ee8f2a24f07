//! Whole-program tests: each drives the real binary.

mod compile;
mod compile_cache;
mod compile_gpu;
mod cpu;
mod host;
mod scripts;
mod standin;
mod support;
