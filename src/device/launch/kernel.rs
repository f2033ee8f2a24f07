//! Kernels: compiled for each kind of device that they meet, and checked before every launch.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::rc::Rc;
use std::sync::{Arc, Once};

use super::argument::Argument;
use super::launch_config::LaunchConfig;
use super::sanitizer;
use super::variable::Variable;
use crate::compile::{self, CompiledKernel, KernelSpec, Origin};
use crate::device::builds::{Builds, Cohort};
use crate::device::link::handle::Device;
use crate::device::link::modules::Member;
use crate::device::link::protocol::{
    Address, Command, Launch, LoadedKernel, Request, Transfer, Work,
};
use crate::device::memory::buffer::Buffer;
use crate::device::stream::Stream;
use crate::device::{program, registry, scope};
use crate::model::element::ElementType;
use crate::model::{Error, Kind, Result, suggest};

/// More kernels than this are variants in a sweep, and not the stages of one computation.
const MAX_FELLOWS: usize = 8;

#[derive(Clone)]
pub struct Kernel {
    builds: Rc<Builds>,
    cohort: Cohort,
}

thread_local! {
    /// While `Kernel::named_during` runs, the kernels made so far.
    static NAMED: RefCell<Option<Vec<KernelSpec>>> = const { RefCell::new(None) };
}

impl Kernel {
    /// The kernels that `work` makes. None of them is compiled unless `work` uses it.
    pub fn named_during(work: impl FnOnce() -> Result<()>) -> Result<Vec<KernelSpec>> {
        NAMED.set(Some(Vec::new()));
        let outcome = work();
        let named = NAMED.take().unwrap_or_default();
        outcome.map(|()| named)
    }

    /// Whether `named_during` is running.
    pub fn are_only_named() -> bool {
        NAMED.with_borrow(Option::is_some)
    }

    /// Starts compiling for the current device, in the background.
    pub fn new(spec: KernelSpec) -> Result<Self> {
        let builds = Rc::new(Builds { spec: Rc::new(spec), compilations: RefCell::default() });
        let (kernel, spec) =
            (Self { builds: builds.clone(), cohort: scope::cohort() }, &builds.spec);
        let note = |named: &mut Vec<KernelSpec>| named.push(KernelSpec::clone(spec));
        if NAMED.with_borrow_mut(|named| named.as_mut().map(note)).is_some() {
            return Ok(kernel);
        }
        let started = builds.compilation(registry::current()?.target()?);
        let program = started.inspect_err(|_| scope::note_kernel(spec, None))?.program();
        let mut cohort = kernel.cohort.borrow_mut();
        let fellows = cohort.entry(program).or_default();
        if fellows.len() <= MAX_FELLOWS && fellows.iter().all(|it| it.spec.name != spec.name) {
            fellows.push(builds.clone());
        }
        drop(cohort);
        Ok(kernel)
    }

    pub fn compiled_for(&self, device: &Device) -> Result<Arc<CompiledKernel>> {
        let compiled = self.builds.member(device.target()?).map(|member| member.compiled);
        scope::note_kernel(&self.builds.spec, compiled.as_ref().ok());
        compiled
    }

    pub fn loaded_on(&self, device: &Device) -> Result<(Arc<CompiledKernel>, LoadedKernel)> {
        let compiled = self.compiled_for(device)?;
        warn_of_an_old_compiler(&compiled, device);
        let mut loaded = device.load(&compiled)?;
        loaded.max_threads = loaded.max_threads.min(compiled.max_threads.unwrap_or(u32::MAX));
        Ok((compiled, loaded))
    }

    /// Queues a launch on the stream's device, or else the current one.
    pub fn launch(&self, config: &LaunchConfig, arguments: &[Argument]) -> Result<()> {
        let stream = match &config.stream {
            Some(stream) => stream.clone(),
            None => Stream::default_on(&registry::current()?),
        };
        let device = stream.device();
        // Started first, so that both builds compile at once.
        let instrumented = match device.0.is_sanitizing.get() {
            true => self.builds.compilation(device.target()?)?.instrumented()?,
            false => None,
        };
        let (compiled, loaded) = self.loaded_on(device)?;
        if compiled.uses.any() {
            program::check_set(&compiled, device)?;
            device.life()?.is_pinned.update(|was| was || compiled.uses.may_write);
            self.join_its_program(device)?;
        }
        let checked = config.check(device, &loaded).and_then(|launch| {
            Ok(Launch { arguments: encode_arguments(&compiled, arguments, device)?, ..launch })
        });
        let mut launch = checked.map_err(|error| error.context(&compiled.name))?;
        if let Some(instrumented) = instrumented {
            launch.sanitizing = sanitizer::describe(&compiled.name, &instrumented, arguments)?;
        }
        device.run(Command { stream: stream.id()?, work: Work::Launch(launch) })
    }

