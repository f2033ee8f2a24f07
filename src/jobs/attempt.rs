//! One start of a run's workers, with their logs.

use std::io::{IsTerminal, stdin};
use std::os::fd::{AsFd, OwnedFd};

use nix::unistd::{getpgrp, tcgetpgrp};

use super::console::{Speaker, Stream};
use super::environment::{Run, Worker};
use super::job::Ready;
use super::log::Log;
use super::outcome::{JobRun, Status, run_name};
use super::ports;
use crate::child::{Cause, Group, Role, Rules, Streams};
use crate::model::{Result, exit};

pub struct Attempt {
    pub group: Group,
    /// Each worker's stdout and then its stderr.
    pub logs: Vec<Log>,
    first_rank: usize,
    pub is_ready: bool,
    /// Whether it is a server that we stopped because its dependents had ended.
    pub is_dismissed: bool,
}

/// How an attempt shares the console with the others.
pub struct Seat {
    /// The id of its first log's speaker.
    pub first_speaker: u64,
    pub shows_name: bool,
    pub has_stdin: bool,
}

impl Attempt {
    pub fn start(run: &Run<'_>, workers: Vec<Worker>, seat: &Seat) -> Result<Self> {
        let job = run.job;
        let first_rank = workers[0].rank;
        let name = match seat.shows_name {
            true => format!("{}:", run_name(&job.name, &run.point)),
            false => String::new(),
        };
        let awaited = if let Some(Ready::Log(text)) = &job.ready { Some(text) } else { None };
        let (mut logs, mut programs) = (Vec::new(), Vec::new());
        for (local_rank, Worker { rank, program, log_dir }) in workers.into_iter().enumerate() {
            let input = (seat.has_stdin && local_rank == 0).then(shared_stdin).flatten();
            let is_prompting = input.as_ref().is_some_and(OwnedFd::is_terminal);
            let mut open = |stream, ending| {
                let id = seat.first_speaker + logs.len() as u64;
                let speaker = Speaker { id, stream, prefix: format!("[{name}{rank}] ").into() };
                let file = log_dir.as_ref().map(|dir| dir.join(format!("rank{rank}.{ending}")));
                let (mut log, writer) = Log::open(speaker, file, awaited.cloned())?;
                let filter = &job.local_ranks_filter;
                log.is_shown = filter.is_empty() || filter.contains(&local_rank);
                log.is_prompting = is_prompting;
                logs.push(log);
                Result::<_>::Ok(Some(writer))
            };
            let (stdout, stderr) = (open(Stream::Out, "out")?, open(Stream::Err, "err")?);
            programs.push((program, Streams { stdin: input, stdout, stderr }));
        }
        let rules =
            Rules { grace: job.grace, timeout: job.timeout, linger: false, role: Role::Job };
        let group = Group::start(rules, programs)?;
        Ok(Self { group, logs, first_rank, is_ready: false, is_dismissed: false })
    }

    pub fn meets(&self, condition: &Ready) -> bool {
        match condition {
            Ready::Log(_) => self.logs.iter().any(|log| log.has_printed_awaited),
            Ready::Port(port) => ports::is_open(*port),
        }
    }

    /// Fills in how the attempt went, once its group is gone.
    pub fn judge(&self, run: &Run<'_>, row: &mut JobRun) {
        let Some(ending) = self.group.ending() else { return };
        let was_ready = self.is_ready || self.logs.iter().any(|log| log.has_printed_awaited);
        match ending.cause {
            Cause::Succeeded if run.job.ready.is_some() && !was_ready => {
                row.fail(exit::FAILURE, "it ended before it was ready");
                row.stderr = self.logs[1].last_lines();
            }
            Cause::Stopped if !self.is_dismissed => {
                row.fail(exit::after_signal(libc::SIGTERM), "its keeper was sent SIGTERM");
            }
            Cause::Succeeded | Cause::Stopped => (row.status, row.code) = (Status::Ok, Some(0)),
            Cause::Failed(worker) => {
                let pid = self.group.pids()[worker];
                row.fail_by_worker(self.first_rank + worker, pid, ending.status(worker));
                row.stderr = self.logs[2 * worker + 1].last_lines();
            }
            Cause::TimedOut => {
                let limit = humantime::format_duration(run.job.timeout.unwrap_or_default());
                row.fail(exit::TIMEOUT, format!("it was still running after {limit}"));
                row.status = Status::Timeout;
            }
            Cause::KeeperLost => {
                row.fail(exit::after_signal(libc::SIGKILL), "its keeper was killed")
            }
        }
    }
}

/// A worker is outside the terminal's job control, so from the background it would steal typing.
fn shared_stdin() -> Option<OwnedFd> {
    let is_in_background = tcgetpgrp(stdin()).is_ok_and(|foreground| foreground != getpgrp());
    stdin().as_fd().try_clone_to_owned().ok().filter(|_| !is_in_background)
}
