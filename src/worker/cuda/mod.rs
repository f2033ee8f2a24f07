//! The CUDA back end, on cudarc's thin layer. Its safe layer would add event calls inside the timed
//! window, and its destructors would call a driver that a kernel's fault has ruined.
//!
//! Every handle here comes from the driver, belongs to the context that `open` makes current on
//! this one thread, and lives until it is unloaded or `close` is called. The `SAFETY` notes take that as given.

mod fence;
mod function;
mod graph;
mod instruments;
mod memory;
mod tensor_map;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cudarc::driver::result::{self, ctx, device, event, primary_ctx, stream};
use cudarc::driver::sys::{self, CUevent, CUevent_flags, CUevent_wait_flags, CUresult, CUstream};

use self::fence::Fence;
use self::function::{Function, Module};
use self::instruments::Instruments;
use self::memory::{allocate, synchronize};
pub use self::memory::{read_from_gpu, write_to_gpu};
use super::backend::{Backend, EventId, Graphs, KnownKernels};
use super::calls::Calls;
use crate::compile::CompiledKernel;
use crate::device::driver::{self, Driver, During};
use crate::device::protocol::{
    self, Address, Call, Command, KernelId, Launch, LoadedKernel, StreamId, Transfer, Work,
};
use crate::device::{Properties, Telemetry, TensorMapSpec, nvml};
use crate::model::element::ElementType;
use crate::model::options::Flush;
use crate::model::{Error, Result};

type ElapsedTime = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;

/// The ids that `open` gives the kernels of `timing.cu`.
const KNOWN_KERNELS: KnownKernels = KnownKernels { empty: 0, spin: 1 };

pub struct Cuda {
    properties: Properties,
    device: sys::CUdevice,
    streams: Vec<CUstream>,
    functions: HashMap<KernelId, Function>,
    /// The image of each of the user's functions.
    images: HashMap<KernelId, PathBuf>,
    next_function: KernelId,
    timing_events: Vec<CUevent>,
    fork_event: CUevent,
    join_event: CUevent,
    elapsed_time: ElapsedTime,
    instruments: Instruments,
    graph: Option<sys::CUgraphExec>,
    is_capturing: bool,
    /// The blocking stream, or the one whose place that has taken.
    swapped_stream: Option<CUstream>,
    calls: Calls,
    fence: Fence,
}

impl Cuda {
    pub fn open(properties: Properties, timing_image: &Path) -> Result<Self> {
        let action = &format!(
            "open gpu:{} (is it full, or in exclusive use? see nvidia-smi)",
            properties.index
        );
        if let Driver::NoGpu(reason) = driver::start()? {
            bail!(Device, "cannot open gpu:{}: {reason}", properties.index);
        }
        let device = device::get(properties.index as i32).during(action)?;
        // SAFETY: `device` came from the driver, and so does the context.
        let context =
            unsafe { primary_ctx::retain(device).and_then(|it| ctx::set_current(it).map(|()| it)) }
                .during(action)?;
        // SAFETY: the driver is present, and `cuda.h` gives both names this type. Drivers before
        // 12.8 have only the second.
        let elapsed_time = unsafe {
            driver::optional_call(c"cuEventElapsedTime_v2")
                .or_else(|| driver::optional_call(c"cuEventElapsedTime"))
        };
        let ordering_event =
            || event::create(CUevent_flags::CU_EVENT_DISABLE_TIMING).during(action);
        let module = Module::load(timing_image)?;
        let stream = new_stream()?;
        Ok(Self {
            device,
            streams: vec![stream],
            functions: HashMap::from([
                (KNOWN_KERNELS.empty, module.function("moonwarp_empty")?),
                (KNOWN_KERNELS.spin, module.function("moonwarp_spin")?),
            ]),
            images: HashMap::new(),
            next_function: 2,
            timing_events: Vec::new(),
            fork_event: ordering_event()?,
            join_event: ordering_event()?,
            elapsed_time: elapsed_time
                .ok_or(error!(Device, "the driver has no cuEventElapsedTime"))?,
            instruments: Instruments::new(module, stream, properties.l2_cache_size)?,
            graph: None,
            is_capturing: false,
            swapped_stream: None,
            calls: Calls::default(),
            fence: Fence::new(context, ordering_event()?),
            properties,
        })
    }

    fn call(&mut self, call: &Call, stream: CUstream) -> Result<()> {
        if self.is_capturing {
            return self.calls.run(call, stream as usize, None);
        }
        self.fence.open(stream)?;
        let called = self.calls.run(call, stream as usize, None);
        self.fence.check_context()?;
        if called.is_err() {
            // A kernel's fault may be behind it, which only the driver can tell.
            self.instruments.open_gate();
            synchronize()?;
            _ = self.instruments.check_gate();
        }
        called.and_then(|()| self.fence.close(stream))
    }

