//! The result of one state, and of one benchmark.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::units::Hint;
use super::{
    Machine, MeasuredOn, Note, Revision, SearchInfo, ShardInfo, TimeKind, TimedKernel, Times, Trial,
};
use crate::device::{DeviceId, Properties, Telemetry};
use crate::model::axis::{Axis, AxisValue};
use crate::model::options::{Flush, Settings};
use crate::model::space::Point;
use crate::model::stats::{self, Timer};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    #[default]
    Ok,
    Skipped,
    Failed,
    /// The tuner found it clearly slower than another.
    Pruned,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Skipped => "skipped",
            Self::Failed => "failed",
            Self::Pruned => "pruned",
        }
    }
}

/// Why sampling stopped.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    #[default]
    Converged,
    /// More samples would not narrow the interval, as the timer sets its width.
    Resolution,
    MaxTime,
    Timeout,
    RunOnce,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rank {
    Best,
    /// Not told apart from the best.
    Tie,
}

/// The baseline's time over this state's.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Speedup {
    pub ratio: f64,
    /// 95%: from the rounds, or with only one from its samples.
    pub interval: Option<[f64; 2]>,
}

/// What one run of the measured function does, as the user declared it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Workload {
    pub elements: u64,
    pub bytes: u64,
    pub flops: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnSource {
    Elements,
    Reads,
    Writes,
    Summary,
    /// From a file of NVBench's, with the hint that it had there.
    Hinted(Hint),
}

/// A column that the user added.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UserColumn {
    pub source: ColumnSource,
    pub name: String,
    #[serde(with = "any_float")]
    pub value: AxisValue,
}

/// JSON has no NaN or infinity, so a float is kept as its bits.
mod any_float {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::model::axis::AxisValue;

    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Kept {
        Float { bits: u64 },
        Other(AxisValue),
    }

    pub fn serialize<S: Serializer>(value: &AxisValue, serializer: S) -> Result<S::Ok, S::Error> {
        match value {
            AxisValue::Float(float) => Kept::Float { bits: float.to_bits() },
            other => Kept::Other(other.clone()),
        }
        .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<AxisValue, D::Error> {
        Ok(match Kept::deserialize(deserializer)? {
            Kept::Float { bits } => AxisValue::Float(f64::from_bits(bits)),
            Kept::Other(other) => other,
        })
    }
}

/// The options that NVBench's JSON records.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct RecordedOptions {
    pub min_samples: u64,
    pub cold_warmup_runs: u64,
    pub cold_max_warmup_walltime: f64,
    pub batch_target_time: f64,
    pub skip_time: f64,
    pub timeout: f64,
}

impl From<&Settings> for RecordedOptions {
    fn from(settings: &Settings) -> Self {
        let finite = |limit: f64| limit.clamp(f64::MIN, f64::MAX);
        Self {
            min_samples: settings.min_samples,
            cold_warmup_runs: settings.cold_warmup_runs,
            cold_max_warmup_walltime: finite(settings.cold_max_warmup_walltime),
            batch_target_time: settings.batch_target_time,
            skip_time: finite(settings.skip_time),
            timeout: settings.timeout,
        }
    }
}

/// Everything that only a state with a time has.
#[derive(Debug, Clone, Default)]
pub struct Measured {
    /// At least one, in the order of their kinds.
    pub times: Vec<Times>,
    /// The cold samples on the host's clock, with the harness's own calls.
    pub host: Option<Box<Times>>,
    pub stop: Stop,
    /// The first samples, which were off the level of the rest and so count as warm-up.
    pub unsettled_samples: usize,
    pub mean_clock_hz: Option<f64>,
    /// One for each of the raw cold samples, on a GPU.
    pub raw_clocks_hz: Vec<f32>,
    /// The time of an empty kernel.
    pub floor: Option<f64>,
    /// On a GPU.
    pub timer: Option<Timer>,
    pub flush_l2: Option<Flush>,
    pub telemetry: Option<Box<Telemetry>>,
}

