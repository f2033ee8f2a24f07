//! The loop that runs a plan: it starts runs, passes on their output and collects their ends.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollTimeout};
use nix::sys::signal::Signal;
use nix::sys::termios::{SetArg, tcgetattr, tcsetattr};

use super::live::{Commons, KEEPER, LINK, Live, REPORTS, Working, cannot_watch};
use super::plan::schedule::{Outcome, Schedule};
use super::settings::Ready;
use super::worker::attempt::shared_stdin;
use super::worker::console::{Console, Stream};
use crate::model::{Error, Result};
use crate::os::interrupt;
use crate::results::{JobRun, RunStatus};
use crate::{child, device};

/// No event tells that a port has opened, or that another launch has let go of a GPU.
const PROBE: Duration = Duration::from_millis(50);

struct Supervisor<'a> {
    schedule: Schedule<'a>,
    live: BTreeMap<usize, Live<'a>>,
    commons: Commons,
    next_probe: Instant,
    has_told_of_gpus: bool,
    /// Another node gives the summary.
    is_silent: bool,
}

pub fn run(schedule: Schedule<'_>, stop_signals: &[i32]) -> Result<Outcome> {
    device::stop_idle_workers()?;
    child::prepare().map_err(cannot_watch)?;
    let signals = stop_signals.iter().filter_map(|number| Signal::try_from(*number).ok());
    let _caught =
        signals.chain([Signal::SIGQUIT]).map(interrupt::also).collect::<Result<Vec<_>>>()?;
    let (watch, folders, promised_ports, stdin_holder, stopping) = Default::default();
    let commons = Commons {
        events: Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC).map_err(cannot_watch)?,
        console: Console::new(),
        buffer: vec![0; 1 << 16],
        shows_names: schedule.has_several_runs(),
        sweep: schedule.ledger.sweep.clone(),
        watch,
        folders,
        promised_ports,
        stdin_holder,
        stopping,
    };
    let (live, has_told_of_gpus, is_silent) = Default::default();
    let mut supervisor = Supervisor {
        schedule,
        live,
        commons,
        next_probe: Instant::now(),
        has_told_of_gpus,
        is_silent,
    };
    let mode = shared_stdin().and_then(|stdin| tcgetattr(stdin).ok());
    let cut_short = supervisor.run_all().err();
    let signal = cut_short.as_ref().and_then(|_| supervisor.stop_all());
    // A debugger that is killed at its prompt leaves the terminal raw.
    if let Some((stdin, mode)) = shared_stdin().zip(mode) {
        _ = tcsetattr(stdin, SetArg::TCSANOW, &mode);
    }
    let Supervisor { schedule, commons: Commons { mut console, .. }, is_silent, .. } = supervisor;
    let outcome = schedule.into_outcome();
    if !is_silent {
        summarise(&outcome.rows, &mut console);
    }
    signal.into_iter().for_each(interrupt::restore);
    let unwritten = console.fault().map(|errno| Error::io("write the workers' output", errno));
    Ok(Outcome { cut_short: cut_short.or(unwritten), is_silent, ..outcome })
}

fn summarise(rows: &[JobRun], console: &mut Console) {
    // As in a shell, a reader such as `head` that has seen enough is not worth a word.
    let is_closed = console.is_closed(Stream::Out);
    let is_told = |row: &&JobRun| match row.status {
        RunStatus::Ok | RunStatus::Planned | RunStatus::Stopped => false,
        _ => !is_closed || row.signal != Some(libc::SIGPIPE),
    };
    rows.iter().filter(is_told).for_each(|row| console.notice(&row.to_string()));
}

fn is_serving(live: &Live<'_>) -> bool {
    live.working.as_ref().is_some_and(|it| it.attempt.is_ready && !it.attempt.is_dismissed)
}

