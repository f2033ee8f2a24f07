//! The plans of one script, spec or command line, under its flags and with its outputs.

use std::cell::RefCell;
use std::rc::Rc;

use super::job::Plan;
use super::launcher::{self, Launcher, Terms};
use super::nodes::token;
use super::plan::schedule::Outcome;
use super::plan::selection::{self, Taken};
use super::plan::sharding;
use crate::device;
use crate::model::{Error, Result};
use crate::report::runs;
use crate::results::RunStatus;
use crate::store::journal::Journal;
use crate::store::run_journal::RunJournal;
use crate::store::runs_file::Runs;
use crate::sweep::catalog::Catalog;
use crate::sweep::config::RunConfig;

/// Whether benchmarks go with a plan.
#[derive(Clone, Copy, PartialEq)]
pub enum Company {
    Alone,
    Benchmarks,
    /// A script has registered none so far.
    Unknown,
}

/// A job's function may launch a plan of its own, so nothing is borrowed while one runs.
#[derive(Default)]
pub struct Plans(RefCell<State>);

#[derive(Default)]
struct State {
    taken: Taken,
    /// Each job's name and axes.
    jobs: Vec<(String, Vec<String>)>,
    journal: Option<Rc<RefCell<RunJournal>>>,
    runs: Runs,
    /// How many of them the outputs have.
    written: Option<usize>,
}

impl Plans {
    /// Applies the flags to a plan.
    pub fn select(
        &self,
        plan: &mut Plan,
        config: &RunConfig,
        catalog: &Catalog,
        company: Company,
    ) -> Result<()> {
        let State { taken, jobs, .. } = &mut *self.0.borrow_mut();
        let axes =
            |job: &super::Job| job.axes.axes().iter().map(|axis| axis.name.to_string()).collect();
        jobs.extend(plan.jobs.iter().map(|job| (job.name.clone(), axes(job))));
        taken.select(plan, config, catalog, company == Company::Alone)?;
        match selection::benchmark_flag(config) {
            _ if company != Company::Alone => Ok(()),
            Some(flag) => {
                Err(error!(Usage, "{flag} is for benchmarks, and here are only jobs").bad_input())
            }
            None => taken.check_all_taken(config, jobs),
        }
    }

    /// The flags that are left for the benchmarks, or `None` if they are not to run.
    pub fn rest_of(&self, config: &RunConfig, catalog: &Catalog) -> Option<RunConfig> {
        self.0.borrow().taken.rest_of(config, catalog)
    }

    /// For a script that has ended with no benchmark.
    pub fn check_flags_were_used(&self, config: &RunConfig) -> Result<()> {
        let State { taken, jobs, .. } = &*self.0.borrow();
        if jobs.is_empty() {
            return Ok(());
        } else if let Some(flag) = selection::benchmark_flag(config) {
            notice!("{flag} is for benchmarks, and did nothing to the jobs");
        }
        taken.check_all_taken(config, jobs)
    }

    /// Runs a plan that is no part of the results, as one that a benchmark times.
    pub fn run_aside(plan: &Plan, config: &RunConfig) -> Result<Outcome> {
        let gpus = chosen_gpus(config, &launcher::launcher(), Company::Benchmarks)?;
        launcher::run(plan, Terms { dry_run: config.dry_run, gpus, ..Terms::default() })
    }

