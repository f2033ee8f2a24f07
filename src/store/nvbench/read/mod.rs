//! Reading result files, ours and NVBench's. A file is parsed as a stream and only its figures are
//! kept, as a sweep's file can take gigabytes.

mod state;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::thread;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use serde_json::error::Category;

pub use self::state::{State, TimeKind, Timing};
use super::write::FORMAT_VERSION;
use crate::device::DeviceKind;
use crate::model::axis::AxisValue;
use crate::model::{Error, Result};
use crate::os::interrupt;

const LATER_FORMAT: &str = "it is in a later format";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, Deserialize)]
#[serde(expecting = "an object with `meta`, `devices` and `benchmarks`")]
pub struct ResultFile {
    /// The path, as the user gave it.
    #[serde(skip)]
    pub name: String,
    pub meta: Meta,
    #[serde(deserialize_with = "list")]
    pub devices: Vec<Device>,
    #[serde(deserialize_with = "list")]
    pub benchmarks: Vec<Benchmark>,
}

/// Reading it refuses a format that is later than ours.
#[derive(Debug, Deserialize)]
pub struct Meta {
    #[serde(default, deserialize_with = "list")]
    pub argv: Vec<String>,
    pub version: Versions,
    /// `None` in NVBench's files.
    pub moonwarp: Option<Origin>,
}

#[derive(Debug, Deserialize)]
pub struct Versions {
    #[serde(rename = "json", deserialize_with = "known_nvbench_format")]
    _json: (),
    pub nvbench: Option<Version>,
}

#[derive(Debug, Deserialize)]
pub struct Version {
    pub string: String,
}

#[derive(Debug, Deserialize)]
pub struct Origin {
    #[serde(rename = "format", deserialize_with = "known_format")]
    _format: (),
    pub version: Option<String>,
    pub date: Option<String>,
    pub host: Option<String>,
    pub driver: Option<String>,
    pub cuda: Option<String>,
    #[serde(default)]
    pub compilers: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Device {
    pub id: usize,
    pub name: String,
    kind: Option<DeviceKind>,
    #[serde(default)]
    pub sm_version: u32,
    #[serde(default)]
    pub number_of_sms: u32,
    #[serde(default)]
    pub sm_default_clock_rate: f64,
    #[serde(default)]
    pub global_memory_size: f64,
    #[serde(default, rename = "global_memory_bus_bandwidth")]
    pub peak_bandwidth: f64,
    #[serde(default)]
    pub l2_cache_size: f64,
}

#[derive(Debug, Deserialize)]
pub struct Benchmark {
    pub name: String,
    #[serde(default, deserialize_with = "list")]
    devices: Vec<usize>,
    #[serde(default, deserialize_with = "list")]
    axes: Vec<Axis>,
    #[serde(default, rename = "moonwarp")]
    pub plan: Plan,
    #[serde(default, deserialize_with = "list")]
    pub states: Vec<State>,
}

#[derive(Debug, Deserialize)]
struct Axis {
    name: String,
    #[serde(default)]
    flags: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Plan {
    /// How many states each device was to have.
    pub state_count: usize,
    pub tune: Vec<String>,
    pub baseline: Option<Baseline>,
}

#[derive(Debug, Deserialize)]
pub struct Baseline {
    pub axis: String,
    pub value: AxisValue,
}

/// NVBench writes an empty list as `null`.
fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

fn known_format<'de, D: Deserializer<'de>>(from: D) -> Result<(), D::Error> {
    match u32::deserialize(from)? {
        ..=FORMAT_VERSION => Ok(()),
        format => Err(D::Error::custom(format!(
            "{LATER_FORMAT}: meta.moonwarp.format is {format}, and this moonwarp reads up to {FORMAT_VERSION}"
        ))),
    }
}

fn known_nvbench_format<'de, D: Deserializer<'de>>(from: D) -> Result<(), D::Error> {
    let version = Version::deserialize(from)?.string;
    match version.split('.').next().map(str::parse) {
        Some(Ok(2u32..)) => Err(D::Error::custom(format!(
            "{LATER_FORMAT}: meta.version.json is {version}, and this moonwarp reads 1.x"
        ))),
        _ => Ok(()),
    }
}

impl ResultFile {
    fn open(path: &Path) -> Result<Self> {
        let mut file = Self { name: path.display().to_string(), ..parse(path)? };
        let damaged = |cause| error!(Value, "{} is damaged: {cause}", path.display()).bad_input();
        file.resolve().map_err(damaged).map(|()| file)
    }

    /// Two at a time, as a comparison has two.
    pub fn open_all(paths: &[impl AsRef<Path> + Sync]) -> Result<Vec<Self>> {
        let open_both = |pair: &[_]| {
            thread::scope(|scope| {
                let second =
                    pair.get(1).map(|path| scope.spawn(|| Self::open(AsRef::as_ref(path))));
                let first = Self::open(AsRef::as_ref(&pair[0]));
                [Some(first), second.map(|it| it.join().expect("reading does not panic"))]
            })
        };
        paths.chunks(2).flat_map(open_both).flatten().collect()
    }

