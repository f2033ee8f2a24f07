//! The file's keys, for writing and for reading. Those that no reader needs are only written.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::device::{DeviceKind, Properties, Telemetry};
use crate::model::axis::AxisValue;
use crate::model::options::Flush;
use crate::model::stats::Timer;
use crate::results::units::Hint;
use crate::results::{
    BenchmarkResult, Note, Rank, RecordedOptions, Revision, SearchInfo, Speedup, Status, Stop,
    TimeKind, TimedKernel, Trial, Workload,
};
use crate::store::shard_file;

/// `S` stands for a state, which is far larger as JSON than as a row and so is converted on the way.
#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object with `meta`, `devices` and `benchmarks`")]
#[serde(bound(deserialize = "S: Deserialize<'de>"))]
pub struct Document<'a, S> {
    pub meta: Meta,
    #[serde(deserialize_with = "list")]
    pub devices: Vec<Device>,
    #[serde(deserialize_with = "list")]
    pub benchmarks: Vec<Benchmark<S>>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub shard: Option<shard_file::Contents<&'a BenchmarkResult>>,
}

#[derive(Serialize, Deserialize)]
pub struct Meta {
    #[serde(default, deserialize_with = "list")]
    pub argv: Vec<String>,
    pub version: Versions,
    /// `None` in NVBench's files.
    pub moonwarp: Option<OwnMeta>,
}

#[derive(Serialize, Deserialize)]
pub struct Versions {
    pub json: Version,
    pub nvbench: Option<Version>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Version {
    #[serde(flatten, skip_deserializing)]
    pub numbers: Value,
    pub string: String,
    #[serde(flatten, skip_deserializing)]
    pub git: Value,
}

#[derive(Serialize, Deserialize)]
pub struct OwnMeta {
    pub format: u32,
    /// More was to be added to the file.
    #[serde(default)]
    pub unfinished: bool,
    pub version: Option<String>,
    pub date: Option<String>,
    pub host: Option<String>,
    pub driver: Option<String>,
    pub cuda: Option<String>,
    #[serde(default)]
    pub compilers: Vec<String>,
    #[serde(flatten)]
    pub revision: Option<Revision>,
}

#[derive(Serialize, Deserialize)]
pub struct Device {
    pub id: u32,
    name: String,
    #[serde(default)]
    sm_version: u32,
    #[serde(skip_deserializing)]
    ptx_version: u32,
    #[serde(default, deserialize_with = "whole")]
    sm_default_clock_rate: u64,
    #[serde(default)]
    number_of_sms: u32,
    #[serde(skip_deserializing)]
    max_blocks_per_sm: u32,
    #[serde(skip_deserializing)]
    max_threads_per_sm: u32,
    #[serde(skip_deserializing)]
    max_threads_per_block: u32,
    #[serde(skip_deserializing)]
    registers_per_sm: u32,
    #[serde(skip_deserializing)]
    registers_per_block: u32,
    #[serde(default, deserialize_with = "whole")]
    global_memory_size: u64,
    #[serde(skip_deserializing)]
    global_memory_bus_peak_clock_rate: u64,
    #[serde(skip_deserializing)]
    global_memory_bus_width: u32,
    #[serde(default, deserialize_with = "whole")]
    global_memory_bus_bandwidth: u64,
    #[serde(default, deserialize_with = "whole")]
    l2_cache_size: u64,
    #[serde(skip_deserializing)]
    shared_memory_per_sm: u32,
    #[serde(skip_deserializing)]
    shared_memory_per_block: u32,
    #[serde(skip_deserializing)]
    ecc_state: bool,
    // No UUID: NVBench's tools compare files only if these objects are equal.
    #[serde(default)]
    pub kind: DeviceKind,
}

impl Device {
    pub fn of(device: &Properties, number: usize) -> Self {
        let sm_version = device.major * 100 + device.minor * 10;
        Self {
            id: number as u32,
            name: device.name.clone(),
            sm_version,
            ptx_version: sm_version,
            sm_default_clock_rate: device.clock_rate,
            number_of_sms: device.multi_processor_count,
            max_blocks_per_sm: device.max_blocks_per_multi_processor,
            max_threads_per_sm: device.max_threads_per_multi_processor,
            max_threads_per_block: device.max_threads_per_block,
            registers_per_sm: device.registers_per_multi_processor,
            registers_per_block: device.registers_per_block,
            global_memory_size: device.total_memory,
            global_memory_bus_peak_clock_rate: device.memory_clock_rate,
            global_memory_bus_width: device.memory_bus_width,
            global_memory_bus_bandwidth: device.peak_bandwidth,
            l2_cache_size: device.l2_cache_size,
            shared_memory_per_sm: device.shared_memory_per_multi_processor,
            shared_memory_per_block: device.shared_memory_per_block,
            ecc_state: device.ecc_enabled,
            kind: device.kind,
        }
    }

