//! Jobs, plans and single processes, and the processes that hold a GPU.

mod attempt;
mod console;
mod environment;
mod gpus;
pub mod holders;
mod job;
mod log;
mod outcome;
pub mod pids;
mod ports;
mod preview;
mod schedule;
mod single;
pub mod slurm;
mod supervise;
mod tail;
mod validate;

use std::cell::RefCell;

pub use job::{Bind, DEFAULT_GRACE, Job, Plan, Ready, Template, Variables, Workers};
pub use outcome::{JobRun, Outcome, Status, exit_code};
pub use single::{Exit, Process, Spawn};
pub use tail::{Relay, Tail};

use crate::model::sharing::SlurmConfig;
use crate::model::{Error, Result};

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

/// Runs a plan, or with `dry_run` prints what it would start. A run that fails is not an error.
pub fn run(plan: &Plan, dry_run: bool) -> Result<Outcome> {
    let checked = validate::check(plan).map_err(Error::bad_input)?;
    match LAUNCHER.with_borrow(Launcher::clone) {
        Launcher::Here => {}
        Launcher::Slurm(flags) => return slurm::submit(plan, &checked, &flags, dry_run),
        Launcher::Nowhere => return check(plan),
    }
    let pool = gpus::visible_if_needed(plan)?;
    let schedule = schedule::Schedule::new(plan, checked, pool).map_err(Error::bad_input)?;
    if dry_run {
        return preview::print(schedule);
    }
    plan.jobs.iter().try_for_each(ports::check_fixed).map_err(Error::bad_input)?;
    supervise::run(schedule, plan.jobs.iter().all(|job| job.only_attempt.is_none()))
}

/// Checks all of a plan that does not depend on this machine, and lists its runs.
pub fn check(plan: &Plan) -> Result<Outcome> {
    let checked = validate::check(plan).map_err(Error::bad_input)?;
    let runs = plan.jobs.iter().zip(checked).flat_map(|(job, checked)| {
        checked.points.into_iter().map(|point| JobRun::planned(job, point))
    });
    Ok(Outcome { rows: runs.collect(), exit_code: 0 })
}
