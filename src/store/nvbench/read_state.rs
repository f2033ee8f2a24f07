//! A state of a file as a row, boiled down from its list of tagged values.

use std::sync::Arc;

use serde::Deserialize;

use super::schema::{Datum, NamedValue, OrLater, OwnState, OwnTimes, StateKeys, Summary};
use crate::device::{DeviceId, DeviceKind};
use crate::model::axis::AxisValue;
use crate::model::criterion::DEFAULT_MAX_ERROR;
use crate::model::space::{Coordinate, Point};
use crate::model::stats::Timer;
use crate::results::{
    ColumnSource, Measured, MeasuredOn, Quartiles, Row, Status, TimeKind, TimedKernel, Times,
    UserColumn, Workload,
};

/// NVBench marks a state that threw as skipped, with a reason that starts so.
const NVBENCH_FAILURE: &str = "Unexpected error: ";

/// Its device's index is the file's number for it, as only the file knows the devices' kinds.
#[derive(Deserialize)]
#[serde(try_from = "StateKeys")]
pub struct RowOfState(pub Row);

impl StateKeys {
    /// `None` also for the `inf` and `nan` that stand for too few samples.
    fn number(&self, prefix: &str, name: &str) -> Result<Option<f64>, String> {
        let summary = self.summaries.iter().find(|it| it.tag.strip_prefix(prefix) == Some(name));
        let datum = summary.and_then(|it| it.data.iter().find(|datum| datum.name == Datum::Value));
        let refused = |cause| format!("in {prefix}{name}, {cause}");
        let number = match datum.map(NamedValue::typed).transpose().map_err(refused)? {
            None => return Ok(None),
            Some(AxisValue::Int(number)) => number as f64,
            Some(AxisValue::Float(number)) => number,
            Some(other) => {
                let text = other.to_string();
                return Err(refused(format!("{text:?} is not a number")));
            }
        };
        match number < 0.0 {
            true => Err(refused(format!("{number} is negative"))),
            false => Ok(number.is_finite().then_some(number)),
        }
    }

    fn take_times(&mut self, kind: TimeKind) -> Result<Option<Times>, String> {
        let (prefix, clock) = kind.tags();
        if self.number(&[prefix, clock].concat(), "mean")?.is_none() {
            return Ok(None);
        }
        let own = self.moonwarp.times(kind).take().unwrap_or_default();
        self.times(kind, clock, own)
    }

    fn times(&self, kind: TimeKind, clock: &str, own: OwnTimes) -> Result<Option<Times>, String> {
        let (prefix, _) = kind.tags();
        let times = [prefix, clock].concat();
        let Some(mean) = self.number(&times, "mean")? else { return Ok(None) };
        let time = |name| self.number(&times, name);
        let quartiles = match (time("q1")?, time("median")?, time("q3")?) {
            (Some(q1), Some(median), Some(q3)) => Some(Quartiles { q1, median, q3 }),
            _ => None,
        };
        let (min, max) = (time("min")?, time("max")?);
        let quantiles = match (own.quantiles.is_empty(), min, quartiles, max) {
            (true, Some(min), Some(Quartiles { q1, median, q3 }), Some(max)) => {
                [min, q1, median, q3, max].map(|time| time as f32).into()
            }
            _ => own.quantiles,
        };
        // NVBench's median of a short kernel sticks to a step of the timer, and its mean does not.
        let is_coarse = |Quartiles { median, .. }| {
            own.interval.is_none() && Timer::behind(median).step > DEFAULT_MAX_ERROR * median
        };
        let by_mean = own.by_mean || quartiles.is_none_or(is_coarse);
        Ok(Some(Times {
            kind,
            samples: self.number(prefix, "sample_size")?.unwrap_or(0.0) as u64,
            mean,
            // A script that scales a file's times may leave the absolute deviation as it was.
            stdev: time("stdev/relative")?.map(|noise| {
                let absolute = time("stdev/absolute").ok().flatten();
                absolute.filter(|it| it / mean == noise).unwrap_or(noise * mean)
            }),
            max,
            min,
            quartiles,
            by_mean,
            centre: own.centre,
            resolution: own.resolution,
            interval: own.interval,
            rounds: own.rounds,
            quantiles,
            ..Times::default()
        }))
    }

    /// Where a file has only the rates, the amounts come from those.
    fn workload(&self, times: Option<&Times>) -> Result<Workload, String> {
        let (None, Some(Times { kind, mean, .. })) = (self.moonwarp.workload, times) else {
            return Ok(self.moonwarp.workload.unwrap_or_default());
        };
        let amount =
            |prefix, name| Ok::<_, String>(self.number(prefix, name)?.unwrap_or(0.0) * mean);
        Ok(Workload {
            elements: amount(kind.tags().0, "bw/item_rate")?.round() as u64,
            bytes: amount(kind.tags().0, "bw/global/bytes_per_second")?.round() as u64,
            flops: amount("moonwarp/", "flop_rate")?,
        })
    }
}

