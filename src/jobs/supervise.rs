//! The loop that runs a plan: it starts runs, passes on their output and collects their ends.

use std::collections::{BTreeMap, HashSet};
use std::os::fd::{AsFd, BorrowedFd};
use std::time::{Duration, Instant};

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use nix::sys::signal::Signal;

use super::attempt::{Attempt, Seat};
use super::console::{Console, Stream};
use super::environment::Run;
use super::job::Ready;
use super::outcome::{JobRun, Outcome, Status, run_name};
use super::schedule::Schedule;
use crate::model::{Error, Result};
use crate::os::interrupt;
use crate::{child, device};

/// No event tells that a port has opened.
const PORT_PROBE: Duration = Duration::from_millis(50);
/// An event's token is its run's id, and in the low half its log's place or `KEEPER`.
const KEEPER: u32 = u32::MAX;

struct Live<'a> {
    run: Run<'a>,
    attempt: Attempt,
    ports: Vec<u16>,
    since: Instant,
}

struct Supervisor<'a> {
    schedule: Schedule<'a>,
    live: BTreeMap<usize, Live<'a>>,
    promised_ports: HashSet<u16>,
    stdin_holder: Option<usize>,
    events: Epoll,
    console: Console,
    buffer: Vec<u8>,
    next_probe: Instant,
    is_stopping: bool,
}

pub fn run(schedule: Schedule<'_>, with_summary: bool) -> Result<Outcome> {
    device::stop_idle_workers()?;
    child::prepare().map_err(cannot_watch)?;
    let mut supervisor = Supervisor {
        schedule,
        live: BTreeMap::new(),
        promised_ports: HashSet::new(),
        stdin_holder: None,
        events: Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).map_err(cannot_watch)?,
        console: Console::new(),
        buffer: vec![0; 1 << 16],
        next_probe: Instant::now(),
        is_stopping: false,
    };
    if let Err(error) = supervisor.run_all() {
        supervisor.stop_all();
        return Err(error);
    }
    let Supervisor { schedule, mut console, .. } = supervisor;
    let outcome = schedule.into_outcome();
    if with_summary {
        summarise(&outcome.rows, &mut console);
    }
    match console.fault() {
        Some(errno) => Err(Error::io("write the workers' output", errno)),
        None => Ok(outcome),
    }
}

fn cannot_watch(cause: impl std::fmt::Display) -> Error {
    Error::io("watch the workers", cause)
}

fn summarise(rows: &[JobRun], console: &mut Console) {
    // As in a shell, a reader such as `head` that has seen enough is not worth a word.
    let is_closed = console.is_closed(Stream::Out);
    let is_quiet =
        |row: &JobRun| row.status == Status::Ok || is_closed && row.signal == Some(libc::SIGPIPE);
    for row in rows.iter().filter(|row| !is_quiet(row)) {
        console.notice(&row.to_string());
    }
}

impl<'a> Supervisor<'a> {
    fn run_all(&mut self) -> Result<()> {
        loop {
            while let Some(run) = self.schedule.start_next() {
                self.start(run, Instant::now())?;
            }
            self.dismiss_servers();
            if self.live.values().all(|live| live.attempt.is_ready && !live.attempt.is_dismissed) {
                return self.schedule.check_not_stuck().and(interrupt::check());
            }
            while !(self.handle_events()? | self.find_ready_servers()) {}
        }
    }

