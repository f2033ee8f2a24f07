//! Whole-program tests: each drives the real binary. The folders are those of `src/`.

mod against;
mod calls;
mod child;
mod cli;
mod compare;
mod compile;
mod device;
mod docs;
mod gpu_script;
mod init;
mod jobs;
mod lua;
mod measure;
mod repl;
mod report;
mod shard;
mod spec;
mod store;
mod support;
mod sweep;