    fn record_event(&self, event: CUevent, stream: StreamId) -> Result<()> {
        // SAFETY: both handles are ours.
        unsafe { event::record(event, self.streams[stream]) }.during("record an event")
    }

    fn wait_for_event(&self, stream: StreamId, event: CUevent) -> Result<()> {
        let flags = CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT;
        // SAFETY: both handles are ours.
        unsafe { stream::wait_event(self.streams[stream], event, flags) }
            .during("order two streams")
    }
}

fn new_stream() -> Result<CUstream> {
    stream::create(stream::StreamKind::NonBlocking).during("create a stream")
}

impl Backend for Cuda {
    fn allocate(&mut self, bytes: u64) -> Result<Address> {
        allocate(bytes)
    }

    fn free(&mut self, address: Address) -> Result<()> {
        synchronize()?;
        // SAFETY: the host frees each allocation once, and no queued work is left to use it.
        unsafe { result::free_sync(address) }.during("free a buffer")
    }

    fn write(&mut self, address: Address, bytes: &[u8]) -> Result<()> {
        write_to_gpu(address, bytes, self.streams[0])
    }

    fn read(&mut self, address: Address, bytes: &mut [u8]) -> Result<()> {
        read_from_gpu(address, bytes, self.streams[0])
    }

    fn load(&mut self, kernel: &CompiledKernel) -> Result<LoadedKernel> {
        if kernel.is_host_function {
            self.next_function += 1;
            return self.calls.load(self.next_function - 1, kernel);
        }
        let sibling = self.images.iter().find(|(_, image)| **image == kernel.image);
        let module = sibling
            .map_or_else(|| Module::load(&kernel.image), |(id, _)| Ok(self.functions[id].module));
        let function = (module.and_then(|module| module.function(&kernel.symbol)))
            .map_err(|error| error.context(format!("{} for {}", kernel.name, kernel.arch)))?;
        let loaded = function.describe(self.next_function)?;
        self.functions.insert(loaded.id, function);
        self.images.insert(loaded.id, kernel.image.clone());
        self.next_function += 1;
        Ok(loaded)
    }

    fn unload(&mut self, kernel: KernelId) -> Result<()> {
        self.calls.unload(kernel);
        let Some((function, image)) =
            self.functions.remove(&kernel).zip(self.images.remove(&kernel))
        else {
            return Ok(());
        };
        if self.images.values().any(|other| *other == image) {
            return Ok(());
        }
        synchronize()?;
        self.drop_graph()?;
        // SAFETY: no function of it is left, nor any work or graph that would run one.
        unsafe { function.module.unload() }
    }

    fn variable(&mut self, kernel: KernelId, symbol: &str) -> Result<(Address, u64)> {
        self.functions[&kernel].module.variable(symbol)
    }

    fn resident_blocks(
        &mut self,
        kernel: KernelId,
        threads: u32,
        shared_bytes: u32,
    ) -> Result<u32> {
        self.functions[&kernel].resident_blocks(threads, shared_bytes)
    }

    fn prepare(&mut self, command: &Command) -> Result<()> {
        match &command.work {
            Work::Launch(launch) => {
                self.functions.get_mut(&launch.kernel).map_or(Ok(()), |it| it.allow(launch))
            }
            Work::Call(call) => self.calls.prepare(call).and(self.reclaim()),
            Work::Copy(_) => Ok(()),
        }
    }

    fn may_wait(&self, command: &Command) -> bool {
        match &command.work {
            // A first launch may make the driver enlarge every thread's stack, for which it waits.
            Work::Launch(launch) => !self.functions[&launch.kernel].was_launched.get(),
            Work::Call(call) => {
                self.fence.waits()
                    || matches!(
                        call.function,
                        protocol::Function::Python { always_waits: true, .. }
                    )
            }
            Work::Copy(_) => false,
        }
    }

    fn collect(&mut self, stream: StreamId) -> Result<()> {
        self.calls.collect(self.streams[stream] as usize).and(self.reclaim())
    }

    fn reclaim(&mut self) -> Result<()> {
        self.fence.restore_context()
    }

    fn has_uncollected(&self) -> bool {
        self.calls.has_uncollected()
    }

    fn run(&mut self, command: &Command) -> Result<()> {
        let stream = self.streams[command.stream];
        match &command.work {
            Work::Launch(launch) => self.functions[&launch.kernel].launch(launch, stream),
            Work::Call(call) => self.call(call, stream),
            Work::Copy(Transfer { bytes: 0, .. }) => Ok(()),
            &Work::Copy(Transfer { to, from, bytes }) => {
                // SAFETY: the host only sends ranges inside live buffers or variables.
                unsafe { result::memcpy_dtod_async(to, from, bytes as usize, stream) }
                    .during("copy a buffer")
            }
        }
    }