    /// `sweep` is that of the submitter, for a run on Slurm.
    pub fn run(
        &self,
        plan: &Plan,
        config: &RunConfig,
        company: Company,
        sweep: Option<String>,
    ) -> Result<Outcome> {
        let (launcher, mut terms) =
            (launcher::launcher(), Terms { dry_run: config.dry_run, sweep, ..Terms::default() });
        if matches!(launcher, Launcher::Nowhere) || config.against.is_some() {
            return Self::run_aside(plan, config);
        }
        terms.gpus = chosen_gpus(config, &launcher, company)?;
        let shard = config.sharing.shard.filter(|_| company != Company::Benchmarks);
        terms.shard = shard.map(|shard| (shard, company == Company::Alone));
        if let Some(job) = plan
            .jobs
            .iter()
            .find(|job| job.spans_nodes() && config.resume && matches!(launcher, Launcher::Here))
        {
            let error = error!(
                Usage,
                "its nodes could disagree on what is left, so --resume needs --slurm"
            );
            return Err(job.blame(error).bad_input());
        }
        let is_recorded = !config.dry_run && !config.sharing.slurm.detach;
        if is_recorded {
            let outputs = runs::outputs_for(&config.outputs, company == Company::Benchmarks);
            outputs.iter().try_for_each(|output| output.destination().claim())?;
            self.open_journal(config, &mut terms)?;
        } else if config.sharing.slurm.detach
            && company == Company::Alone
            && !config.outputs.files().is_empty()
        {
            return Err(error!(
                Usage,
                "--detach returns before the runs end, so it cannot write their results"
            )
            .bad_input());
        }
        let fingerprint =
            shard.map(|_| sharding::fingerprint(plan).map_err(Error::bad_input)).transpose()?;
        let outcome = launcher::run(plan, terms)?;
        if is_recorded {
            let runs = &mut self.0.borrow_mut().runs;
            runs.rows.extend(outcome.rows.iter().cloned());
            runs.is_unfinished |= outcome.cut_short.is_some();
            runs.has_failed |= outcome.exit_code != 0;
            runs.shard = shard;
            runs.sweep += &fingerprint.unwrap_or_default();
            runs.goals.extend(
                plan.jobs.iter().filter_map(|job| Some((job.name.clone(), job.goal.clone()?))),
            );
        }
        if let Some(table) = runs::closing_table(&outcome.rows)
            .filter(|_| is_recorded && !config.outputs.quiet && !outcome.is_silent)
        {
            _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{table}\n").as_bytes());
        }
        Ok(outcome)
    }

    fn open_journal(&self, config: &RunConfig, terms: &mut Terms) -> Result<()> {
        let Some(output) = config.outputs.journal_anchor() else { return Ok(()) };
        let journal = &mut self.0.borrow_mut().journal;
        if journal.is_none() {
            *journal = Some(Rc::new(RefCell::new(RunJournal::beside(
                &output,
                config.resume,
                token::random()?,
            )?)));
        }
        terms.journal.clone_from(journal);
        terms.repeats_plain_jobs = Journal::path_beside(&output).exists();
        Ok(())
    }

    /// Writes all runs so far. Only at a script's end is it known whether benchmarks have the outputs.
    pub fn write(
        &self,
        config: &RunConfig,
        has_benchmarks: bool,
        has_ended_well: bool,
    ) -> Result<()> {
        let State { runs, journal, written, .. } = &mut *self.0.borrow_mut();
        if written.replace(runs.rows.len()) == Some(runs.rows.len()) {
            return Ok(());
        }
        runs.is_unfinished |= !has_ended_well;
        if let (Some(journal), Some(_)) = (&journal, runs.shard) {
            runs.sources = journal.borrow().sources();
        }
        // An older file is not replaced with nothing.
        if runs.rows.iter().all(|row| row.code.is_none())
            && (runs.is_unfinished || runs.shard.is_none())
        {
            return Ok(());
        }
        runs::write(
            runs,
            &runs::outputs_for(&config.outputs, has_benchmarks),
            config.outputs.title.as_deref(),
        )?;
        let is_done = !runs.is_unfinished
            && runs.rows.iter().all(|row| row.status == RunStatus::Ok && !row.was_warned);
        journal
            .iter()
            .filter(|_| is_done)
            .try_for_each(|journal| journal.borrow_mut().mark_finished())
    }
}

fn chosen_gpus(
    config: &RunConfig,
    launcher: &Launcher,
    company: Company,
) -> Result<Option<Vec<usize>>> {
    let scoped = config.scopes.selected.iter().map(|(_, scope)| &scope.devices);
    let mut scoped = scoped.filter(|words| company == Company::Alone && !words.is_empty());
    let words = scoped.next().unwrap_or(&config.scopes.global.devices);
    if scoped.any(|other| other != words) {
        return Err(error!(Usage, "a plan's jobs share their GPUs, so give -d once").bad_input());
    } else if words.iter().all(|word| ["gpu", "cuda", "all"].contains(&&**word)) {
        return Ok(None);
    }
    match launcher {
        Launcher::Slurm(_) if company == Company::Alone => {
            Err(error!(Usage, "Slurm chooses a job's GPUs, so leave out -d").bad_input())
        }
        Launcher::Slurm(_) | Launcher::Nowhere => Ok(None),
        Launcher::Here => {
            let ids = device::select(words)
                .map_err(Error::bad_input)?
                .into_iter()
                .map(|device| device.id());
            Ok(Some(ids.filter(|id| id.is_gpu()).map(|id| id.index).collect()))
        }
    }
}
