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
mod supervise;
mod validate;

pub use job::{Bind, DEFAULT_GRACE, Job, Plan, Ready, Template, Variables, Workers};
pub use outcome::{Outcome, Row, Status, exit_code};
pub use single::{Exit, Process, Spawn};

use crate::model::{Error, Result};

/// Runs a plan, or with `dry_run` prints what it would start. A run that fails is not an error.
pub fn run(plan: &Plan, dry_run: bool) -> Result<Outcome> {
    let checked = validate::check(plan).map_err(Error::bad_input)?;
    let pool = gpus::visible_if_needed(plan)?;
    let schedule = schedule::Schedule::new(plan, checked, pool).map_err(Error::bad_input)?;
    if dry_run {
        return preview::print(schedule);
    }
    plan.jobs.iter().try_for_each(ports::check_fixed).map_err(Error::bad_input)?;
    supervise::run(schedule)
}

/// Checks all of a plan that does not depend on this machine, and lists its runs.
pub fn check(plan: &Plan) -> Result<Outcome> {
    let checked = validate::check(plan).map_err(Error::bad_input)?;
    let runs = plan.jobs.iter().zip(checked).flat_map(|(job, checked)| {
        checked.points.into_iter().map(|point| Row::new(job, point, Status::Planned))
    });
    Ok(Outcome { rows: runs.collect(), exit_code: 0 })
}
