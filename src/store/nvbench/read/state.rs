//! One state of a result file, boiled down from its list of tagged values.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::list;
use crate::model::axis::AxisValue;
use crate::model::criterion::DEFAULT_MAX_ERROR;
use crate::model::options::Flush;
use crate::model::space::{Coordinate, Point};
use crate::model::stats::Timer;
use crate::results::{Note, Rank, Speedup, Status};

/// NVBench marks a state that threw as skipped, with a reason that starts so.
const NVBENCH_FAILURE: &str = "Unexpected error: ";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeKind {
    Cold,
    CpuOnly,
    Batch,
    Graph,
}

impl TimeKind {
    pub const ALL: [Self; 4] = [Self::Cold, Self::CpuOnly, Self::Batch, Self::Graph];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::CpuOnly => "CPU-only",
            Self::Batch => "batch",
            Self::Graph => "graph",
        }
    }

    /// What all its tags start with, and what follows in those of its times.
    fn tags(self) -> (&'static str, &'static str) {
        match self {
            Self::Cold => ("nv/cold/", "time/gpu/"),
            Self::CpuOnly => ("nv/cpu_only/", "time/cpu/"),
            Self::Batch => ("nv/batch/", "time/gpu/"),
            Self::Graph => ("moonwarp/graph/", "time/gpu/"),
        }
    }
}

/// NVBench's old files have only a mean and its noise, and its batches only a mean.
#[derive(Debug, Clone)]
pub struct Timing {
    pub kind: TimeKind,
    pub samples: Option<f64>,
    pub mean: f64,
    /// The deviation as a share of the mean.
    pub noise: Option<f64>,
    pub min: Option<f64>,
    /// The first quartile, the median and the third.
    pub quartiles: Option<[f64; 3]>,
    /// The timer was too coarse for a median, or the file has none.
    pub by_mean: bool,
    /// moonwarp's estimate of the median time. Use `centre()`.
    pub centre: Option<f64>,
    /// How far the timer leaves the centre in doubt, if the file says.
    pub resolution: Option<f64>,
    /// 95%, around `centre`.
    pub interval: Option<[f64; 2]>,
    /// The centre of each round, when there are several.
    pub rounds: Vec<f64>,
    /// At equal steps from the least sample to the greatest, or empty.
    pub quantiles: Vec<f32>,
    pub bytes_per_second: Option<f64>,
}

impl Timing {
    pub fn centre(&self) -> f64 {
        let median = self.quartiles.filter(|_| !self.by_mean).map(|[_, median, _]| median);
        self.centre.or(median).unwrap_or(self.mean)
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "Written")]
pub struct State {
    pub device: Option<usize>,
    pub point: Point,
    pub status: Status,
    pub reason: String,
    pub criterion: Option<String>,
    /// In the order of `TimeKind::ALL`. A state that failed or was skipped has none.
    pub timings: Vec<Timing>,
    pub rank: Option<Rank>,
    pub speedup: Option<Speedup>,
    pub notes: Vec<Note>,
    pub uuid: Option<String>,
    pub flush_l2: Option<Flush>,
    /// `None` in NVBench's files, as it checks nothing.
    pub checked_elements: Option<u64>,
    pub max_error: Option<f64>,
}

impl State {
    /// Whether it has a device's time for an answer that nothing checked.
    pub fn is_unchecked(&self) -> bool {
        let is_timed = self.timings.iter().any(|timing| timing.kind != TimeKind::CpuOnly);
        is_timed && self.checked_elements.unwrap_or(0) == 0
    }

    pub fn timing(&self, kind: TimeKind) -> Option<&Timing> {
        self.timings.iter().find(|timing| timing.kind == kind)
    }
}

#[derive(Deserialize)]
#[serde(expecting = "a state")]
struct Written {
    device: Option<i64>,
    #[serde(default, deserialize_with = "list")]
    axis_values: Vec<NamedValue<Arc<str>>>,
    #[serde(default, deserialize_with = "list")]
    summaries: Vec<Summary>,
    #[serde(default)]
    is_skipped: bool,
    skip_reason: Option<String>,
    status: Option<Status>,
    reason: Option<String>,
    criterion: Option<String>,
    #[serde(default)]
    moonwarp: OwnKeys,
}

#[derive(Deserialize)]
struct Summary {
    tag: String,
    #[serde(default, deserialize_with = "list")]
    data: Vec<NamedValue<Datum>>,
}

