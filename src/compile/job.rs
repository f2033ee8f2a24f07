//! One request to compile, with everything that its result depends on.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::arch::Arch;
use super::cpu::compiler;
use super::options::Options;
use super::release::{Need, Release};
use super::sources::Sources;
use super::{
    CompiledKernel, CudaCompiler, KernelSpec, Target, binary, cache, identity, nvcc, nvrtc, toolkit,
};
use crate::model::{Error, Kind, Result};

#[derive(Clone)]
pub struct CompileRequest {
    pub sources: Arc<Sources>,
    pub options: Options,
    pub name: Option<String>,
    pub target: Target,
    compiler: Option<CudaCompiler>,
    /// For the sanitizer of the `cpu` device.
    pub is_instrumented: bool,
    /// More kernels for the same module.
    pub companions: Vec<String>,
    /// Instances of variable templates, to be listed with the other variables.
    pub instances: BTreeSet<String>,
    /// The same for all kernels of one file with the same settings.
    pub program: blake3::Hash,
    pub digest: blake3::Hash,
}

/// Stands for moonwarp's own headers and its way of preparing a file.
pub static OWN_BUILD: LazyLock<Option<(u64, Option<std::time::SystemTime>)>> =
    LazyLock::new(|| {
        let meta = std::fs::metadata("/proc/self/exe").ok()?;
        Some((meta.len(), meta.modified().ok()))
    });

impl CompileRequest {
    pub fn new(spec: &KernelSpec, target: Target) -> Result<Self> {
        let options = Options::of(spec)?;
        let sources = Sources::current(spec, &options)?;
        let name = spec.name.as_deref().map(|name| name.trim().to_owned());
        let nvcc = |need| {
            let found = toolkit::nvcc(need).ok()?;
            Some(hash(&(identity::of_nvcc(&found.path), found.version)))
        };
        let nvrtc = |need| toolkit::nvrtc(need).ok().map(|found| found.identity);
        let tool = match (target, Need::of(target, options.arch.as_deref()), spec.compiler) {
            _ if sources.image.is_some() => None,
            (Target::Cpu, ..) => compiler::find().ok().map(|found| found.identity),
            (_, Err(_), _) => None,
            (_, Ok(need), Some(CudaCompiler::Nvcc)) => nvcc(need),
            (_, Ok(need), Some(CudaCompiler::Nvrtc)) => nvrtc(need),
            (_, Ok(need), None) => nvrtc(need).or_else(|| nvcc(need)),
        };
        // The driver matters only through the compiler, so `check` fills the cache for a run.
        let device = match target {
            Target::Cpu => None,
            Target::Cuda { major, minor, .. } => Some((major, minor)),
        };
        let Options { defines, arch, standard, flags, .. } = &options;
        let program = hash(&(sources.contents, defines, arch, standard, flags, spec.compiler));
        let reads_more = |flag: &String| flag.contains("options-file") || flag.contains("-optf");
        let is_known = sources.is_complete && !options.flags.iter().any(reads_more);
        // No earlier result serves where it cannot be told what the compiler would read.
        let unique = (!is_known).then(unique_number);
        Ok(Self {
            digest: hash(&(
                program,
                sources.digest,
                &options,
                tool,
                &name,
                device,
                *OWN_BUILD,
                unique,
            )),
            sources,
            options,
            name,
            target,
            compiler: spec.compiler,
            is_instrumented: false,
            companions: Vec::new(),
            instances: BTreeSet::new(),
            program,
        })
    }

    pub fn with_kernels(&self, companions: Vec<String>) -> Self {
        Self { digest: hash(&(self.digest, "kernels", &companions)), companions, ..self.clone() }
    }

    pub fn with_instances(&self, instances: BTreeSet<String>) -> Self {
        Self { digest: hash(&(self.digest, "instances", &instances)), instances, ..self.clone() }
    }

    pub fn instrumented(&self) -> Self {
        Self { is_instrumented: true, digest: hash(&(self.digest, "instrumented")), ..self.clone() }
    }

    /// The same for jobs that differ only in their defines or their template's arguments.
    pub fn family(&self) -> blake3::Hash {
        let name = self.name.as_deref().and_then(|name| name.split('<').next());
        hash(&(self.sources.digest, name))
    }

    pub fn run(&self) -> Result<CompiledKernel> {
        // Another run may have compiled it while this one waited its turn.
        if let Some(kernel) = self.cached() {
            return Ok(kernel);
        }
        let work = cache::compile_folder()?;
        let kernel = match (&self.sources.image, self.target) {
            (Some(image), _) => binary::load(self, image, work.path()),
            (None, Target::Cpu) => compiler::compile(self, work.path()),
            (None, Target::Cuda { .. }) => self.compile_for_gpu(work.path()),
        };
        let kernel = kernel?;
        let key = if kernel.compiler.starts_with("nvcc") { self.key_for_nvcc() } else { None };
        cache::store(&key.unwrap_or(self.digest), kernel)
    }

    pub fn cached(&self) -> Option<CompiledKernel> {
        cache::load(&self.digest).or_else(|| cache::load(&self.key_for_nvcc()?))
    }

    /// nvcc may take over from NVRTC, and its result then depends on it too.
    fn key_for_nvcc(&self) -> Option<blake3::Hash> {
        let may_take_over = self.compiler.is_none() && self.target != Target::Cpu;
        let path = may_take_over.then(|| toolkit::nvcc(self.need().ok()?).ok())??.path;
        Some(hash(&(self.digest, identity::of_nvcc(&path))))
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

    fn compile_for_gpu(&self, work: &Path) -> Result<CompiledKernel> {
        match self.compiler {
            Some(CudaCompiler::Nvrtc) => nvrtc::compile(self, work),
            Some(CudaCompiler::Nvcc) => nvcc::compile(self, work),
            None => nvrtc::compile(self, work).or_else(|error| {
                let need = self.need()?;
                if error.kind != Kind::Compile || error.unsupported || toolkit::nvcc(need).is_err()
                {
                    return Err(error);
                }
                // nvcc's complaints may be about host code, so NVRTC's are the ones to show.
                let has_nvrtc = toolkit::nvrtc(need).is_ok();
                nvcc::compile(self, work).map_err(|later| if has_nvrtc { error } else { later })
            }),
        }
    }
}

pub fn unique_number() -> u64 {
    RandomState::new().hash_one(())
}

/// By the `Debug` text, which unlike serde takes any path.
pub fn hash(value: &impl std::fmt::Debug) -> blake3::Hash {
    blake3::hash(format!("{value:?}").as_bytes())
}
