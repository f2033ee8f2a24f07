//! Writing a file, and adding benchmarks to its end.

use std::io::{self, Write};
use std::path::Path;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::json;
use serde_json::ser::{Formatter, PrettyFormatter};

use super::schema::{
    self, AxisStep, Baseline, Device, Document, Meta, OwnBenchmark, OwnMeta, Version, Versions,
};
use super::write_state::{Numbering, StateOfRow};
use crate::device::Properties;
use crate::model::axis::{Axis, AxisKind, AxisValue};
use crate::model::space::Coordinate;
use crate::os::arguments;
use crate::os::growing_file::GrowingFile;
use crate::results::{BenchmarkResult, DeviceNumbers, Machine, Origin};
use crate::store::format::FORMAT_VERSION;
use crate::store::shard_file;

/// What follows the last benchmark of a file that is not a shard's.
pub const END: &str = "\n  ]\n}\n";

/// With `samples_beside`, the raw samples go to folders named after that file.
pub fn write(
    results: &[&BenchmarkResult],
    samples_beside: Option<&Path>,
    out: &mut dyn Write,
) -> io::Result<Writer> {
    let (devices, shard) =
        (DeviceNumbers::of(results.iter().copied()), shard_file::Contents::of(results));
    let numbering = Numbering {
        devices,
        samples_beside: samples_beside.map(Into::into),
        sample_files: 0.into(),
    };
    let mut writer = Writer {
        numbering,
        ends_with_benchmarks: !results.is_empty() && shard.is_none(),
        benchmarks: 0,
    };
    let numbered = |found: &Properties| Device::of(found, devices.number(found.id()));
    let document = Document {
        meta: meta(origin_of(results)),
        devices: BenchmarkResult::devices_of(results).into_iter().map(numbered).collect(),
        benchmarks: writer.next_benchmarks(results),
        shard,
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out).map(|()| writer)
}

/// What it takes to go on where a file ends.
pub struct Writer {
    numbering: Numbering,
    ends_with_benchmarks: bool,
    benchmarks: usize,
}

impl Writer {
    fn next_benchmarks<'a>(
        &'a mut self,
        results: &[&'a BenchmarkResult],
    ) -> Vec<schema::Benchmark<StateOfRow<'a>>> {
        let first = self.benchmarks;
        self.benchmarks += results.len();
        (first..)
            .zip(results)
            .map(|(index, result)| benchmark(index, result, &self.numbering))
            .collect()
    }

    pub fn can_append(&self, more: &[&BenchmarkResult]) -> bool {
        self.ends_with_benchmarks && shard_file::Contents::of(more).is_none()
    }

    /// Writes what goes before [`END`]. `more` must bring no new device.
    pub fn append(&mut self, more: &[&BenchmarkResult], out: &mut dyn Write) -> io::Result<()> {
        // Indented as in the root's list of benchmarks.
        let mut inside = PrettyFormatter::new();
        inside.begin_object(&mut io::sink())?;
        inside.begin_array(&mut io::sink())?;
        for benchmark in self.next_benchmarks(more) {
            inside.begin_array_value(out, false)?;
            let mut serializer = serde_json::Serializer::with_formatter(&mut *out, inside.clone());
            benchmark.serialize(&mut serializer)?;
        }
        Ok(())
    }
}

/// Sets `meta.moonwarp.unfinished`, whose two values are made equally long.
pub fn mark_unfinished(file: &mut GrowingFile, is_unfinished: bool) -> io::Result<()> {
    file.set("\"unfinished\": ", if is_unfinished { "true " } else { "false" })
}

/// The origin of results that this process has just measured or merged.
pub fn origin_of(results: &[&BenchmarkResult]) -> Origin {
    let has_gpu = BenchmarkResult::devices_of(results).iter().any(|device| device.id().is_gpu());
    let machine = results.iter().find_map(|result| result.machine.clone());
    let Machine { host, driver, cuda } = machine.unwrap_or_else(|| Machine::here(has_gpu));
    Origin {
        argv: arguments::concealed(
            std::env::args_os().map(|it| it.display().to_string()).collect(),
        ),
        is_ours: true,
        version: Some(env!("CARGO_PKG_VERSION").into()),
        date: Some(humantime::format_rfc3339_seconds(SystemTime::now()).to_string()),
        host: Some(host),
        driver,
        cuda,
        compilers: BenchmarkResult::compilers_of(results).into_iter().cloned().collect(),
        revision: results.iter().find_map(|result| result.revision.clone()),
    }
}

fn meta(origin: Origin) -> Meta {
    let Origin { argv, version, date, host, driver, cuda, compilers, revision, .. } = origin;
    let numbers = |major: u32| json!({ "major": major, "minor": 0, "patch": 0 });
    let json = Version { numbers: numbers(1), string: "1.0.0".into(), git: json!({}) };
    let nvbench = Some(Version {
        numbers: numbers(0),
        string: concat!("moonwarp ", env!("CARGO_PKG_VERSION")).into(),
        git: json!({ "git_branch": "", "git_sha": "", "git_version": "", "git_is_dirty": false }),
    });
    let own = OwnMeta {
        format: FORMAT_VERSION,
        unfinished: false,
        version,
        date,
        host,
        driver,
        cuda,
        compilers,
        revision,
    };
    Meta { argv, version: Versions { json, nvbench }, moonwarp: Some(own) }
}

fn benchmark<'a>(
    index: usize,
    result: &'a BenchmarkResult,
    numbering: &'a Numbering,
) -> schema::Benchmark<StateOfRow<'a>> {
    let state = |row| StateOfRow { row, device: result.properties_of(row), numbering };
    schema::Benchmark {
        name: result.name.clone(),
        index,
        options: result.options,
        devices: result.devices.iter().map(|it| numbering.devices.number(it.id())).collect(),
        axes: result.axes.iter().map(axis).collect(),
        moonwarp: OwnBenchmark {
            source: result.source_digest.clone(),
            state_count: result.state_count,
            unfinished: result.is_unfinished,
            search: result.search,
            tune: result.tuned_axes.clone(),
            baseline: result.baseline.clone().map(|(axis, value)| Baseline { axis, value }),
        },
        states: result.rows.iter().map(state).collect(),
    }
}

fn axis(axis: &Axis) -> schema::Axis {
    let is_pow2 = axis.kind == AxisKind::PowerOfTwo;
    let step = |(step, value): (_, &AxisValue)| {
        let label = Coordinate::new(axis, step).label();
        let (input_string, description) = match label.strip_prefix("2^").filter(|_| is_pow2) {
            Some(exponent) => (exponent.into(), format!("{label} = {value}")),
            None => (label, String::new()),
        };
        AxisStep { input_string, description, value: value.clone() }
    };
    schema::Axis {
        name: axis.name.to_string(),
        type_name: axis.kind.type_name().into(),
        flags: if is_pow2 { "pow2" } else { "" }.into(),
        values: axis.values.iter().enumerate().map(step).collect(),
    }
}