/// Which of a summary's data this is.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Datum {
    Value,
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct NamedValue<Name> {
    name: Name,
    #[serde(rename = "type", default)]
    kind: ValueKind,
    /// Text as written, and perhaps a number once a script has edited the file. As an `AxisValue`,
    /// which is untagged, each of millions would first word two errors.
    value: Value,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ValueKind {
    Int64,
    Float64,
    #[default]
    #[serde(other)]
    Text,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnKeys {
    checked_elements: Option<u64>,
    max_error: Option<f64>,
    flush_l2: Option<Flush>,
    uuid: Option<String>,
    notes: Vec<MaybeNote>,
    rank: Option<Rank>,
    speedup: Option<Speedup>,
    cold: OwnTimes,
    batch: OwnTimes,
    graph: OwnTimes,
}

/// A later moonwarp may have more kinds of note.
#[derive(Deserialize)]
#[serde(untagged)]
enum MaybeNote {
    Known(Note),
    Unknown(serde::de::IgnoredAny),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct OwnTimes {
    centre: Option<f64>,
    resolution: Option<f64>,
    interval: Option<[f64; 2]>,
    by_mean: bool,
    rounds: Vec<f64>,
    quantiles: Vec<f32>,
}

impl<Name> NamedValue<Name> {
    fn typed(&self) -> Result<AxisValue, String> {
        let typed = match (&self.value, &self.kind) {
            (Value::String(text), ValueKind::Int64) => text.parse().ok().map(AxisValue::Int),
            (Value::String(text), ValueKind::Float64) => text.parse().ok().map(AxisValue::Float),
            (other, _) => AxisValue::deserialize(other).ok(),
        };
        typed.ok_or_else(|| format!("{} is not a number", self.value))
    }
}

impl Written {
    /// `None` also for the `inf` and `nan` that stand for too few samples.
    fn number(&self, prefix: &str, name: &str) -> Result<Option<f64>, String> {
        let summary = self.summaries.iter().find(|it| it.tag.strip_prefix(prefix) == Some(name));
        let datum = summary.and_then(|it| it.data.iter().find(|datum| datum.name == Datum::Value));
        let refused = |cause| format!("in {prefix}{name}, {cause}");
        let number = match datum.map(NamedValue::typed).transpose().map_err(refused)? {
            None => return Ok(None),
            Some(AxisValue::Int(number)) => number as f64,
            Some(AxisValue::Float(number)) => number,
            Some(AxisValue::Text(text)) => {
                return Err(refused(format!("{text:?} is not a number")));
            }
        };
        match number < 0.0 {
            true => Err(refused(format!("{number} is negative"))),
            false => Ok(number.is_finite().then_some(number)),
        }
    }

    fn take_timing(&mut self, kind: TimeKind) -> Result<Option<Timing>, String> {
        let (prefix, times) = kind.tags();
        let times = [prefix, times].concat();
        let Some(mean) = self.number(&times, "mean")? else { return Ok(None) };
        let own = std::mem::take(match kind {
            TimeKind::Cold | TimeKind::CpuOnly => &mut self.moonwarp.cold,
            TimeKind::Batch => &mut self.moonwarp.batch,
            TimeKind::Graph => &mut self.moonwarp.graph,
        });
        let time = |name| self.number(&times, name);
        let quartiles = match (time("q1")?, time("median")?, time("q3")?) {
            (Some(q1), Some(median), Some(q3)) => Some([q1, median, q3]),
            _ => None,
        };
        let min = time("min")?;
        let quantiles = match (own.quantiles.is_empty(), min, quartiles, time("max")?) {
            (true, Some(min), Some([q1, median, q3]), Some(max)) => {
                [min, q1, median, q3, max].map(|time| time as f32).into()
            }
            _ => own.quantiles,
        };
        // NVBench's median of a short kernel sticks to a step of the timer, and its mean does not.
        let is_coarse = |[_, median, _]: [f64; 3]| {
            own.interval.is_none() && Timer::behind(median).step > DEFAULT_MAX_ERROR * median
        };
        let by_mean = own.by_mean || quartiles.is_none_or(is_coarse);
        Ok(Some(Timing {
            kind,
            samples: self.number(prefix, "sample_size")?,
            mean,
            noise: time("stdev/relative")?,
            min,
            quartiles,
            by_mean,
            centre: own.centre,
            resolution: own.resolution,
            interval: own.interval,
            rounds: own.rounds,
            quantiles,
            bytes_per_second: self.number(prefix, "bw/global/bytes_per_second")?,
        }))
    }
}

/// The steps of a range add up to such values as 0.00030000000000000003.
fn tidied(value: AxisValue) -> AxisValue {
    match value {
        AxisValue::Float(float) => format!("{float:.13e}").parse().map_or(value, AxisValue::Float),
        other => other,
    }
}

impl TryFrom<Written> for State {
    type Error = String;

    fn try_from(mut written: Written) -> Result<Self, String> {
        let reason = written.reason.take().or(written.skip_reason.take()).unwrap_or_default();
        let status = written.status.unwrap_or(match written.is_skipped {
            true if reason.starts_with(NVBENCH_FAILURE) => Status::Failed,
            true => Status::Skipped,
            false => Status::Ok,
        });
        let mut timings = Vec::new();
        if let Status::Ok | Status::Pruned = status {
            for kind in TimeKind::ALL {
                timings.extend(written.take_timing(kind)?);
            }
        }
        timings.shrink_to_fit();
        let coordinate = |named: &NamedValue<Arc<str>>| {
            let value =
                named.typed().map_err(|cause| format!("on axis '{}', {cause}", named.name))?;
            Ok(Coordinate { name: named.name.clone(), value: tidied(value), pow2: false })
        };
        let known = |note| if let MaybeNote::Known(note) = note { Some(note) } else { None };
        let OwnKeys { uuid, notes, rank, speedup, .. } = written.moonwarp;
        Ok(Self {
            checked_elements: written.moonwarp.checked_elements,
            max_error: written.moonwarp.max_error,
            flush_l2: written.moonwarp.flush_l2,
            device: written.device.and_then(|device| device.try_into().ok()),
            point: Point(
                written.axis_values.iter().map(coordinate).collect::<Result<_, String>>()?,
            ),
            status,
            reason,
            criterion: written.criterion,
            timings,
            rank,
            speedup,
            notes: notes.into_iter().filter_map(known).collect(),
            uuid,
        })
    }
}
