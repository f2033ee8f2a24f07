//! `moonwarp check` for specs and scripts: finds the kernels that they name, and compiles them.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use crate::compile::{self, Compilation, CompiledKernel, DEFAULT_ARCH, KernelSpec, Target};
use crate::device::{self, DeviceKind, Kernel};
use crate::lua::Host;
use crate::model::{Error, Kind, Result, exit};
use crate::os::interrupt;
use crate::shard::Leader;
use crate::spec::{self, Outcomes, Spec};
use crate::sweep::Runner;
use crate::sweep::config::RunConfig;

pub struct Findings {
    pub kernels: Vec<Arc<CompiledKernel>>,
    pub exit_code: u8,
}

pub fn is_program(path: &Path) -> bool {
    spec::is_spec(path) || path == "-" || path.extension().is_some_and(|ending| ending == "lua")
}

/// Tells of each fault on stderr.
pub fn check(path: &Path, arch: Option<&str>) -> Result<Findings> {
    arch.map(Target::for_arch).transpose().map_err(Error::bad_input)?;
    // The device is chosen outright, as the notice about a CPU's times would mislead here.
    let gpu = device::by_index(DeviceKind::Gpu, 0);
    device::choose(Some(gpu.or_else(|_| device::by_index(DeviceKind::Cpu, 0))?));
    if spec::is_spec(path) { check_spec(path, arch) } else { check_script(path, arch) }
}

fn check_spec(path: &Path, arch: Option<&str>) -> Result<Findings> {
    let spec = Spec::load(path)?;
    let (kernels, outcomes) = compile_all(&spec.kernels()?, arch)?;
    let mut faults = Faults::default();
    spec.check(&outcomes, |fault| faults.tell(fault))?;
    if faults.exit_code == exit::SUCCESS {
        notice!("{} is valid ({})", path.display(), spec.summary()?);
    }
    Ok(Findings { kernels, exit_code: faults.exit_code })
}

fn check_script(path: &Path, arch: Option<&str>) -> Result<Findings> {
    let config = RunConfig { list: true, ..RunConfig::default() };
    let runner = Runner::new(Box::new(Leader::new(Some(path))));
    let host = Host::new(config, runner, super::flags::run::parse)?;
    host.only_prepare();
    let named = Kernel::named_during(|| {
        host.run_file(path, &[])?;
        host.finish().map(drop)
    })?;
    if named.is_empty() {
        notice!("{} names no kernel at its top level or in bench.prepare", path.display());
    }
    let (kernels, outcomes) = compile_all(&named, arch)?;
    let mut faults = Faults::default();
    named.iter().filter_map(|kernel| outcomes[kernel].clone().err()).for_each(|it| faults.tell(it));
    Ok(Findings { kernels, exit_code: faults.exit_code })
}

/// Returns the kernels that compiled, each once and in order, and how each went.
fn compile_all(
    specs: &[KernelSpec],
    arch: Option<&str>,
) -> Result<(Vec<Arc<CompiledKernel>>, Outcomes)> {
    let mut seen = HashSet::new();
    let specs: Vec<_> = specs.iter().filter(|spec| seen.insert(*spec)).collect();
    let (mut kernels, mut outcomes) = (Vec::new(), Outcomes::new());
    if specs.is_empty() {
        return Ok((kernels, outcomes));
    }
    let target = arch.map_or_else(default_target, Target::for_arch)?;
    let started: Vec<_> = specs.iter().map(|spec| start(spec, target, arch)).collect();
    for (spec, compilation) in specs.into_iter().zip(started) {
        let outcome = compilation.and_then(|compilation| compilation.wait());
        interrupt::check()?;
        kernels.extend(outcome.iter().map(|kernel| named_with_defines(kernel, spec)));
        outcomes.insert(spec.clone(), outcome);
    }
    Ok((kernels, outcomes))
}

fn default_target() -> Result<Target> {
    let device = device::current()?;
    if device.id().is_gpu() {
        notice!("compiling for {}; --arch chooses another", device.properties().name);
        return device.target();
    }
    if let Err(missing) = compile::tools::nvrtc(None) {
        notice!("compiling for cpu, which tells nothing of registers: {missing}");
        return Ok(Target::Cpu);
    }
    notice!("there is no GPU, so compiling for an {DEFAULT_ARCH} GPU; --arch chooses another");
    Target::for_arch(DEFAULT_ARCH)
}

/// Unless `--arch` is given, a kernel that is made for a certain GPU is checked for that one.
fn start(spec: &KernelSpec, target: Target, arch: Option<&str>) -> Result<Compilation> {
    let own = spec.arch.clone().or(compile::arch_of_compiled_file(spec)?);
    match (own, arch) {
        (Some(own), None) if target != Target::Cpu => compile::start(spec, Target::for_arch(&own)?),
        (None, Some(arch)) => {
            compile::start(&KernelSpec { arch: Some(arch.into()), ..spec.clone() }, target)
        }
        _ => compile::start(spec, target),
    }
}

/// Adds the macros to the name, so that the rows of one kernel's variants can be told apart.
fn named_with_defines(kernel: &CompiledKernel, spec: &KernelSpec) -> Arc<CompiledKernel> {
    let defines = spec.defines.iter().map(|(name, value)| format!(" -D{name}={value}"));
    let mut named = kernel.clone();
    named.name.extend(defines);
    Arc::new(named)
}

/// Tells of each fault once, however many kernels or states share it.
#[derive(Default)]
pub struct Faults {
    told: HashSet<String>,
    pub exit_code: u8,
}

impl Faults {
    pub fn tell(&mut self, fault: Error) {
        let code = if fault.kind == Kind::Compile { exit::FAILURE } else { exit::BAD_INPUT };
        self.exit_code = self.exit_code.max(code);
        // The first line names the variant. The rest is the compiler's complaint, or the spec's line.
        let detail = fault.message.split_once('\n').map_or(&*fault.message, |(_, rest)| rest);
        if self.told.insert(detail.to_owned()) {
            notice!("{fault}");
        }
    }
}
