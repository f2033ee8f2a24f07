//! The libraries that a host function is linked with.

use std::path::{Path, PathBuf, absolute};

use super::options::Options;
use super::release::Need;
use super::sources::Sources;
use super::word_list::lists;
use super::{CallSpec, Target, toolkit};
use crate::os::{Stamp, reads};

/// One of NVIDIA's libraries that the host calls.
pub struct GpuLibrary {
    pub title: &'static str,
    /// As in `-lcublas`.
    pub name: &'static str,
    headers: &'static str,
    /// What its functions, types and constants are called.
    words: &'static str,
    pub wheel: Option<&'static str>,
}

const fn library(
    title: &'static str,
    name: &'static str,
    headers: &'static str,
    words: &'static str,
    wheel: &'static str,
) -> GpuLibrary {
    GpuLibrary {
        title,
        name,
        headers,
        words,
        wheel: if wheel.is_empty() { None } else { Some(wheel) },
    }
}

const GPU_LIBRARIES: [GpuLibrary; 12] = [
    library("the CUDA runtime", "cudart", "", "", "nvidia-cuda-runtime"),
    library("cuBLASLt", "cublasLt", "cublasLt.h", "cublasLt* CUBLASLT_*", "nvidia-cublas"),
    library(
        "cuBLAS",
        "cublas",
        "cublas.h cublas_v2.h cublasXt.h",
        "cublas* CUBLAS_*",
        "nvidia-cublas",
    ),
    library("cuDNN", "cudnn", "cudnn*", "cudnn* CUDNN_*", "nvidia-cudnn-cu13"),
    library("cuFFT", "cufft", "cufft.h cufftXt.h", "cufft* CUFFT_*", "nvidia-cufft"),
    library("cuRAND", "curand", "curand.h", "curand* CURAND_*", "nvidia-curand"),
    library(
        "cuSOLVER",
        "cusolver",
        "cusolverDn.h cusolverSp.h",
        "cusolver* CUSOLVER_*",
        "nvidia-cusolver",
    ),
    library(
        "cuSPARSE",
        "cusparse",
        "cusparse.h cusparse_v2.h",
        "cusparse* CUSPARSE_*",
        "nvidia-cusparse",
    ),
    library("NCCL", "nccl", "nccl.h", "nccl* NCCL_*", "nvidia-nccl-cu13"),
    library("NVRTC", "nvrtc", "nvrtc.h", "nvrtc* NVRTC_*", "nvidia-cuda-nvrtc"),
    library("NVML", "nvidia-ml", "nvml.h", "nvml* NVML_*", ""),
    library("the CUDA driver", "cuda", "cuda.h", "", ""),
];

impl GpuLibrary {
    pub fn named(name: &str) -> Option<&'static Self> {
        GPU_LIBRARIES.iter().find(|library| library.name == name)
    }

    pub fn of_header(header: &str) -> Option<&'static Self> {
        GPU_LIBRARIES.iter().find(|library| lists(library.headers, header))
    }

    pub fn of_word(word: &str) -> Option<&'static Self> {
        let is_drivers =
            word.strip_prefix("cu").is_some_and(|rest| rest.starts_with(char::is_uppercase));
        let found = GPU_LIBRARIES.iter().find(|library| lists(library.words, word));
        found.or(Self::named("cuda").filter(|_| is_drivers))
    }
}

#[derive(Debug, Clone)]
pub enum Library {
    /// With its stamp, so that a new version makes a new build.
    File(
        PathBuf,
        #[expect(dead_code, reason = "the digest is made of its Debug text")] Option<Stamp>,
    ),
    /// A name for the linker to look for.
    Named(String),
}

/// What `call` asks for, what its `-l` flags do, which are taken out, and what its headers need.
pub fn of(
    call: &CallSpec,
    options: &mut Options,
    sources: &Sources,
    target: Target,
) -> Vec<Library> {
    let flagged = options.flags.extract_if(.., |flag| {
        flag.starts_with("-l") && !lists("-lineinfo -lib -link -ldir* -lto*", flag)
    });
    let mut wanted = Vec::from_iter(
        call.libs
            .iter()
            .cloned()
            .chain(flagged.map(|flag| flag[2..].trim_start_matches('=').into())),
    );
    let asked_for = wanted.len();
    let includes =
        sources.files.iter().flat_map(|file| &file.includes).filter(|it| it.file.is_none());
    let implied = includes.filter_map(|include| Some(GpuLibrary::of_header(&include.name)?.name));
    for name in implied.chain(["cudart"]).map(PathBuf::from) {
        if !wanted.contains(&name) {
            wanted.push(name);
        }
    }
    let need = Need::of(target, options.arch.as_deref()).ok().filter(|_| target != Target::Cpu);
    let nvcc = need.and_then(|need| toolkit::nvcc(need).ok());
    let file = |path: &Path| Library::File(absolute(path).unwrap_or(path.into()), Stamp::of(path));
    let find = |(position, wanted): (usize, PathBuf)| {
        let name = wanted.to_string_lossy();
        if name.contains('/') {
            reads::note_loaded(&wanted);
            return Some(file(&wanted));
        }
        let is_for_gpus = GpuLibrary::named(&name).is_some();
        match nvcc.as_ref().and_then(|nvcc| toolkit::library(nvcc, &name)) {
            Some(path) => Some(file(&path)),
            // The driver has no libcuda.so in a container, and is not there at all for a check.
            None if name == "cuda"
                && matches!(target, Target::Cuda { driver_version: Some(_), .. }) =>
            {
                Some(Library::Named(":libcuda.so.1".into()))
            }
            None if is_for_gpus && (nvcc.is_none() || position >= asked_for) => None,
            None => Some(Library::Named(name.into())),
        }
    };
    wanted.into_iter().enumerate().filter_map(find).collect()
}
