//! Measuring plans in this process.

use std::time::Instant;

use super::baseline;
use super::benchmark::Benchmark;
use super::config::{RunConfig, ScopedFlags};
use super::peers::{Alone, Peers};
use super::plan::{Devices, Plan};
use super::progress::Progress;
use super::searching::{self, Lessons};
use super::state_runner::StateRunner;
use super::strategy::{self, FullSweep, Pass, Strategy, Tuner, ranking};
use crate::device::GpuLock;
use crate::measure::state::Depth;
use crate::model::Result;
use crate::os::reads;
use crate::results::{BenchmarkResult, Row};
use crate::store::journal::Journal;

/// Adds to `results` what was measured, also when it fails.
pub fn measure_each(
    plans: &[Plan],
    config: &RunConfig,
    mut journal: Option<&mut Journal>,
    peers: &mut dyn Peers,
    results: &mut Vec<BenchmarkResult>,
) -> Result<()> {
    let outcome = plans.iter().try_for_each(|plan| {
        let mut result = plan.empty_result();
        let outcome = measure(plan, config, journal.as_deref_mut(), peers, &mut result.rows);
        plan.sign(&mut result, config.verify_only, outcome.is_ok());
        let outcome = outcome.and(config.outputs.show(&result));
        results.push(result);
        outcome
    });
    if let Some(shard) = results.last_mut().and_then(|result| result.part.as_mut()) {
        // Under `--spread` all ask at one moment and place, so only such as `date` can differ.
        shard.inputs = reads::for_merging(&config.script_folder(), !config.sharing.spread);
    }
    outcome
}

fn measure(
    plan: &Plan,
    config: &RunConfig,
    mut journal: Option<&mut Journal>,
    peers: &mut dyn Peers,
    rows: &mut Vec<Row>,
) -> Result<()> {
    let name = &plan.benchmark.name;
    if plan.parts() == 0 {
        notice!("{name}: its where conditions leave no state");
    }
    let wants_samples = config.outputs.wants_samples();
    let (mut resumed, mut lessons) = (0, Lessons::default());
    for device in &plan.devices {
        let mut progress = Progress::new(config.outputs.quiet);
        progress.tells_searches |= config.outputs.only_progress;
        let journal = journal.as_deref_mut();
        let mut runner =
            StateRunner::new(plan, device.as_ref(), journal, &mut progress, wants_samples);
        let (mut finished, outcome) =
            measure_with(&mut runner, peers, &mut lessons, config.verify_only);
        resumed += runner.resumed;
        if !wants_samples {
            finished.iter_mut().for_each(Row::drop_raw_samples);
        }
        rows.append(&mut finished);
        outcome?;
    }
    if config.resume && !config.outputs.quiet {
        let why = if resumed == 0 {
            "; it has none with this source, these options and this device"
        } else {
            ""
        };
        notice!("{name}: measurements taken from the journal: {resumed}{why}");
    }
    Ok(())
}

/// Returns the rows that were finished, also when the sweep was cut short.
pub fn measure_on_device(
    runner: &mut StateRunner<'_>,
    verify_only: bool,
) -> (Vec<Row>, Result<()>) {
    measure_with(runner, &mut Alone, &mut Lessons::default(), verify_only)
}

fn measure_with(
    runner: &mut StateRunner<'_>,
    peers: &mut dyn Peers,
    lessons: &mut Lessons,
    verify_only: bool,
) -> (Vec<Row>, Result<()>) {
    let (plan, benchmark) = (runner.plan, &runner.plan.benchmark);
    let device = runner.device.filter(|_| plan.search.is_some() || !plan.numbers.is_empty());
    let _lock = match device.map(|device| GpuLock::acquire(device.properties())).transpose() {
        Ok(lock) => lock,
        Err(interrupted) => return (Vec::new(), Err(interrupted)),
    };
    let (mut rows, outcome) = match &plan.search {
        Some(search) => searching::search(runner, search, peers, lessons, verify_only),
        None => sweep(runner, verify_only),
    };
    if let Some((axis, value)) = &benchmark.baseline {
        baseline::add_speedups(&mut rows, (axis, value), &benchmark.baseline_axes());
    }
    (rows, outcome)
}

/// Measures the states that the plan lists.
fn sweep(runner: &mut StateRunner<'_>, verify_only: bool) -> (Vec<Row>, Result<()>) {
    let plan = runner.plan;
    let (benchmark, states) = (&plan.benchmark, plan.numbers.len());
    let is_tuning = !benchmark.tuned_axes.is_empty() && !verify_only;
    let groups = ranking::groups((0..states).map(|index| plan.point(index)), &benchmark.tuned_axes);
    let mut strategy: Box<dyn Strategy> = if verify_only {
        Box::new(FullSweep::new(states, Depth::VerifyOnly, 1))
    } else if is_tuning && !plan.runs_once() {
        Box::new(Tuner::new(groups.clone(), plan.rounds(), benchmark.baseline.clone()))
    } else {
        Box::new(FullSweep::new(states, Depth::Full, plan.rounds()))
    };
    let compares = is_tuning || benchmark.baseline.is_some();
    let outcome =
        if compares { runner.forget_all_if_any_changed() } else { Ok(()) }.and_then(|()| {
            strategy::drive(&mut *strategy, |pass, keep| match is_tuning && pass.number == 0 {
                true => run_and_foretell(runner, pass, keep),
                false => runner.run_pass(pass, keep),
            })
        });

    let mut rows = strategy.into_rows();
    if is_tuning && outcome.is_ok() {
        groups.iter().for_each(|group| ranking::rank(&mut rows, group));
    }
    let mut rows: Vec<Row> = rows.into_iter().flatten().collect();
    rows.iter_mut().for_each(|row| row.index = plan.places[row.index]);
    (rows, outcome)
}

/// Runs a tuning's first pass, and tells from its first states whether all will take long. The very
/// first go untimed, as they also start the worker and warm the device.
fn run_and_foretell(
    runner: &mut StateRunner<'_>,
    pass: &Pass,
    keep: &mut dyn FnMut(Row),
) -> Result<()> {
    let timed = std::thread::available_parallelism().map_or(1, usize::from).clamp(8, 64);
    let Some((first, rest)) = pass.indices.split_at_checked(1).filter(|it| it.1.len() > 8 * timed)
    else {
        return runner.run_pass(pass, keep);
    };
    let part = |indices: &[usize], foreseen| Pass { indices: indices.into(), foreseen, ..*pass };
    runner.run_pass(&part(first, pass.foreseen), keep)?;
    let (start, (sample, rest)) = (Instant::now(), rest.split_at(timed));
    runner.run_pass(&part(sample, 0), keep)?;
    let left = start.elapsed().mul_f64(rest.len() as f64 / timed as f64);
    runner.progress.foretell(&runner.plan.benchmark.name, pass.indices.len(), left);
    runner.run_pass(&part(rest, 0), keep)
}

/// Measures a benchmark with the flags' options, and neither shows nor keeps the result.
pub fn measure_quietly(benchmark: &Benchmark, config: &RunConfig) -> Result<BenchmarkResult> {
    let scope = ScopedFlags { options: config.scopes.global.options.clone(), ..Default::default() };
    let mut plan = Plan::new(benchmark, &scope, &Devices::Selected, |_, _| true)?;
    plan.devices.truncate(1);
    let mut result = plan.empty_result();
    let mut progress = Progress::silent();
    let mut runner = StateRunner::new(&plan, plan.devices[0].as_ref(), None, &mut progress, false);
    let (rows, outcome) = measure_on_device(&mut runner, config.verify_only);
    result.rows = rows;
    outcome.map(|()| result)
}
