//! `moonwarp doctor`

use crate::device::{self, driver};
use crate::model::{Result, exit};
use crate::{compile, results};

/// Fails if kernels cannot run on the default device.
pub fn main() -> Result<u8> {
    let inventory = device::inventory();
    let gpus = inventory.as_ref().map_or(&[][..], |inventory| &inventory.gpus);
    let version = inventory.as_ref().ok().and_then(|inventory| inventory.driver_version);
    let tools = compile::tools(version);
    let can_run = inventory.is_ok()
        && if gpus.is_empty() { tools.host_compiler.is_ok() } else { tools.nvrtc.is_ok() };

    let driver = inventory.clone().and_then(|inventory| match version {
        Some(version) if !gpus.is_empty() => Ok(format!("CUDA {}", driver::version_text(version))),
        _ => Err(error!(Device, "{}; kernels run on the cpu device", inventory.why_no_gpu)),
    });
    let nvml = device::nvml()
        .and_then(|nvml| nvml.sys_driver_version().ok())
        .map(|version| format!("driver {version}"));
    let nvml = nvml.ok_or(error!(
        Device,
        "it comes with the driver; without it, results have no power or throttle reasons"
    ));
    let gpus = gpus.iter().map(|gpu| ("GPU", Ok(results::markdown::describe(gpu))));
    let findings = [("CUDA driver", driver)].into_iter().chain(gpus).chain([
        ("NVML", nvml),
        ("NVRTC", tools.nvrtc),
        ("CUDA headers", tools.cuda_headers),
        ("nvcc (optional)", tools.nvcc),
        ("C++ compiler", tools.host_compiler),
        ("Kernel cache", tools.cache),
    ]);
    results::print(|out| {
        for (part, finding) in findings {
            let (verdict, text) =
                finding.map_or_else(|error| ("missing", error.message), |text| ("ok", text));
            writeln!(out, "{verdict:<8}{part:<17}{}", text.replace('\n', &format!("\n{:25}", "")))?;
        }
        Ok(())
    })?;
    Ok(if can_run { exit::SUCCESS } else { exit::FAILURE })
}
