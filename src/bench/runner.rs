//! Running benchmarks for a front end: selection, journals, outputs and the exit code.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::rc::Rc;

use super::benchmark::Benchmark;
use super::plan::{self, Plan};
use super::progress::Progress;
use super::visit::Visitor;
use super::{sweep, tune};
use crate::model::Result;
use crate::model::flags::RunFlags;
use crate::results::journal::Journal;
use crate::results::{self, BenchmarkResult, Outputs, Rank, Row, Status, json, markdown};

#[derive(Default)]
pub struct Runner {
    outputs: Outputs,
    journals: HashMap<PathBuf, Journal>,
    /// A state failed, a benchmark could not run at all, or a tuned group has no winner.
    pub has_failed: bool,
}

/// What `Runner::run` did.
pub struct Ran {
    /// Among the benchmarks that it was given.
    pub positions: Vec<usize>,
    pub results: Vec<Rc<BenchmarkResult>>,
}

impl Runner {
    /// Fails now for the flags that would fail later.
    pub fn check(flags: &RunFlags) -> Result<()> {
        if flags.resume && Outputs::journal_anchor(flags).is_none() {
            let error = error!(
                Usage,
                "--resume reads the journal beside an output file; add the same --json PATH as before"
            );
            return Err(error.bad_input());
        }
        if flags.only_lists() { Ok(()) } else { Outputs::check(flags) }
    }

    /// Runs the benchmarks that the flags select, or with no `-b` those at `otherwise`.
    pub fn run(
        &mut self,
        benchmarks: &[Benchmark],
        otherwise: &[usize],
        flags: &RunFlags,
    ) -> Result<Ran> {
        Self::check(flags)?;
        let selected = plan::select(benchmarks, otherwise, flags)?;
        let plans: Vec<Plan> = selected
            .iter()
            .map(|(position, scope)| Plan::new(&benchmarks[*position], scope))
            .collect::<Result<_>>()?;
        let mut ran = Ran {
            positions: selected.iter().map(|(position, _)| *position).collect(),
            results: Vec::new(),
        };
        if flags.only_lists() {
            return list(&plans, flags).map(|()| ran);
        }
        if plans.is_empty() {
            return Ok(ran);
        }

        let mut journal = open_journal(&mut self.journals, flags)?;
        let mut outcome = Ok(());
        for plan in &plans {
            let mut result = plan.empty_result()?;
            outcome = measure(plan, flags, journal.as_deref_mut(), &mut result.rows);
            outcome = outcome.and(Outputs::show(flags, &result));
            self.has_failed |= outcome.is_ok() && has_failed(plan, &result, flags);
            ran.results.push(Rc::new(result));
            if outcome.is_err() {
                break;
            }
        }
        // After Ctrl-C too, unless that would replace an older file with nothing.
        if outcome.is_ok() || ran.results.iter().any(|result| !result.rows.is_empty()) {
            self.outputs.write(flags, &ran.results)?;
        }
        outcome?;
        journal.map_or(Ok(()), Journal::mark_finished).map(|()| ran)
    }

    /// Measures a benchmark with the flags' options, and neither shows nor keeps the result.
    pub fn run_quietly(benchmark: &Benchmark, flags: &RunFlags) -> Result<BenchmarkResult> {
        let scope = crate::model::flags::Scope {
            options: flags.scopes.global.options.clone(),
            ..Default::default()
        };
        let mut plan = Plan::new(benchmark, &scope)?;
        plan.devices.truncate(1);
        let mut result = plan.empty_result()?;
        let mut progress = Progress::silent();
        let mut visitor =
            Visitor::new(&plan, plan.devices[0].as_ref(), None, &mut progress, plan.rounds > 1);
        let (rows, outcome) = sweep::run(&mut visitor, flags.verify_only);
        result.rows = rows;
        outcome.map(|()| result)
    }
}

fn open_journal<'a>(
    journals: &'a mut HashMap<PathBuf, Journal>,
    flags: &RunFlags,
) -> Result<Option<&'a mut Journal>> {
    // Checking answers must not cost the measurements that the journal holds.
    let Some(output) = Outputs::journal_anchor(flags).filter(|_| !flags.verify_only) else {
        return Ok(None);
    };
    Ok(Some(match journals.entry(Journal::path_beside(&output)) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            let journal = Journal::open(entry.key(), flags.resume)?;
            entry.insert(journal)
        }
    }))
}

fn list(plans: &[Plan], flags: &RunFlags) -> Result<()> {
    let results: Vec<BenchmarkResult> =
        plans.iter().map(Plan::empty_result).collect::<Result<_>>()?;
    let results: Vec<&BenchmarkResult> = results.iter().collect();
    results::print(|out| match flags.jsonlist_benches {
        true => json::write(&results, None, out),
        false if results.is_empty() && !flags.list => Ok(()),
        false => markdown::write_listing(&results, out),
    })
}

fn measure(
    plan: &Plan,
    flags: &RunFlags,
    mut journal: Option<&mut Journal>,
    rows: &mut Vec<Row>,
) -> Result<()> {
    let name = &plan.benchmark.name;
    if plan.points.is_empty() {
        notice!("{name}: its where conditions leave no state");
    }
    let wants_samples = !flags.jsonbin.is_empty();
    let mut resumed = 0;
    for device in &plan.devices {
        let mut progress = Progress::new(flags.quiet);
        let keeps_samples = wants_samples || plan.rounds > 1;
        let mut visitor = Visitor::new(
            plan,
            device.as_ref(),
            journal.as_deref_mut(),
            &mut progress,
            keeps_samples,
        );
        let (mut finished, outcome) = sweep::run(&mut visitor, flags.verify_only);
        resumed += visitor.resumed;
        if !wants_samples {
            finished.iter_mut().for_each(Row::drop_raw_samples);
        }
        rows.append(&mut finished);
        outcome?;
    }
    if flags.resume && !flags.quiet {
        notice!("{name}: {resumed} measurements came from the journal");
    }
    Ok(())
}

/// Says why, unless a state's own failure has.
fn has_failed(plan: &Plan, result: &BenchmarkResult, flags: &RunFlags) -> bool {
    let mut has_failed = false;
    for (_, rows) in result.by_device() {
        if rows.iter().all(|row| row.unfit) {
            let reason = rows[0].reason.as_deref().unwrap_or_default();
            notice!("{}: the device can take none of its states; the first: {reason}", result.name);
            has_failed = true;
        } else if result.tuned_axes.is_empty() || flags.verify_only {
            has_failed |= rows.iter().any(|row| row.status == Status::Failed);
        } else {
            let is_lost = |group: &Vec<usize>| {
                let rows = || group.iter().map(|&index| &rows[index]);
                rows().all(|row| row.rank != Some(Rank::Best))
                    && rows().any(|row| row.status == Status::Failed || row.unfit)
            };
            for group in
                tune::groups(&plan.points, &result.tuned_axes).iter().filter(|group| is_lost(group))
            {
                notice!(
                    "{}: no configuration works for [{}]",
                    result.name,
                    rows[group[0]].point.text_without(&result.tuned_axes)
                );
                has_failed = true;
            }
        }
    }
    has_failed
}
