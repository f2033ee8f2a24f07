//! One start of a run's workers, with their logs and reports.

use std::fs::File;
use std::io::{IsTerminal, Write, stdin};
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::time::Duration;

use nix::unistd::{getpgrp, tcgetpgrp};

use super::console::{Console, Speaker, Stream};
use super::environment::{Run, Worker};
use super::log::{self, Log};
use super::metrics::Metrics;
use super::scratch::Scratch;
use crate::child::{self, Group, Possessions, Role, Rules, Streams};
use crate::jobs::ports;
use crate::jobs::settings::Ready;
use crate::jobs::tail::Tail;
use crate::model::Result;
use crate::results::run_name;

const MAX_BAD_LINES: usize = 5;

/// What belongs to one worker, besides its logs.
pub struct Member {
    pub rank: usize,
    pub error_file: PathBuf,
    report: Tail,
    lines_read: usize,
}

pub struct Attempt {
    pub group: Group,
    pub members: Vec<Member>,
    /// Each worker's stdout and then its stderr.
    pub logs: Vec<Log>,
    pub scratch: Scratch,
    pub metrics: Metrics,
    pub log_dir: Option<PathBuf>,
    /// For stdout and stderr: the texts to look for, and the file for the lines that have one.
    duplicates: [Option<(Vec<String>, File)>; 2],
    name: String,
    bad_lines: usize,
    /// When a worker last printed or reported, by `child::awake_time`.
    pub last_heard: Duration,
    pub is_ready: bool,
    /// Whether we stopped it: as a server whose dependents had ended, or for another node's sake.
    pub is_dismissed: bool,
}

/// How an attempt shares the console with the others.
pub struct Seat {
    /// The id of its first log's speaker.
    pub first_speaker: u64,
    pub shows_name: bool,
    pub has_stdin: bool,
    pub world_size: usize,
}

impl Attempt {
    pub fn start(
        run: &Run<'_>,
        workers: Vec<Worker>,
        seat: &Seat,
        console: &Console,
    ) -> Result<Self> {
        let (job, name) = (run.job, run_name(&run.job.name, &run.point));
        let asks_for_stacks = job.timeout.or(job.conduct.stall_timeout).is_some();
        let (scratch, log_dir) = (Scratch::new(asks_for_stacks)?, workers[0].log_dir.clone());
        let (mut members, mut logs, mut programs) = (Vec::new(), Vec::new(), Vec::new());
        for (local_rank, mut worker) in workers.into_iter().enumerate() {
            let input = seat.has_stdin.then(shared_stdin).flatten();
            // Whichever rank is at a breakpoint reads the keyboard, but a file cannot be shared.
            let input = input.filter(|input| local_rank == 0 || input.is_terminal());
            let mut open = |stream| {
                let (mut log, writer) =
                    open_log(run, (local_rank, &worker), stream, seat, console)?;
                log.is_prompting = input.as_ref().is_some_and(OwnedFd::is_terminal);
                logs.push(log);
                Result::<_>::Ok(Some(writer))
            };
            let (stdout, stderr) = (open(Stream::Out)?, open(Stream::Err)?);
            let (rank, error_file) = (worker.rank, scratch.introduce(&mut worker, asks_for_stacks));
            members.push(Member {
                rank,
                error_file,
                report: Tail::new(scratch.report(rank)),
                lines_read: 0,
            });
            programs.push((worker.program, Streams { stdin: input, stdout, stderr }));
        }
        let duplicate = |stream: usize, file| {
            let texts = &job.conduct.duplicates[stream];
            let folder = log_dir.as_ref().filter(|_| !texts.is_empty());
            folder
                .map(|folder| log::append_to(&folder.join(file)).map(|file| (texts.clone(), file)))
                .transpose()
        };
        let duplicates =
            [duplicate(0, "filtered_stdout.log")?, duplicate(1, "filtered_stderr.log")?];
        let last_heard = child::awake_time();
        let metrics = Metrics::new(&job.conduct, seat.world_size, last_heard.as_secs_f64())?;
        let rules =
            Rules { grace: job.grace, timeout: job.timeout, linger: false, role: Role::Job };
        let locks = run.grant.locks.iter().map(AsFd::as_fd).collect();
        let group = Group::start_with(
            rules,
            programs,
            Possessions { locks, scratch: Some(scratch.path().into()) },
        )?;
        let (bad_lines, is_ready, is_dismissed) = Default::default();
        Ok(Self {
            group,
            members,
            logs,
            scratch,
            metrics,
            log_dir,
            duplicates,
            name,
            bad_lines,
            last_heard,
            is_ready,
            is_dismissed,
        })
    }

    pub fn meets(&self, condition: &Ready) -> bool {
        match condition {
            Ready::Log(_) => self.logs.iter().any(|log| log.has_printed_awaited),
            Ready::Port(port) => ports::is_open(*port),
        }
    }

