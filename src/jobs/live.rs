//! One run from its start to its row: its attempts, the pauses between them and its other nodes.

use std::collections::HashSet;
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::time::{Duration, Instant};

use nix::sys::epoll::{Epoll, EpollEvent, EpollFlags};
use nix::sys::signal::Signal;

use super::nodes::link::{Link, News, Rejoining};
use super::nodes::message::{Order, Word};
use super::restarts::Restarts;
use super::worker::attempt::{Attempt, Seat};
use super::worker::blame::{self, Finding};
use super::worker::console::{Console, Stream};
use super::worker::environment::{Placement, Run};
use super::worker::inquest;
use super::worker::log_folder::LogFolders;
use super::worker::report_watch::ReportWatch;
use crate::child::{self, awake_time};
use crate::model::{Error, Result, exit};
use crate::results::{JobRun, RunStatus, run_name};

/// An event's token is its run's id, and in the low half its log's place or one of these.
pub const KEEPER: u32 = u32::MAX;
pub const LINK: u32 = u32::MAX - 1;
pub const REPORTS: u32 = u32::MAX - 2;
/// Closing a watch takes the kernel milliseconds, which a job that ends sooner need not pay.
const BEFORE_WATCHING: Duration = Duration::from_millis(50);

/// What a plan's runs share.
pub struct Commons {
    pub events: Epoll,
    pub console: Console,
    pub buffer: Vec<u8>,
    pub watch: Option<ReportWatch>,
    pub folders: LogFolders,
    pub promised_ports: HashSet<u16>,
    pub stdin_holder: Option<usize>,
    pub shows_names: bool,
    pub sweep: String,
    /// The signal that is stopping the plan. After an error, it is SIGTERM.
    pub stopping: Option<Signal>,
}

impl Commons {
    fn listen(&self, fd: Option<BorrowedFd<'_>>, run: usize, source: u32) -> Result<()> {
        let event = EpollEvent::new(EpollFlags::EPOLLIN, (run as u64) << 32 | u64::from(source));
        fd.map_or(Ok(()), |fd| self.events.add(fd, event)).map_err(cannot_watch)
    }

    fn watch_reports(&mut self, folder: &Path, run: usize) -> Result<()> {
        if self.watch.is_none() {
            let watch = ReportWatch::new().map_err(cannot_watch)?;
            self.listen(Some(watch.fd()), 0, REPORTS)?;
            self.watch = Some(watch);
        }
        self.watch.iter_mut().try_for_each(|watch| watch.add(folder, run)).map_err(cannot_watch)
    }
}

pub fn cannot_watch(cause: impl std::fmt::Display) -> Error {
    Error::io("watch the workers", cause)
}

/// An attempt that is going on. Its times are by `awake_time`.
pub struct Working {
    pub attempt: Attempt,
    ports: Vec<u16>,
    since: Duration,
    is_watched: bool,
    /// It has been silent for the stall timeout.
    is_quiet: bool,
    last_words: Option<Vec<String>>,
}

pub struct Live<'a> {
    pub run: Run<'a>,
    pub working: Option<Working>,
    /// Once it is there and no attempt is working, the run has ended.
    pub verdict: Option<JobRun>,
    link: Option<Link>,
    /// The link is lost, and is to be made again once the workers have ended.
    rejoining: Option<Rejoining>,
    restarts: Restarts,
    restart_at: Option<Duration>,
    /// What carries over from one attempt to the next.
    so_far: JobRun,
    since: Instant,
    /// Under srun all nodes print to one place, so only one of them speaks.
    pub is_silent: bool,
}

impl<'a> Live<'a> {
    pub fn new(run: Run<'a>) -> Self {
        let gpus = run.grant.gpus.iter().map(|gpu| gpu.entry.clone()).collect();
        let so_far = JobRun { gpus, ..JobRun::planned(&run.job.name, run.point.clone()) };
        let is_silent = run.job.meeting.step.as_ref().is_some_and(|step| step.rank > 0);
        let (restarts, since) = (Restarts::new(run.job.restarts), Instant::now());
        let (working, verdict, link, rejoining, restart_at) = Default::default();
        Self {
            run,
            working,
            verdict,
            link,
            rejoining,
            restarts,
            restart_at,
            so_far,
            since,
            is_silent,
        }
    }

