//! Compilations in the background: first come, first served, and one at a time per core.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::os::fd::AsFd;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock};
use std::thread;

use nix::sys::eventfd::{EfdFlags, EventFd};

use super::digest::hash;
use super::request::CompileRequest;
use super::{CompiledKernel, KernelSpec, Target, cached_kernel, nvrtc};
use crate::model::{Error, Kind, Result};
use crate::os::interrupt;

/// A kernel that is compiled, or will be.
#[derive(Clone)]
pub struct Compilation {
    outcome: Arc<OnceLock<Result<Arc<CompiledKernel>>>>,
    /// The request, kept since other builds of the kernel must compile the very same text.
    job: Arc<CompileRequest>,
}

#[derive(Default)]
struct Queue {
    requested: HashMap<blake3::Hash, Compilation>,
    waiting: VecDeque<Compilation>,
    /// The jobs for the `cpu` device that have no instrumented twin yet, by family.
    uninstrumented: HashMap<blake3::Hash, Vec<Arc<CompileRequest>>>,
    threads: usize,
    /// Woken whenever a compilation or a thread ends.
    sleepers: Vec<Arc<EventFd>>,
}

fn queue() -> MutexGuard<'static, Queue> {
    static QUEUE: LazyLock<Mutex<Queue>> = LazyLock::new(Mutex::default);
    QUEUE.lock().unwrap()
}

/// Reads the files now, so that a later edit belongs to a later request, and compiles them unless
/// this process or the cache already has the result.
pub fn start(spec: &KernelSpec, target: Target) -> Result<Compilation> {
    start_job(CompileRequest::new(spec, target)?)
}

fn start_job(job: CompileRequest) -> Result<Compilation> {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    let mut queue = queue();
    if let Some(known) = queue.requested.get(&job.digest).filter(|known| known.still_holds()) {
        return Ok(known.clone());
    }
    let (digest, job) = (job.digest, Arc::new(job));
    let compilation = Compilation { outcome: Arc::default(), job: job.clone() };
    if job.target == Target::Cpu
        && !job.is_instrumented
        && job.companions.is_empty()
        && job.libraries.is_none()
    {
        queue.uninstrumented.entry(job.family()).or_default().push(job.clone());
    }
    if let Some(kernel) = cached_kernel::load(&digest) {
        let _ = compilation.outcome.set(Ok(Arc::new(kernel)));
    } else {
        if queue.threads < *CORES {
            // The parser recurses on deeply nested declarations.
            let thread = thread::Builder::new().name("compile".into()).stack_size(16 << 20);
            thread.spawn(serve).map_err(|cause| Error::io("start a thread", cause))?;
            queue.threads += 1;
        }
        queue.waiting.push_back(compilation.clone());
    }
    queue.requested.insert(digest, compilation.clone());
    Ok(compilation)
}

pub fn wait_until_idle() -> Result<()> {
    wait_for(|queue| (queue.threads == 0).then_some(()))
}

impl Compilation {
    pub fn wait(&self) -> Result<Arc<CompiledKernel>> {
        match self.outcome.get() {
            Some(known) => known.clone(),
            None => wait_for(|_| self.outcome.get().cloned())?,
        }
    }

    pub fn program(&self) -> String {
        self.job.program.to_hex().to_string()
    }

    /// Starts a build that has these kernels of the same file too.
    pub fn with_kernels(&self, companions: Vec<String>) -> Result<Self> {
        let digest = hash(&(self.job.digest, "kernels", &companions));
        start_job(CompileRequest { digest, companions, ..(*self.job).clone() })
    }

    /// Starts a build that lists these instances of variable templates.
    pub fn with_instances(&self, instances: BTreeSet<String>) -> Result<Self> {
        let digest = hash(&(self.job.digest, "instances", &instances));
        start_job(CompileRequest { digest, instances, ..(*self.job).clone() })
    }

    /// Starts the sanitizer's build of this, if it is a kernel for the `cpu` device. Its variants
    /// follow, so that a sweep compiles them on all cores and not one at each state.
    pub fn instrumented(&self) -> Result<Option<Self>> {
        let Some(job) =
            Some(&self.job).filter(|job| job.target == Target::Cpu && job.libraries.is_none())
        else {
            return Ok(None);
        };
        let own = start_job(job.instrumented())?;
        let variants = queue().uninstrumented.remove(&job.family());
        for variant in variants.iter().flatten() {
            start_job(variant.instrumented())?;
        }
        Ok(Some(own))
    }

    /// A full disk or a killed compiler is worth another try, as is an image that was deleted or
    /// whose system headers have changed.
    fn still_holds(&self) -> bool {
        match self.outcome.get() {
            Some(Ok(kernel)) => kernel.image.exists() && kernel.dependencies.are_current(),
            Some(Err(error)) => !matches!(error.kind, Kind::Io | Kind::Interrupted),
            None => true,
        }
    }
}

fn wait_for<T>(ready: impl Fn(&Queue) -> Option<T>) -> Result<T> {
    loop {
        let mut queue = queue();
        if let Some(value) = ready(&queue) {
            return Ok(value);
        }
        let wake = EventFd::from_flags(EfdFlags::EFD_CLOEXEC);
        let wake = Arc::new(wake.map_err(|errno| Error::io("wait for the compiler", errno))?);
        queue.sleepers.push(wake.clone());
        drop(queue);
        interrupt::wait_readable(&[wake.as_fd()], None)?;
    }
}

fn serve() {
    loop {
        let mut queue = queue();
        let next = queue.waiting.pop_front();
        queue.threads -= usize::from(next.is_none());
        for sleeper in queue.sleepers.drain(..) {
            let _ = sleeper.write(1);
        }
        let is_last = queue.threads == 0;
        drop(queue);
        let Some(Compilation { job, outcome: slot }) = next else {
            if is_last {
                nvrtc::release();
            }
            return;
        };
        // Whoever waits must get an outcome, even after a panic.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.run()));
        let outcome = outcome.unwrap_or_else(|_| Err(error!(Compile, "a bug in moonwarp")));
        let _ = slot.set(outcome.map(Arc::new));
    }
}
