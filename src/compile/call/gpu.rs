//! Building a host function and its kernels with nvcc, from the untouched file.

use std::path::Path;
use std::time::SystemTime;

use super::entry::{HEADER, exports, function, read_signature};
use super::{explain, link};
use crate::compile::dependencies::Dependencies;
use crate::compile::request::CompileRequest;
use crate::compile::unit::{Treatment, Unit};
use crate::compile::{CompiledKernel, cache, diagnostics, nvcc, toolkit};
use crate::model::Result;

pub fn compile(job: &CompileRequest, work: &Path) -> Result<CompiledKernel> {
    let unit = Unit::new(job, work, Treatment::Untouched)?;
    let found = toolkit::nvcc(job.need()?).map_err(|error| error.context("a C++ call on a GPU"))?;
    let arch = job.arch_among(&nvcc::architectures(&found)?, &found.name(), found.version)?;
    let (began, rule, image) = (SystemTime::now(), work.join("read.d"), work.join("image.so"));
    let headers =
        [vec![cache::header_folder(&[HEADER])?], link::include_folders(job, work)?].concat();
    let command = |flags: &[String], after: &str| {
        let mut command =
            nvcc::command(&unit, &found.path, flags, "#include <moonwarp_call.h>\n", after)?;
        command.args(headers.iter().flat_map(|folder| ["-I".as_ref(), folder.as_os_str()]));
        command.arg("--extended-lambda");
        Ok(command)
    };

    let mut build = command(&job.options.flags, &exports(&unit))?;
    // `-arch` would add portable PTX, which cannot hold the instructions of an `a` target.
    let (real, portable) = (arch.to_string(), arch.to_string().replace("sm_", "compute_"));
    build.arg(format!(
        "-gencode=arch={portable},code={}",
        if arch.as_ptx { &portable } else { &real }
    ));
    build.args((!job.options.flags.iter().any(|flag| flag.starts_with("-O"))).then_some("-O2"));
    // The wheels have no unversioned libcudart.so, so it is linked as the other libraries are.
    build.args([
        "-shared",
        "-cudart=none",
        "--no-compress",
        "-Xcompiler=-fPIC,-fvisibility=hidden,-ffunction-sections",
    ]);
    build.arg(format!("-Xlinker={}", link::FLAGS.join(",")));
    link::add_libraries(&mut build, job)?;
    build.args(["-MD", "-MT", "image", "-MF"]).arg(&rule).arg("-o").arg(&image);
    diagnostics::run(build, work)?.map_err(|log| explain::failure(&unit, &log))?;

    let signature = nvcc::with_layouts(read_signature(&unit, &image)?, &unit, arch, command)?;
    Ok(CompiledKernel {
        compiler: found.name(),
        arch: arch.to_string(),
        compiler_predates_gpu: arch != job.arch()?,
        dependencies: Dependencies::of_rule(&rule, began),
        ..function(&unit, signature, image)
    })
}