impl Measured {
    /// The cold time or, if a file has none, the first that it has.
    pub fn cold(&self) -> &Times {
        &self.times[0]
    }
}

#[derive(Debug, Clone, Default)]
pub struct Row {
    /// `None` for a CPU-only state.
    pub device: Option<DeviceId>,
    /// Its place among the benchmark's states on that device.
    pub index: usize,
    pub point: Point,
    pub status: Status,
    pub reason: Option<String>,
    /// Skipped because the device cannot take it, not by the user's choice.
    pub unsupported: bool,
    pub options: RecordedOptions,
    pub criterion: String,
    pub measured: Option<Box<Measured>>,
    /// How many elements were compared with a reference.
    pub checked: u64,
    /// The worst element's error in any checked run, as a share of what the tolerance allowed.
    pub max_error: Option<f64>,
    pub workload: Workload,
    pub columns: Vec<UserColumn>,
    pub notes: Vec<Note>,
    pub compilers: Vec<String>,
    pub kernels: Arc<[TimedKernel]>,
    pub trial: Option<Trial>,
    pub speedup: Option<Speedup>,
    pub rank: Option<Rank>,
    pub measured_on: Option<Arc<MeasuredOn>>,
}

impl Row {
    /// The device that did the work, which after a merge may not be `device`.
    pub fn actual_device(&self) -> Option<DeviceId> {
        self.measured_on.as_ref().and_then(|place| place.device).or(self.device)
    }

    pub fn times(&self) -> &[Times] {
        self.measured.as_ref().map_or(&[], |measured| &measured.times)
    }

    pub fn cold(&self) -> Option<&Times> {
        self.times().first()
    }

    pub fn time(&self, kind: TimeKind) -> Option<&Times> {
        self.times().iter().find(|times| times.kind == kind)
    }

    /// Whether it has a device's time for an answer that nothing checked.
    pub fn is_unchecked(&self) -> bool {
        self.checked == 0 && self.times().iter().any(|times| times.kind != TimeKind::CpuOnly)
    }

    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or_default()
    }

    pub fn note(&mut self, note: Note) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    /// A state that failed or was skipped in any round is that, and has no time.
    pub fn of_rounds(mut rounds: Vec<Self>) -> Option<Self> {
        if let Some(position) = rounds.iter().position(|round| round.measured.is_none()) {
            return Some(rounds.swap_remove(position));
        }
        if rounds.len() < 2 {
            return rounds.pop();
        }
        let measured: Vec<&Measured> =
            rounds.iter().filter_map(|round| round.measured.as_deref()).collect();
        let pooled =
            |kind| Times::of_rounds(&Vec::from_iter(rounds.iter().filter_map(|it| it.time(kind))));
        let hosts = Vec::from_iter(measured.iter().filter_map(|round| round.host.as_deref()));
        let clocks: Vec<f64> = measured.iter().filter_map(|round| round.mean_clock_hz).collect();
        let each = || measured.iter();
        let telemetry = each().filter_map(|round| round.telemetry.as_deref().cloned());
        let all = Measured {
            times: TimeKind::ALL.into_iter().filter_map(pooled).collect(),
            host: Times::of_rounds(&hosts).map(Box::new),
            stop: each().map(|it| it.stop).find(|it| *it != Stop::Converged).unwrap_or_default(),
            mean_clock_hz: (!clocks.is_empty()).then(|| stats::mean(&clocks)),
            raw_clocks_hz: each().flat_map(|round| &round.raw_clocks_hz).copied().collect(),
            unsettled_samples: each().map(|round| round.unsettled_samples).sum(),
            telemetry: telemetry.reduce(Telemetry::worst).map(Box::new),
            ..**measured.last()?
        };
        let mut row = Self { measured: Some(Box::new(all)), ..rounds.pop()? };
        row.max_error =
            rounds.iter().filter_map(|it| it.max_error).chain(row.max_error).reduce(f64::max);
        rounds.iter().flat_map(|round| &round.notes).for_each(|note| row.note(*note));
        Some(row)
    }

    pub fn drop_raw_samples(&mut self) {
        let Some(measured) = self.measured.as_deref_mut() else { return };
        for times in measured.times.iter_mut().chain(measured.host.as_deref_mut()) {
            times.raw = Vec::new();
        }
        measured.raw_clocks_hz = Vec::new();
    }
}

