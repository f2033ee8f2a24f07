//! Results as journals, shard files and manifests hold them. A change here is a change of format.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::device::{DeviceId, Properties, Telemetry};
use crate::model::axis::{Axis, AxisValue};
use crate::model::options::Flush;
use crate::model::space::Point;
use crate::model::stats::Timer;
use crate::results::{
    BenchmarkResult, Machine, Measured, MeasuredOn, Note, Rank, RecordedOptions, Row, ShardInfo,
    Speedup, Status, Stop, TimeKind, Times, UserColumn, Workload,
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
    part: Option<ShardInfo>,
    machine: Option<Machine>,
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
    speedup: Option<Speedup>,
    rank: Option<Rank>,
    #[serde(skip_serializing_if = "Option::is_none")]
    measured_on: Option<Arc<MeasuredOn>>,
}

#[derive(Serialize, Deserialize)]
struct StoredMeasured {
    cold: StoredTimes,
    host: Option<StoredTimes>,
    batch: Option<StoredTimes>,
    graph: Option<StoredTimes>,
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
struct StoredTimes {
    samples: u64,
    walltime: f64,
    mean: f64,
    stdev: Option<f64>,
    min: f64,
    q1: f64,
    median: f64,
    q3: f64,
    max: f64,
    interval: [f64; 2],
    by_mean: bool,
    centre: Option<f64>,
    resolution: Option<f64>,
    rounds: Vec<f64>,
    quantiles: Vec<f32>,
    raw: Vec<f32>,
}

impl StoredTimes {
    /// Only moonwarp's own times are stored, and they have every figure.
    fn of(times: &Times) -> Self {
        let Times { samples, walltime, mean, stdev, by_mean, centre, resolution, .. } = *times;
        let [q1, median, q3] = times.quartiles.unwrap_or_default();
        let (min, max) = times.min.zip(times.max).unwrap_or_default();
        let interval = times.interval.unwrap_or_default();
        let Times { rounds, quantiles, raw, .. } = times.clone();
        Self {
            samples,
            walltime,
            mean,
            stdev,
            min,
            q1,
            median,
            q3,
            max,
            interval,
            by_mean,
            centre,
            resolution,
            rounds,
            quantiles,
            raw,
        }
    }

    fn into_times(self, kind: TimeKind) -> Times {
        let Self { samples, walltime, mean, stdev, by_mean, centre, resolution, .. } = self;
        let (min, max, interval) = (Some(self.min), Some(self.max), Some(self.interval));
        let quartiles = Some([self.q1, self.median, self.q3]);
        let Self { rounds, quantiles, raw, .. } = self;
        Times {
            kind,
            samples,
            walltime,
            mean,
            stdev,
            min,
            quartiles,
            max,
            interval,
            by_mean,
            centre,
            resolution,
            rounds,
            quantiles,
            raw,
        }
    }
}

impl Serialize for Measured {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let of_kind = |kind| self.times.iter().find(|it| it.kind == kind).map(StoredTimes::of);
        let stored = StoredMeasured {
            cold: StoredTimes::of(self.cold()),
            host: self.host.as_deref().map(StoredTimes::of),
            batch: of_kind(TimeKind::Batch),
            graph: of_kind(TimeKind::Graph),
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
        let stored = StoredMeasured::deserialize(deserializer)?;
        let cold = if stored.host.is_some() { TimeKind::Cold } else { TimeKind::CpuOnly };
        let all = [
            (cold, Some(stored.cold)),
            (TimeKind::Batch, stored.batch),
            (TimeKind::Graph, stored.graph),
        ];
        let times = all.into_iter().filter_map(|(kind, times)| Some(times?.into_times(kind)));
        Ok(Self {
            times: times.collect::<Box<[_]>>().into(),
            host: stored.host.map(|host| host.into_times(TimeKind::Cold).into()),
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
