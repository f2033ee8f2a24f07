//! How one run of a job went, and the words for it.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::model::Result;
use crate::model::space::Point;
use crate::model::text::printable;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    /// Not started, as in a dry run.
    #[default]
    Planned,
    Ok,
    Failed,
    Timeout,
    Skipped,
    /// It was told to stop, whatever its workers then exited with.
    Stopped,
}

impl RunStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Planned => "planned",
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Timeout => "timeout",
            Self::Skipped => "skipped",
            Self::Stopped => "stopped",
        }
    }
}

/// By name. `None` stands for a value that is not finite, which JSON cannot hold.
pub type MetricValues = BTreeMap<String, Option<f64>>;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct JobRun {
    pub job: String,
    pub point: Point,
    pub status: RunStatus,
    /// The exit code as a shell would give it, or `None` for a run that did not take place.
    pub code: Option<u8>,
    pub reason: Option<String>,
    /// The worker that failed first, the signal that ended it, and its last lines of stderr.
    pub rank: Option<usize>,
    pub signal: Option<i32>,
    pub stderr: Vec<String>,
    /// What the other workers did, or what each was doing when the job hung.
    pub details: Vec<String>,
    pub attempts: u32,
    pub elapsed: f64,
    pub gpus: Vec<String>,
    pub log_dir: Option<String>,
    pub metrics: MetricValues,
    /// It has the best value of the metric that its job is to minimise or maximise.
    pub is_best: bool,
    /// It ended soon after SIGUSR1 or SIGUSR2, so it may have saved its work and not finished it.
    pub was_warned: bool,
}

impl JobRun {
    pub fn planned(job: &str, point: Point) -> Self {
        Self { job: job.into(), point, ..Self::default() }
    }

    pub fn fail(&mut self, code: u8, reason: impl ToString) {
        self.end(RunStatus::Failed, code, reason);
    }

    pub fn end(&mut self, status: RunStatus, code: u8, reason: impl ToString) {
        (self.status, self.code, self.reason) = (status, Some(code), Some(reason.to_string()));
    }

    pub fn name(&self) -> String {
        run_name(&self.job, &self.point)
    }

    /// The lines that follow its reason.
    pub fn evidence(&self) -> String {
        let heading = if self.stderr.is_empty() { "" } else { ". Its last lines of stderr:" };
        let stderr = self.stderr.iter().map(|line| format!("\n    {line}"));
        let details = self.details.iter().map(|line| format!("\n  {line}"));
        heading.to_owned() + &String::from_iter(stderr.chain(details))
    }
}

/// The metric by which a job's runs are ranked.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Goal {
    pub metric: String,
    pub is_maximum: bool,
}

impl Goal {
    pub fn of(minimize: Option<String>, maximize: Option<String>) -> Result<Option<Self>> {
        let is_maximum = maximize.is_some();
        if is_maximum && minimize.is_some() {
            bail!(Value, "give 'minimize' or 'maximize', not both");
        }
        Ok(minimize.or(maximize).map(|metric| Self { metric, is_maximum }))
    }

    /// Lower is better. A run that failed, or gave no finite value, has none.
    pub fn cost(&self, row: &JobRun) -> Option<f64> {
        let value = match row.metrics.get(&self.metric) {
            Some(value) => (*value)?,
            None if self.metric == "elapsed" => row.elapsed,
            None => return None,
        };
        (row.status == RunStatus::Ok).then_some(if self.is_maximum { -value } else { value })
    }

    /// Says whether any of the runs had a value.
    pub fn mark_best<'a>(&self, rows: impl IntoIterator<Item = &'a mut JobRun>) -> bool {
        let costs = rows.into_iter().filter_map(|row| Some((self.cost(row)?, row)));
        costs.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, best)| best.is_best = true).is_some()
    }
}

/// `train lr=0.1`
pub fn run_name(job: &str, point: &Point) -> String {
    printable(&if point.0.is_empty() { job.into() } else { format!("{job} {point}") })
}

impl Display for JobRun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verb = match self.status {
            RunStatus::Planned => "is planned",
            RunStatus::Ok => "succeeded",
            RunStatus::Failed => "failed",
            RunStatus::Timeout => "timed out",
            RunStatus::Skipped => "was skipped",
            RunStatus::Stopped => "was stopped",
        };
        write!(f, "job '{}' {verb}", self.name())?;
        if self.attempts > 1 {
            write!(f, " after {} attempts", self.attempts)?;
        }
        if let Some(reason) = &self.reason {
            write!(f, ": {reason}")?;
        }
        f.write_str(&self.evidence())
    }
}
