//! What this node can tell of an attempt that has ended or hangs.

use std::os::unix::process::ExitStatusExt;
use std::time::Duration;

use super::attempt::Attempt;
use super::blame::{Fault, Finding, Suspect};
use super::{log, scratch};
use crate::child::{self, Cause, Ending};
use crate::jobs::job::Job;
use crate::model::exit;
use crate::model::grouping::grouped;
use crate::os::host_name;
use crate::results::RunStatus;

/// A rank that prints on stdout this long after an error has handled it.
const WENT_ON: Duration = Duration::from_secs(1);
/// A run that ends within this time of SIGUSR1 or SIGUSR2 may have done so in answer.
const HEEDS_WARNING: Duration = Duration::from_secs(300);

/// Each rank's state and last line, at the moment when the job was found to hang.
pub fn last_words(attempt: &Attempt) -> Vec<String> {
    let states = attempt.group.failing.iter().flatten();
    let describe = |(place, state): (usize, &Option<String>)| {
        let state = state.as_ref().map_or("had exited".into(), |state| format!("was {state}"));
        let logs = attempt.logs[2 * place..][..2].iter();
        let latest = logs.filter_map(|log| Some((log.last_heard?, log.last_lines().pop()?))).max();
        let words = latest.map_or("it had printed nothing".into(), |(at, line)| {
            format!(
                "its last line, {:.1} s before: {line:.200}",
                (child::awake_time() - at).as_secs_f64()
            )
        });
        format!(
            "rank {} (pid {}) {state}; {words}",
            attempt.members[place].rank,
            attempt.group.pids()[place]
        )
    };
    states.enumerate().map(describe).collect()
}

/// Call it once the group is gone. `last_words` are those of a job that hung.
pub fn finding(attempt: &Attempt, job: &Job, last_words: Vec<String>) -> Finding {
    let Some(ending) = attempt.group.ending() else { return Finding::default() };
    let was_ready = attempt.is_ready || attempt.logs.iter().any(|log| log.has_printed_awaited);
    let time = |limit: Option<Duration>| humantime::format_duration(limit.unwrap_or_default());
    let hang = |status, reason| {
        let details = [last_words, stacks(attempt)].concat();
        Finding {
            fault: Some(Fault { status, code: exit::TIMEOUT, reason }),
            details,
            ..Finding::default()
        }
    };
    let mut finding = match ending.cause {
        Cause::Succeeded if job.ready.is_some() && !was_ready => Finding {
            details: attempt.logs[1].last_lines(),
            ..Finding::failure(exit::FAILURE, "it ended before it was ready")
        },
        Cause::Succeeded => Finding::default(),
        Cause::Stopped if !attempt.is_dismissed => {
            Finding::failure(exit::after_signal(libc::SIGTERM), "its keeper was sent SIGTERM")
        }
        Cause::Stopped if attempt.is_ready => Finding::default(),
        Cause::Stopped | Cause::Failed(_) => {
            let suspects =
                (0..attempt.members.len()).filter_map(|place| suspect(attempt, job, ending, place));
            Finding { suspects: suspects.collect(), ..Finding::default() }
        }
        Cause::TimedOut => {
            hang(RunStatus::Timeout, format!("it was still running after {}", time(job.timeout)))
        }
        Cause::Hung => hang(
            RunStatus::Failed,
            format!(
                "it stalled, with no output and no report for {}",
                time(job.conduct.stall_timeout)
            ),
        ),
        Cause::KeeperLost => {
            Finding::failure(exit::after_signal(libc::SIGKILL), "its keeper was killed")
        }
    };
    finding.metrics = attempt.metrics.values.clone();
    finding.was_warned =
        ending.relayed_at.is_some_and(|at| child::monotonic() - at < HEEDS_WARNING);
    finding
}

/// Ranks that hang alike share their lines.
fn stacks(attempt: &Attempt) -> Vec<String> {
    let each =
        attempt.members.iter().map(|member| (member.rank, attempt.scratch.stacks(member.rank)));
    let frames = |(_, lines): &(_, Vec<String>)| {
        String::from_iter(lines.iter().filter(|it| it.starts_with(' ')).cloned())
    };
    let mut lines = Vec::new();
    for (_, alike) in grouped(each.filter(|(_, lines)| !lines.is_empty()), frames) {
        let ranks = Vec::from_iter(alike.iter().map(|(rank, _)| rank.to_string()));
        lines.push(format!("Python's stacks in rank {}:", ranks.join(", ")));
        lines.extend(alike[0].1.iter().map(|line| format!("  {line}")));
    }
    lines
}

fn suspect(attempt: &Attempt, job: &Job, ending: &Ending, place: usize) -> Option<Suspect> {
    let (stdout, stderr) = (&attempt.logs[2 * place], &attempt.logs[2 * place + 1]);
    let (end, status) = (ending.ends[place].filter(|end| end.is_own), ending.status(place));
    if end.is_some() && status.success() {
        return None;
    }
    let exit = end.map(|end| (end.at.as_secs_f64(), status.into_raw()));
    let (now, awake) = (child::monotonic(), child::awake_time());
    let went_on =
        |at: &Duration| stdout.last_heard.is_some_and(|last| awake - last + WENT_ON < now - *at);
    let complaint = stderr.complained_at.filter(|at| !went_on(at)).map(|at| at.as_secs_f64());
    let recorded = scratch::recorded_error(&attempt.members[place].error_file);
    let signs =
        [complaint, exit.map(|it| it.0), recorded.as_ref().map(|(_, age)| now.as_secs_f64() - age)];
    let host = job.spans_nodes().then(host_name);
    Some(Suspect {
        rank: attempt.members[place].rank,
        pid: attempt.group.pids()[place],
        host,
        since: signs.into_iter().flatten().min_by(f64::total_cmp)?,
        exit,
        lines: recorded.map_or_else(|| stderr.last_lines(), |(text, _)| log::last_lines(&text)),
    })
}
