//! Running one plan: here, on Slurm, or not at all.

use std::cell::RefCell;
use std::rc::Rc;

use super::job::Plan;
use super::nodes::token;
use super::plan::ledger::Ledger;
use super::plan::pool::Pool;
use super::plan::schedule::{Outcome, Schedule};
use super::plan::{preview, sharding, validate};
use super::{ports, slurm, supervise};
use crate::model::sharing::{Shard, SlurmConfig};
use crate::model::{Error, Result};
use crate::results::JobRun;
use crate::store::run_journal::RunJournal;

/// Where this process's plans run.
#[derive(Clone)]
pub enum Launcher {
    Here,
    Slurm(SlurmConfig),
    /// Another process runs them, so they are only checked.
    Nowhere,
}

thread_local! {
    static LAUNCHER: RefCell<Launcher> = const { RefCell::new(Launcher::Here) };
}

pub fn set_launcher(launcher: Launcher) {
    LAUNCHER.set(launcher);
}

pub fn launcher() -> Launcher {
    LAUNCHER.with_borrow(Launcher::clone)
}

/// What the command line adds to a plan.
#[derive(Default)]
pub struct Terms {
    pub dry_run: bool,
    /// The ordinals of the GPUs that it may use.
    pub gpus: Option<Vec<usize>>,
    /// With whether jobs that have no axes are shared out too.
    pub shard: Option<(Shard, bool)>,
    pub journal: Option<Rc<RefCell<RunJournal>>>,
    pub repeats_plain_jobs: bool,
    /// The sweep that this plan is a part of.
    pub sweep: Option<String>,
}

/// Runs a plan, or prints what it would start. A run that fails is not an error.
pub fn run(plan: &Plan, terms: Terms) -> Result<Outcome> {
    let mut checked = validate::check(plan).map_err(Error::bad_input)?;
    if let Some((shard, deals_plain_jobs)) = terms.shard {
        sharding::keep_share(plan, &mut checked, shard, deals_plain_jobs)
            .map_err(Error::bad_input)?;
    }
    let launcher = launcher();
    let mut pool = match launcher {
        Launcher::Here => Pool::new(
            &Vec::from_iter(checked.iter().flat_map(|job| job.shapes.clone())),
            terms.gpus.as_deref(),
        )?,
        Launcher::Slurm(_) => Pool::default(),
        Launcher::Nowhere => return check(plan),
    };
    pool.takes_locks = !terms.dry_run;
    let sweep = terms.sweep.or_else(|| Some(terms.journal.as_ref()?.borrow_mut().next_sweep()));
    let mut ledger = Ledger::new(
        plan,
        &checked,
        terms.journal,
        pool.size(),
        sweep.map_or_else(token::random, Ok)?,
    )?;
    ledger.repeats_plain_jobs = terms.repeats_plain_jobs;
    if let Launcher::Slurm(flags) = launcher {
        return slurm::submit(plan, &checked, ledger, &flags, terms.dry_run);
    }
    let schedule = Schedule::new(plan, &checked, pool, ledger).map_err(Error::bad_input)?;
    schedule.ledger.announce();
    if terms.dry_run {
        return preview::print(schedule);
    }
    plan.jobs.iter().try_for_each(ports::check_fixed).map_err(Error::bad_input)?;
    supervise::run(schedule, plan.jobs.first().map_or(&[], |job| &job.conduct.stop_signals))
}

/// Checks all of a plan that does not depend on this machine, and lists its runs.
pub fn check(plan: &Plan) -> Result<Outcome> {
    let checked = validate::check(plan).map_err(Error::bad_input)?;
    let runs = plan.jobs.iter().zip(checked).flat_map(|(job, checked)| {
        checked.points.into_iter().map(|point| JobRun::planned(&job.name, point))
    });
    Ok(Outcome { rows: runs.collect(), ..Outcome::default() })
}
