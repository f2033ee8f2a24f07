//! What stands around a sample: the L2 flush, the gate and the clock probe of `timing.cu`.

use std::collections::VecDeque;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use cudarc::driver::result;
use cudarc::driver::sys::{self, CUstream};

use super::function::{Function, Module};
use super::memory::{allocate, synchronize};
use crate::device::driver::During;
use crate::device::protocol::{Address, Launch};
use crate::model::Result;

/// A few ticks of the coarsest GPU timer.
pub const SHORT_PROBE: Duration = Duration::from_micros(4);
const WARMING_PROBE: Duration = Duration::from_millis(1);
/// The clock is steady when this many warming probes in a row agree within `STEADY_SPREAD`.
const STEADY_PROBES: usize = 50;
const STEADY_SPREAD: f64 = 0.01;
const MAX_WARMING_PROBES: usize = 2000;
/// A cache does not always evict its oldest line, so a clean flush reads this many times its size.
const CLEAN_FLUSH_FACTOR: u64 = 4;

/// Host memory that the GPU reads and writes.
#[repr(C)]
#[derive(Default)]
struct Flags {
    opened: AtomicU32,
    expired: AtomicU32,
    cycles: AtomicU64,
    nanoseconds: AtomicU64,
}

pub struct Instruments {
    gate: Function,
    clock: Function,
    read: Function,
    flags: &'static Flags,
    flags_on_device: Address,
    /// Rises with every gate, so the flags need no reset.
    ticket: u32,
    l2_sized: Address,
    l2_bytes: u64,
    /// What a clean flush reads. It is large, so the first such flush allocates it.
    zeros: Option<Address>,
}

impl Instruments {
    pub fn new(module: Module, stream: CUstream, l2_bytes: u64) -> Result<Self> {
        const ACTION: &str = "map host memory into the GPU";
        let mut flags_on_device = 0;
        // SAFETY: the allocation is page-aligned, large enough and initialised here. It goes with
        // the context in `close`, after which nothing reads it.
        let flags = unsafe {
            let memory = result::malloc_host(size_of::<Flags>(), sys::CU_MEMHOSTALLOC_DEVICEMAP)
                .during(ACTION)?;
            sys::cuMemHostGetDevicePointer_v2(&mut flags_on_device, memory, 0)
                .result()
                .during(ACTION)?;
            memory.cast::<Flags>().write(Flags::default());
            &*memory.cast::<Flags>()
        };
        let mut instruments = Self {
            gate: module.function("moonwarp_gate")?,
            clock: module.function("moonwarp_clock")?,
            read: module.function("moonwarp_read")?,
            flags,
            flags_on_device,
            ticket: 0,
            l2_sized: allocate(l2_bytes)?,
            l2_bytes,
            zeros: None,
        };
        // Older drivers load a kernel at its first launch. This gate is open from the start.
        instruments.flags.opened.store(1, SeqCst);
        instruments.close_gate(stream, Duration::from_secs(1))?;
        instruments.probe_clock(stream, SHORT_PROBE)?;
        synchronize().map(|()| instruments)
    }

    fn flag(&self, offset: usize) -> Vec<u8> {
        (self.flags_on_device + offset as u64).to_le_bytes().into()
    }

    pub fn overwrite_l2(&self, stream: CUstream) -> Result<()> {
        clear(self.l2_sized, self.l2_bytes, stream)
    }

    pub fn read_through_l2(&mut self, stream: CUstream) -> Result<()> {
        const BLOCK: u32 = 256;
        const BYTES_PER_THREAD: u64 = 16;
        let block_bytes = u64::from(BLOCK) * BYTES_PER_THREAD;
        let blocks = (CLEAN_FLUSH_FACTOR * self.l2_bytes).div_ceil(block_bytes).max(1);
        let zeros = match self.zeros {
            Some(zeros) => zeros,
            None => {
                let zeros = allocate(blocks * block_bytes).map_err(|error| {
                    let times = CLEAN_FLUSH_FACTOR;
                    error.context(format!("flush_l2 = \"clean\" needs {times} times the L2's size"))
                })?;
                clear(zeros, blocks * block_bytes, stream)?;
                *self.zeros.insert(zeros)
            }
        };
        let launch = Launch::one_thread(0, vec![zeros.to_le_bytes().into()]);
        let (grid, block) = ([blocks as u32, 1, 1], [BLOCK, 1, 1]);
        self.read.launch(&Launch { grid, block, ..launch }, stream)
    }

    pub fn close_gate(&mut self, stream: CUstream, timeout: Duration) -> Result<()> {
        self.ticket = self.ticket.wrapping_add(1);
        let arguments = vec![
            self.flag(offset_of!(Flags, opened)),
            self.ticket.to_le_bytes().into(),
            self.flag(offset_of!(Flags, expired)),
            nanoseconds(timeout),
        ];
        self.gate.launch(&Launch::one_thread(0, arguments), stream)
    }

    pub fn open_gate(&self) {
        self.flags.opened.store(self.ticket, SeqCst);
    }

    pub fn check_gate(&self) -> Result<()> {
        if self.flags.expired.swap(0, SeqCst) != 0 {
            bail!(
                Timeout,
                "the gate in front of a sample was not opened in time, so something makes launches \
                 wait, such as a debugger; run with --profile or --disable-blocking-kernel"
            );
        }
        Ok(())
    }

    pub fn probe_clock(&self, stream: CUstream, span: Duration) -> Result<()> {
        let arguments = vec![self.flag(offset_of!(Flags, cycles)), nanoseconds(span)];
        self.clock.launch(&Launch::one_thread(0, arguments), stream)
    }

    pub fn probed_clock_hz(&self) -> Option<f64> {
        let (cycles, nanoseconds) =
            (self.flags.cycles.load(SeqCst), self.flags.nanoseconds.load(SeqCst));
        (nanoseconds > 0).then(|| cycles as f64 / nanoseconds as f64 * 1e9)
    }

    /// An idle GPU runs at a fraction of its clock, which would count against the first states.
    pub fn warm_up(&self, stream: CUstream) -> Result<()> {
        let mut recent = VecDeque::with_capacity(STEADY_PROBES);
        for _ in 0..MAX_WARMING_PROBES {
            self.overwrite_l2(stream)?;
            self.probe_clock(stream, WARMING_PROBE)?;
            synchronize()?;
            let rate = self.probed_clock_hz().unwrap_or_default();
            let last_unlike = recent
                .iter()
                .rposition(|earlier: &f64| (earlier - rate).abs() > STEADY_SPREAD * rate);
            recent.drain(..last_unlike.map_or(0, |position| position + 1));
            recent.push_back(rate);
            if recent.len() == STEADY_PROBES {
                break;
            }
        }
        Ok(())
    }
}

fn clear(address: Address, bytes: u64, stream: CUstream) -> Result<()> {
    // SAFETY: the range is that of an allocation that lasts as long as the context.
    unsafe { result::memset_d8_async(address, 0, bytes as usize, stream) }.during("flush L2")
}

fn nanoseconds(time: Duration) -> Vec<u8> {
    (time.as_nanos() as u64).to_le_bytes().into()
}
