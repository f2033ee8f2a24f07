//! One request to compile, with everything that its result depends on.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::options::Options;
use super::sources::{Sources, Stamp};
use super::{CompiledKernel, CudaCompiler, KernelSpec, Target};
use super::{binary, cache, host, nvcc, nvrtc, toolkit};
use crate::model::{Kind, Result};

pub struct Job {
    pub sources: Arc<Sources>,
    pub options: Options,
    pub name: Option<String>,
    pub target: Target,
    compiler: Option<CudaCompiler>,
    pub digest: blake3::Hash,
}

/// Stands for moonwarp's own headers and its way of preparing a file.
pub static OWN_BUILD: LazyLock<Option<(u64, Option<std::time::SystemTime>)>> =
    LazyLock::new(|| {
        let meta = std::fs::metadata("/proc/self/exe").ok()?;
        Some((meta.len(), meta.modified().ok()))
    });

impl Job {
    pub fn new(spec: &KernelSpec, target: Target) -> Result<Self> {
        let options = Options::of(spec)?;
        let sources = Sources::current(spec, &options)?;
        let name = spec.name.as_deref().map(|name| name.trim().to_owned());
        let tool = match (target, spec.compiler) {
            _ if sources.image.is_some() => None,
            (Target::Cpu, _) => host::find().ok().map(|found| found.identity),
            (Target::Cuda { driver_version, .. }, Some(CudaCompiler::Nvcc)) => {
                let nvcc = toolkit::nvcc(driver_version).ok();
                Some(hash(&nvcc.map(|path| (Stamp::of(&path), path))))
            }
            (Target::Cuda { driver_version, .. }, _) => {
                toolkit::nvrtc(driver_version).ok().map(|found| found.identity)
            }
        };
        // The driver matters only through the compiler, so `check` fills the cache for a run.
        let device = match target {
            Target::Cpu => None,
            Target::Cuda { major, minor, .. } => Some((major, minor)),
        };
        let digest =
            hash(&(sources.digest, tool, &options, &name, device, spec.compiler, *OWN_BUILD));
        Ok(Self { sources, options, name, target, compiler: spec.compiler, digest })
    }

    pub fn run(&self) -> Result<CompiledKernel> {
        // Another run may have compiled it while this one waited its turn.
        if let Some(kernel) = cache::load(&self.digest) {
            return Ok(kernel);
        }
        let work = cache::work_folder()?;
        let kernel = match (&self.sources.image, self.target) {
            (Some(image), _) => binary::load(self, image, work.path()),
            (None, Target::Cpu) => host::compile(self, work.path()),
            (None, Target::Cuda { .. }) => self.compile_for_gpu(work.path()),
        };
        cache::store(&self.digest, kernel?)
    }

    pub fn driver_version(&self) -> Option<u32> {
        match self.target {
            Target::Cpu => None,
            Target::Cuda { driver_version, .. } => driver_version,
        }
    }

    fn compile_for_gpu(&self, work: &Path) -> Result<CompiledKernel> {
        match self.compiler {
            Some(CudaCompiler::Nvrtc) => nvrtc::compile(self, work),
            Some(CudaCompiler::Nvcc) => nvcc::compile(self, work),
            None => nvrtc::compile(self, work).or_else(|error| {
                let driver_version = self.driver_version();
                if error.kind != Kind::Compile
                    || error.unfit
                    || toolkit::nvcc(driver_version).is_err()
                {
                    return Err(error);
                }
                // nvcc's complaints may be about host code, so NVRTC's are the ones to show.
                let has_nvrtc = toolkit::nvrtc(driver_version).is_ok();
                nvcc::compile(self, work).map_err(|later| if has_nvrtc { error } else { later })
            }),
        }
    }
}

/// By the `Debug` text, which unlike serde takes any path.
pub fn hash(value: &impl std::fmt::Debug) -> blake3::Hash {
    blake3::hash(format!("{value:?}").as_bytes())
}
