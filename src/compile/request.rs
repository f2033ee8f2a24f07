//! One request to compile, with everything that its result depends on.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::arch::Arch;
use super::digest::hash;
use super::libraries::Library;
use super::options::Options;
use super::release::{Need, Release};
use super::sources::Sources;
use super::{CudaCompiler, Target};
use crate::model::{Error, Result};

#[derive(Clone)]
pub struct CompileRequest {
    pub sources: Arc<Sources>,
    pub options: Options,
    pub name: Option<String>,
    pub target: Target,
    pub(super) compiler: Option<CudaCompiler>,
    /// For a host function, the libraries to link.
    pub(super) libraries: Option<Vec<Library>>,
    /// This is the build for the sanitizer of the `cpu` device.
    pub is_instrumented: bool,
    /// More kernels for the same module.
    pub companions: Vec<String>,
    /// Instances of variable templates, to be listed with the other variables.
    pub instances: BTreeSet<String>,
    /// A hash that all kernels of one file with the same settings share.
    pub program: blake3::Hash,
    pub digest: blake3::Hash,
}

impl CompileRequest {
    pub fn instrumented(&self) -> Self {
        Self { is_instrumented: true, digest: hash(&(self.digest, "instrumented")), ..self.clone() }
    }

    /// A hash that requests share if they differ only in defines or in a template's arguments.
    pub fn family(&self) -> blake3::Hash {
        let name = self.name.as_deref().and_then(|name| name.split('<').next());
        hash(&(self.sources.digest, name))
    }

    pub fn need(&self) -> Result<Need> {
        Need::of(self.target, self.options.arch.as_deref())
    }

    pub fn arch(&self) -> Result<Arch> {
        Arch::choose(self.options.arch.as_deref(), self.target)
    }

    /// What to compile for, with the compiler of this `name` that lists `known`.
    pub fn arch_among(&self, known: &[u32], name: &str, version: Option<Release>) -> Result<Arch> {
        let wanted = self.arch()?;
        if known.contains(&wanted.number) {
            return Ok(wanted);
        }
        let older = wanted.older(known, version >= Some(Release::FIRST_WITH_FAMILIES));
        older.filter(|_| self.options.arch.is_none()).ok_or_else(|| {
            let known: Vec<_> = known.iter().map(|number| format!("sm_{number}")).collect();
            error!(Compile, "{name} cannot compile for {wanted}; it knows {}", known.join(", "))
        })
    }

    /// A kernel that does not fit `arch`, the nearest that the compiler knows, may well fit the GPU.
    pub fn blame_old_compiler(&self, mut error: Error, name: &str, arch: Arch) -> Error {
        if error.unsupported && self.arch().is_ok_and(|wanted| wanted != arch) {
            error.message += &format!(
                "; {name} is older than the GPU and compiled for {arch}, so try a newer CUDA"
            );
        }
        error
    }
}
