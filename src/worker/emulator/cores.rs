//! Spreads the blocks of a launch over the cores.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use super::core::{Core, GridRun, MAX_SHARED_BYTES, MAX_THREADS};
use super::pool::Pool;
use super::program::Program;
use crate::device::protocol::Launch;
use crate::model::Result;
use crate::os::c_streams;

/// Returns when the kernel has ended.
pub fn launch(pool: &Pool, program: &Program, launch: &Launch) -> Result<()> {
    if !launch.arguments.iter().map(Vec::len).eq(program.parameter_sizes.iter().copied()) {
        bail!(Device, "the arguments do not have the sizes of the kernel's parameters");
    }
    run_grid(pool, &GridRun::new(program.entry, launch, &launch.arguments))
}

pub fn run_grid(pool: &Pool, launch: &GridRun) -> Result<()> {
    let blocks = Blocks::of(launch, pool.threads() + 1)?;
    let failure = OnceLock::new();
    let wanted = usize::try_from(blocks.count - 1).unwrap_or(usize::MAX);
    pool.share(wanted.min(pool.threads()), &|| {
        while let (None, Some(range)) = (failure.get(), blocks.take()) {
            if let Err(error) = Core::run(launch, range) {
                let _ = failure.set(error);
            }
        }
    });
    // Kernels print through C's stdout.
    c_streams::flush();
    failure.into_inner().map_or(Ok(()), Err)
}

/// Hands out blocks in order, in runs that shrink so that the cores finish together.
struct Blocks {
    count: u64,
    taken: AtomicU64,
    cores: u64,
}

impl Blocks {
    fn of(launch: &GridRun, cores: usize) -> Result<Self> {
        let volume = |sides: [u32; 3]| sides.map(u128::from).iter().product::<u128>();
        let (threads, blocks) = (volume(launch.block), volume(launch.grid));
        if !(1..=MAX_THREADS as u128).contains(&threads) {
            bail!(Device, "a block has 1 to {MAX_THREADS} threads, not {threads}");
        }
        if launch.shared_bytes > MAX_SHARED_BYTES {
            bail!(Device, "a block has at most {MAX_SHARED_BYTES} bytes of dynamic shared memory");
        }
        let Ok(count @ 1..) = u64::try_from(blocks) else {
            bail!(Device, "a grid cannot have {blocks} blocks");
        };
        Ok(Self { count, taken: AtomicU64::new(0), cores: cores as u64 })
    }

    fn take(&self) -> Option<Range<u64>> {
        let end = |first: u64| first + (self.count - first).div_ceil(4 * self.cores);
        let advance = |first| (first < self.count).then(|| end(first));
        let first = self.taken.fetch_update(Ordering::Relaxed, Ordering::Relaxed, advance).ok()?;
        Some(first..end(first))
    }
}
