//! Choosing the compiler for a request, and running it unless the cache has the result.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::LazyLock;
use std::time::SystemTime;

use super::call;
use super::cpu::compiler;
use super::digest::{hash, unique_number};
use super::libraries;
use super::options::Options;
use super::release::Need;
use super::request::CompileRequest;
use super::sources::Sources;
use super::{
    CompiledKernel, CudaCompiler, KernelSpec, Target, binary, cache, cached_kernel, identity, nvcc,
    nvrtc, toolkit,
};
use crate::model::{Kind, Result};

/// Stands for moonwarp's own headers and its way of preparing a file.
static OWN_BUILD: LazyLock<Option<(u64, Option<SystemTime>)>> = LazyLock::new(|| {
    let meta = std::fs::metadata("/proc/self/exe").ok()?;
    Some((meta.len(), meta.modified().ok()))
});

impl CompileRequest {
    pub fn new(spec: &KernelSpec, target: Target) -> Result<Self> {
        if let Some(importer) = call::importer(spec, target)? {
            return Self::new(&importer, Target::Cpu);
        }
        let mut options = Options::of(spec)?;
        let sources = Sources::current(spec, &options)?;
        let name = spec.name.as_deref().map(|name| name.trim().to_owned());
        let libraries =
            spec.call.as_ref().map(|call| libraries::of(call, &mut options, &sources, target));
        let compiler = if spec.call.is_some() { Some(CudaCompiler::Nvcc) } else { spec.compiler };
        let nvcc = |need| {
            let found = toolkit::nvcc(need).ok()?;
            Some(hash(&(identity::of_nvcc(&found.path), found.version)))
        };
        let nvrtc = |need| toolkit::nvrtc(need).ok().map(|found| found.identity);
        let tool = match (target, Need::of(target, options.arch.as_deref()), compiler) {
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
        let program =
            hash(&(sources.contents, defines, arch, standard, flags, compiler, &libraries));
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
            compiler,
            libraries,
            is_instrumented: false,
            companions: Vec::new(),
            instances: BTreeSet::new(),
            program,
        })
    }

    pub fn run(&self) -> Result<CompiledKernel> {
        // Another run may have compiled the kernel while this one waited its turn.
        let cached = cached_kernel::load(&self.digest);
        if let Some(kernel) = cached.or_else(|| cached_kernel::load(&self.key_for_nvcc()?)) {
            return Ok(kernel);
        }
        let work = cache::compile_folder()?;
        let kernel = match (&self.sources.image, self.target) {
            _ if self.libraries.is_some() => call::compile(self, work.path()),
            (Some(image), _) => binary::load(self, image, work.path()),
            (None, Target::Cpu) => compiler::compile(self, work.path()),
            (None, Target::Cuda { .. }) => self.compile_for_gpu(work.path()),
        }?;
        let key = if kernel.compiler.starts_with("nvcc") { self.key_for_nvcc() } else { None };
        cached_kernel::store(&key.unwrap_or(self.digest), kernel)
    }

    /// nvcc may take over from NVRTC, and its result then depends on it too.
    fn key_for_nvcc(&self) -> Option<blake3::Hash> {
        let may_take_over = self.compiler.is_none() && self.target != Target::Cpu;
        let path = may_take_over.then(|| toolkit::nvcc(self.need().ok()?).ok())??.path;
        Some(hash(&(self.digest, identity::of_nvcc(&path))))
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
