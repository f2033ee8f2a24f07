//! NVBench's JSON 1.0.0, with more keys. States are built one at a time, as a sweep's file can be
//! far larger than its rows.

use std::cell::Cell;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::ser::{Error as _, SerializeMap};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::merge_file::{self, Machine};
use super::row::{BenchmarkResult, DeviceNumbers, Measured, RecordedOptions, Row, Status};
use super::summary::{Summary, summaries};
use super::times::Times;
use crate::device::Properties;
use crate::model::axis::{Axis, AxisKind, AxisValue};
use crate::model::space::Coordinate;
use crate::model::{Result, output_file};

/// Of our own keys, in results and journals.
pub const FORMAT_VERSION: u32 = 1;

/// With `samples_beside`, the raw samples go to folders named after that file.
pub fn write(
    results: &[&BenchmarkResult],
    samples_beside: Option<&Path>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let context = Context {
        numbers: DeviceNumbers::of(results.iter().copied()),
        samples_beside,
        sample_files: Cell::new(0),
    };
    let mut serializer = serde_json::Serializer::pretty(&mut *out);
    let mut root = serializer.serialize_map(None)?;
    root.serialize_entry("meta", &meta(results))?;
    let devices: Vec<_> = devices_of(results)
        .iter()
        .map(|found| device(found, context.numbers.number(found.id())))
        .collect();
    root.serialize_entry("devices", &devices)?;
    let benchmarks = results.iter().enumerate().map(|(index, result)| Benchmark {
        index,
        result,
        context: &context,
    });
    root.serialize_entry("benchmarks", &benchmarks.collect::<Vec<_>>())?;
    if let Some(shard) = merge_file::Contents::of(results) {
        root.serialize_entry(merge_file::KEY, &shard)?;
    }
    root.end()?;
    writeln!(out)
}

pub fn devices_of<'a>(results: &[&'a BenchmarkResult]) -> Vec<&'a Properties> {
    let mut devices: Vec<_> = results.iter().flat_map(|result| &result.devices).collect();
    devices.sort_by_key(|device| device.id());
    devices.dedup_by_key(|device| device.id());
    devices
}

fn meta(results: &[&BenchmarkResult]) -> Value {
    let has_gpu = devices_of(results).iter().any(|device| device.id().is_gpu());
    let machine = results.iter().find_map(|result| result.machine.clone());
    let machine = machine.unwrap_or_else(|| Machine::here(has_gpu));
    let mut compilers: Vec<_> =
        results.iter().flat_map(|result| &result.rows).flat_map(|row| &row.compilers).collect();
    compilers.sort();
    compilers.dedup();
    json!({
        "argv": std::env::args_os().map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>(),
        "version": {
            "json": { "major": 1, "minor": 0, "patch": 0, "string": "1.0.0" },
            "nvbench": {
                "major": 0, "minor": 0, "patch": 0, "string": concat!("moonwarp ", env!("CARGO_PKG_VERSION")),
                "git_branch": "", "git_sha": "", "git_version": "", "git_is_dirty": false,
            },
        },
        "moonwarp": {
            "format": FORMAT_VERSION,
            "version": env!("CARGO_PKG_VERSION"),
            "date": humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            "host": machine.host,
            "driver": machine.driver,
            "cuda": machine.cuda,
            "compilers": compilers,
        },
    })
}

pub fn device(device: &Properties, number: usize) -> Value {
    let sm_version = device.major * 100 + device.minor * 10;
    json!({
        "id": number,
        "name": device.name,
        "sm_version": sm_version,
        "ptx_version": sm_version,
        "sm_default_clock_rate": device.clock_rate,
        "number_of_sms": device.multi_processor_count,
        "max_blocks_per_sm": device.max_blocks_per_multi_processor,
        "max_threads_per_sm": device.max_threads_per_multi_processor,
        "max_threads_per_block": device.max_threads_per_block,
        "registers_per_sm": device.registers_per_multi_processor,
        "registers_per_block": device.registers_per_block,
        "global_memory_size": device.total_memory,
        "global_memory_bus_peak_clock_rate": device.memory_clock_rate,
        "global_memory_bus_width": device.memory_bus_width,
        "global_memory_bus_bandwidth": device.peak_bandwidth,
        "l2_cache_size": device.l2_cache_size,
        "shared_memory_per_sm": device.shared_memory_per_multi_processor,
        "shared_memory_per_block": device.shared_memory_per_block,
        "ecc_state": device.ecc_enabled,
        // No UUID: NVBench's tools compare files only if these objects are equal.
        "kind": device.kind,
    })
}

