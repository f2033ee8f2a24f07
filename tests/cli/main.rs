//! Whole-program tests: each drives the real binary.

mod cleanup;
mod compare;
mod compile;
mod compile_cache;
mod compile_gpu;
mod cpu;
mod cuda;
mod help;
mod host;
mod keeper;
mod launch;
mod plans;
mod pty;
mod repl;
mod repl_terminal;
mod report;
mod result_files;
mod results;
mod scripts;
mod standin;
mod support;
mod survival;
mod terminal;
mod tuning;