    /// Passes on what a log has, or with `is_end` all that is left of it.
    pub fn pump(&mut self, place: usize, is_end: bool, console: &mut Console, buffer: &mut [u8]) {
        let Some(log) = self.logs.get_mut(place) else { return };
        let rank = self.members[place / 2].rank;
        let mut scan = |line: &[u8]| {
            self.metrics.scan(line);
            if let Some((texts, file)) = &mut self.duplicates[place % 2]
                && texts.iter().any(|text| memchr::memmem::find(line, text.as_bytes()).is_some())
            {
                // The rank's own file has the line too, and tells of a full disk.
                _ = file.write_all(&[format!("[{rank}] ").as_bytes(), line, b"\n"].concat());
            }
        };
        match is_end {
            true => log.finish(console, buffer, &mut scan),
            false if log.pump(console, buffer, &mut scan) > 0 => {
                self.last_heard = child::awake_time()
            }
            false => {}
        }
    }

    pub fn read_report(&mut self, rank: usize, is_end: bool, console: &mut Console) {
        let place = rank.wrapping_sub(self.members[0].rank);
        let Some(Member { report, lines_read, .. }) = self.members.get_mut(place) else { return };
        report.read(is_end, |lines| {
            self.last_heard = child::awake_time();
            for line in lines.split_inclusive(|byte| *byte == b'\n') {
                *lines_read += 1;
                let line = Some(line.trim_ascii()).filter(|line| !line.is_empty());
                let heard = line.map(|line| self.metrics.hear(line, rank, self.last_heard.as_secs_f64()));
                let Some(Err(fault)) = heard.filter(|_| self.bad_lines < MAX_BAD_LINES) else { continue };
                self.bad_lines += 1;
                let last = if self.bad_lines == MAX_BAD_LINES { "; more will not be shown" } else { "" };
                let (name, text) = (&self.name, String::from_utf8_lossy(line.unwrap_or_default()));
                console.notice(&format!("job '{name}': line {lines_read} of rank {rank}'s MOONWARP_REPORT, `{text:.80}`: {fault}{last}"));
            }
        });
    }

    pub fn read_reports(&mut self, is_end: bool, console: &mut Console) {
        let first = self.members[0].rank;
        // Rank 0's last, so that its values stand where the order is not known.
        (first..first + self.members.len())
            .rev()
            .for_each(|rank| self.read_report(rank, is_end, console));
    }
}

fn open_log(
    run: &Run<'_>,
    (local_rank, worker): (usize, &Worker),
    stream: Stream,
    seat: &Seat,
    console: &Console,
) -> Result<(Log, OwnedFd)> {
    let (job, conduct, number) = (run.job, &run.job.conduct, stream as usize);
    let is_redirected =
        conduct.redirects.has(local_rank, number) && !conduct.tee.has(local_rank, number);
    let is_shown = !is_redirected
        && (job.local_ranks_filter.is_empty() || job.local_ranks_filter.contains(&local_rank));
    let has_terminal =
        seat.world_size == 1 && !seat.shows_name && is_shown && console.is_terminal(stream);
    let speaker = match has_terminal {
        // Both its streams go on with the same line, as they would without us.
        true => Speaker { id: seat.first_speaker, stream, prefix: Vec::new() },
        false => {
            let id = seat.first_speaker + (2 * local_rank + number) as u64;
            Speaker { id, stream, prefix: prefix(run, worker.rank, local_rank, seat).into() }
        }
    };
    let file = worker
        .log_dir
        .as_ref()
        .map(|dir| dir.join(format!("rank{}.{}", worker.rank, ["out", "err"][number])));
    let awaited = if let Some(Ready::Log(text)) = &job.ready { Some(text.clone()) } else { None };
    let (mut log, writer) = Log::open(speaker, file, awaited, has_terminal)?;
    log.is_shown = is_shown;
    log.scanned =
        (!conduct.metrics.is_empty() || !conduct.duplicates[number].is_empty()).then(Vec::new);
    Ok((log, writer))
}

fn prefix(run: &Run<'_>, rank: usize, local_rank: usize, seat: &Seat) -> String {
    match std::env::var("TORCHELASTIC_LOG_LINE_PREFIX_TEMPLATE") {
        Ok(template) => template
            .replace("${rank}", &rank.to_string())
            .replace("${local_rank}", &local_rank.to_string())
            .replace("${role_name}", run.job.conduct.role.as_deref().unwrap_or("default")),
        _ if seat.shows_name => format!("[{}:{rank}] ", run_name(&run.job.name, &run.point)),
        _ => format!("[{rank}] "),
    }
}

/// A worker is outside the terminal's job control, so from the background it would steal typing.
pub fn shared_stdin() -> Option<OwnedFd> {
    let is_in_background = tcgetpgrp(stdin()).is_ok_and(|foreground| foreground != getpgrp());
    stdin().as_fd().try_clone_to_owned().ok().filter(|_| !is_in_background)
}
