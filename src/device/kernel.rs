//! Kernels: compiled for each kind of device that they meet, and checked before every launch.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::rc::Rc;
use std::sync::{Arc, Once};

use super::argument::Argument;
use super::buffer::Buffer;
use super::handle::{Device, Life};
use super::launch_config::LaunchConfig;
use super::name::DeviceId;
use super::protocol::{Address, Command, Launch, LoadedKernel, Request, Transfer, Work};
use super::stream::Stream;
use super::variable::Variable;
use super::{registry, sanitizer, scope};
use crate::compile::{self, Compilation, CompiledKernel, KernelSpec, Origin, Target};
use crate::model::element::ElementType;
use crate::model::{Error, Kind, Result, suggest};

type Holders = BTreeMap<DeviceId, Rc<Life>>;

#[derive(Clone)]
pub struct Kernel {
    spec: Rc<KernelSpec>,
    compilations: Rc<RefCell<Vec<(Target, Compilation)>>>,
    /// For each variable that was set, the worker that holds it on each device.
    constants: Rc<RefCell<BTreeMap<String, Holders>>>,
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

    /// Starts compiling for the current device, in the background.
    pub fn new(spec: KernelSpec) -> Result<Self> {
        let kernel =
            Self { spec: Rc::new(spec), compilations: Rc::default(), constants: Rc::default() };
        let note = |named: &mut Vec<KernelSpec>| named.push(KernelSpec::clone(&kernel.spec));
        if NAMED.with_borrow_mut(|named| named.as_mut().map(note)).is_some() {
            return Ok(kernel);
        }
        let started = kernel.compilation(registry::current()?.target()?);
        started.inspect_err(|_| scope::note_kernel(&kernel.spec, None))?;
        Ok(kernel)
    }

    fn compilation(&self, target: Target) -> Result<Compilation> {
        let mut compilations = self.compilations.borrow_mut();
        if let Some((_, compilation)) = compilations.iter().find(|(known, _)| *known == target) {
            return Ok(compilation.clone());
        }
        let compilation = compile::start(&self.spec, target)?;
        compilations.push((target, compilation.clone()));
        Ok(compilation)
    }

    pub fn compiled_for(&self, device: &Device) -> Result<Arc<CompiledKernel>> {
        let compiled =
            self.compilation(device.target()?).and_then(|compilation| compilation.wait());
        scope::note_kernel(&self.spec, compiled.as_ref().ok());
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
            true => self.compilation(device.target()?)?.instrumented()?,
            false => None,
        };
        let (compiled, loaded) = self.loaded_on(device)?;
        self.check_constants(device)?;
        let checked = config.check(device, &loaded).and_then(|launch| {
            Ok(Launch { arguments: encode_arguments(&compiled, arguments, device)?, ..launch })
        });
        let mut launch = checked.map_err(|error| error.context(&compiled.name))?;
        if let Some(instrumented) = instrumented {
            launch.sanitizing = sanitizer::describe(&compiled.name, &instrumented, arguments)?;
        }
        device.run(Command { stream: stream.id()?, work: Work::Launch(launch) })
    }

    /// A kernel would quietly read zeros from a variable that this worker was never given.
    fn check_constants(&self, device: &Device) -> Result<()> {
        const ADVICE: &str = "set it in bench.setup, which runs on every device and after a crash";
        for (name, holders) in self.constants.borrow().iter() {
            match holders.get(&device.id()).map(|life| life.ended_by.get()) {
                Some(None) => {}
                Some(Some(cause)) => {
                    bail!(Device, "'{name}' was lost with its worker ({cause}); {ADVICE}")
                }
                None => {
                    bail!(Usage, "'{name}' was set on another device, not on {device}; {ADVICE}")
                }
            }
        }
        Ok(())
    }

    /// Puts `value` at the start of a `__constant__` or `__device__` variable. Of a buffer, the
    /// contents are copied.
    pub fn set_constant(&self, name: &str, value: &Argument) -> Result<()> {
        let device = &registry::current()?;
        let (compiled, loaded) = self.loaded_on(device)?;
        let Some(symbol) = compiled.variables.get(name) else {
            let unknown =
                suggest::unknown("variable", name, compiled.variables.keys().map(String::as_str));
            return Err(Error { kind: Kind::NotFound, ..unknown });
        };
        let (to, size): (Address, u64) =
            device.ask(&Request::Variable(loaded.id, symbol.clone()))?;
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
        let life = device.life()?;
        life.has_variables.set(true);
        self.constants.borrow_mut().entry(name.into()).or_default().insert(device.id(), life);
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

fn encode_arguments(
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
        let name = self.spec.name.as_deref().unwrap_or("the only kernel");
        match &self.spec.origin {
            Origin::File(path) => write!(f, "Kernel({name} in {})", path.display()),
            Origin::Text { .. } => write!(f, "Kernel({name} in its source text)"),
        }
    }
}