    pub fn properties(&self, index: usize) -> Properties {
        Properties {
            name: self.name.clone(),
            kind: self.kind,
            index,
            major: self.sm_version / 100,
            minor: self.sm_version / 10 % 10,
            clock_rate: self.sm_default_clock_rate,
            multi_processor_count: self.number_of_sms,
            total_memory: self.global_memory_size,
            peak_bandwidth: self.global_memory_bus_bandwidth,
            l2_cache_size: self.l2_cache_size,
            ..Properties::default()
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(bound(deserialize = "S: Deserialize<'de>"))]
pub struct Benchmark<S> {
    pub name: String,
    #[serde(skip_deserializing)]
    pub index: usize,
    #[serde(flatten, skip_deserializing)]
    pub options: RecordedOptions,
    #[serde(default, deserialize_with = "list")]
    pub devices: Vec<usize>,
    #[serde(default, deserialize_with = "list")]
    pub axes: Vec<Axis>,
    #[serde(default)]
    pub moonwarp: OwnBenchmark,
    #[serde(default, deserialize_with = "list")]
    pub states: Vec<S>,
}

#[derive(Serialize, Deserialize)]
pub struct Axis {
    pub name: String,
    #[serde(rename = "type", skip_deserializing)]
    pub type_name: String,
    #[serde(default)]
    pub flags: String,
    #[serde(skip_deserializing)]
    pub values: Vec<AxisStep>,
}

#[derive(Serialize)]
pub struct AxisStep {
    pub input_string: String,
    pub description: String,
    pub value: AxisValue,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OwnBenchmark {
    pub source: String,
    /// How many states each device was to have.
    pub state_count: usize,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    pub tune: Vec<String>,
    pub baseline: Option<Baseline>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search: Option<SearchInfo>,
}

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    pub axis: String,
    pub value: AxisValue,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "a state")]
pub struct StateKeys {
    #[serde(skip_deserializing)]
    pub name: String,
    #[serde(flatten, skip_deserializing)]
    pub options: RecordedOptions,
    pub device: Option<i64>,
    #[serde(skip_deserializing)]
    pub type_config_index: u32,
    #[serde(deserialize_with = "list")]
    pub axis_values: Vec<NamedValue<std::sync::Arc<str>>>,
    #[serde(deserialize_with = "list")]
    pub summaries: Vec<Summary>,
    pub is_skipped: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_reason: Option<String>,
    pub status: Option<Status>,
    pub reason: Option<String>,
    pub criterion: Option<String>,
    pub stop_reason: Option<OrLater<Stop>>,
    pub moonwarp: OwnState,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub tag: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hint: Option<Hint>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hide: Option<Hidden>,
    #[serde(default, deserialize_with = "list")]
    pub data: Vec<NamedValue<Datum>>,
}

/// NVBench hides a summary by giving any reason.
pub struct Hidden;

impl Serialize for Hidden {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str("Hidden by default.")
    }
}

impl<'de> Deserialize<'de> for Hidden {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        IgnoredAny::deserialize(from).map(|_| Self)
    }
}

/// Which of a summary's data this is.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Datum {
    Value,
    Filename,
    Size,
    #[serde(other)]
    Other,
}

#[derive(Serialize, Deserialize)]
pub struct NamedValue<Name> {
    pub name: Name,
    #[serde(rename = "type", default)]
    kind: ValueKind,
    /// NVBench writes text, and a script that edits the file may write a number. As an `AxisValue`,
    /// which is untagged, each of millions would first word two errors.
    value: Value,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ValueKind {
    Int64,
    Float64,
    #[default]
    #[serde(other)]
    String,
}

impl<Name> NamedValue<Name> {
    pub fn new(name: Name, value: &AxisValue) -> Self {
        let kind = match value {
            AxisValue::Int(_) => ValueKind::Int64,
            AxisValue::Float(_) => ValueKind::Float64,
            AxisValue::Text(_) | AxisValue::Bool(_) => ValueKind::String,
        };
        Self { name, kind, value: value.to_string().into() }
    }

    pub fn typed(&self) -> Result<AxisValue, String> {
        let typed = match (&self.value, &self.kind) {
            (Value::String(text), ValueKind::Int64) => text.parse().ok().map(AxisValue::Int),
            (Value::String(text), ValueKind::Float64) => text.parse().ok().map(AxisValue::Float),
            (other, _) => AxisValue::deserialize(other).ok(),
        };
        typed.ok_or_else(|| format!("{} is not a number", self.value))
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OwnState {
    #[serde(skip_deserializing)]
    pub index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uuid: Option<String>,
    #[serde(skip_deserializing)]
    pub checked: bool,
    pub checked_elements: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_error: Option<f64>,
    #[serde(skip_deserializing)]
    pub compilers: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<TimedKernel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workload: Option<Workload>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<Trial>,
    pub notes: Vec<OrLater<Note>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rank: Option<Rank>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub speedup: Option<Speedup>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cold: Option<OwnTimes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<OwnTimes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub graph: Option<OwnTimes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub empty_kernel_time: Option<f64>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub unsettled_samples: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timer: Option<Timer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub flush_l2: Option<Flush>,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub telemetry: Option<Box<Telemetry>>,
}

impl OwnState {
    pub fn times(&mut self, kind: TimeKind) -> &mut Option<OwnTimes> {
        match kind {
            TimeKind::Cold | TimeKind::CpuOnly => &mut self.cold,
            TimeKind::Batch => &mut self.batch,
            TimeKind::Graph => &mut self.graph,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OwnTimes {
    pub centre: Option<f64>,
    pub interval: Option<[f64; 2]>,
    pub resolution: Option<f64>,
    pub by_mean: bool,
    pub rounds: Vec<f64>,
    pub quantiles: Vec<f32>,
}

/// A value of a kind that a later moonwarp may have more of.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum OrLater<T> {
    Known(T),
    Later(Value),
}

impl<T> OrLater<T> {
    pub fn known(self) -> Option<T> {
        if let Self::Known(known) = self { Some(known) } else { None }
    }
}

/// NVBench writes an empty list as `null`.
fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// A script that edits the file may write a large count as a float.
fn whole<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    f64::deserialize(from).map(|number| number as u64)
}
