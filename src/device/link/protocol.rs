//! What the host and a device's worker say to each other.

use std::ffi::{CString, OsString};
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::compile::CompiledKernel;
use crate::device::discover::properties::Properties;
use crate::model::element::ElementType;
use crate::model::options::Flush;
use crate::model::stats::Timer;
use crate::model::{Error, Overrun};

pub type Address = u64;
/// Counts the kernels that one worker has loaded, from 0.
pub type KernelId = usize;
/// 0 is the device's own stream.
pub type StreamId = usize;

/// Tells this build from all others. The two ends of a socket must have the same.
pub const BUILD: &str = env!("MOONWARP_BUILD");

/// A worker ends a group of samples after this long, so that one deadline serves a whole group.
pub const GROUP_TIME: Duration = Duration::from_millis(50);

/// Each variant names its answer. Those with none do not wait: if one fails, the next answer is
/// that error.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// `()`. The first request. A GPU needs the image of `timing.cu`.
    Open {
        properties: Box<Properties>,
        timing_image: Option<OsString>,
    },
    /// `Address`
    Allocate(u64),
    Free(Address),
    Write(Address, ByteBuf),
    /// `ByteBuf`
    Read(Address, u64),
    /// `LoadedKernel`
    Load(Arc<CompiledKernel>),
    Unload(KernelId),
    /// `Imported`. The text is what `host.py` takes: which function, and from where.
    Import(CString),
    /// `()`. From now on, each of these kernels of this program runs as its twin.
    Regroup(String, Vec<(KernelId, Arc<CompiledKernel>)>),
    /// The kernels of this program run as themselves again.
    Ungroup(String),
    /// `(Address, u64)`: where a kernel's variable of this name is, and its size.
    Variable(KernelId, String),
    /// `u32`: how many blocks of so many threads and dynamic shared bytes fit on an SM.
    ResidentBlocks(KernelId, u32, u32),
    /// `ByteBuf`
    EncodeTensorMap(Address, ElementType, Box<TensorMapSpec>),
    /// Makes the streams up to this one.
    CreateStreams(StreamId),
    Run(Command),
    /// The worker waits for all streams.
    Join,
    /// `()`: the host waits too.
    Synchronize,
    /// `Calibration`, taken once the clock is steady.
    WarmUp(SamplePlan),
    /// The steps of a sample up to a wait in it. The next `Sample` finishes it.
    PartOfSample(SamplePlan, Vec<Step>),
    /// `Vec<Sample>`, for as many of the recordings as fit in `GROUP_TIME`.
    Sample(SamplePlan, Vec<Vec<Step>>),
    /// `Batch`
    Batch(BatchPlan),
    /// `Option<Telemetry>`, of the samples since the last warm-up run.
    Telemetry,
    /// What kernels print goes to stderr from now on.
    PrintToStderr,
    /// Starts or stops a profiler's capture.
    Profile(bool),
    /// Starts or ends a run in which the `cpu` device sanitizes the launches that allow it.
    Sanitize(bool),
}

impl Request {
    pub fn commands(&mut self) -> Vec<&mut Command> {
        fn of_step(step: &mut Step) -> Option<&mut Command> {
            if let Step::Run(command) = step { Some(command) } else { None }
        }
        match self {
            Self::Run(command) => vec![command],
            Self::PartOfSample(_, steps) => steps.iter_mut().filter_map(of_step).collect(),
            Self::Sample(_, group) => group.iter_mut().flatten().filter_map(of_step).collect(),
            Self::Batch(plan) => plan.calls.iter_mut().flatten().collect(),
            _ => Vec::new(),
        }
    }

