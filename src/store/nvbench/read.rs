//! Reading result files, ours and NVBench's. A file is parsed as a stream and only its figures are
//! kept, as a sweep's file can take gigabytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;
use std::rc::Rc;
use std::thread;

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::error::Category;

use super::read_state::RowOfState;
use super::schema::{Benchmark, Device, Document, Meta, OwnMeta};
use crate::device::{DeviceKind, Properties};
use crate::model::{Error, Result};
use crate::os::{arguments, interrupt};
use crate::results::{BenchmarkResult, Origin, Row, Run, TimeKind};
use crate::store::format::FORMAT_VERSION;
use crate::store::runs_file::Runs;

/// Two at a time, as a comparison has two.
pub fn open_all(paths: &[impl AsRef<Path> + Sync]) -> Result<Vec<Run>> {
    let open_both = |pair: &[_]| {
        thread::scope(|scope| {
            let second = pair.get(1).map(|path| scope.spawn(|| open(AsRef::as_ref(path))));
            let first = open(AsRef::as_ref(&pair[0]));
            [Some(first), second.map(|it| it.join().expect("reading does not panic"))]
        })
    };
    let run = |(path, opened): (&Path, Result<(Origin, Vec<_>)>)| {
        let shared = |all: Vec<_>| all.into_iter().map(Rc::new).collect();
        opened.map(|(origin, all)| Run::new(path.display().to_string(), origin, shared(all)))
    };
    let opened = paths.chunks(2).flat_map(open_both).flatten();
    paths.iter().map(AsRef::as_ref).zip(opened).map(run).collect()
}

fn open(path: &Path) -> Result<(Origin, Vec<BenchmarkResult>)> {
    let document = parse(path).map_err(|error| other_format(path).unwrap_or(error))?;
    let Document::<RowOfState> { meta, devices, benchmarks, .. } = document;
    check_format(&meta, path)?;
    let damaged = |cause| error!(Value, "{} is damaged: {cause}", path.display()).bad_input();
    let results = benchmarks.into_iter().map(|it| result(it, &devices).map_err(damaged));
    let mut results: Vec<_> = results.collect::<Result<_>>()?;
    let is_marked = meta.moonwarp.as_ref().is_some_and(|own| own.unfinished);
    results.iter_mut().for_each(|result| result.is_unfinished |= is_marked);
    Ok((origin(meta), results))
}

/// An earlier or a later format is the better explanation for a file that does not parse.
fn other_format(path: &Path) -> Option<Error> {
    #[derive(Deserialize)]
    struct Outline {
        meta: Option<Meta>,
        devices: Option<IgnoredAny>,
        benchmarks: Option<IgnoredAny>,
    }
    // A pipe cannot be read again.
    match path.is_file().then(|| parse(path).ok())?? {
        Outline { meta: Some(meta), .. } => check_format(&meta, path).err(),
        Outline { devices: Some(_), benchmarks: Some(_), .. } => {
            let cause = "it has no `meta`, like NVBench's files before 2022";
            let name = path.display();
            Some(
                error!(
                    Value,
                    "{name} is too old to read: {cause}; measure again with a later NVBench"
                )
                .bad_input(),
            )
        }
        _ => None,
    }
}

fn check_format(meta: &Meta, path: &Path) -> Result<()> {
    let json = &meta.version.json.string;
    let cause = match (json.split('.').next().map(str::parse), &meta.moonwarp) {
        (Some(Ok(2u32..)), _) => {
            format!("meta.version.json is {json}, and this moonwarp reads 1.x")
        }
        (_, Some(OwnMeta { format, .. })) if *format > FORMAT_VERSION => {
            format!(
                "meta.moonwarp.format is {format}, and this moonwarp reads up to {FORMAT_VERSION}"
            )
        }
        _ => return Ok(()),
    };
    let name = path.display();
    Err(error!(
        Value,
        "{name} cannot be read, as it is in a later format: {cause}; update moonwarp"
    )
    .bad_input())
}