    pub fn begin(&mut self, commons: &mut Commons) -> Result<()> {
        if !self.run.job.spans_nodes() {
            let placement =
                Placement::assumed(&self.run, |port| commons.promised_ports.contains(&port))?;
            return self.start(placement, &commons.sweep.clone(), commons);
        }
        let link = self.link.insert(Link::open(&self.run, &commons.sweep, self.rejoining.take())?);
        commons.listen(Some(link.fd()), self.run.id, LINK)
    }

    fn start(&mut self, placement: Placement, sweep: &str, commons: &mut Commons) -> Result<()> {
        let Commons { folders, console, .. } = commons;
        let workers = self.run.plan_workers(&placement, &mut |log_dir, name| {
            let (folder, is_news) = folders.of(log_dir, name, sweep)?;
            if is_news && !self.is_silent {
                let taken = log_dir.join(name);
                console.notice(&format!(
                    "{} is taken, so these logs are in {}",
                    taken.display(),
                    folder.display()
                ));
            }
            Ok(folder)
        })?;
        let id = self.run.id;
        let has_stdin = commons.stdin_holder.is_none() && self.run.job.ready.is_none();
        let seat = Seat {
            first_speaker: (id as u64) << 32,
            shows_name: commons.shows_names,
            has_stdin,
            world_size: placement.world.1,
        };
        self.so_far.attempts = self.run.attempt.saturating_add(1);
        let attempt = match Attempt::start(&self.run, workers, &seat, &commons.console) {
            Ok(attempt) => attempt,
            Err(error) => {
                self.hand_in(Finding::failure(error.exit_code, error), None, commons);
                return Ok(());
            }
        };
        commons.stdin_holder = commons.stdin_holder.or(has_stdin.then_some(id));
        commons.promised_ports.extend(&placement.ports);
        self.so_far.log_dir = attempt.log_dir.as_ref().map(|dir| dir.display().to_string());
        let (is_watched, is_quiet, last_words) = Default::default();
        let working = Working {
            attempt,
            ports: placement.ports,
            since: awake_time(),
            is_watched,
            is_quiet,
            last_words,
        };
        let attempt = &self.working.insert(working).attempt;
        commons.listen(attempt.group.news(), id, KEEPER)?;
        (0..).zip(&attempt.logs).try_for_each(|(place, log)| commons.listen(log.fd(), id, place))
    }

    fn watch_due(&self, working: &Working) -> Option<Duration> {
        let delay =
            if self.run.job.conduct.timer.is_some() { Duration::ZERO } else { BEFORE_WATCHING };
        (!working.is_watched).then_some(working.since + delay)
    }

    fn stall_due(&self, working: &Working) -> Option<Duration> {
        // A server waits in silence for its clients.
        let is_judged = !working.attempt.is_ready && working.last_words.is_none();
        self.run
            .job
            .conduct
            .stall_timeout
            .filter(|_| is_judged)
            .map(|limit| working.attempt.last_heard.saturating_add(limit))
    }

    /// When `wake` next has something to do.
    pub fn deadline(&self) -> Option<Duration> {
        let Some(working) = &self.working else { return self.restart_at };
        let prompts = working.attempt.logs.iter().filter_map(|log| log.prompt_due());
        prompts
            .chain(self.watch_due(working))
            .chain(self.stall_due(working).filter(|_| !working.is_quiet))
            .min()
    }

