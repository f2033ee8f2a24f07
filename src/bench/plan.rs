//! From benchmarks and flags to what will be measured. All bad input is refused here, before anything runs.

use std::collections::HashSet;

use super::benchmark::Benchmark;
use crate::device::{self, Device};
use crate::model::axis::AxisValue;
use crate::model::flags::{RunFlags, Scope};
use crate::model::space::Point;
use crate::model::{Error, Kind, Result, interrupt, suggest};
use crate::results::BenchmarkResult;

/// Enough for an interval that is not much wider than the variation itself.
const COMPARISON_ROUNDS: f64 = 5.0;

pub struct Plan {
    /// With the flags applied.
    pub benchmark: Benchmark,
    /// One `None` for a CPU-only benchmark.
    pub devices: Vec<Option<Device>>,
    pub points: Vec<Point>,
    pub rounds: u64,
}

/// The positions in `benchmarks` that `-b` selects, or else `otherwise`, each with its flags.
pub fn select(
    benchmarks: &[Benchmark],
    otherwise: &[usize],
    flags: &RunFlags,
) -> Result<Vec<(usize, Scope)>> {
    let global = &flags.scopes.global;
    let mut selected = Vec::new();
    for (pattern, scope) in &flags.scopes.selected {
        selected.extend(
            matching(benchmarks, pattern)?
                .into_iter()
                .map(|position| (position, scope.over(global))),
        );
    }
    if flags.scopes.selected.is_empty() {
        selected.extend(otherwise.iter().map(|&position| (position, global.clone())));
    }
    let positions: HashSet<usize> = selected.iter().map(|(position, _)| *position).collect();
    let mut names = HashSet::new();
    if let Some(name) = positions
        .iter()
        .map(|&position| &benchmarks[position].name)
        .find(|name| !names.insert(*name))
    {
        bail!(Value, "two benchmarks are called '{name}'; give each its own name");
    }
    Ok(selected)
}

fn matching(benchmarks: &[Benchmark], pattern: &str) -> Result<Vec<usize>> {
    let with = |fits: &dyn Fn(usize, &str) -> bool| {
        let positions: Vec<_> =
            (0..benchmarks.len()).filter(|&at| fits(at, &benchmarks[at].name)).collect();
        Some(positions).filter(|positions| !positions.is_empty())
    };
    let glob = globset::Glob::new(pattern).map(|glob| glob.compile_matcher());
    (with(&|_, name| name == pattern))
        .or_else(|| with(&|position, _| pattern.parse() == Ok(position)))
        .or_else(|| with(&|_, name| glob.as_ref().is_ok_and(|glob| glob.is_match(name))))
        .ok_or_else(|| {
            let names = benchmarks.iter().map(|benchmark| benchmark.name.as_str());
            suggest::unknown("benchmark", pattern, names).context("-b matches nothing").bad_input()
        })
}

impl Plan {
    pub fn new(benchmark: &Benchmark, scope: &Scope) -> Result<Self> {
        Self::build(benchmark.clone(), scope).map_err(|error| match error.kind {
            Kind::Interrupted => error,
            Kind::Script | Kind::Device => error.context(format!("benchmark '{}'", benchmark.name)),
            _ => error.context(format!("benchmark '{}'", benchmark.name)).bad_input(),
        })
    }

    fn build(mut benchmark: Benchmark, scope: &Scope) -> Result<Self> {
        let had_baseline = baseline_of(&benchmark).is_ok();
        scope.axes.iter().try_for_each(|axis| axis.apply(&mut benchmark.space))?;
        if had_baseline && baseline_of(&benchmark).is_err() {
            notice!("{}: -a leaves out the baseline, so there are no speed-ups", benchmark.name);
            benchmark.baseline = None;
        }
        benchmark.options = scope.options.over(&benchmark.options);
        if benchmark.baseline.is_some() || !benchmark.tuned_axes.is_empty() {
            benchmark.options.default_to("rounds", COMPARISON_ROUNDS);
        }
        let settings = benchmark.options.resolve(false)?;
        benchmark.tuned_axes = benchmark
            .space
            .with_zipped(&benchmark.tuned_axes)
            .map_err(|error| error.context("tune"))?;
        benchmark.baseline = baseline_of(&benchmark).map_err(|error| error.context("baseline"))?;

        let mut points = Vec::new();
        'points: for point in benchmark.space.points()? {
            interrupt::check()?;
            for filter in &benchmark.filters {
                if !filter(&point)
                    .map_err(|error: Error| error.context(format!("where [{point}]")))?
                {
                    continue 'points;
                }
            }
            points.push(point);
        }
        let devices = match &scope.devices[..] {
            _ if settings.is_cpu_only => vec![None],
            [] => device::default_selection()?.into_iter().map(Some).collect(),
            words => device::select(words)?.into_iter().map(Some).collect(),
        };
        let rounds = if settings.run_once || settings.profile { 1 } else { settings.rounds };
        Ok(Self { benchmark, devices, points, rounds })
    }

    /// The result, before any row is in it.
    pub fn empty_result(&self) -> Result<BenchmarkResult> {
        let benchmark = &self.benchmark;
        let is_emulated = self
            .devices
            .iter()
            .all(|device| device.as_ref().is_some_and(|device| !device.id().is_gpu()));
        Ok(BenchmarkResult {
            name: benchmark.name.clone(),
            source_digest: benchmark.source_digest.clone(),
            axes: benchmark.space.axes().to_vec(),
            options: (&benchmark.options.resolve(is_emulated)?).into(),
            devices: self
                .devices
                .iter()
                .flatten()
                .map(|device| device.properties().clone())
                .collect(),
            state_count: self.points.len(),
            tuned_axes: benchmark.tuned_axes.clone(),
            baseline: benchmark.baseline.clone(),
            rows: Vec::new(),
        })
    }
}

/// The baseline with its value as the axis holds it. On a power-of-two axis, an exponent will do.
pub(super) fn baseline_of(benchmark: &Benchmark) -> Result<Option<(String, AxisValue)>> {
    let Some((name, wanted)) = &benchmark.baseline else { return Ok(None) };
    let axis = &benchmark.space.axes()[benchmark.space.position(name)?];
    let wanted = wanted.to_string();
    let labels: Vec<_> = (0..axis.values.len())
        .map(|step| crate::model::space::Coordinate::new(axis, step).label())
        .collect();
    let step = (axis.values.iter().position(|value| value.to_string() == wanted))
        .or_else(|| {
            labels.iter().position(|label| *label == wanted || *label == format!("2^{wanted}"))
        })
        .ok_or_else(|| {
            suggest::unknown(
                &format!("value of {name}"),
                &wanted,
                labels.iter().map(String::as_str),
            )
        })?;
    Ok(Some((name.clone(), axis.values[step].clone())))
}
