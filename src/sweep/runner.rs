//! Running benchmarks for a front end: selection, journals, outputs and the exit code.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::rc::Rc;

use super::benchmark::Benchmark;
use super::plan::{self, Devices, Plan, Share};
use super::progress::Progress;
use super::state_runner::StateRunner;
use super::team::{self, Follower, Results, Sweep, Turn};
use super::{has_failed, order};
use crate::model::flags::{RunFlags, ScopedFlags};
use crate::model::{Error, Kind, Result, exit};
use crate::report::{Sinks, markdown};
use crate::results::{BenchmarkResult, Row};
use crate::store::journal::Journal;
use crate::store::nvbench;
use crate::store::shard_file::ShardFile;
use crate::{child, device, os};

#[derive(Default)]
pub struct Runner {
    pub outputs: Sinks,
    journals: HashMap<PathBuf, Journal>,
    /// What each call gave, for followers to replay. A call that needs none keeps nothing.
    history: Vec<Results>,
    has_measured_alone: bool,
    /// A state failed, a benchmark could not run at all, or a tuned group has no winner.
    pub has_failed: bool,
}

impl Runner {
    /// Fails now for the flags that would fail later.
    pub fn check(flags: &RunFlags) -> Result<()> {
        flags.sharing.check().map_err(Error::bad_input)?;
        if flags.resume && Sinks::journal_anchor(flags).is_none() {
            let error = error!(
                Usage,
                "--resume reads the journal beside an output file; add the same --json PATH as before"
            );
            return Err(error.bad_input());
        }
        if flags.only_lists() { Ok(()) } else { Sinks::check(flags) }
    }

    /// Runs the benchmarks that the flags select, or with no `-b` those at `otherwise`.
    pub fn run(
        &mut self,
        benchmarks: &[Benchmark],
        otherwise: &[usize],
        flags: &RunFlags,
    ) -> Result<Results> {
        let selected = plan::select(benchmarks, otherwise, flags)?.into_iter();
        let selected = selected.map(|(position, scope)| (benchmarks[position].clone(), scope));
        self.run_selected(&Vec::from_iter(selected), flags)
    }

    /// Runs each benchmark with its own scope of the flags.
    pub fn run_selected(
        &mut self,
        selected: &[(Benchmark, ScopedFlags)],
        flags: &RunFlags,
    ) -> Result<Results> {
        Self::check(flags)?;
        if self.has_measured_alone && flags.sharing.is_delegated() {
            bail!(
                Usage,
                "an earlier call ran without --spread or --slurm; give the flag to every call, or on the command line"
            );
        }
        let plans = |mut share: Share| -> Result<Vec<Plan>> {
            selected
                .iter()
                .map(|(benchmark, scope)| Plan::new(benchmark, scope, &mut share))
                .collect()
        };
        match team::next_turn() {
            Some(Turn::Replay(results)) => Ok(results),
            Some(Turn::Measure(follower)) => {
                let devices = follower.device.clone().map_or(Devices::Selected, Devices::Only);
                let plans = plans(Share { shard: Some(follower.shard), devices, first: 0 })?;
                measure_shard_and_exit(&plans, flags, follower)
            }
            None => {
                let sharing = &flags.sharing;
                let devices =
                    if sharing.slurm.slurm { Devices::Unknown } else { Devices::Selected };
                let results = plans(Share { shard: sharing.shard, devices, first: 0 })
                    .and_then(|plans| self.carry_out(&plans, flags));
                if sharing.is_delegated() {
                    self.history.push(results.clone().unwrap_or_default());
                } else {
                    self.has_measured_alone = true;
                }
                results
            }
        }
    }

    fn carry_out(&mut self, plans: &[Plan], flags: &RunFlags) -> Result<Results> {
        let shows_scripts = flags.dry_run && flags.sharing.slurm.slurm && !plans.is_empty();
        if flags.only_lists() && !shows_scripts {
            return list(plans, flags).map(|()| Vec::new());
        }
        if plans.is_empty() {
            return Ok(Vec::new());
        }
        let shared = Sweep::of(plans, flags, &self.history)?;
        let mut journal =
            if shows_scripts { None } else { open_journal(&mut self.journals, flags)? };
        let mut results = Vec::new();
        let outcome = match shared {
            None => measure_each(plans, flags, journal.as_deref_mut(), &mut results),
            Some((lead, sweep)) => {
                let outcome =
                    lead(&sweep, &mut results).and_then(|()| sweep.check_same(plans, &results));
                outcome.and(results.iter().try_for_each(|result| Sinks::show(flags, result)))
            }
        };
        let results: Results = results.into_iter().map(Rc::new).collect();
        // After Ctrl-C too, unless that would replace an older file with nothing.
        if results.iter().any(|result| outcome.is_ok() || !result.rows.is_empty()) {
            self.outputs.write(flags, &results)?;
        }
        outcome?;
        results.iter().for_each(|result| self.has_failed |= has_failed(result));
        journal.map_or(Ok(()), Journal::mark_finished).map(|()| results)
    }