struct Context<'a> {
    numbers: DeviceNumbers,
    samples_beside: Option<&'a Path>,
    sample_files: Cell<usize>,
}

struct Benchmark<'a> {
    index: usize,
    result: &'a BenchmarkResult,
    context: &'a Context<'a>,
}

impl Serialize for Benchmark<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Keys<'a> {
            name: &'a str,
            index: usize,
            #[serde(flatten)]
            options: RecordedOptions,
            devices: Vec<usize>,
            axes: Vec<Value>,
            moonwarp: Value,
            states: Vec<State<'a>>,
        }
        let Self { index, result, context } = *self;
        Keys {
            name: &result.name,
            index,
            options: result.options,
            devices: result.devices.iter().map(|device| context.numbers.number(device.id())).collect(),
            axes: result.axes.iter().map(axis).collect(),
            moonwarp: json!({
                "source": result.source_digest,
                "state_count": result.state_count,
                "tune": result.tuned_axes,
                "baseline": result.baseline.as_ref().map(|(axis, value)| json!({ "axis": axis, "value": value })),
            }),
            states: result.rows.iter().map(|row| State { row, device: result.properties_of(row), context }).collect(),
        }
        .serialize(serializer)
    }
}

fn axis(axis: &Axis) -> Value {
    let is_pow2 = axis.kind == AxisKind::PowerOfTwo;
    let values = (0..axis.values.len()).map(|step| {
        let (label, value) = (Coordinate::new(axis, step).label(), &axis.values[step]);
        match label.strip_prefix("2^").filter(|_| is_pow2) {
            Some(exponent) => json!({ "input_string": exponent, "description": format!("{label} = {value}"), "value": value }),
            None => json!({ "input_string": label, "description": "", "value": value }),
        }
    });
    json!({
        "name": axis.name,
        "type": axis.kind.type_name(),
        "flags": if is_pow2 { "pow2" } else { "" },
        "values": values.collect::<Vec<_>>(),
    })
}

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

struct State<'a> {
    row: &'a Row,
    device: Option<&'a Properties>,
    context: &'a Context<'a>,
}

impl Serialize for State<'_> {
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
            stop_reason: Option<super::row::Stop>,
            moonwarp: Value,
        }
        let Self { row, device, context } = *self;
        let mut summaries: Vec<TaggedValues> =
            summaries(row, device, true).into_iter().map(Into::into).collect();
        if let (Some(measured), Some(path)) = (&row.measured, context.samples_beside) {
            let number = context.sample_files.replace(context.sample_files.get() + 1);
            summaries.extend(write_samples(measured, path, number).map_err(S::Error::custom)?);
        }
        Keys {
            name: context.numbers.state_name(row),
            options: row.options,
            device: row.device.map(|device| context.numbers.number(device)),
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
        json!({ "interval": times.interval, "by_mean": times.by_mean, "rounds": times.rounds, "quantiles": quantiles })
    };
    let measured = row.measured.as_deref();
    let place = row.measured_on.as_deref();
    let uuid = place.map(|place| &place.uuid).or(device.map(|device| &device.uuid));
    let mut keys = json!({
        "index": row.index,
        "device": row.actual_device().map(|device| device.to_string()),
        "host": place.map(|place| &place.host),
        "uuid": uuid.filter(|uuid| !uuid.is_empty()),
        "checked_elements": row.checked,
        "compilers": row.compilers,
        "notes": row.notes,
        "rank": row.rank,
        "speedup": row.speedup,
        "cold": row.cold().map(times),
        "batch": measured.and_then(|measured| measured.batch.as_ref()).map(times),
        "graph": measured.and_then(|measured| measured.graph.as_ref()).map(times),
        "empty_kernel_time": measured.and_then(|measured| measured.floor),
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