impl Summary {
    /// `None` if it is hidden, or one that a row's own figures give again.
    fn into_column(self) -> Option<UserColumn> {
        let derived = TimeKind::ALL.map(|kind| kind.tags().0).into_iter().chain(["moonwarp/"]);
        if self.hide.is_some() || derived.into_iter().any(|prefix| self.tag.starts_with(prefix)) {
            return None;
        }
        let own = ColumnSource::OWN.into_iter().find(|it| self.tag.starts_with(it.tag().0));
        Some(UserColumn {
            source: own.unwrap_or(ColumnSource::Hinted(self.hint.unwrap_or_default())),
            value: self.data.iter().find(|datum| datum.name == Datum::Value)?.typed().ok()?,
            name: self.name.unwrap_or(self.tag),
        })
    }
}

fn device_id(name: &str) -> Option<DeviceId> {
    let (kind, index) = name.split_once(':')?;
    let kind = if kind == "gpu" { DeviceKind::Gpu } else { DeviceKind::Cpu };
    Some(DeviceId { kind, index: index.parse().ok()? })
}

/// The steps of a range add up to such values as 0.00030000000000000003.
fn tidied(value: AxisValue) -> AxisValue {
    match value {
        AxisValue::Float(float) => format!("{float:.13e}").parse().map_or(value, AxisValue::Float),
        other => other,
    }
}

impl TryFrom<StateKeys> for RowOfState {
    type Error = String;

    fn try_from(mut keys: StateKeys) -> Result<Self, String> {
        let reason = keys.reason.take().or(keys.skip_reason.take());
        let threw = reason.as_ref().is_some_and(|reason| reason.starts_with(NVBENCH_FAILURE));
        let status = keys.status.unwrap_or(match keys.is_skipped {
            true if threw => Status::Failed,
            true => Status::Skipped,
            false => Status::Ok,
        });
        let mut times = Vec::new();
        if let Status::Ok | Status::Pruned = status {
            for kind in TimeKind::ALL {
                times.extend(keys.take_times(kind)?);
            }
        }
        times.shrink_to_fit();
        let workload = keys.workload(times.first())?;
        let host = keys.times(TimeKind::Cold, "time/cpu/", OwnTimes::default())?;
        let host = host.map(|host| Box::new(Times { quantiles: Vec::new(), ..host }));
        let coordinate = |named: &NamedValue<Arc<str>>| {
            let value =
                named.typed().map_err(|cause| format!("on axis '{}', {cause}", named.name))?;
            Ok(Coordinate { name: named.name.clone(), value: tidied(value), pow2: false })
        };
        let point = Point(keys.axis_values.iter().map(coordinate).collect::<Result<_, String>>()?);
        let OwnState { notes, flush_l2, timer, empty_kernel_time: floor, .. } = keys.moonwarp;
        let OwnState { uuid, host: machine, device, kernels, trial, .. } = keys.moonwarp;
        let device = device.filter(|_| machine.is_some()).and_then(|name| device_id(&name));
        let measured_on = (uuid.is_some() || machine.is_some()).then(|| MeasuredOn {
            host: machine.unwrap_or_default(),
            device,
            uuid: uuid.unwrap_or_default(),
        });
        let stop = keys.stop_reason.and_then(OrLater::known).unwrap_or_default();
        let index = keys.device.and_then(|number| number.try_into().ok());
        Ok(Self(Row {
            device: index.map(|index| DeviceId { kind: DeviceKind::Gpu, index }),
            point,
            status,
            reason,
            criterion: keys.criterion.unwrap_or_default(),
            measured: (!times.is_empty()).then(|| {
                Measured { times, host, stop, flush_l2, floor, timer, ..Measured::default() }.into()
            }),
            checked: keys.moonwarp.checked_elements,
            max_error: keys.moonwarp.max_error,
            workload,
            notes: notes.into_iter().filter_map(OrLater::known).collect(),
            speedup: keys.moonwarp.speedup,
            rank: keys.moonwarp.rank,
            measured_on: measured_on.map(Arc::new),
            columns: keys
                .summaries
                .into_iter()
                .filter_map(Summary::into_column)
                .collect::<Box<_>>()
                .into(),
            kernels: TimedKernel::shared(kernels),
            trial,
            ..Row::default()
        }))
    }
}
