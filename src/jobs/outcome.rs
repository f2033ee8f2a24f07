//! How each run of a plan went, and the words for it.

use std::fmt::{self, Display};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::job::Job;
use crate::model::exit;
use crate::model::space::Point;
use crate::model::text::printable;

pub struct Outcome {
    /// The runs in the order of the plan, whatever order they ran in.
    pub rows: Vec<JobRun>,
    /// The code of the first failure that was not allowed, or 0.
    pub exit_code: u8,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Status {
    /// Not started, as in a dry run.
    #[default]
    Planned,
    Ok,
    Failed,
    Timeout,
    Skipped,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Planned => "planned",
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Timeout => "timeout",
            Self::Skipped => "skipped",
        }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct JobRun {
    pub job: String,
    pub point: Point,
    pub status: Status,
    /// The exit code as a shell would give it, or `None` for a run that did not take place.
    pub code: Option<u8>,
    pub reason: Option<String>,
    /// The worker that failed first, the signal that ended it, and its last lines of stderr.
    pub rank: Option<usize>,
    pub signal: Option<i32>,
    pub stderr: Vec<String>,
    pub attempts: u32,
    pub elapsed: f64,
    pub gpus: Vec<String>,
}

impl JobRun {
    pub(super) fn planned(job: &Job, point: Point) -> Self {
        Self { job: job.name.clone(), point, ..Self::default() }
    }

    pub(super) fn fail(&mut self, code: u8, reason: impl ToString) {
        (self.status, self.code, self.reason) =
            (Status::Failed, Some(code), Some(reason.to_string()));
    }

    pub(super) fn fail_by_worker(&mut self, rank: usize, pid: u32, status: ExitStatus) {
        let how = match status.signal().map(|number| Signal::try_from(number).map_err(|_| number)) {
            Some(Ok(signal)) => format!("was killed by {signal}"),
            Some(Err(number)) => format!("was killed by signal {number}"),
            None => format!("exited with code {}", exit_code(status)),
        };
        self.fail(exit_code(status), format!("rank {rank} (pid {pid}) {how}"));
        (self.rank, self.signal) = (Some(rank), status.signal());
    }
}

/// `train lr=0.1`
pub(super) fn run_name(job: &str, point: &Point) -> String {
    printable(&if point.0.is_empty() { job.into() } else { format!("{job} {point}") })
}

impl Display for JobRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.status {
            Status::Planned => "is planned",
            Status::Ok => "succeeded",
            Status::Failed => "failed",
            Status::Timeout => "timed out",
            Status::Skipped => "was skipped",
        };
        write!(f, "job '{}' {verb}", run_name(&self.job, &self.point))?;
        if self.attempts > 1 {
            write!(f, " after {} attempts", self.attempts)?;
        }
        if let Some(reason) = &self.reason {
            write!(f, ": {reason}")?;
        }
        if !self.stderr.is_empty() {
            f.write_str(". Its last lines of stderr:")?;
        }
        self.stderr.iter().try_for_each(|line| write!(f, "\n    {line}"))
    }
}

/// The code that a shell gives.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.signal().map_or(status.code().unwrap_or_default() as u8, exit::after_signal)
}