    pub fn resolve(&mut self) -> Result<(), String> {
        self.benchmarks.iter_mut().try_for_each(|benchmark| benchmark.resolve(&self.devices))
    }

    pub fn states(&self) -> impl Iterator<Item = &State> {
        self.benchmarks.iter().flat_map(|benchmark| &benchmark.states)
    }

    pub fn device_of(&self, state: &State) -> Option<&Device> {
        self.devices.iter().find(|device| Some(device.id) == state.device)
    }

    /// NVBench lists every device that it could see.
    pub fn devices_in_use(&self) -> Vec<&Device> {
        let is_used = |device: &&Device| self.states().any(|state| state.device == Some(device.id));
        self.devices.iter().filter(is_used).collect()
    }
}

impl Benchmark {
    /// Gives each state what only its benchmark and the file know.
    pub fn resolve(&mut self, listed: &[Device]) -> Result<(), String> {
        for state in &mut self.states {
            // In a CPU-only state, NVBench's `device` is whatever was in memory.
            let is_cpu_only = state.timing(TimeKind::CpuOnly).is_some() || self.devices.is_empty();
            state.device = state.device.filter(|_| !is_cpu_only);
            if let Some(id) = state.device.filter(|id| listed.iter().all(|it| it.id != *id)) {
                return Err(format!("'{}' ran on device {id}, which it does not list", self.name));
            }
            for coordinate in &mut state.point.0 {
                let axis = self.axes.iter().find(|axis| *axis.name == *coordinate.name);
                coordinate.pow2 = axis.is_some_and(|axis| axis.flags == "pow2");
            }
        }
        Ok(())
    }
}

impl Device {
    pub fn is_emulated(&self) -> bool {
        self.kind == Some(DeviceKind::Cpu)
    }

    /// `[0] NVIDIA H100`, or for no device `CPU only`.
    pub fn heading(device: Option<&Self>) -> String {
        device.map_or("CPU only".into(), |device| format!("[{}] {}", device.id, device.name))
    }
}

fn parse(path: &Path) -> Result<ResultFile> {
    let name = path.display();
    let unreadable = |cause: io::Error| Error::io(format!("read {name}"), cause).bad_input();
    let outcome = File::open(path).map_err(unreadable).and_then(|file| {
        let mut reader = BufReader::with_capacity(1 << 16, Unindented(file));
        if reader.fill_buf().map_err(unreadable)?.starts_with(BYTE_ORDER_MARK) {
            reader.consume(BYTE_ORDER_MARK.len());
        }
        let start = reader.fill_buf().map_err(unreadable)?;
        let is_blank = start.trim_ascii().is_empty();
        serde_json::from_reader(reader).map_err(|cause| match cause.classify() {
            Category::Io => unreadable(cause.into()),
            _ => error!(Value, "{name} {}", fault(&cause, is_blank)).bad_input(),
        })
    });
    interrupt::check()?;
    outcome
}

fn fault(cause: &serde_json::Error, is_blank: bool) -> String {
    const REMEDY: &str = "give a file that --json wrote, in UTF-8";
    let mut text = cause.to_string();
    if cause.line() > 1 {
        // The parser did not see the indentation, so its column is wrong.
        text.truncate(text.rfind(" column ").unwrap_or(text.len()));
    }
    match cause.classify() {
        Category::Eof if is_blank => "is empty; the run that was to write it did not finish".into(),
        Category::Eof => format!(
            "is truncated: it ends at line {}, in the middle of its JSON; copy it again, or rerun",
            cause.line()
        ),
        Category::Data if text.starts_with(LATER_FORMAT) => {
            let cause = text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause);
            format!("cannot be read, as {cause}; update moonwarp")
        }
        Category::Data => format!("is not a result file of moonwarp or NVBench: {text}; {REMEDY}"),
        _ => format!("is not JSON: {text}; {REMEDY}"),
    }
}

/// Leaves out the spaces that start a line. They are over half of a file, and the parser takes
/// its bytes one at a time. No JSON string holds a line break, so nothing else changes.
struct Unindented(File);

impl Read for Unindented {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        interrupt::check().map_err(io::Error::other)?;
        let length = self.0.read(bytes)?;
        let (mut from, mut kept) = (0, 0);
        while from < length {
            let rest = &bytes[from..length];
            let line = memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1);
            let indent = rest[line..].iter().take_while(|byte| **byte == b' ').count();
            bytes.copy_within(from..from + line, kept);
            (from, kept) = (from + line + indent, kept + line);
        }
        Ok(kept)
    }
}
