//! NVBench's JSON 1.0.0, with more keys.

mod state;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Serialize, Serializer};
use serde_json::ser::{Formatter, PrettyFormatter};
use serde_json::{Value, json};

use self::state::StateJson;
pub use self::state::sample_path;
use crate::device::Properties;
use crate::model::axis::{Axis, AxisKind, AxisValue};
use crate::model::space::Coordinate;
use crate::results::{BenchmarkResult, DeviceNumbers, RecordedOptions};
use crate::store::shard_file::{self, Machine};

/// Of our own keys, in results and journals.
pub const FORMAT_VERSION: u32 = 1;

/// What follows the last benchmark of a file that is not a shard's.
pub const END: &str = "\n  ]\n}\n";

/// With `samples_beside`, the raw samples go to folders named after that file.
pub fn write(
    results: &[&BenchmarkResult],
    samples_beside: Option<&Path>,
    out: &mut dyn Write,
) -> io::Result<Writer> {
    let writer = Writer::of(results, samples_beside);
    serde_json::to_writer_pretty(&mut *out, &writer.document(results))?;
    writeln!(out).map(|()| writer)
}

/// Numbers the devices, benchmarks and sample files of one document.
pub struct Writer {
    numbers: DeviceNumbers,
    ends_with_benchmarks: bool,
    samples_beside: Option<PathBuf>,
    benchmarks: Cell<usize>,
    sample_files: Cell<usize>,
}

impl Writer {
    pub fn of(results: &[&BenchmarkResult], samples_beside: Option<&Path>) -> Self {
        Self {
            numbers: DeviceNumbers::of(results.iter().copied()),
            ends_with_benchmarks: !results.is_empty()
                && shard_file::Contents::of(results).is_none(),
            samples_beside: samples_beside.map(Into::into),
            benchmarks: Cell::new(0),
            sample_files: Cell::new(0),
        }
    }

    pub fn document<'a>(&'a self, results: &[&'a BenchmarkResult]) -> impl Serialize + use<'a> {
        #[derive(Serialize)]
        struct Keys<'a> {
            meta: Value,
            devices: Vec<Value>,
            benchmarks: Vec<Benchmark<'a>>,
            #[serde(flatten)]
            shard: Option<BTreeMap<&'static str, shard_file::Contents<&'a BenchmarkResult>>>,
        }
        let numbered = |found: &Properties| device(found, self.numbers.number(found.id()));
        Keys {
            meta: meta(results),
            devices: devices_of(results).into_iter().map(numbered).collect(),
            benchmarks: self.benchmarks(results),
            shard: shard_file::Contents::of(results).map(|shard| [(shard_file::KEY, shard)].into()),
        }
    }

    /// They follow those that it has given before.
    pub fn benchmarks<'a>(&'a self, results: &[&'a BenchmarkResult]) -> Vec<Benchmark<'a>> {
        let first = self.benchmarks.replace(self.benchmarks.get() + results.len());
        let benchmark = |(index, &result)| Benchmark { index, result, writer: self };
        (first..).zip(results).map(benchmark).collect()
    }

    pub fn can_append(&self, more: &[&BenchmarkResult]) -> bool {
        self.ends_with_benchmarks && shard_file::Contents::of(more).is_none()
    }

    /// Writes what goes before [`END`]. `more` must bring no new device.
    pub fn append(&self, more: &[&BenchmarkResult], out: &mut dyn Write) -> io::Result<()> {
        // Indented as in the root's list of benchmarks.
        let mut inside = PrettyFormatter::new();
        inside.begin_object(&mut io::sink())?;
        inside.begin_array(&mut io::sink())?;
        for benchmark in self.benchmarks(more) {
            inside.begin_array_value(out, false)?;
            let mut serializer = serde_json::Serializer::with_formatter(&mut *out, inside.clone());
            benchmark.serialize(&mut serializer)?;
        }
        Ok(())
    }
}

pub fn devices_of<'a>(results: &[&'a BenchmarkResult]) -> Vec<&'a Properties> {
    let mut devices: Vec<_> = results.iter().flat_map(|result| &result.devices).collect();
    devices.sort_by_key(|device| device.id());
    devices.dedup_by_key(|device| device.id());
    devices
}

pub fn compilers_of<'a>(results: &[&'a BenchmarkResult]) -> BTreeSet<&'a String> {
    results.iter().flat_map(|result| &result.rows).flat_map(|row| &row.compilers).collect()
}

fn meta(results: &[&BenchmarkResult]) -> Value {
    let has_gpu = devices_of(results).iter().any(|device| device.id().is_gpu());
    let machine = results.iter().find_map(|result| result.machine.clone());
    let machine = machine.unwrap_or_else(|| Machine::here(has_gpu));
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
            "compilers": compilers_of(results),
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

pub struct Benchmark<'a> {
    index: usize,
    result: &'a BenchmarkResult,
    writer: &'a Writer,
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
            axes: Vec<AxisKeys<'a>>,
            moonwarp: Value,
            states: Vec<StateJson<'a>>,
        }
        let Self { index, result, writer } = *self;
        Keys {
            name: &result.name,
            index,
            options: result.options,
            devices: result.devices.iter().map(|device| writer.numbers.number(device.id())).collect(),
            axes: result.axes.iter().map(AxisKeys::of).collect(),
            moonwarp: json!({
                "source": result.source_digest,
                "state_count": result.state_count,
                "tune": result.tuned_axes,
                "baseline": result.baseline.as_ref().map(|(axis, value)| json!({ "axis": axis, "value": value })),
            }),
            states: result.rows.iter().map(|row| StateJson { row, device: result.properties_of(row), writer }).collect(),
        }
        .serialize(serializer)
    }
}

/// Not a `Value`, which would take half a kilobyte for each value of a long axis.
#[derive(Serialize)]
struct AxisKeys<'a> {
    name: &'a str,
    #[serde(rename = "type")]
    type_name: &'static str,
    flags: &'static str,
    values: Vec<AxisStep<'a>>,
}

#[derive(Serialize)]
struct AxisStep<'a> {
    input_string: String,
    description: String,
    value: &'a AxisValue,
}

impl<'a> AxisKeys<'a> {
    fn of(axis: &'a Axis) -> Self {
        let is_pow2 = axis.kind == AxisKind::PowerOfTwo;
        let step = |(step, value)| {
            let label = Coordinate::new(axis, step).label();
            let (input_string, description) = match label.strip_prefix("2^").filter(|_| is_pow2) {
                Some(exponent) => (exponent.into(), format!("{label} = {value}")),
                None => (label, String::new()),
            };
            AxisStep { input_string, description, value }
        };
        Self {
            name: &axis.name,
            type_name: axis.kind.type_name(),
            flags: if is_pow2 { "pow2" } else { "" },
            values: axis.values.iter().enumerate().map(step).collect(),
        }
    }
}
