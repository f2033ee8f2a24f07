//! A row as a state of the file.

use std::cell::Cell;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::ser::Error as _;
use serde::{Serialize, Serializer};

use super::schema::{Datum, Hidden, NamedValue, OrLater, OwnState, OwnTimes, StateKeys, Summary};
use crate::device::Properties;
use crate::model::Result;
use crate::model::axis::AxisValue;
use crate::model::space::Coordinate;
use crate::os::output_file;
use crate::results::summary::{self, summaries};
use crate::results::units::Hint;
use crate::results::{DeviceNumbers, Measured, Row, Status, Workload};

/// The numbers of one file's devices and sample files.
pub struct Numbering {
    pub devices: DeviceNumbers,
    pub samples_beside: Option<PathBuf>,
    pub sample_files: Cell<usize>,
}

pub struct StateOfRow<'a> {
    pub row: &'a Row,
    pub device: Option<&'a Properties>,
    pub numbering: &'a Numbering,
}

impl Serialize for StateOfRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { row, device, numbering } = *self;
        let mut summaries = Vec::from_iter(summaries(row, device, true).into_iter().map(tagged));
        if let (Some(measured), Some(path)) = (&row.measured, &numbering.samples_beside) {
            let number = numbering.sample_files.replace(numbering.sample_files.get() + 1);
            summaries.extend(write_samples(measured, path, number).map_err(S::Error::custom)?);
        }
        let named = |it: &Coordinate| NamedValue::new(it.name.clone(), &it.value);
        let keys = StateKeys {
            name: numbering.devices.state_name(row),
            options: row.options,
            device: row.device.map(|device| numbering.devices.number(device) as i64),
            type_config_index: 0,
            axis_values: row.point.0.iter().map(named).collect(),
            summaries,
            is_skipped: row.status != Status::Ok,
            skip_reason: row.reason.clone(),
            status: Some(row.status),
            reason: row.reason.clone(),
            criterion: Some(row.criterion.clone()),
            stop_reason: row.measured.as_ref().map(|measured| OrLater::Known(measured.stop)),
            moonwarp: own_keys(row, device),
        };
        keys.serialize(serializer)
    }
}

fn tagged(summary::Summary { tag, column, hint, value }: summary::Summary) -> Summary {
    Summary {
        tag,
        hide: column.is_none().then_some(Hidden),
        name: column.map(|(name, _)| name),
        hint: (hint != Hint::None).then_some(hint),
        data: vec![NamedValue::new(Datum::Value, &value)],
    }
}

fn own_keys(row: &Row, device: Option<&Properties>) -> OwnState {
    let measured = row.measured.as_deref();
    let place = row.measured_on.as_deref();
    let uuid = place.map(|place| &place.uuid).or(device.map(|device| &device.uuid));
    let mut keys = OwnState {
        index: row.index,
        device: row.actual_device().map(|device| device.to_string()),
        host: place.map(|place| place.host.clone()),
        uuid: uuid.filter(|uuid| !uuid.is_empty()).cloned(),
        checked: row.checked > 0,
        checked_elements: row.checked,
        max_error: row.max_error,
        compilers: row.compilers.clone(),
        kernels: row.kernels.to_vec(),
        workload: Some(row.workload).filter(|it| *it != Workload::default()),
        trial: row.trial,
        notes: row.notes.iter().copied().map(OrLater::Known).collect(),
        rank: row.rank,
        speedup: row.speedup,
        empty_kernel_time: measured.and_then(|measured| measured.floor),
        unsettled_samples: measured.map(|measured| measured.unsettled_samples),
        timer: measured.and_then(|measured| measured.timer),
        flush_l2: measured.and_then(|measured| measured.flush_l2),
        telemetry: measured.and_then(|measured| measured.telemetry.clone()),
        ..OwnState::default()
    };
    for times in row.times() {
        *keys.times(times.kind) = Some(OwnTimes {
            centre: Some(times.centre()),
            interval: times.interval,
            resolution: Some(times.resolution()),
            by_mean: times.by_mean,
            rounds: times.rounds.clone(),
            quantiles: times.quantiles.clone(),
        });
    }
    keys
}

/// Little-endian 32-bit floats with no header, in the folders where NVBench puts them.
fn write_samples(measured: &Measured, json: &Path, number: usize) -> Result<Vec<Summary>> {
    let times_tag = format!("bin:{}sample_times", measured.cold().kind.tags().0);
    let series = [
        ("bin", &*times_tag, Hint::SampleTimes, &measured.cold().raw),
        (
            "freqs-bin",
            "freqs-bin:nv/cold/sample_freqs",
            Hint::SampleClocks,
            &measured.raw_clocks_hz,
        ),
    ];
    let mut summaries = Vec::new();
    for (folder, tag, hint, values) in series.into_iter().filter(|series| !series.3.is_empty()) {
        let (name, path) = (sample_name(json, folder, number), sample_path(json, folder, number));
        output_file::replace(&path, |file| {
            let written = values.iter().try_for_each(|value| file.write_all(&value.to_le_bytes()));
            written.map_err(|cause| output_file::unwritable(&path, cause))
        })?;
        let data = vec![
            NamedValue::new(Datum::Filename, &AxisValue::Text(name.into())),
            NamedValue::new(Datum::Size, &AxisValue::Int(values.len() as i64)),
        ];
        summaries.push(Summary {
            tag: format!("nv/json/{tag}"),
            name: None,
            hint: Some(hint),
            hide: Some(Hidden),
            data,
        });
    }
    Ok(summaries)
}

fn sample_name(json: &Path, folder: &str, number: usize) -> String {
    format!("{}-{folder}/{number}.bin", json.file_name().unwrap_or_default().display())
}

pub fn sample_path(json: &Path, folder: &str, number: usize) -> PathBuf {
    json.with_file_name(sample_name(json, folder, number))
}
