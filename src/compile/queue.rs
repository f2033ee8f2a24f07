//! Compilations in the background: first come, first served, and one at a time per core.

use std::collections::{HashMap, VecDeque};
use std::os::fd::AsFd;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock};
use std::thread;

use nix::sys::eventfd::{EfdFlags, EventFd};

use super::job::Job;
use super::{CompiledKernel, KernelSpec, Target, cache, nvrtc};
use crate::model::{Error, Kind, Result, interrupt};

/// A kernel that is compiled, or will be.
#[derive(Clone, Default)]
pub struct Compilation(Arc<OnceLock<Result<Arc<CompiledKernel>>>>);

#[derive(Default)]
struct Queue {
    requested: HashMap<blake3::Hash, Compilation>,
    waiting: VecDeque<(Job, Compilation)>,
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
    static CORES: LazyLock<usize> =
        LazyLock::new(|| thread::available_parallelism().map_or(1, usize::from));
    let job = Job::new(spec, target)?;
    let mut queue = queue();
    if let Some(known) = queue.requested.get(&job.digest).filter(|known| known.still_holds()) {
        return Ok(known.clone());
    }
    let (compilation, digest) = (Compilation::default(), job.digest);
    if let Some(kernel) = cache::load(&digest) {
        let _ = compilation.0.set(Ok(Arc::new(kernel)));
    } else {
        if queue.threads < *CORES {
            // The parser recurses on deeply nested declarations.
            let thread = thread::Builder::new().name("compile".into()).stack_size(16 << 20);
            thread.spawn(serve).map_err(|cause| Error::io("start a thread", cause))?;
            queue.threads += 1;
        }
        queue.waiting.push_back((job, compilation.clone()));
    }
    queue.requested.insert(digest, compilation.clone());
    Ok(compilation)
}

pub fn wait_until_idle() -> Result<()> {
    wait_for(|queue| (queue.threads == 0).then_some(()))
}

impl Compilation {
    pub fn wait(&self) -> Result<Arc<CompiledKernel>> {
        match self.0.get() {
            Some(known) => known.clone(),
            None => wait_for(|_| self.0.get().cloned())?,
        }
    }

    /// A full disk or a killed compiler is worth another try, as is an image that was deleted.
    fn still_holds(&self) -> bool {
        match self.0.get() {
            Some(Ok(kernel)) => kernel.image.exists(),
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
        let Some((job, compilation)) = next else {
            if is_last {
                nvrtc::release();
            }
            return;
        };
        // Whoever waits must hear of it, whatever happens.
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| job.run()));
        let outcome = outcome.unwrap_or_else(|_| Err(error!(Compile, "a bug in moonwarp")));
        let _ = compilation.0.set(outcome.map(Arc::new));
    }
}
