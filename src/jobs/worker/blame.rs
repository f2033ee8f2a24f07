//! What went wrong first in an attempt. A rank that raises an error often exits after those that
//! lose it as a peer, so the order of the exits does not tell.

use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use crate::model::exit;
use crate::results::{JobRun, MetricValues, RunStatus};

/// What gloo, NCCL and PyTorch's store say when another rank has gone.
const LOST_PEER: [&str; 8] = [
    "Connection closed by peer",
    "Connection reset by peer",
    "remote process exit",
    "ncclRemoteError",
    "NCCL communicator was aborted",
    "collective operation timeout",
    "DistNetworkError",
    "BrokenPipeError",
];
/// An error that a rank outlived for longer than this many seconds was one that it had handled.
const SLOWEST_EXIT: f64 = 30.0;
const MAX_DETAILS: usize = 400;

/// A worker that failed, or printed an error before it was stopped. Times are in seconds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Suspect {
    pub rank: usize,
    pub pid: u32,
    pub host: Option<String>,
    /// When it showed the first sign.
    pub since: f64,
    /// When and how it ended, if that was not our doing.
    pub exit: Option<(f64, i32)>,
    pub lines: Vec<String>,
}

/// An end that is not one worker's doing.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fault {
    pub status: RunStatus,
    pub code: u8,
    pub reason: String,
}

/// What one node knows of an attempt that has ended.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Finding {
    pub fault: Option<Fault>,
    pub suspects: Vec<Suspect>,
    pub details: Vec<String>,
    pub metrics: MetricValues,
    pub was_warned: bool,
}

impl Finding {
    pub fn failure(code: u8, reason: impl ToString) -> Self {
        let fault = Fault { status: RunStatus::Failed, code, reason: reason.to_string() };
        Self { fault: Some(fault), ..Self::default() }
    }

    /// Moves its times to another clock.
    pub fn shift(&mut self, seconds: f64) {
        for suspect in &mut self.suspects {
            suspect.since += seconds;
            suspect.exit.iter_mut().for_each(|(at, _)| *at += seconds);
        }
    }

    /// Keeps only those that `judge` could name.
    pub fn thin_out(&mut self) {
        let kept = Vec::from_iter(accuse(&self.suspects).into_iter().flatten().map(|it| it.rank));
        self.suspects.sort_by(Suspect::by_guilt);
        let likeliest = self.suspects.first().map(|it| it.rank);
        self.suspects.retain(|it| kept.contains(&it.rank) || likeliest == Some(it.rank));
        self.details.truncate(MAX_DETAILS);
    }
}

impl Suspect {
    fn has_lost_a_peer(&self) -> bool {
        self.lines.iter().any(|line| LOST_PEER.iter().any(|words| line.contains(words)))
    }

    fn by_guilt(&self, other: &Self) -> std::cmp::Ordering {
        (self.has_lost_a_peer().cmp(&other.has_lost_a_peer()))
            .then(self.since.total_cmp(&other.since))
    }

    fn status(&self) -> Option<ExitStatus> {
        self.exit.map(|(_, status)| ExitStatus::from_raw(status))
    }

    fn sentence(&self) -> String {
        const MEMORY: &str = "the likely cause is that the machine or the job ran out of memory";
        let how = match self.status().map(|status| (exit_code(status), status.signal())) {
            None => "failed first, and was stopped before it had exited".into(),
            Some((_, Some(libc::SIGKILL))) => {
                format!("was killed by SIGKILL, which moonwarp did not send; {MEMORY}")
            }
            Some((_, Some(number))) => match Signal::try_from(number) {
                Ok(signal) => format!("was killed by {signal}"),
                Err(_) => format!("was killed by signal {number}"),
            },
            Some((137, _)) => {
                format!("exited with code 137, as a shell does after a SIGKILL; {MEMORY}")
            }
            Some((code, _)) => format!("exited with code {code}"),
        };
        let host = self.host.as_ref().map(|host| format!("on {host}, ")).unwrap_or_default();
        format!("{host}rank {} (pid {}) {how}", self.rank, self.pid)
    }
}

/// The one that failed first, and the first to exit.
fn accuse(suspects: &[Suspect]) -> Option<[&Suspect; 2]> {
    let exited = suspects.iter().filter_map(|suspect| Some((suspect.exit?.0, suspect)));
    let (end, first) = exited.min_by(|a, b| a.0.total_cmp(&b.0))?;
    if first.status()?.signal().is_some() && !first.has_lost_a_peer() {
        return Some([first, first]);
    }
    let is_in_time =
        |it: &&Suspect| it.exit.is_some() || (end - SLOWEST_EXIT..end + 0.05).contains(&it.since);
    Some([suspects.iter().filter(is_in_time).min_by(|a, b| a.by_guilt(b))?, first])
}

/// The row of an attempt, from what each of its nodes found, the first node's first.
pub fn judge(findings: Vec<Finding>) -> JobRun {
    let mut row = JobRun { status: RunStatus::Ok, code: Some(0), ..JobRun::default() };
    let suspects = Vec::from_iter(findings.iter().flat_map(|it| it.suspects.clone()));
    let faults = findings.iter().filter_map(|finding| finding.fault.as_ref());
    if let Some(fault) = faults.min_by_key(|fault| fault.status != RunStatus::Timeout) {
        row.end(fault.status, fault.code, &fault.reason);
        row.details = findings.iter().flat_map(|it| it.details.clone()).take(MAX_DETAILS).collect();
    } else if let Some([culprit, first]) = accuse(&suspects) {
        let status = culprit.status().or(first.status());
        row.fail(status.map_or(exit::FAILURE, exit_code), culprit.sentence());
        (row.rank, row.stderr) = (Some(culprit.rank), culprit.lines.clone());
        row.signal = culprit.status().and_then(|status| status.signal());
        if first.rank != culprit.rank {
            let last = first.lines.last().map(|line| format!(": {line}")).unwrap_or_default();
            row.details.push(format!("Then {}{last}", first.sentence()));
        }
    }
    row.was_warned = findings.iter().any(|finding| finding.was_warned);
    row.metrics = findings.into_iter().rev().flat_map(|finding| finding.metrics).collect();
    row
}

/// The code that a shell gives.
pub fn exit_code(status: ExitStatus) -> u8 {
    status.signal().map_or(status.code().unwrap_or_default() as u8, exit::after_signal)
}
