//! `moonwarp doctor`

use crate::compile::{Target, tools};
use crate::device::{self, Properties, driver};
use crate::model::grouping::grouped;
use crate::model::{Result, exit};
use crate::os;
use crate::report::markdown;

/// Fails if kernels cannot run on every GPU, or with no GPU on the cpu device.
pub fn main() -> Result<u8> {
    let inventory = device::inventory();
    let gpus = inventory.as_ref().map_or(&[][..], |inventory| &inventory.gpus);
    let version = inventory.as_ref().ok().and_then(|inventory| inventory.driver_version);
    let for_gpus = |part, tool| findings(gpus, version, tool).into_iter().map(move |it| (part, it));
    let nvrtc = Vec::from_iter(for_gpus("NVRTC", tools::nvrtc));
    let host_compiler = tools::host_compiler();
    let has_compilers = match gpus.is_empty() {
        true => host_compiler.is_ok(),
        false => nvrtc.iter().all(|(_, finding)| finding.is_ok()),
    };
    let can_run = inventory.is_ok() && has_compilers;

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
    let findings = [("CUDA driver", driver)]
        .into_iter()
        .chain(gpus.iter().map(|gpu| ("GPU", Ok(markdown::describe(gpu)))))
        .chain([("NVML", nvml)])
        .chain(nvrtc)
        .chain(for_gpus("CUDA headers", tools::cuda_headers))
        .chain(for_gpus("nvcc (optional)", tools::nvcc))
        .chain(for_gpus("C++ calls", tools::call_libraries))
        .chain([("Python calls", device::describe_python())])
        .chain([("C++ compiler", host_compiler), ("Kernel cache", tools::cache())]);
    os::print(|out| {
        for (part, finding) in findings {
            let (verdict, text) =
                finding.map_or_else(|error| ("missing", error.message), |text| ("ok", text));
            writeln!(out, "{verdict:<8}{part:<17}{}", text.replace('\n', &format!("\n{:25}", "")))?;
        }
        Ok(())
    })?;
    Ok(if can_run { exit::SUCCESS } else { exit::FAILURE })
}

/// GPUs of different ages may need different toolkits. Then each finding names its GPUs.
fn findings(
    gpus: &[Properties],
    driver_version: Option<u32>,
    tool: fn(Option<Target>) -> Result<String>,
) -> Vec<Result<String>> {
    let groups = grouped(gpus, |gpu| {
        let target = Target::Cuda { major: gpu.major, minor: gpu.minor, driver_version };
        tool(Some(target)).map_err(|it| it.message)
    });
    if groups.is_empty() {
        return vec![tool(None)];
    }
    let differ = groups.len() > 1;
    let named = groups.into_iter().map(|(finding, gpus)| {
        let ids = Vec::from_iter(gpus.iter().map(|gpu| gpu.id().to_string()));
        let prefix = if differ { format!("for {}: ", ids.join(", ")) } else { String::new() };
        finding
            .map(|text| format!("{prefix}{text}"))
            .map_err(|why| error!(Compile, "{prefix}{why}"))
    });
    named.collect()
}
