//! moonwarp benchmarks CUDA kernels and launches GPU jobs from Lua or TOML.

#[macro_use]
mod model;

mod child;
mod cli;
mod compare;
mod compile;
mod device;
mod init;
mod jobs;
mod lua;
mod measure;
mod os;
mod repl;
mod report;
mod results;
mod shard;
mod spec;
mod store;
mod sweep;
mod timer;
mod worker;

use std::process::ExitCode;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().collect();
    if let Some(code) = child::enter(&args) {
        return code;
    }
    let outcome = match args.get(1).and_then(|role| role.to_str()) {
        Some(compile::nvrtc::ROLE) => compile::nvrtc::serve(),
        Some(device::WORKER_ROLE) => worker::main(),
        _ => cli::main(args),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        notice!("{error}");
        error.exit_code
    }))
}