#[derive(Debug, Clone, Default)]
pub struct BenchmarkResult {
    pub name: String,
    pub source_digest: String,
    /// Empty if it was read from NVBench's format, where the rows' points stand for them.
    pub axes: Vec<Axis>,
    pub options: RecordedOptions,
    /// Empty for a CPU-only benchmark.
    pub devices: Vec<Properties>,
    /// How many states each device has. `rows` has fewer after Ctrl-C. 0 for a search.
    pub state_count: usize,
    pub tuned_axes: Vec<String>,
    pub baseline: Option<(String, AxisValue)>,
    pub search: Option<SearchInfo>,
    /// Set while these are one shard's rows.
    pub part: Option<ShardInfo>,
    /// Set by a shard, and kept by a merge.
    pub machine: Option<Machine>,
    pub revision: Option<Revision>,
    /// States, rounds or later benchmarks are missing.
    pub is_unfinished: bool,
    /// Under `--against`, set on the first result of each call.
    pub before: Option<Arc<Before>>,
    /// By device, then by index.
    pub rows: Vec<Row>,
}

/// The other side of `--against`, for one call of the runner.
#[derive(Debug)]
pub struct Before {
    /// The revision or folder, as the user gave it.
    pub name: String,
    pub threshold: f64,
    pub benchmarks: Vec<BenchmarkResult>,
}

impl BenchmarkResult {
    pub fn devices_of<'a>(results: &[&'a Self]) -> Vec<&'a Properties> {
        let mut devices: Vec<_> = results.iter().flat_map(|result| &result.devices).collect();
        devices.sort_by_key(|device| device.id());
        devices.dedup_by_key(|device| device.id());
        devices
    }

    pub fn compilers_of<'a>(results: &[&'a Self]) -> BTreeSet<&'a String> {
        results.iter().flat_map(|result| &result.rows).flat_map(|row| &row.compilers).collect()
    }

    pub fn properties_of(&self, row: &Row) -> Option<&Properties> {
        self.devices.iter().find(|device| Some(device.id()) == row.device)
    }

    /// The rows of each device in turn.
    pub fn by_device(&self) -> impl Iterator<Item = (Option<&Properties>, &[Row])> {
        self.rows
            .chunk_by(|a, b| a.device == b.device)
            .map(|rows| (self.properties_of(&rows[0]), rows))
    }
}

/// NVBench knows a device by one number. A `cpu` device's comes after those of the GPUs in use.
#[derive(Clone, Copy)]
pub struct DeviceNumbers {
    first_cpu: usize,
}

impl DeviceNumbers {
    pub fn of<'a>(results: impl IntoIterator<Item = &'a BenchmarkResult>) -> Self {
        let gpus = results
            .into_iter()
            .flat_map(|result| &result.devices)
            .filter(|device| device.id().is_gpu());
        Self { first_cpu: gpus.map(|gpu| gpu.index.saturating_add(1)).max().unwrap_or(0) }
    }

    pub fn number(self, device: DeviceId) -> usize {
        if device.is_gpu() { device.index } else { self.first_cpu + device.index }
    }

    /// `Device=0 N=2^20`
    pub fn state_name(self, row: &Row) -> String {
        let device = row.device.map(|device| format!("Device={} ", self.number(device)));
        format!("{}{}", device.unwrap_or_default(), row.point).trim_end().into()
    }
}