    fn start(&mut self, run: Run<'a>, since: Instant) -> Result<()> {
        interrupt::check()?;
        let rendezvous = run.rendezvous(|port| self.promised_ports.contains(&port))?;
        let workers = run.plan_workers(&rendezvous)?;
        let seat = Seat {
            first_speaker: token(run.id, 0),
            shows_name: self.schedule.has_several_runs(),
            has_stdin: self.stdin_holder.is_none() && run.job.ready.is_none(),
        };
        let attempt = match Attempt::start(&run, workers, &seat) {
            Ok(attempt) => attempt,
            Err(error) => {
                let mut row = row_for(&run, since);
                row.fail(error.exit_code, error);
                self.schedule.finish(run, row);
                return Ok(());
            }
        };
        let id = run.id;
        self.stdin_holder = self.stdin_holder.or(seat.has_stdin.then_some(id));
        self.promised_ports.extend(&rendezvous.ports);
        let live =
            self.live.entry(id).or_insert(Live { run, attempt, ports: rendezvous.ports, since });
        let watch = |fd: Option<BorrowedFd<'_>>, source| {
            let event = EpollEvent::new(EpollFlags::EPOLLIN, token(id, source));
            fd.map_or(Ok(()), |fd| self.events.add(fd, event)).map_err(cannot_watch)
        };
        watch(live.attempt.group.news(), KEEPER)?;
        (0..).zip(&live.attempt.logs).try_for_each(|(place, log)| watch(log.fd(), place))
    }

    /// Waits for events and handles them. Says whether an attempt has ended.
    fn handle_events(&mut self) -> Result<bool> {
        let is_probing = !self.is_stopping
            && self.live.values().any(|live| {
                !live.attempt.is_ready && matches!(live.run.job.ready, Some(Ready::Port(_)))
            });
        interrupt::wait_readable(&[self.events.0.as_fd()], is_probing.then_some(self.next_probe))?;
        let mut events = [EpollEvent::empty(); 64];
        let count = self.events.wait(&mut events, EpollTimeout::ZERO).map_err(cannot_watch)?;
        let mut ended = Vec::new();
        for token in events[..count].iter().map(EpollEvent::data) {
            let (id, source) = ((token >> 32) as usize, token as u32);
            let Some(Live { attempt, .. }) = self.live.get_mut(&id) else { continue };
            if source == KEEPER {
                attempt.group.hear();
                ended.extend(attempt.group.is_gone().then_some(id));
            } else if let Some(log) = attempt.logs.get_mut(source as usize) {
                log.pump(&mut self.console, &mut self.buffer);
            }
        }
        // All are taken out first, so that an error cannot leave one that will never be heard of.
        let ended: Vec<_> = ended.iter().filter_map(|id| self.live.remove(id)).collect();
        let has_ended = !ended.is_empty();
        ended.into_iter().try_for_each(|live| self.conclude(live))?;
        Ok(has_ended)
    }

    fn conclude(&mut self, Live { mut run, mut attempt, ports, since }: Live<'a>) -> Result<()> {
        for log in &mut attempt.logs {
            log.finish(&mut self.console, &mut self.buffer);
        }
        for port in &ports {
            self.promised_ports.remove(port);
        }
        self.stdin_holder.take_if(|holder| *holder == run.id);
        if attempt.is_ready {
            self.schedule.set_ready(&run, false);
        }
        if let survivors @ [_, ..] = attempt.group.survivors() {
            let error =
                error!(Io, "SIGKILL did not end processes {survivors:?}; they may hold GPUs");
            return Err(run.job.blame(error));
        }
        let mut row = row_for(&run, since);
        attempt.judge(&run, &mut row);
        let is_hopeless = self.is_stopping
            || run.job.only_attempt.is_some()
            || row.signal == Some(libc::SIGPIPE) && self.console.is_closed(Stream::Out);
        if row.status != Status::Failed || run.attempt == run.job.restarts || is_hopeless {
            self.schedule.finish(run, row);
            return Ok(());
        }
        drop(attempt);
        run.attempt += 1;
        let (name, reason) = (run_name(&row.job, &row.point), row.reason.unwrap_or_default());
        let restart = format!("restart {} of {}", run.attempt, run.job.restarts);
        self.console.notice(&format!("job '{name}': {reason}; {restart}"));
        self.start(run, since)
    }

    /// Says whether a server has just become ready.
    fn find_ready_servers(&mut self) -> bool {
        let may_probe = Instant::now() >= self.next_probe;
        let mut found = false;
        for Live { run, attempt, .. } in self.live.values_mut() {
            if let Some(condition) = &run.job.ready
                && !attempt.is_ready
                && (may_probe || matches!(condition, Ready::Log(_)))
                && attempt.meets(condition)
            {
                (attempt.is_ready, found) = (true, true);
                self.schedule.set_ready(run, true);
            }
        }
        if may_probe {
            self.next_probe = Instant::now() + PORT_PROBE;
        }
        found
    }

    fn dismiss_servers(&mut self) {
        for Live { run, attempt, .. } in self.live.values_mut() {
            if attempt.is_ready && !attempt.is_dismissed && self.schedule.is_unneeded(run) {
                attempt.is_dismissed = true;
                attempt.group.stop(run.job.grace);
            }
        }
    }

    /// Stops every run, with SIGTERM and then SIGKILL, and shows what it prints meanwhile.
    fn stop_all(&mut self) {
        let mut signal = interrupt::take();
        self.is_stopping = true;
        for live in self.live.values() {
            live.attempt.group.stop(live.run.job.grace);
        }
        self.console.is_hurried = true;
        self.console.flush(Stream::Out);
        if signal == Some(Signal::SIGINT) && !self.live.is_empty() {
            self.console.notice("stopping the workers; Ctrl-C again kills them");
        }
        while !self.live.is_empty() {
            if self.handle_events().is_ok() {
                continue;
            }
            let next = interrupt::take();
            signal = signal.or(next);
            if matches!(next, Some(Signal::SIGINT) | None) {
                self.live.values().for_each(|live| live.attempt.group.stop(Duration::ZERO));
            }
            if next.is_none() {
                std::mem::take(&mut self.live)
                    .values_mut()
                    .for_each(|live| live.attempt.group.finish());
            }
        }
        signal.into_iter().for_each(interrupt::restore);
    }
}

fn token(run: usize, source: u32) -> u64 {
    (run as u64) << 32 | u64::from(source)
}

fn row_for(run: &Run<'_>, since: Instant) -> JobRun {
    JobRun {
        attempts: run.attempt + 1,
        elapsed: since.elapsed().as_secs_f64(),
        gpus: run.gpus.iter().map(|gpu| gpu.entry.clone()).collect(),
        status: Status::Failed,
        ..JobRun::planned(run.job, run.point.clone())
    }
}
