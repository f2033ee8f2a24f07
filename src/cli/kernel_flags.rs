//! The flags that say which of a file's kernels are compiled, and how.

use std::path::{Path, PathBuf};

use crate::compile::{CudaCompiler, KernelSpec, Origin};

#[derive(clap::Args, Default, PartialEq)]
pub struct KernelFlags {
    /// The GPU to compile for, or `cpu` [default: sm_90a, or a compiled file's own]
    #[arg(long)]
    pub arch: Option<String>,
    /// A kernel, such as 'gemm<float, 32>' [default: all; `check` takes templates only if there is nothing else]
    #[arg(short, long = "kernel", value_name = "NAME")]
    pub kernels: Vec<String>,
    /// Define a macro
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    defines: Vec<String>,
    /// Look for headers in this folder too
    #[arg(short = 'I', long, value_name = "FOLDER")]
    include: Vec<PathBuf>,
    /// Pass a flag to the compiler
    #[arg(long = "flag", value_name = "FLAG", allow_hyphen_values = true)]
    flags: Vec<String>,
    /// C++ text to put before the file
    #[arg(long, value_name = "TEXT")]
    prelude: Option<String>,
    /// Use this compiler only [default: nvrtc, then nvcc if that fails]
    #[arg(long, value_parser = CudaCompiler::NAMES)]
    compiler: Option<String>,
}

impl KernelFlags {
    /// How the whole file compiles, with no kernel named.
    pub fn spec(&self, file: &Path) -> KernelSpec {
        let defines = self.defines.iter().map(|define| {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            (name.trim().into(), value.into())
        });
        KernelSpec {
            defines: defines.collect(),
            include: self.include.clone(),
            flags: self.flags.clone(),
            prelude: self.prelude.clone(),
            arch: self.arch.clone(),
            compiler: self.compiler.as_deref().and_then(|name| name.parse().ok()),
            ..KernelSpec::new(Origin::File(file.into()))
        }
    }
}
