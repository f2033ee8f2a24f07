//! What the harness's kernel reports, and the device memory that it reports into.

use serde_bytes::ByteBuf;

use crate::device::link::handle::Device;
use crate::device::link::protocol::{Address, Request};
use crate::model::Result;

const GPU_BLOCK: u32 = 256;
/// The same on every machine, so that sums round alike.
const CPU_BLOCKS: u32 = 256;
pub const MAX_GATHERED: u64 = 4096;

#[derive(Debug)]
pub struct Tally {
    pub visited: u64,
    pub wrong: u64,
    pub worst_index: u64,
    pub largest_error: f64,
    pub largest_relative_error: f64,
    /// The largest error, as a share of what the tolerance allows.
    pub largest_share: f64,
    pub float_sum: f64,
    pub largest_finite: f64,
    pub integer_sum: u64,
    pub checksum: u64,
}

impl Tally {
    pub const BYTES: u64 = 88;

    pub fn of(words: &[u64]) -> Self {
        let float = |index: usize| f64::from_bits(words[index]);
        Self {
            visited: words[0],
            wrong: words[1],
            worst_index: words[2],
            largest_error: float(4),
            largest_relative_error: float(5),
            largest_share: float(6),
            float_sum: float(7),
            largest_finite: float(8),
            integer_sum: words[9],
            checksum: words[10],
        }
    }
}

/// The device memory that jobs report into. A worker has one, from its first buffer on.
#[derive(Clone, Copy)]
pub struct Scratch {
    /// Set when a conversion meets a value that does not fit.
    pub misfit: Address,
    /// One tally. The gathered elements follow it, so that one read fetches both.
    pub total: Address,
    /// A tally for each thread of a block, and for each of a grid.
    pub tallies: [Address; 2],
}

impl Scratch {
    pub fn of(device: &Device) -> Result<Self> {
        let (blocks, threads, _) = widest(device, 1);
        let total = 8;
        let of_block = total + Tally::BYTES + 8 * MAX_GATHERED;
        let of_grid = of_block + u64::from(threads) * Tally::BYTES;
        let end = of_grid + u64::from(blocks * threads) * Tally::BYTES;
        let life = device.life()?;
        if life.scratch.get().is_none() {
            let start: Address = device.ask(&Request::Allocate(end))?;
            life.scratch.set(Some(start));
            device.tell(&Request::Write(start, vec![0; 8].into()))?;
        }
        let at = life.scratch.get().expect("it was just set");
        Ok(Self { misfit: at, total: at + total, tallies: [at + of_block, at + of_grid] })
    }
}

/// The most blocks, the threads in a block, and the elements in a thread's run.
pub fn widest(device: &Device, blocks_per_processor: u32) -> (u32, u32, u64) {
    match device.id().is_gpu() {
        true => (device.properties().multi_processor_count * blocks_per_processor, GPU_BLOCK, 1),
        false => (CPU_BLOCKS, 1, 1 << 14),
    }
}

pub fn read_words(device: &Device, address: Address, bytes: u64) -> Result<Vec<u64>> {
    let bytes: ByteBuf = device.ask(&Request::Read(address, bytes))?;
    Ok(bytes.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect())
}

impl Device {
    /// Whether a conversion has met a value that does not fit, since this was last asked.
    pub fn take_misfit(&self) -> Result<bool> {
        if !self.life()?.may_have_misfit.take() {
            return Ok(false);
        }
        let misfit = Scratch::of(self)?.misfit;
        let is_set = read_words(self, misfit, 8)?[0] != 0;
        self.queue(&Request::Write(misfit, vec![0; 8].into())).map(|()| is_set)
    }
}
