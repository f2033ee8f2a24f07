//! Results as journals, shard files and manifests hold them. A change here is a change of format.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::device::{DeviceId, Properties, Telemetry};
use crate::model::axis::{Axis, AxisValue};
use crate::model::options::Flush;
use crate::model::space::Point;
use crate::model::stats::Timer;
use crate::results::{
    Before, BenchmarkResult, Machine, Measured, MeasuredOn, Note, Quartiles, Rank, RecordedOptions,
    Revision, Row, SearchInfo, ShardInfo, Speedup, Status, Stop, TimeKind, TimedKernel, Times,
    Trial, UserColumn, Workload,
};

/// The version of journals, shard files and our own keys in NVBench's JSON.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(remote = "BenchmarkResult")]
struct StoredBenchmark {
    name: String,
    source_digest: String,
    axes: Vec<Axis>,
    options: RecordedOptions,
    devices: Vec<Properties>,
    state_count: usize,
    tuned_axes: Vec<String>,
    baseline: Option<(String, AxisValue)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    search: Option<SearchInfo>,
    part: Option<ShardInfo>,
    machine: Option<Machine>,
    revision: Option<Revision>,
    #[serde(default)]
    is_unfinished: bool,
    #[serde(skip)]
    before: Option<Arc<Before>>,
    rows: Vec<Row>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Row", default = "Row::default")]
struct StoredRow {
    device: Option<DeviceId>,
    index: usize,
    point: Point,
    status: Status,
    reason: Option<String>,
    unsupported: bool,
    options: RecordedOptions,
    criterion: String,
    measured: Option<Box<Measured>>,
    checked: u64,
    max_error: Option<f64>,
    workload: Workload,
    columns: Vec<UserColumn>,
    notes: Vec<Note>,
    compilers: Vec<String>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    #[serde(deserialize_with = "TimedKernel::read_shared")]
    kernels: Arc<[TimedKernel]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trial: Option<Trial>,
    speedup: Option<Speedup>,
    rank: Option<Rank>,
    #[serde(skip_serializing_if = "Option::is_none")]
    measured_on: Option<Arc<MeasuredOn>>,
}

#[derive(Serialize, Deserialize)]
struct StoredMeasured<T> {
    /// By `TimeKind::key`.
    #[serde(flatten)]
    times: BTreeMap<String, Option<T>>,
    host: Option<T>,
    stop: Stop,
    #[serde(default)]
    unsettled_samples: usize,
    mean_clock_hz: Option<f64>,
    raw_clocks_hz: Vec<f32>,
    floor: Option<f64>,
    timer: Option<Timer>,
    flush_l2: Option<Flush>,
    telemetry: Option<Box<Telemetry>>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Times")]
struct StoredTimes {
    #[serde(skip)]
    kind: TimeKind,
    samples: u64,
    walltime: f64,
    mean: f64,
    stdev: Option<f64>,
    min: Option<f64>,
    #[serde(flatten)]
    quartiles: Option<Quartiles>,
    max: Option<f64>,
    interval: Option<[f64; 2]>,
    by_mean: bool,
    centre: Option<f64>,
    resolution: Option<f64>,
    rounds: Vec<f64>,
    quantiles: Vec<f32>,
    raw: Vec<f32>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Quartiles")]
struct StoredQuartiles {
    q1: f64,
    median: f64,
    q3: f64,
}

impl Serialize for Measured {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = StoredMeasured {
            times: self.times.iter().map(|it| (it.kind.key().into(), Some(it))).collect(),
            host: self.host.as_deref(),
            stop: self.stop,
            unsettled_samples: self.unsettled_samples,
            mean_clock_hz: self.mean_clock_hz,
            raw_clocks_hz: self.raw_clocks_hz.clone(),
            floor: self.floor,
            timer: self.timer,
            flush_l2: self.flush_l2,
            telemetry: self.telemetry.clone(),
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Measured {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut stored = StoredMeasured::<Times>::deserialize(deserializer)?;
        let absent = if stored.host.is_some() { TimeKind::CpuOnly } else { TimeKind::Cold };
        let take = |kind: TimeKind| Some(Times { kind, ..stored.times.remove(kind.key())?? });
        let kinds = TimeKind::ALL.into_iter().filter(|kind| *kind != absent);
        let times: Box<[Times]> = kinds.filter_map(take).collect();
        times.first().ok_or_else(|| de::Error::missing_field("cold"))?;
        Ok(Self {
            times: times.into(),
            host: stored.host.map(Box::new),
            stop: stored.stop,
            unsettled_samples: stored.unsettled_samples,
            mean_clock_hz: stored.mean_clock_hz,
            raw_clocks_hz: stored.raw_clocks_hz,
            floor: stored.floor,
            timer: stored.timer,
            flush_l2: stored.flush_l2,
            telemetry: stored.telemetry,
        })
    }
}

macro_rules! store_as {
    ($($model:ty => $stored:ty),+) => {$(
        impl Serialize for $model {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                <$stored>::serialize(self, serializer)
            }
        }

        impl<'de> Deserialize<'de> for $model {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <$stored>::deserialize(deserializer)
            }
        }
    )+};
}

store_as!(BenchmarkResult => StoredBenchmark, Row => StoredRow);
store_as!(Times => StoredTimes, Quartiles => StoredQuartiles);