impl Supervisor<'_> {
    fn run_all(&mut self) -> Result<()> {
        loop {
            interrupt::check()?;
            while let Some(run) = self.schedule.start_next()? {
                self.live.entry(run.id).or_insert(Live::new(run)).begin(&mut self.commons)?;
                self.collect_ends()?;
                interrupt::check()?;
            }
            for live in self.live.values_mut().filter(|live| is_serving(live)) {
                if self.schedule.have_dependents_ended(live.run.place) {
                    live.dismiss(false);
                }
            }
            if self.live.values().all(is_serving) {
                if !self.schedule.pool.is_blocked {
                    return self.schedule.check_not_stuck();
                } else if !std::mem::replace(&mut self.has_told_of_gpus, true) {
                    self.commons.console.notice("waiting for GPUs that another launch has claimed");
                }
            }
            while !(self.handle_events()? | self.probe()) {}
        }
    }

    fn deadline(&self) -> Option<Instant> {
        let has_port = |live: &Live<'_>| {
            matches!(live.run.job.ready, Some(Ready::Port(_))) && !is_serving(live)
        };
        let is_probing = self.schedule.pool.is_blocked || self.live.values().any(has_port);
        let own = self.live.values().filter_map(Live::deadline).min();
        let own =
            own.and_then(|at| Instant::now().checked_add(at.saturating_sub(child::awake_time())));
        own.into_iter()
            .chain((is_probing && self.commons.stopping.is_none()).then_some(self.next_probe))
            .min()
    }

    /// Waits for events and handles them. Says whether a run has ended.
    fn handle_events(&mut self) -> Result<bool> {
        interrupt::wait_readable(&[self.commons.events.0.as_fd()], self.deadline())?;
        let (commons, mut events) = (&mut self.commons, [EpollEvent::empty(); 64]);
        let count = commons.events.wait(&mut events, EpollTimeout::ZERO).map_err(cannot_watch)?;
        for token in events[..count].iter().map(EpollEvent::data) {
            match (self.live.get_mut(&((token >> 32) as usize)), token as u32) {
                (_, REPORTS) => {
                    for (id, rank) in commons.watch.as_mut().map_or(Vec::new(), |it| it.take_news())
                    {
                        let working = self.live.get_mut(&id).and_then(|live| live.working.as_mut());
                        working.into_iter().for_each(|it| {
                            it.attempt.read_report(rank, false, &mut commons.console)
                        });
                    }
                }
                (Some(live), KEEPER) => {
                    let was_ready = live.hear_keeper(commons)?;
                    was_ready.then(|| self.schedule.set_ready(&live.run, false));
                }
                (Some(live), LINK) => live.hear_link(commons)?,
                (Some(Live { working: Some(Working { attempt, .. }), .. }), place @ ..REPORTS) => {
                    attempt.pump(place as usize, false, &mut commons.console, &mut commons.buffer);
                }
                _ => {}
            }
        }
        self.live.values_mut().try_for_each(|live| live.wake(commons))?;
        self.collect_ends()
    }

    fn collect_ends(&mut self) -> Result<bool> {
        let mut has_ended = false;
        for (_, live) in self.live.extract_if(.., |_, live| live.has_ended()) {
            (has_ended, self.is_silent) = (true, live.is_silent);
            let (run, row) = live.into_row();
            self.schedule.finish(run, row)?;
        }
        Ok(has_ended)
    }

    /// Says whether a server has just become ready, or it is time to ask for GPUs again.
    fn probe(&mut self) -> bool {
        let may_probe = Instant::now() >= self.next_probe;
        let mut found = may_probe && self.schedule.pool.is_blocked;
        for Live { run, working, .. } in self.live.values_mut() {
            if let (Some(condition), Some(Working { attempt, .. })) = (&run.job.ready, working)
                && !attempt.is_ready
                && (may_probe || matches!(condition, Ready::Log(_)))
                && attempt.meets(condition)
            {
                (attempt.is_ready, found) = (true, true);
                self.schedule.set_ready(run, true);
            }
        }
        if may_probe {
            self.next_probe = Instant::now() + PROBE;
        }
        found
    }

    /// Stops every run, and shows what it prints meanwhile. Returns the signal that it has taken.
    fn stop_all(&mut self) -> Option<Signal> {
        let mut signal = interrupt::take();
        let passed = *self.commons.stopping.insert(signal.unwrap_or(Signal::SIGTERM));
        self.live.values_mut().for_each(|live| live.stop(passed));
        self.commons.console.is_hurried = true;
        self.commons.console.flush(Stream::Out);
        _ = self.collect_ends();
        if signal == Some(Signal::SIGINT) && !self.live.is_empty() {
            self.commons.console.notice("stopping the workers; Ctrl-C again kills them");
        }
        while self.live.values().any(|live| live.working.is_some()) {
            if self.handle_events().is_ok() {
                continue;
            }
            let next = interrupt::take();
            signal = signal.or(next);
            let groups = self.live.values_mut().flat_map(|live| &mut live.working);
            for group in groups.map(|working| &mut working.attempt.group) {
                if next == Some(Signal::SIGINT) {
                    group.stop(Duration::ZERO);
                } else if next.is_none() {
                    group.finish();
                }
            }
            if next.is_none() {
                break;
            }
        }
        signal
    }
}
