//! What `moonwarp doctor` shows of each tool: a description, or an error that says how to get it.

use std::path::Path;

use super::release::{Fit, Need, Release};
use super::{Target, toolkit};
use crate::model::Result;

pub use super::cache::describe as cache;
pub use super::cpu::compiler::describe as host_compiler;

/// Describes the NVRTC that suits `gpu`. With no `gpu`, any NVRTC will do.
pub fn nvrtc(gpu: Option<Target>) -> Result<String> {
    let need = need_of(gpu)?;
    let found = toolkit::nvrtc(need)?;
    let limit = limit(need, found.version, &need.nvrtc_install_command());
    Ok(describe(&found.name(), &found.library, limit))
}

pub fn cuda_headers(gpu: Option<Target>) -> Result<String> {
    toolkit::describe_headers(need_of(gpu)?)
}

pub fn nvcc(gpu: Option<Target>) -> Result<String> {
    let need = need_of(gpu)?;
    let found = toolkit::nvcc(need)?;
    let limit = found.version.and_then(|it| limit(need, it, &need.nvcc_install_command()));
    Ok(describe(&found.name(), &found.path, limit))
}

/// What a C++ call is linked with on a GPU.
pub fn call_libraries(gpu: Option<Target>) -> Result<String> {
    let nvcc =
        toolkit::nvcc(need_of(gpu)?).map_err(|_| error!(Compile, "on a GPU they need nvcc"))?;
    let Some(runtime) = toolkit::library(&nvcc, "cudart") else {
        bail!(
            Compile,
            "libcudart was not found beside nvcc; install it with: pip install nvidia-cuda-runtime"
        )
    };
    let cublas = toolkit::library(&nvcc, "cublas").map_or_else(
        || "cuBLAS is not beside it; install it with: pip install nvidia-cublas".into(),
        |path| path.display().to_string(),
    );
    Ok(format!("{}\n{cublas}", runtime.display()))
}

fn need_of(gpu: Option<Target>) -> Result<Need> {
    gpu.map_or(Ok(Need::default()), |target| Need::of(target, None))
}

fn describe(name: &str, path: &Path, limit: Option<String>) -> String {
    let limit = limit.map_or(String::new(), |limit| format!("\n{limit}"));
    format!("{name} ({}){limit}", path.display())
}

/// What a compiler that works still cannot do here.
fn limit(need: Need, compiler: Release, install_command: &str) -> Option<String> {
    if let Fit::PredatesGpu = need.fit(compiler) {
        let advice = toolkit::how_to_install(install_command);
        return Some(format!(
            "it is older than the GPU, and lacks its newest instructions; {advice}"
        ));
    }
    let driver = need.driver_too_old_for_ptx(compiler)?;
    Some(format!(
        "the driver (CUDA {driver}) cannot read its PTX, so an `arch` that needs PTX fails"
    ))
}