    pub fn wake(&mut self, commons: &mut Commons) -> Result<()> {
        let now = awake_time();
        if self.restart_at.take_if(|at| *at <= now).is_some() {
            return self.begin(commons);
        }
        let Some(mut working) = self.working.take() else { return Ok(()) };
        let is_due = |at: Option<Duration>| at.is_some_and(|at| at <= now);
        let prompts = working.attempt.logs.iter_mut().filter(|log| is_due(log.prompt_due()));
        prompts.for_each(|log| log.show_prompt(&mut commons.console));
        if is_due(self.watch_due(&working)) {
            working.is_watched = true;
            let watched = commons.watch_reports(working.attempt.scratch.path(), self.run.id);
            if let (Err(error), Some(_)) = (watched, &self.run.job.conduct.timer) {
                commons.console.notice(&format!(
                    "{error}; raise fs.inotify.max_user_instances, as the timer needs it"
                ));
            }
            working.attempt.read_reports(false, &mut commons.console);
        } else if is_due(self.stall_due(&working)) && !working.is_quiet {
            working.attempt.read_reports(false, &mut commons.console);
            // A slow reader of our own output may have kept us from hearing them.
            let (attempt, Commons { console, buffer, .. }) = (&mut working.attempt, &mut *commons);
            (0..attempt.logs.len()).for_each(|place| attempt.pump(place, false, console, buffer));
        }
        let is_quiet = is_due(self.stall_due(&working));
        if std::mem::replace(&mut working.is_quiet, is_quiet) != is_quiet {
            match &self.link {
                Some(link) => link.say(&Word::Quiet(is_quiet)),
                None if is_quiet => working.attempt.group.stop_hung(),
                None => {}
            }
        }
        self.working = Some(working);
        Ok(())
    }

    /// Returns whether the attempt that has just ended was a server that had been ready.
    pub fn hear_keeper(&mut self, commons: &mut Commons) -> Result<bool> {
        let Some(Working { attempt, last_words, .. }) = &mut self.working else { return Ok(false) };
        attempt.group.hear();
        if let (Some(states), None) = (&attempt.group.failing, &last_words) {
            self.link
                .iter()
                .for_each(|link| link.say(&Word::Failing { hangs: !states.is_empty() }));
            *last_words = Some(inquest::last_words(attempt));
        }
        let Some(working) = self.working.take_if(|it| it.attempt.group.is_gone()) else {
            return Ok(false);
        };
        let was_ready = working.attempt.is_ready;
        self.conclude(working, commons).map(|()| was_ready)
    }

    fn conclude(
        &mut self,
        Working { mut attempt, ports, since, last_words, .. }: Working,
        commons: &mut Commons,
    ) -> Result<()> {
        let Commons { console, buffer, .. } = commons;
        (0..attempt.logs.len()).for_each(|place| attempt.pump(place, true, console, buffer));
        attempt.read_reports(true, console);
        let rank_of = |pid| {
            attempt
                .group
                .pids()
                .iter()
                .position(|it| *it == pid)
                .map(|at| format!("rank {}", attempt.members[at].rank))
        };
        for sentence in attempt.group.casualties.sentences(rank_of) {
            console.notice(&format!("job '{}': {sentence}", self.so_far.name()));
        }
        commons.promised_ports.retain(|port| !ports.contains(port));
        commons.stdin_holder.take_if(|holder| *holder == self.run.id);
        if let survivors @ [_, ..] = attempt.group.survivors() {
            let error =
                error!(Io, "SIGKILL did not end processes {survivors:?}; they may hold GPUs");
            return Err(self.run.job.blame(error));
        }
        let finding = inquest::finding(&attempt, self.run.job, last_words.unwrap_or_default());
        let was_cut = attempt.group.ending().is_some_and(|it| it.cause == child::Cause::Stopped);
        self.so_far.metrics.extend(finding.metrics.clone());
        match commons.stopping {
            // Slurm and systemd signal the workers too, so even a success may be an answer to that.
            Some(signal) if was_cut || finding.fault.is_none() && finding.suspects.is_empty() => {
                self.end_as_stopped(signal)
            }
            Some(_) => self.verdict = Some(blame::judge(vec![finding])),
            None if self.rejoining.is_some() => return self.rejoin(commons),
            None => self.hand_in(finding, Some(awake_time() - since), commons),
        }
        Ok(())
    }

    /// `lasted` is `None` if the workers could not be started, which no restart would mend.
    fn hand_in(&mut self, mut finding: Finding, lasted: Option<Duration>, commons: &mut Commons) {
        if let Some(link) = &self.link {
            finding.thin_out();
            finding.shift(-child::monotonic().as_secs_f64());
            return link.say(&Word::Ended(Box::new(finding)));
        }
        let row = blame::judge(vec![finding]);
        let is_unread = row.signal == Some(libc::SIGPIPE) && commons.console.is_closed(Stream::Out);
        match lasted.filter(|_| !is_unread).and_then(|lasted| self.restarts.after(&row, lasted)) {
            Some((pause, news)) => {
                self.tell(&news, commons);
                (self.restart_at, self.run.attempt) =
                    (Some(awake_time() + pause), self.run.attempt + 1);
            }
            None => self.verdict = Some(row),
        }
    }