    /// Values can move from module to module, but addresses cannot, and nor can a variable with no
    /// name. So kernels that write variables are in one module from the start, if made together.
    fn join_its_program(&self, device: &Device) -> Result<()> {
        let target = device.target()?;
        let own = self.builds.member(target)?;
        let fellows = self.cohort.borrow().get(&own.compiled.program).cloned().unwrap_or_default();
        let is_wanted = own.compiled.uses.may_write && fellows.len() <= MAX_FELLOWS;
        let fellows = fellows.iter().filter(|_| is_wanted).filter_map(|it| it.member(target).ok());
        let is_fellow =
            |it: &CompiledKernel| it.uses.may_write && it.program == own.compiled.program;
        let fellows = fellows.filter(|member| is_fellow(&member.compiled)).collect();
        device.group(own, fellows)
    }

    /// Has the program's kernels list `variable`, if only the compiler can tell that it exists.
    fn list_instance(&self, variable: &str, device: &Device) -> Result<()> {
        let Member { compilation, compiled } = self.builds.member(device.target()?)?;
        if variable.contains(['<', ':']) && !compiled.variables.contains_key(variable) {
            let mut instances = program::instances(&compiled.program);
            instances.insert(compile::variable_instance(variable)?);
            let tried = compilation.with_instances(instances.clone())?.wait();
            if tried.is_ok_and(|kernel| kernel.variables.contains_key(variable)) {
                program::set_instances(&compiled.program, instances);
            }
        }
        Ok(())
    }

    /// Puts `value` at the start of a `__constant__` or `__device__` variable. Of a buffer, the
    /// contents are copied.
    pub fn set_constant(&self, name: &str, value: &Argument) -> Result<()> {
        let device = &registry::current()?;
        self.compiled_for(device)?;
        self.list_instance(name, device)?;
        let (compiled, loaded) = self.loaded_on(device)?;
        if !compiled.variables.contains_key(name) {
            let unknown =
                suggest::unknown("variable", name, compiled.variables.keys().map(String::as_str));
            return Err(Error { kind: Kind::NotFound, ..unknown });
        }
        self.join_its_program(device)?;
        let (to, size): (Address, u64) = device.ask(&Request::Variable(loaded.id, name.into()))?;
        let variable = Variable::of(&compiled, name, Some(size as usize));
        let values = match value {
            Argument::Buffer(values) => {
                values.check_usable_on(device)?;
                variable.check_buffer(values).map(|()| values.clone())
            }
            _ => variable.encode(value, device).and_then(|bytes| {
                let staged = Buffer::allocate(device, ElementType::U8, bytes.len() as u64)?;
                staged.write_bytes(bytes).map(|()| staged)
            }),
        };
        let values = values.map_err(|error| error.context(format!("'{name}'")))?;
        let (from, bytes) = (values.address_on(device)?, values.bytes());
        if bytes > size {
            bail!(Value, "'{name}' has {size} bytes, and these values take {bytes}");
        }
        program::note_set(&compiled.program, name, device)?;
        let work = Work::Copy(Transfer { to, from, bytes });
        device.run_in_order(Command { stream: Stream::default_on(device).id()?, work }, bytes)
    }
}

/// Headers fall back on slower code in silence, so the times would mislead.
fn warn_of_an_old_compiler(kernel: &CompiledKernel, device: &Device) {
    static WARNED: Once = Once::new();
    if kernel.compiler_predates_gpu {
        let CompiledKernel { compiler, arch, .. } = kernel;
        WARNED.call_once(|| {
            notice!(
                "{compiler} is older than {device}, so kernels are compiled for {arch} and may \
                 be slower than they could be; install a newer CUDA"
            );
        });
    }
}

pub fn encode_arguments(
    kernel: &CompiledKernel,
    arguments: &[Argument],
    device: &Device,
) -> Result<Vec<Vec<u8>>> {
    super::texture::check_parameters(kernel)?;
    let count = kernel.parameters.len();
    if arguments.len() != count {
        bail!(
            Type,
            "it takes {count} arguments ({}), and was given {}",
            kernel.signature(),
            arguments.len()
        );
    }
    (arguments.iter().zip(&kernel.parameters).enumerate())
        .map(|(position, (argument, parameter))| {
            let in_place =
                |error: Error| error.context(format!("argument {} ({parameter})", position + 1));
            argument.encode(parameter, device).map_err(in_place)
        })
        .collect()
}

impl Display for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.builds.spec.name.as_deref().unwrap_or("the only kernel");
        let kind = if self.builds.spec.call.is_some() { "Callable" } else { "Kernel" };
        match &self.builds.spec.origin {
            Origin::File(path) => write!(f, "{kind}({name} in {})", path.display()),
            Origin::Text { .. } => write!(f, "{kind}({name} in its source text)"),
        }
    }
}
