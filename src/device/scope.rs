//! What belongs to one benchmark state: its device, buffers, deadline, stream and random seeds.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::builds::Cohort;
use super::link::handle::Device;
use super::link::life::Allocation;
use super::link::watch;
use super::registry;
use super::stream::Stream;
use crate::compile::{CompiledKernel, KernelSpec};
use crate::model::Error;
use crate::os::reads::{self, Read};
use std::collections::BTreeSet;

/// Keeps the seeds of buffers made outside states apart from those made inside.
const FIRST_OUTER_SEED: u64 = 1 << 32;

thread_local! {
    static ACTIVE: RefCell<Option<Active>> = RefCell::default();
    static OUTER_SEEDS: Cell<u64> = const { Cell::new(FIRST_OUTER_SEED) };
    static SCOPES: Cell<u64> = const { Cell::new(0) };
    static OUTER_COHORT: Cohort = Cohort::default();
}

#[derive(Default)]
struct Active {
    number: u64,
    cohort: Cohort,
    allocations: Vec<Weak<Allocation>>,
    seeds: u64,
    stream: Option<Stream>,
    keeps_buffers: bool,
    inputs: Inputs,
}

/// What a measurement depends on, besides its script.
#[derive(Clone, Default)]
pub struct Inputs {
    pub kernels: Vec<KernelUse>,
    pub files: Vec<Read>,
    /// The versions of Python and its libraries.
    pub versions: BTreeSet<String>,
}

impl Inputs {
    pub fn add(&mut self, other: &Self) {
        self.kernels.extend_from_slice(&other.kernels);
        self.files.extend_from_slice(&other.files);
        self.versions.extend(other.versions.iter().cloned());
    }
}

/// A kernel that a state used. `compiled` is `None` if it did not compile.
#[derive(Clone)]
pub struct KernelUse {
    pub spec: Rc<KernelSpec>,
    pub compiled: Option<Arc<CompiledKernel>>,
}

/// Dropping it frees the buffers that were made in it.
pub struct BufferScope {
    outer_device: Option<Device>,
}

impl BufferScope {
    /// A CPU-only state has no device.
    pub fn enter(device: Option<&Device>) -> Self {
        SCOPES.set(SCOPES.get() + 1);
        watch::LOSS.set(None);
        ACTIVE.set(Some(Active { number: SCOPES.get(), ..Active::default() }));
        let outer_device = registry::choose(None);
        registry::choose(device.cloned().or(outer_device.clone()));
        Self { outer_device }
    }

    /// For what runs before the states, and makes buffers that outlive it. Scopes of the same
    /// `stage`, from 1, make the same random data.
    pub fn keeping_buffers(device: Option<&Device>, stage: u64) -> Self {
        let scope = Self::enter(device);
        with_active(|active| {
            (active.keeps_buffers, active.seeds) = (true, (1 + stage) * FIRST_OUTER_SEED)
        });
        scope
    }

    /// Chooses the stream for commands that name none.
    pub fn set_stream(&self, stream: Stream) {
        with_active(|active| active.stream = Some(stream));
    }

    pub fn take_inputs(&self) -> Inputs {
        with_active(|active| std::mem::take(&mut active.inputs)).unwrap_or_default()
    }

    /// Why a worker was lost in this scope, even if the script caught the error.
    pub fn loss(&self) -> Option<Error> {
        watch::LOSS.with_borrow(Clone::clone)
    }
}

impl Drop for BufferScope {
    fn drop(&mut self) {
        let allocations = ACTIVE.take().into_iter().flat_map(|active| active.allocations);
        for allocation in allocations.filter_map(|allocation| allocation.upgrade()) {
            allocation.release("was freed when its state ended; make it in bench.setup to keep it");
        }
        registry::choose(self.outer_device.take());
    }
}

fn with_active<T>(action: impl FnOnce(&mut Active) -> T) -> Option<T> {
    ACTIVE.with_borrow_mut(|active| active.as_mut().map(action))
}

pub(super) fn adopt(allocation: &Rc<Allocation>) {
    with_active(|active| {
        active.allocations.extend((!active.keeps_buffers).then(|| Rc::downgrade(allocation)))
    });
}

/// The n-th random buffer of every state gets the same data, so that states can be compared.
pub(super) fn next_seed() -> u64 {
    let in_state = with_active(|active| {
        active.seeds += 1;
        active.seeds
    });
    in_state.unwrap_or_else(|| OUTER_SEEDS.replace(OUTER_SEEDS.get() + 1))
}

/// A number that rises from state to state, and `None` outside them.
pub(super) fn state() -> Option<u64> {
    with_active(|active| (!active.keeps_buffers).then_some(active.number))?
}

/// The kernels that were made in this scope, or outside all scopes.
pub(super) fn cohort() -> Cohort {
    with_active(|active| active.cohort.clone()).unwrap_or_else(|| OUTER_COHORT.with(Cohort::clone))
}

impl Stream {
    /// The stream for commands that name none: the state's, or else the device's own.
    pub fn default_on(device: &Device) -> Self {
        let of_state = with_active(|active| active.stream.clone()).flatten();
        of_state.filter(|stream| stream.device() == device).unwrap_or_else(|| Self::first(device))
    }
}

pub(super) fn note_kernel(spec: &Rc<KernelSpec>, compiled: Option<&Arc<CompiledKernel>>) {
    with_active(|active| {
        let kernels = &mut active.inputs.kernels;
        if !kernels.iter().any(|used| used.spec == *spec) {
            kernels.push(KernelUse { spec: spec.clone(), compiled: compiled.cloned() });
        }
    });
}

/// The kernels that have been used in this scope, and compiled.
pub(super) fn compiled_kernels() -> Vec<(Rc<KernelSpec>, Arc<CompiledKernel>)> {
    let compiled = |used: &KernelUse| Some((used.spec.clone(), used.compiled.clone()?));
    with_active(|it| it.inputs.kernels.iter().filter_map(compiled).collect()).unwrap_or_default()
}

pub(super) fn note_versions(versions: &[String]) {
    with_active(|active| active.inputs.versions.extend(versions.iter().cloned()));
}

pub(super) fn note_file(path: &Path) {
    let read = reads::note_loaded(path);
    with_active(|active| active.inputs.files.push(read));
}

/// Runs the top level of a second script. Its random buffers get the same data as the first
/// script's did, and the device that it chooses stays its own.
pub fn as_another_script<T>(work: impl FnOnce() -> T) -> T {
    let (seeds, chosen) = (OUTER_SEEDS.replace(FIRST_OUTER_SEED), registry::choose(None));
    registry::choose(chosen.clone());
    let outcome = work();
    OUTER_SEEDS.set(seeds);
    registry::choose(chosen);
    outcome
}
