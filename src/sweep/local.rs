//! Measuring plans in this process.

use super::benchmark::Benchmark;
use super::config::{RunConfig, ScopedFlags};
use super::order;
use super::plan::{Devices, Plan};
use super::progress::Progress;
use super::state_runner::StateRunner;
use crate::model::Result;
use crate::results::{BenchmarkResult, Row};
use crate::store::journal::Journal;

/// Adds to `results` what was measured, also when it fails.
pub fn measure_each(
    plans: &[Plan],
    config: &RunConfig,
    mut journal: Option<&mut Journal>,
    results: &mut Vec<BenchmarkResult>,
) -> Result<()> {
    plans.iter().try_for_each(|plan| {
        let mut result = plan.empty_result();
        let outcome = measure(plan, config, journal.as_deref_mut(), &mut result.rows);
        plan.sign(&mut result, config.verify_only, outcome.is_ok());
        let outcome = outcome.and(config.outputs.show(&result));
        results.push(result);
        outcome
    })
}

fn measure(
    plan: &Plan,
    config: &RunConfig,
    mut journal: Option<&mut Journal>,
    rows: &mut Vec<Row>,
) -> Result<()> {
    let name = &plan.benchmark.name;
    if plan.state_count == 0 {
        notice!("{name}: its where conditions leave no state");
    }
    let wants_samples = config.outputs.wants_samples();
    let mut resumed = 0;
    for device in &plan.devices {
        let mut progress = Progress::new(config.outputs.quiet);
        let mut runner = StateRunner::new(
            plan,
            device.as_ref(),
            journal.as_deref_mut(),
            &mut progress,
            wants_samples,
        );
        let (mut finished, outcome) = order::run(&mut runner, config.verify_only);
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

/// Measures a benchmark with the flags' options, and neither shows nor keeps the result.
pub fn measure_quietly(benchmark: &Benchmark, config: &RunConfig) -> Result<BenchmarkResult> {
    let scope = ScopedFlags { options: config.scopes.global.options.clone(), ..Default::default() };
    let mut plan = Plan::new(benchmark, &scope, &Devices::Selected, |_, _| true)?;
    plan.devices.truncate(1);
    let mut result = plan.empty_result();
    let mut progress = Progress::silent();
    let mut runner = StateRunner::new(&plan, plan.devices[0].as_ref(), None, &mut progress, false);
    let (rows, outcome) = order::run(&mut runner, config.verify_only);
    result.rows = rows;
    outcome.map(|()| result)
}
