//! Compiling a prepared file with NVRTC.

mod library;
mod process;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use library::{Request, Response};
pub use process::{ROLE, release, serve};

use super::arch::Arch;
use super::dependencies::Dependencies;
use super::layout::{self, DebugSections};
use super::release::Release;
use super::request::CompileRequest;
use super::toolkit::{self, Nvrtc};
use super::unit::{Treatment, Unit};
use super::{CompiledKernel, cache, cubin, diagnostics, shim_headers, signature};
use crate::model::Result;

const BEFORE: &str = "#include <moonwarp_nvrtc.h>\n#include <moonwarp_signature.h>\n";

pub fn compile(job: &CompileRequest, work: &Path) -> Result<CompiledKernel> {
    let mut arch = job.arch()?;
    let mut unit = Unit::new(job, work, Treatment::ForNvrtc)?;
    let nvrtc = toolkit::nvrtc(job.need()?)?;
    let began = SystemTime::now();
    let built = unit.build(|unit| {
        let mut response = ask(unit, &nvrtc, arch)?;
        if !response.architectures.contains(&arch.number) {
            arch = job.arch_among(&response.architectures, &nvrtc.name(), Some(nvrtc.version))?;
            response = ask(unit, &nvrtc, arch)?;
        }
        Ok(match response.product {
            Some(product) => Ok((product, response.log)),
            None => Err(response.log),
        })
    });
    let (product, log) =
        built.map_err(|error| job.blame_old_compiler(error, &nvrtc.name(), arch))?;
    let (name, image) = match arch.as_ptx {
        true => ("image.ptx", product.ptx.as_bytes()),
        false => ("image.cubin", &product.cubin[..]),
    };
    cache::write(&work.join(name), image)?;
    let elf = cubin::parse(&product.cubin)?;
    let folders = [vec![work.to_owned()], folders(&unit, &nvrtc)?].concat();
    let dependencies = Dependencies::of_scan(&work.join("unit.cu"), &folders, began);
    let signature = layout::complete(signature::read(&elf, &unit)?, &unit, |after| {
        debug_sections(&unit, &nvrtc, arch, after)
    })?;
    let mut symbols = product.symbols.into_iter();
    let symbol = symbols.next().unwrap_or_default();
    Ok(CompiledKernel {
        compiler: nvrtc.name(),
        arch: arch.to_string(),
        compiler_predates_gpu: arch != job.arch()?,
        companions: symbols.by_ref().take(unit.companions.len()).collect(),
        dependencies,
        variables: unit.variables.iter().cloned().zip(symbols).collect(),
        max_threads: cubin::max_threads(&elf, &symbol),
        resources: diagnostics::resources(&log, &symbol),
        symbol,
        ..unit.kernel(signature, work.join(name))
    })
}

fn options(unit: &Unit<'_>, nvrtc: &Nvrtc, arch: Arch) -> Result<Vec<OsString>> {
    let settings = &unit.job.options;
    let mut options: Vec<OsString> = [
        format!("--gpu-architecture={arch}"),
        format!("--std=c++{}", settings.standard),
        "--ptxas-options=-v".into(),
        // Lets device code call `constexpr` helpers that carry no annotation.
        "--device-as-default-execution-space".into(),
        "--device-int128".into(),
    ]
    .map(Into::into)
    .into();
    if settings.defines.contains_key("NDEBUG") {
        // NVRTC's `assert` is built in, ahead of any source.
        options.push("-DNDEBUG".into());
    }
    if nvrtc.version >= Release(12, 9) {
        // NVRTC's own cache would start the driver, and lose the log.
        options.push("--no-cache".into());
    }
    for folder in folders(unit, nvrtc)? {
        options.push([OsString::from("--include-path="), folder.into()].into_iter().collect());
    }
    options.extend(settings.flags.iter().filter_map(|flag| translate(flag)).map(Into::into));
    Ok(options)
}

fn folders(unit: &Unit<'_>, nvrtc: &Nvrtc) -> Result<Vec<PathBuf>> {
    let standins = [&shim_headers::NVRTC_HEADERS[..], &shim_headers::SHARED_HEADERS].concat();
    Ok([vec![cache::header_folder(&standins)?], unit.include_folders()?, nvrtc.include.clone()]
        .concat())
}

/// People copy their flags from an nvcc command. Those for its host side mean nothing here.
fn translate(flag: &str) -> Option<String> {
    let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
    match name.trim_start_matches('-') {
        "O0"
        | "O1"
        | "O2"
        | "O3"
        | "g"
        | "m64"
        | "ccbin"
        | "Xcompiler"
        | "compiler-options"
        | "expt-relaxed-constexpr"
        | "expt-extended-lambda"
        | "extended-lambda" => None,
        "Xptxas" => Some(format!("--ptxas-options={value}")),
        _ => Some(flag.into()),
    }
}

fn head(unit: &Unit<'_>) -> String {
    unit.head(BEFORE) + "#pragma nv_hdrstop\n"
}

fn request(unit: &Unit<'_>, nvrtc: &Nvrtc, arch: Arch, after: &str) -> Result<Request> {
    Ok(Request {
        libraries: nvrtc.builtins.iter().chain([&nvrtc.library]).map(Into::into).collect(),
        source: cache::read(&unit.write("unit.cu", &head(unit), after)?)?,
        options: options(unit, nvrtc, arch)?,
        addresses: Vec::new(),
        copies: unit.work.into(),
    })
}

fn ask(unit: &Unit<'_>, nvrtc: &Nvrtc, arch: Arch) -> Result<Response> {
    let variables = unit.variables.iter().map(|name| format!("&{name}"));
    let request = Request {
        addresses: unit.choices().map(|choice| choice.address.clone()).chain(variables).collect(),
        ..request(unit, nvrtc, arch, &signature::probe(unit, "__device__"))?
    };
    let can_precompile = nvrtc.version >= Release(12, 8) && !unit.library_headers.is_empty();
    process::ask(&request, can_precompile.then_some(&head(unit)))
}

fn debug_sections(
    unit: &Unit<'_>,
    nvrtc: &Nvrtc,
    arch: Arch,
    after: &str,
) -> Result<Option<DebugSections>> {
    let mut request = request(unit, nvrtc, arch, after)?;
    let is_wanted = |option: &OsString| {
        let option = option.to_string_lossy();
        !option.starts_with("--gpu-architecture") && !layout::hides_types(&option)
    };
    request.options.retain(is_wanted);
    let virtual_arch = format!("--gpu-architecture={arch}").replace("sm_", "compute_");
    request.options.extend([virtual_arch.into(), "--device-debug".into(), "-w".into()]);
    Ok(process::ask(&request, None)?.product.map(|product| DebugSections::of_ptx(&product.ptx)))
}