    fn tell(&self, news: &str, commons: &mut Commons) {
        if !self.is_silent {
            commons.console.notice(&format!(
                "job '{}': {news}",
                run_name(&self.run.job.name, &self.run.point)
            ));
        }
    }

    pub fn hear_link(&mut self, commons: &mut Commons) -> Result<()> {
        let Some(link) = &self.link else { return Ok(()) };
        let may_rejoin = link.is_open && self.run.job.nodes.is_elastic();
        for news in link.take_news() {
            match news {
                _ if commons.stopping.is_some() => {}
                News::Order(Order::Notice(news)) => self.tell(&news, commons),
                News::Order(Order::Start { placement, attempt, restarts_used, sweep })
                    if self.working.is_none() =>
                {
                    (self.run.attempt, self.restarts.used) = (attempt, restarts_used);
                    if !placement.is_sound(self.run.workers) {
                        bail!(
                            Value,
                            "the first node gave this one no port, or ranks that cannot be"
                        );
                    }
                    self.start(placement, &sweep, commons)?;
                }
                News::Order(Order::Stop { hangs }) => self.dismiss(hangs),
                News::Order(Order::End(row)) => {
                    self.end_with(JobRun { code: row.code.or(Some(exit::FAILURE)), ..*row })
                }
                News::Order(_) => {}
                News::Lost { may_host } if may_rejoin => {
                    self.tell("the first node was lost; looking for it again", commons);
                    self.rejoining =
                        Some(Rejoining { restarts_used: self.restarts.used, may_host });
                    self.dismiss(false);
                    if self.working.is_none() {
                        self.rejoin(commons)?;
                    }
                }
                News::Lost { .. } => {
                    self.is_silent &= self.run.job.node_rank != Some(1);
                    self.end_with(blame::judge(vec![Finding::failure(
                        exit::FAILURE,
                        "node 0 was lost",
                    )]));
                }
                News::Failed(error) => {
                    self.is_silent = false;
                    self.end_with(blame::judge(vec![Finding::failure(error.exit_code, error)]));
                }
            }
        }
        Ok(())
    }

    fn rejoin(&mut self, commons: &mut Commons) -> Result<()> {
        self.run.attempt = self.so_far.attempts;
        self.begin(commons)
    }

    fn end_with(&mut self, row: JobRun) {
        self.verdict = Some(row);
        self.dismiss(false);
    }

    pub fn dismiss(&mut self, hangs: bool) {
        let Some(Working { attempt, .. }) = &mut self.working else { return };
        attempt.is_dismissed = true;
        if hangs { attempt.group.stop_hung() } else { attempt.group.stop(self.run.job.grace) }
    }

    /// For a signal that the host has got.
    pub fn stop(&mut self, signal: Signal) {
        self.link.iter().for_each(|link| link.say(&Word::Leaving(signal.to_string())));
        // Few programs save their work on SIGHUP.
        let passed = if signal == Signal::SIGHUP { Signal::SIGTERM } else { signal };
        match &self.working {
            Some(working) => working.attempt.group.stop_with(passed, self.run.job.grace),
            None => self.end_as_stopped(signal),
        }
    }

    fn end_as_stopped(&mut self, signal: Signal) {
        let mut row = JobRun::default();
        row.end(
            RunStatus::Stopped,
            exit::after_signal(signal as i32),
            format!("it was sent {signal}"),
        );
        (self.verdict, self.restart_at) = (Some(row), None);
    }

    pub fn has_ended(&self) -> bool {
        self.working.is_none() && self.verdict.is_some()
    }

    pub fn into_row(self) -> (Run<'a>, JobRun) {
        let (verdict, JobRun { job, point, gpus, log_dir, attempts, mut metrics, .. }) =
            (self.verdict.unwrap_or_default(), self.so_far);
        metrics.extend(verdict.metrics.clone());
        let (elapsed, attempts) =
            (self.since.elapsed().as_secs_f64(), attempts.max(verdict.attempts));
        (self.run, JobRun { job, point, gpus, log_dir, attempts, metrics, elapsed, ..verdict })
    }
}