    pub fn has_answer(&self) -> bool {
        use Request::*;
        !matches!(
            self,
            Free(_)
                | Unload(_)
                | Ungroup(_)
                | Write(..)
                | CreateStreams(_)
                | Run(_)
                | Join
                | PartOfSample(..)
                | Profile(_)
                | PrintToStderr
                | Sanitize(_)
        )
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply<T, Text = String> {
    Done(T),
    Failed(Error),
    /// The worker is of no further use, and exits.
    Crashed(Text),
    /// As `Crashed`, of a kernel that touched a guard page.
    Overran(Text, Overrun),
    /// No answer yet: Python is importing or compiling, which no timeout covers.
    Busy,
    /// No answer yet: Python has read these files.
    HasRead(Vec<PathBuf>),
}

/// Work that is queued on a stream, and so can be recorded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Command {
    pub stream: StreamId,
    pub work: Work,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Work {
    Launch(Launch),
    Copy(Transfer),
    Call(Call),
}

/// A call of a host function, which may queue work on any stream.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub function: Function,
    /// The buffers that it is given, each with the position of its argument from 0.
    pub buffers: Vec<(usize, Region)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Function {
    Compiled {
        id: KernelId,
        arguments: Vec<Vec<u8>>,
    },
    Python {
        /// What `host.py` takes: the function, its arguments, and where its results go.
        request: CString,
        /// Its results are to be copied into buffers, outside the time.
        has_results: bool,
        always_waits: bool,
    },
}

/// The elements of a buffer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Region {
    pub address: Address,
    pub element: ElementType,
    pub count: u64,
}

/// A Python function that a worker has loaded.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Imported {
    pub id: usize,
    /// Such as "Python 3.12.1" and "torch 2.13.0".
    pub versions: Vec<String>,
    /// The files of the user's own that its folder's modules came from.
    pub own_files: Vec<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Transfer {
    pub to: Address,
    pub from: Address,
    pub bytes: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Launch {
    pub kernel: KernelId,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub cluster: Option<[u32; 3]>,
    pub cooperative: bool,
    pub arguments: Vec<Vec<u8>>,
    pub sanitizing: Option<Box<Sanitizing>>,
}

/// A sanitized call does the same work as the others, so it makes no mix of different calls.
impl PartialEq for Launch {
    fn eq(&self, other: &Self) -> bool {
        let shape = |it: &Self| {
            let Self { kernel, grid, block, shared_bytes, cluster, cooperative, .. } = *it;
            (kernel, grid, block, shared_bytes, cluster, cooperative)
        };
        shape(self) == shape(other) && self.arguments == other.arguments
    }
}

/// What the `cpu` device's sanitizer needs to know of a launch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sanitizing {
    pub instrumented: Arc<CompiledKernel>,
    /// For each argument that is a buffer or a slice of one, its size in bytes.
    pub extents: Vec<Option<u64>>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct LoadedKernel {
    pub id: KernelId,
    /// What its registers and launch bounds leave of the device's block size.
    pub max_threads: u32,
    pub static_shared_bytes: u32,
    pub registers: Option<u32>,
}

impl Command {
    pub fn call(&self) -> Option<&Call> {
        if let Work::Call(call) = &self.work { Some(call) } else { None }
    }

    /// Whether `Backend::collect` has something to copy after it.
    pub fn has_results(&self) -> bool {
        matches!(
            self.call(),
            Some(Call { function: Function::Python { has_results: true, .. }, .. })
        )
    }

    /// Each word that may be an address, with the position of its argument from 0.
    pub fn words(&self) -> Vec<(usize, u64)> {
        let launch = match &self.work {
            Work::Copy(transfer) => return vec![(0, transfer.to), (1, transfer.from)],
            Work::Call(call) => {
                return call.buffers.iter().map(|(at, it)| (*at, it.address)).collect();
            }
            Work::Launch(launch) => launch,
        };
        let arguments = launch.arguments.iter().map(|bytes| bytes.as_chunks().0).enumerate();
        arguments
            .flat_map(|(at, words)| words.iter().map(move |word| (at, u64::from_le_bytes(*word))))
            .collect()
    }
}

impl Launch {
    pub fn one_thread(kernel: KernelId, arguments: Vec<Vec<u8>>) -> Self {
        Self {
            kernel,
            grid: [1; 3],
            block: [1; 3],
            shared_bytes: 0,
            cluster: None,
            cooperative: false,
            arguments,
            sanitizing: None,
        }
    }
}

/// A sample is the sum of its spans, each from a `Start` to a `Stop`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Step {
    Run(Command),
    Start,
    Stop,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SamplePlan {
    /// The stream that the events are on.
    pub stream: StreamId,
    pub restore: Vec<Transfer>,
    pub flush_l2: Flush,
    /// The gate's own timeout, or `None` for no gate.
    pub gate: Option<Duration>,
    /// Whether to read the SM clock and NVML along with the samples.
    pub watch: bool,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Calibration {
    /// The time of an empty kernel.
    pub floor: f64,
    pub timer: Timer,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Sample {
    pub device_seconds: f64,
    /// From before the gate to after the wait, as NVBench's "CPU Time".
    pub host_seconds: f64,
    pub clock_hz: Option<f64>,
    pub gate_opened_early: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct BatchPlan {
    pub stream: StreamId,
    pub gate: Option<Duration>,
    /// The commands of each call. One call ends, on all its streams, before the next begins.
    pub calls: Vec<Vec<Command>>,
    /// All the calls run at least this many times.
    pub repeats: u64,
    pub as_graph: bool,
    /// These calls have been captured before, so nothing is to run ahead of the capture.
    pub is_warm: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Batch {
    pub repeats: u64,
    pub device_seconds: f64,
}

/// Appends `message`, after its length.
pub fn encode(message: &impl Serialize, frames: &mut Vec<u8>) {
    let start = frames.len();
    frames.extend([0; 8]);
    postcard::to_io(message, &mut *frames).expect("every message has a known length");
    let length = (frames.len() - start - 8) as u64;
    frames[start..start + 8].copy_from_slice(&length.to_le_bytes());
}

/// As `encode`, for a signal handler, which must not allocate.
pub fn encode_crash<'a>(cause: &str, overrun: Option<Overrun>, space: &'a mut [u8]) -> &'a [u8] {
    let crash: Reply<(), &str> =
        overrun.map_or(Reply::Crashed(cause), |it| Reply::Overran(cause, it));
    let length = postcard::to_slice(&crash, &mut space[8..]).map_or(0, |message| message.len());
    space[..8].copy_from_slice(&(length as u64).to_le_bytes());
    &space[..8 + length]
}

pub fn decode<T: DeserializeOwned>(socket: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    socket.read_exact(&mut length)?;
    // A `cpu` kernel can scribble on its worker, so the length is not trusted with an allocation.
    let mut frame = Vec::new();
    socket.take(u64::from_le_bytes(length)).read_to_end(&mut frame)?;
    postcard::from_bytes(&frame).map_err(io::Error::other)
}

/// Dimensions are listed innermost first. Sizes named `_bytes` are 0 for "none".
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TensorMapSpec {
    pub dims: Vec<u64>,
    /// In bytes, for each dimension but the first. Empty means densely packed.
    pub strides: Vec<u64>,
    pub box_dims: Vec<u64>,
    /// Empty means all ones.
    pub element_strides: Vec<u64>,
    pub interleave_bytes: u64,
    pub swizzle_bytes: u64,
    pub l2_promotion_bytes: u64,
    pub fill_with_nan: bool,
}