fn origin(Meta { argv, version, moonwarp }: Meta) -> Origin {
    match moonwarp {
        Some(OwnMeta { version, date, host, driver, cuda, compilers, revision, .. }) => {
            // The first release wrote a script's arguments out.
            let argv = arguments::concealed(argv);
            Origin { argv, is_ours: true, version, date, host, driver, cuda, compilers, revision }
        }
        None => Origin { argv, version: version.nvbench.map(|it| it.string), ..Origin::default() },
    }
}

/// Gives each row what only its benchmark and the file know.
fn result(benchmark: Benchmark<RowOfState>, listed: &[Device]) -> Result<BenchmarkResult, String> {
    let Benchmark { name, axes, moonwarp: own, .. } = benchmark;
    let gpus = listed.iter().filter(|device| device.kind == DeviceKind::Gpu);
    let first_cpu = gpus.map(|gpu| gpu.id as usize + 1).max().unwrap_or(0);
    let mut devices: Vec<(usize, Properties)> = Vec::new();
    let mut rows: Vec<Row> = benchmark.states.into_iter().map(|state| state.0).collect();
    for row in &mut rows {
        // In a CPU-only state, NVBench's `device` is whatever was in memory.
        let is_cpu_only = row.time(TimeKind::CpuOnly).is_some() || benchmark.devices.is_empty();
        if let Some(number) = row.device.take().filter(|_| !is_cpu_only).map(|it| it.index) {
            let Some(device) = listed.iter().find(|device| device.id as usize == number) else {
                return Err(format!("'{name}' ran on device {number}, which it does not list"));
            };
            let known =
                devices.iter().position(|(known, _)| *known == number).unwrap_or_else(|| {
                    let before = if device.kind == DeviceKind::Gpu { 0 } else { first_cpu };
                    devices.push((number, device.properties(number.saturating_sub(before))));
                    devices.len() - 1
                });
            row.device = Some(devices[known].1.id());
        }
        for coordinate in &mut row.point.0 {
            let axis = axes.iter().find(|axis| *axis.name == *coordinate.name);
            coordinate.pow2 = axis.is_some_and(|axis| axis.flags == "pow2");
        }
    }
    Ok(BenchmarkResult {
        name,
        source_digest: own.source,
        devices: devices.into_iter().map(|(_, properties)| properties).collect(),
        state_count: own.state_count,
        is_unfinished: own.unfinished
            || rows.len() < own.state_count.saturating_mul(benchmark.devices.len().max(1)),
        search: own.search,
        tuned_axes: own.tune,
        baseline: own.baseline.map(|baseline| (baseline.axis, baseline.value)),
        rows,
        ..BenchmarkResult::default()
    })
}

fn parse<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let name = path.display();
    let unreadable = |cause: io::Error| Error::io(format!("read {name}"), cause).bad_input();
    let outcome = File::open(path).map_err(unreadable).and_then(|file| {
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let mut reader = BufReader::with_capacity(1 << 16, Interruptible(text));
        let start = reader.fill_buf().map_err(unreadable)?;
        let is_blank = start.trim_ascii().is_empty();
        serde_json::from_reader(reader).map_err(|cause| match cause.classify() {
            Category::Io => unreadable(cause.into()),
            _ if Runs::are_in(path) => {
                error!(Value, "{name} holds the runs of jobs, and not benchmarks").bad_input()
            }
            _ => error!(Value, "{name} {}", fault(&cause, is_blank)).bad_input(),
        })
    });
    interrupt::check()?;
    outcome
}

fn fault(cause: &serde_json::Error, is_blank: bool) -> String {
    const REMEDY: &str = "give a file that --json wrote, in UTF-8";
    match cause.classify() {
        Category::Eof if is_blank => "is empty; the run that was to write it did not finish".into(),
        Category::Eof => format!(
            "is truncated: it ends at line {}, in the middle of its JSON; copy it again, or rerun",
            cause.line()
        ),
        Category::Data => format!("is not a result file of moonwarp or NVBench: {cause}; {REMEDY}"),
        _ => format!("is not JSON: {cause}; {REMEDY}"),
    }
}

/// Lets Ctrl-C end the reading of a large file.
struct Interruptible<R>(R);

impl<R: Read> Read for Interruptible<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        interrupt::check().map_err(io::Error::other)?;
        self.0.read(bytes)
    }
}
