//! moonwarp benchmarks CUDA kernels and launches GPU jobs from Lua or TOML. This library is for its
//! binary, its fuzzer and the Python that is a worker; its API is not public.

#[macro_use]
mod model;

mod against;
mod child;
pub mod cli;
mod compare;
mod compile;
mod device;
mod init;
mod jobs;
mod library;
mod lua;
mod measure;
mod os;
mod repl;
mod report;
mod results;
mod search;
mod shard;
mod spec;
mod store;
mod sweep;
mod timer;
mod worker;

/// What `fuzz/` calls.
pub mod fuzzed {
    pub use crate::cli::launch::template::Templates;
    pub use crate::compile::request::CompileRequest;
    pub use crate::compile::unit::{Treatment, Unit};
    pub use crate::compile::{
        KernelSpec, Origin, Target, arch_of_compiled_file, binary, cpu, kernel_names,
    };
    pub use crate::device::name::{Name, Pattern};
    pub use crate::device::{DeviceId, DeviceKind, Inputs};
    pub use crate::jobs::fuzzed::*;
    pub use crate::model::axis::{Axis, AxisKind, AxisValue};
    pub use crate::model::axis_syntax::AxisOverride;
    pub use crate::model::budget::Budget;
    pub use crate::model::space::{MAX_POINTS, Space};
    pub use crate::model::{Kind, Result};
    pub use crate::report::Format;
    pub use crate::report::runs::{closing_table, write_format};
    pub use crate::results::{Row, summaries};
    pub use crate::store::journal::Journal;
    pub use crate::store::run_journal::RunJournal;
    pub use crate::store::runs_file::Runs;
}