    fn reserve_events(&mut self, count: usize) -> Result<()> {
        while self.timing_events.len() < count {
            self.timing_events
                .push(event::create(CUevent_flags::CU_EVENT_DEFAULT).during("create an event")?);
        }
        Ok(())
    }

    fn record(&mut self, event: EventId, stream: StreamId) -> Result<()> {
        self.record_event(self.timing_events[event], stream)
    }

    fn seconds_between(&mut self, start: EventId, stop: EventId) -> Result<f64> {
        let mut milliseconds = 0.0;
        // SAFETY: both events are ours, and the pointer is to a live float.
        unsafe {
            (self.elapsed_time)(
                &mut milliseconds,
                self.timing_events[start],
                self.timing_events[stop],
            )
        }
        .result()
        .during("read the events")?;
        Ok(f64::from(milliseconds) / 1e3)
    }

    fn is_ruined_by(&self, error: &Error) -> bool {
        driver::is_sticky(error)
    }

    fn encode_tensor_map(
        &mut self,
        address: Address,
        element: ElementType,
        spec: &TensorMapSpec,
    ) -> Result<Vec<u8>> {
        tensor_map::encode(address, element, spec)
    }

    fn create_streams(&mut self, last: StreamId) -> Result<()> {
        // Until now fills did not wait, as there may have been no other stream to race with.
        synchronize()?;
        while self.streams.len() <= last {
            self.streams.push(new_stream()?);
        }
        Ok(())
    }

    fn synchronize(&mut self) -> Result<()> {
        synchronize()
    }

    fn mark_fork(&mut self, stream: StreamId) -> Result<()> {
        self.record_event(self.fork_event, stream)
    }

    fn follow_fork(&mut self, stream: StreamId, event: Option<EventId>) -> Result<()> {
        self.wait_for_event(
            stream,
            event.map_or(self.fork_event, |event| self.timing_events[event]),
        )
    }

    /// One event serves every join: a wait is for the record that came last before it.
    fn join(&mut self, from: StreamId, into: StreamId) -> Result<()> {
        self.record_event(self.join_event, from)?;
        self.wait_for_event(into, self.join_event)
    }

    fn flush_l2(&mut self, stream: StreamId, flush: Flush) -> Result<()> {
        match flush {
            Flush::Off => Ok(()),
            Flush::Dirty => self.instruments.overwrite_l2(self.streams[stream]),
            Flush::Clean => self.instruments.read_through_l2(self.streams[stream]),
        }
    }

    fn close_gate(&mut self, stream: StreamId, timeout: Duration) -> Result<()> {
        self.instruments.close_gate(self.streams[stream], timeout)
    }

    fn open_gate(&mut self) {
        self.instruments.open_gate();
    }

    fn check_gate(&mut self) -> Result<()> {
        self.instruments.check_gate()
    }

    fn probe_clock(&mut self, stream: StreamId) -> Result<()> {
        self.instruments.probe_clock(self.streams[stream], instruments::SHORT_PROBE)
    }

    fn probed_clock_hz(&self) -> Option<f64> {
        self.instruments.probed_clock_hz()
    }

    fn warm_up(&mut self, stream: StreamId) -> Result<Option<KnownKernels>> {
        // Starting NVML among the samples would leave the GPU idle for long enough to cool.
        nvml();
        // Older drivers load a kernel at its first launch, which must not be behind a gate.
        let KnownKernels { empty, spin } = KNOWN_KERNELS;
        for launch in
            [Launch::one_thread(empty, vec![]), Launch::one_thread(spin, vec![vec![0; 8]])]
        {
            self.run(&Command { stream, work: Work::Launch(launch) })?;
        }
        self.instruments.warm_up(self.streams[stream])?;
        Ok(Some(KNOWN_KERNELS))
    }

    fn telemetry(&self) -> Option<Telemetry> {
        Telemetry::read(&self.properties)
    }

    fn graphs(&mut self) -> Option<&mut dyn Graphs> {
        Some(self)
    }

    fn set_profiling(&mut self, on: bool) -> Result<()> {
        // SAFETY: these take no arguments, and do nothing when no profiler is attached.
        unsafe { if on { sys::cuProfilerStart() } else { sys::cuProfilerStop() } }
            .result()
            .during("switch the profiler")
    }

    fn close(&mut self) -> Result<()> {
        synchronize()?;
        // SAFETY: this is the last call, and it undoes the retain in `open`.
        unsafe { primary_ctx::release(self.device) }.during("release the context")
    }
}
