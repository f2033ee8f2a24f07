//! One state's JSON. It is built only as it is written, as it is far larger than its row.

use std::io::Write;
use std::path::{Path, PathBuf};

use serde::ser::Error as _;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::Writer;
use crate::device::Properties;
use crate::model::Result;
use crate::model::axis::AxisValue;
use crate::os::output_file;
use crate::results::summary::{Summary, summaries};
use crate::results::{Measured, RecordedOptions, Row, Status, Stop, Times};

/// NVBench writes every such value as a string.
#[derive(Serialize)]
struct NamedValue<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    type_name: &'static str,
    value: String,
}

fn named<'a>(name: &'a str, value: &AxisValue) -> NamedValue<'a> {
    NamedValue { name, type_name: value.type_name(), value: value.to_string() }
}

#[derive(Serialize)]
struct TaggedValues {
    tag: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hint: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hide: Option<&'static str>,
    data: Vec<NamedValue<'static>>,
}

const HIDDEN: Option<&str> = Some("Hidden by default.");

impl From<Summary> for TaggedValues {
    fn from(Summary { tag, column, hint, value }: Summary) -> Self {
        let hide = HIDDEN.filter(|_| column.is_none());
        Self {
            tag,
            name: column.map(|(name, _)| name.into()),
            hint: hint.name(),
            hide,
            data: vec![named("value", &value)],
        }
    }
}

pub struct StateJson<'a> {
    pub row: &'a Row,
    pub device: Option<&'a Properties>,
    pub writer: &'a Writer,
}

impl Serialize for StateJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Keys<'a> {
            name: String,
            #[serde(flatten)]
            options: RecordedOptions,
            device: Option<usize>,
            type_config_index: u32,
            axis_values: Vec<NamedValue<'a>>,
            summaries: Vec<TaggedValues>,
            is_skipped: bool,
            #[serde(skip_serializing_if = "Option::is_none")]
            skip_reason: Option<&'a str>,
            status: Status,
            reason: Option<&'a str>,
            criterion: &'a str,
            stop_reason: Option<Stop>,
            moonwarp: Value,
        }
        let Self { row, device, writer } = *self;
        let mut summaries: Vec<TaggedValues> =
            summaries(row, device, true).into_iter().map(Into::into).collect();
        if let (Some(measured), Some(path)) = (&row.measured, &writer.samples_beside) {
            let number = writer.sample_files.replace(writer.sample_files.get() + 1);
            summaries.extend(write_samples(measured, path, number).map_err(S::Error::custom)?);
        }
        Keys {
            name: writer.numbers.state_name(row),
            options: row.options,
            device: row.device.map(|device| writer.numbers.number(device)),
            type_config_index: 0,
            axis_values: row
                .point
                .0
                .iter()
                .map(|coordinate| named(&coordinate.name, &coordinate.value))
                .collect(),
            summaries,
            is_skipped: row.status != Status::Ok,
            skip_reason: row.reason.as_deref(),
            status: row.status,
            reason: row.reason.as_deref(),
            criterion: &row.criterion,
            stop_reason: row.measured.as_ref().map(|measured| measured.stop),
            moonwarp: own_keys(row, device),
        }
        .serialize(serializer)
    }
}

fn own_keys(row: &Row, device: Option<&Properties>) -> Value {
    let times = |times: &Times| {
        // Through text, so that a 32-bit float keeps its short form.
        let quantiles: Vec<f64> =
            times.quantiles.iter().filter_map(|time| time.to_string().parse().ok()).collect();
        json!({
            "centre": times.centre(),
            "interval": times.interval,
            "resolution": times.resolution(),
            "by_mean": times.by_mean,
            "rounds": times.rounds,
            "quantiles": quantiles,
        })
    };
    let measured = row.measured.as_deref();
    let place = row.measured_on.as_deref();
    let uuid = place.map(|place| &place.uuid).or(device.map(|device| &device.uuid));
    let mut keys = json!({
        "index": row.index,
        "device": row.actual_device().map(|device| device.to_string()),
        "host": place.map(|place| &place.host),
        "uuid": uuid.filter(|uuid| !uuid.is_empty()),
        "checked": row.checked > 0,
        "checked_elements": row.checked,
        "max_error": row.max_error,
        "compilers": row.compilers,
        "notes": row.notes,
        "rank": row.rank,
        "speedup": row.speedup,
        "cold": row.cold().map(times),
        "batch": measured.and_then(|measured| measured.batch.as_ref()).map(times),
        "graph": measured.and_then(|measured| measured.graph.as_ref()).map(times),
        "empty_kernel_time": measured.and_then(|measured| measured.floor),
        "unsettled_samples": measured.map(|measured| measured.unsettled_samples),
        "timer": measured.and_then(|measured| measured.timer),
        "flush_l2": measured.and_then(|measured| measured.flush_l2),
        "telemetry": measured.and_then(|measured| measured.telemetry.as_ref()),
    });
    keys.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
    keys
}

/// Little-endian 32-bit floats with no header, in the folders where NVBench puts them.
fn write_samples(measured: &Measured, json: &Path, number: usize) -> Result<Vec<TaggedValues>> {
    let times_tag = if measured.host.is_some() {
        "bin:nv/cold/sample_times"
    } else {
        "bin:nv/cpu_only/sample_times"
    };
    let series = [
        ("bin", times_tag, "file/sample_times", &measured.cold.raw),
        (
            "freqs-bin",
            "freqs-bin:nv/cold/sample_freqs",
            "file/sample_freqs",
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
            named("filename", &AxisValue::Text(name.into())),
            named("size", &AxisValue::Int(values.len() as i64)),
        ];
        summaries.push(TaggedValues {
            tag: format!("nv/json/{tag}"),
            name: None,
            hint: Some(hint),
            hide: HIDDEN,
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
