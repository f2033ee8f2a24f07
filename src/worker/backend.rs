//! What a kind of device has to provide.

use std::time::{Duration, Instant};

use crate::compile::CompiledKernel;
use crate::device::protocol::{Address, Command, KernelId, LoadedKernel, StreamId};
use crate::device::{Telemetry, TensorMapSpec};
use crate::model::element::ElementType;
use crate::model::options::Flush;
use crate::model::{Error, Result};

/// Counts a back end's timing events, from 0.
pub type EventId = usize;

/// The kernels of `timing.cu` that calibrate a device.
pub struct KnownKernels {
    pub empty: KernelId,
    /// Lasts for its argument's number of cycles.
    pub spin: KernelId,
}

/// The methods with a default do what a device needs whose work is over when `run` returns.
pub trait Backend {
    fn allocate(&mut self, bytes: u64) -> Result<Address>;
    /// This, `write` and `read` wait for all streams first.
    fn free(&mut self, address: Address) -> Result<()>;
    fn write(&mut self, address: Address, bytes: &[u8]) -> Result<()>;
    fn read(&mut self, address: Address, bytes: &mut [u8]) -> Result<()>;

    /// Kernels of one image share a module, which is unloaded with the last of them.
    fn load(&mut self, kernel: &CompiledKernel) -> Result<LoadedKernel>;
    fn unload(&mut self, kernel: KernelId) -> Result<()>;
    fn variable(&mut self, kernel: KernelId, symbol: &str) -> Result<(Address, u64)>;
    fn run(&mut self, command: &Command) -> Result<()>;
    /// Queues the copies of what Python's calls have returned into their buffers. It may wait.
    fn collect(&mut self, stream: StreamId) -> Result<()>;
    fn has_uncollected(&self) -> bool;

    fn reserve_events(&mut self, count: usize) -> Result<()>;
    fn record(&mut self, event: EventId, stream: StreamId) -> Result<()>;
    /// Both events must have completed.
    fn seconds_between(&mut self, start: EventId, stop: EventId) -> Result<f64>;

    /// Whether nothing more can be done in this process after `error`.
    fn is_ruined_by(&self, error: &Error) -> bool;

    fn encode_tensor_map(
        &mut self,
        _: Address,
        _: ElementType,
        _: &TensorMapSpec,
    ) -> Result<Vec<u8>> {
        Err(error!(Device, "a tensor map needs a GPU").unsupported())
    }

    fn resident_blocks(&mut self, _: KernelId, _threads: u32, _shared_bytes: u32) -> Result<u32> {
        Ok(1)
    }

    fn create_streams(&mut self, _last: StreamId) -> Result<()> {
        Ok(())
    }

    fn synchronize(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes this device the current one again, after the user's code may have chosen another.
    fn reclaim(&mut self) -> Result<()> {
        Ok(())
    }

    /// Does the part of `run` that must not happen behind a gate or in a capture.
    fn prepare(&mut self, _: &Command) -> Result<()> {
        Ok(())
    }

    /// Whether `run` may wait for the device, and so must not find the gate closed.
    fn may_wait(&self, _: &Command) -> bool {
        false
    }

    /// Marks the point of `stream` that `follow_fork` waits for.
    fn mark_fork(&mut self, _: StreamId) -> Result<()> {
        Ok(())
    }

    /// Makes `stream` wait for a timing event, or with `None` for the last `mark_fork`.
    fn follow_fork(&mut self, _stream: StreamId, _: Option<EventId>) -> Result<()> {
        Ok(())
    }

    /// Makes `into` wait for all that is queued on `from`.
    fn join(&mut self, _from: StreamId, _into: StreamId) -> Result<()> {
        Ok(())
    }

    fn flush_l2(&mut self, _: StreamId, _: Flush) -> Result<()> {
        Ok(())
    }

    /// Holds `stream` until `open_gate`, or for `timeout` at the most.
    fn close_gate(&mut self, _: StreamId, _timeout: Duration) -> Result<()> {
        Ok(())
    }

    fn open_gate(&mut self) {}

    /// After a wait: an error if the last gate was left by its timeout.
    fn check_gate(&mut self) -> Result<()> {
        Ok(())
    }

    /// Queues a reading of the clock's rate, which `probed_clock_hz` gives after a wait.
    fn probe_clock(&mut self, _: StreamId) -> Result<()> {
        Ok(())
    }

    fn probed_clock_hz(&self) -> Option<f64> {
        None
    }

    /// Keeps the device busy until its clock is steady. A device with no such clock gives `None`.
    fn warm_up(&mut self, _: StreamId) -> Result<Option<KnownKernels>> {
        Ok(None)
    }

    fn telemetry(&self) -> Option<Telemetry> {
        None
    }

    fn graphs(&mut self) -> Option<&mut dyn Graphs> {
        None
    }

    fn set_profiling(&mut self, _on: bool) -> Result<()> {
        Ok(())
    }

    fn set_sanitizing(&mut self, _on: bool) {}

    /// The host's clock, which stands still while a launch is sanitized.
    fn now(&self) -> Instant {
        Instant::now()
    }

    /// Ends cleanly, so that a profiler writes its report. Not called on a ruined back end.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A back end holds one graph at a time.
pub trait Graphs {
    /// Puts a blocking stream in the place of `stream`, or that one back.
    fn swap_blocking_stream(&mut self, stream: StreamId) -> Result<()>;
    fn begin_capture(&mut self, stream: StreamId) -> Result<()>;
    fn end_capture(&mut self, stream: StreamId) -> Result<()>;
    fn launch_graph(&mut self, stream: StreamId) -> Result<()>;
}