    /// Measures a benchmark with the flags' options, and neither shows nor keeps the result.
    pub fn run_quietly(benchmark: &Benchmark, flags: &RunFlags) -> Result<BenchmarkResult> {
        let scope =
            ScopedFlags { options: flags.scopes.global.options.clone(), ..Default::default() };
        let mut plan = Plan::new(benchmark, &scope, &mut Share::default())?;
        plan.devices.truncate(1);
        let mut result = plan.empty_result();
        let mut progress = Progress::silent();
        let mut runner =
            StateRunner::new(&plan, plan.devices[0].as_ref(), None, &mut progress, false);
        let (rows, outcome) = order::run(&mut runner, flags.verify_only);
        result.rows = rows;
        outcome.map(|()| result)
    }
}

fn open_journal<'a>(
    journals: &'a mut HashMap<PathBuf, Journal>,
    flags: &RunFlags,
) -> Result<Option<&'a mut Journal>> {
    // Checking answers must not cost the measurements that the journal holds.
    let Some(output) = Sinks::journal_anchor(flags).filter(|_| !flags.verify_only) else {
        return Ok(None);
    };
    Ok(Some(match journals.entry(Journal::path_beside(&output)) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            // Each journal stays open for its lock, and a script may name thousands of files.
            let _ = child::raise_file_limit();
            let journal = Journal::open(entry.key(), flags.resume)?;
            entry.insert(journal)
        }
    }))
}

fn list(plans: &[Plan], flags: &RunFlags) -> Result<()> {
    let results: Vec<BenchmarkResult> = plans.iter().map(Plan::empty_result).collect();
    let places = plans.iter().map(|plan| match &plan.devices[..] {
        [] => "under Slurm".into(),
        [None] => "CPU only".into(),
        all => {
            let ids = Vec::from_iter(all.iter().flatten().map(|device| device.id().to_string()));
            format!("on {}", ids.join(", "))
        }
    });
    os::print(|out| match flags.jsonlist_benches {
        true => nvbench::write(&Vec::from_iter(&results), None, out).map(drop),
        false if results.is_empty() && !flags.list => Ok(()),
        false => markdown::write_listing(results.iter().zip(places), out),
    })
}

/// A follower's whole work. What the script does after this call is the leader's to do.
fn measure_shard_and_exit(plans: &[Plan], flags: &RunFlags, follower: Follower) -> ! {
    (follower.arrive)();
    let measure_all = || {
        let mut journal = Journal::open(&Journal::path_beside(&follower.output), true)?;
        let flags = RunFlags { quiet: true, ..flags.clone() };
        let mut results = Vec::new();
        let outcome = measure_each(plans, &flags, Some(&mut journal), &mut results);
        ShardFile::write(&follower.output, &results.iter().collect::<Vec<_>>())?;
        outcome.and_then(|()| journal.mark_finished())
    };
    let code = measure_all().map_or_else(report, |()| exit::SUCCESS);
    device::stop_workers();
    std::process::exit(code.into())
}

fn report(error: Error) -> u8 {
    if error.kind != Kind::Interrupted {
        notice!("{error}");
    }
    error.exit_code
}

/// Adds to `results` what was measured, also when it fails.
fn measure_each(
    plans: &[Plan],
    flags: &RunFlags,
    mut journal: Option<&mut Journal>,
    results: &mut Vec<BenchmarkResult>,
) -> Result<()> {
    plans.iter().try_for_each(|plan| {
        let mut result = plan.empty_result();
        let outcome = measure(plan, flags, journal.as_deref_mut(), &mut result.rows);
        plan.sign(&mut result, flags.verify_only, outcome.is_ok());
        let outcome = outcome.and(Sinks::show(flags, &result));
        results.push(result);
        outcome
    })
}

fn measure(
    plan: &Plan,
    flags: &RunFlags,
    mut journal: Option<&mut Journal>,
    rows: &mut Vec<Row>,
) -> Result<()> {
    let name = &plan.benchmark.name;
    if plan.state_count == 0 {
        notice!("{name}: its where conditions leave no state");
    }
    let wants_samples = !flags.jsonbin.is_empty();
    let mut resumed = 0;
    for device in &plan.devices {
        let mut progress = Progress::new(flags.quiet);
        let mut runner = StateRunner::new(
            plan,
            device.as_ref(),
            journal.as_deref_mut(),
            &mut progress,
            wants_samples,
        );
        let (mut finished, outcome) = order::run(&mut runner, flags.verify_only);
        resumed += runner.resumed;
        if !wants_samples {
            finished.iter_mut().for_each(Row::drop_raw_samples);
        }
        rows.append(&mut finished);
        outcome?;
    }
    if flags.resume && !flags.quiet {
        let why = if resumed == 0 {
            "; it has none with this source, these options and this device"
        } else {
            ""
        };
        notice!("{name}: measurements taken from the journal: {resumed}{why}");
    }
    Ok(())
}
