//! The keeper process. It starts a group of programs and, as a subreaper, stays the ancestor of
//! all that they start. It exits once they are all gone, and ends them if the host goes first.

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::signal::{SigSet, Signal, kill};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::socket::{MsgFlags, recv};
use nix::unistd::{Pid, getpgrp, setpgid, setsid};

use super::asking::Asking;
use super::protocol::{
    self, Casualties, Cause, Charter, End, Ending, Order, Refusal, Report, Role, Rules, monotonic,
};
use super::recipients::Process;
use super::{exec, tree};

/// How long to wait for a process that SIGKILL does not end, such as one stuck in a driver.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long Python gets to write its stacks, and what a job leaves behind to end by itself.
const TO_SHOW_STACKS: Duration = Duration::from_millis(200);
const TO_SETTLE: Duration = Duration::from_secs(2);
const THIS: Pid = Pid::from_raw(0);

#[derive(PartialEq)]
enum Phase {
    Running,
    /// The programs hang, and have been asked for their stacks.
    Inspecting,
    /// The programs have succeeded, and some of their children are still running.
    Settling,
    Asking(Asking),
    Terminating,
    Killing,
}

struct Keeper {
    rules: Rules,
    /// The connection to the host, or `None` once the host has gone.
    host: Option<UnixStream>,
    /// A socket that all keepers share. A byte on it means that the grace period is off.
    lifeline: Option<OwnedFd>,
    signals: SignalFd,
    /// The programs that have not been reaped, and their places in `ends`.
    running: HashMap<Pid, usize>,
    ends: Vec<Option<End>>,
    cause: Option<Cause>,
    phase: Phase,
    /// When the phase ends.
    deadline: Option<Instant>,
    suspended_since: Option<Instant>,
    terminated: HashSet<Pid>,
    relayed_at: Option<Duration>,
    casualties: Casualties,
}

pub fn main() -> io::Result<()> {
    SigSet::all().thread_block()?;
    set_child_subreaper(true)?;
    let host = protocol::stdin_socket()?;
    let (charter, held): (Charter, _) = protocol::receive(&host)?;
    let mut held = held.into_iter();
    let group = leave_host(charter.rules.role)?;
    let watched = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM]);
    let mut keeper = Keeper {
        rules: charter.rules,
        host: Some(host),
        lifeline: held.next(),
        signals: SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?,
        running: HashMap::new(),
        ends: Vec::new(),
        cause: None,
        phase: Phase::Running,
        deadline: charter.rules.timeout.map(|timeout| Instant::now() + timeout),
        suspended_since: None,
        terminated: HashSet::new(),
        relayed_at: None,
        casualties: Casualties::default(),
    };
    keeper.start_programs(&charter, group);
    while keeper.reap() && !keeper.has_given_up() {
        keeper.wait()?;
    }
    let survivors = match keeper.phase {
        Phase::Killing => tree::descendants(|_| true),
        _ => Vec::new(),
    };
    let survivors = survivors.iter().map(|survivor| survivor.pid.as_raw() as u32).collect();
    // The host may hand the locks on as soon as it has heard.
    drop(held);
    if keeper.host.is_none() {
        charter.scratch.into_iter().for_each(|folder| drop(std::fs::remove_dir_all(folder)));
        // With no grace period, nothing was expected to save its work.
        let sentences = keeper.casualties.sentences(|_| None);
        sentences.iter().filter(|_| !keeper.rules.grace.is_zero()).for_each(|it| notice!("{it}"));
    }
    keeper.report(Report::Gone { survivors, casualties: keeper.casualties.clone() });
    Ok(())
}

/// Gets out of reach of signals to the host's process group, and returns the programs' group.
fn leave_host(role: Role) -> nix::Result<Pid> {
    if role != Role::Foreground {
        return setsid().map(|_| THIS);
    }
    // A child can join the host's group only from within the host's session.
    let hosts = getpgrp();
    setpgid(THIS, THIS).map(|()| hosts)
}

impl Keeper {
    fn start_programs(&mut self, charter: &Charter, group: Pid) {
        let mut started = Ok(Vec::new());
        for program in 0..charter.programs {
            let Some(Ok((launch, fds))) = self.host.as_ref().map(protocol::receive) else {
                return self.lose_host();
            };
            let Ok(pids) = &mut started else { continue };
            match exec::start(launch, fds, group, charter.file_limit) {
                Ok(pid) => {
                    pids.push(pid.as_raw() as u32);
                    self.running.insert(pid, program);
                    self.ends.push(None);
                }
                Err(error) => {
                    let (errno, message) = (error.raw_os_error(), error.to_string());
                    started = Err(Refusal { program, errno, message });
                    self.stop(Cause::Stopped, self.rules.grace);
                }
            }
        }
        self.report(Report::Started(started));
    }

    /// Reaps what has ended, and says whether any descendant is left.
    fn reap(&mut self) -> bool {
        self.take_signals();
        loop {
            match self.reap_one(-1) {
                -1 => return false,
                0 => break,
                _ => {}
            }
        }
        let is_over = self.cause.is_some() && !self.rules.linger;
        match self.phase {
            Phase::Running if is_over => self.wind_up(),
            Phase::Running | Phase::Inspecting | Phase::Settling => {}
            Phase::Asking(ref mut asking) => {
                if asking.follow_up() && self.running.is_empty() {
                    self.phase = Phase::Terminating;
                    self.terminate_new();
                }
            }
            // A process that was forked while we sent signals is found when its parent has gone.
            Phase::Terminating => self.terminate_new(),
            Phase::Killing => signal_all(Signal::SIGKILL),
        }
        true
    }

    /// A program has failed, or all have succeeded.
    fn wind_up(&mut self) {
        if self.cause == Some(Cause::Succeeded) && self.rules.role == Role::Job {
            let deadline = Instant::now() + TO_SETTLE.min(self.rules.grace);
            (self.phase, self.deadline) = (Phase::Settling, Some(deadline));
            return;
        } else if !self.running.is_empty() {
            self.report(Report::Failing(Vec::new()));
        }
        self.stop(Cause::Stopped, self.rules.grace);
    }

    fn inspect(&mut self, cause: Cause) {
        if self.phase != Phase::Running || self.rules.linger || self.running.is_empty() {
            return self.stop(cause, self.rules.grace);
        }
        let mut states = vec![None; self.ends.len()];
        for (pid, program) in &self.running {
            let leads = Process::of(*pid).map(|process| process.leads(Signal::SIGTERM));
            states[*program] = leads.and_then(|leads| Some(leads.last()?.state().into()));
        }
        self.cause.get_or_insert(cause);
        self.report(Report::Failing(states));
        // A process with no handler ignores it.
        self.relay(Signal::SIGURG);
        (self.phase, self.deadline) = (Phase::Inspecting, Some(Instant::now() + TO_SHOW_STACKS));
    }

    fn relay(&self, signal: Signal) {
        for &pid in self.running.keys() {
            match &Process::of(pid).map_or(Vec::new(), |process| process.listeners(signal))[..] {
                [] => _ = kill(pid, signal),
                listeners => listeners.iter().for_each(|it| _ = it.pinned.signal(signal)),
            }
        }
    }

    fn take_signals(&mut self) {
        while let Ok(Some(signal)) = self.signals.read_signal() {
            match signal.ssi_signo as i32 {
                libc::SIGTERM => self.stop(Cause::Stopped, self.rules.grace),
                // Of several that have ended, SIGCHLD names the first and `waitpid` the eldest.
                _ => _ = self.reap_one(signal.ssi_pid as i32),
            }
        }
    }

    /// Takes and returns what `waitpid` does.
    fn reap_one(&mut self, which: i32) -> i32 {
        let mut status = 0;
        // SAFETY: `status` outlives the call. nix's own fails on a real-time signal's status.
        let pid = unsafe { libc::waitpid(which, &mut status, libc::WNOHANG) };
        if pid > 0 {
            self.record(Pid::from_raw(pid), status);
        }
        pid
    }

    fn record(&mut self, pid: Pid, status: i32) {
        self.terminated.remove(&pid);
        let Some(program) = self.running.remove(&pid) else { return };
        let is_foreign = [libc::SIGKILL, libc::SIGSEGV, libc::SIGBUS].contains(&(status & 0x7f));
        let is_own = match self.phase {
            Phase::Running | Phase::Inspecting => true,
            Phase::Killing => false,
            _ => is_foreign,
        };
        self.ends[program] = Some(End { status, at: monotonic(), is_own });
        if status != 0 {
            self.cause.get_or_insert(Cause::Failed(program));
        }
        if self.running.is_empty() {
            if self.phase == Phase::Running {
                self.deadline = None;
            }
            self.report_ending();
        }
    }

    fn has_given_up(&mut self) -> bool {
        let given_up = self.phase == Phase::Killing && self.time_left() == Some(Duration::ZERO);
        if given_up && !self.running.is_empty() {
            self.report_ending();
        }
        given_up
    }

    /// Sleeps until something happens, and acts on it. Signals are left to `reap`.
    fn wait(&mut self) -> io::Result<()> {
        let sources = [
            Some(self.signals.as_fd()),
            self.host.as_ref().map(AsFd::as_fd),
            self.lifeline.as_ref().map(AsFd::as_fd),
        ];
        let mut fds: Vec<_> =
            sources.iter().flatten().map(|&fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
        let look = if let Phase::Asking(asking) = &self.phase { asking.next_look() } else { None };
        let patience = || self.time_left().into_iter().chain(look).min();
        protocol::retry(|| ppoll(&mut fds, patience().map(Into::into), None))?;
        let mut ready = fds.iter().map(|fd| fd.any() == Some(true));
        let [_, order, lifeline] =
            sources.map(|source| source.is_some() && ready.next() == Some(true));

        if order {
            self.obey();
        }
        if let Some(lifeline) = self.lifeline.take_if(|_| lifeline)
            && recv(lifeline.as_raw_fd(), &mut [0], MsgFlags::MSG_PEEK) == Ok(1)
        {
            self.stop(Cause::Stopped, Duration::ZERO);
            // The host learns that we have exited from the lifeline's closing.
            std::mem::forget(lifeline);
        }
        if self.time_left() == Some(Duration::ZERO) {
            match self.phase {
                Phase::Running => self.inspect(Cause::TimedOut),
                Phase::Inspecting | Phase::Settling => self.stop(Cause::Stopped, self.rules.grace),
                Phase::Asking(_) | Phase::Terminating => self.stop(Cause::Stopped, Duration::ZERO),
                Phase::Killing => {}
            }
        }
        Ok(())
    }

    fn time_left(&self) -> Option<Duration> {
        let deadline = self.deadline.filter(|_| self.suspended_since.is_none())?;
        Some(deadline.saturating_duration_since(Instant::now()))
    }

    fn obey(&mut self) {
        let Some(Ok((order, _))) = self.host.as_ref().map(protocol::receive) else {
            return self.lose_host();
        };
        match order {
            Order::Signal(number) => {
                for &pid in self.running.keys() {
                    let _ = Signal::try_from(number).and_then(|signal| kill(pid, signal));
                }
            }
            Order::Relay(number) => {
                self.relayed_at = Some(monotonic());
                Signal::try_from(number).into_iter().for_each(|signal| self.relay(signal));
            }
            Order::Stop { grace, signal } => {
                let signal = Signal::try_from(signal).unwrap_or(Signal::SIGTERM);
                self.stop_with(signal, Cause::Stopped, grace);
            }
            Order::StopHung => self.inspect(Cause::Hung),
            Order::Suspend => {
                // The kernel drops SIGTSTP for a process that has no terminal to be resumed from.
                signal_all(Signal::SIGSTOP);
                self.suspended_since.get_or_insert_with(Instant::now);
            }
            Order::Resume => self.resume(),
        }
    }

    fn resume(&mut self) {
        if let Some(since) = self.suspended_since.take() {
            self.deadline = self.deadline.map(|deadline| deadline + since.elapsed());
            signal_all(Signal::SIGCONT);
        }
    }

    fn lose_host(&mut self) {
        self.host = None;
        self.stop(Cause::Stopped, self.rules.grace);
    }

    fn stop(&mut self, cause: Cause, grace: Duration) {
        self.stop_with(Signal::SIGTERM, cause, grace);
    }

    /// The one ladder: `signal` to the programs, SIGTERM to the rest once those have ended, and
    /// SIGKILL after the grace period. A later call can only shorten it.
    fn stop_with(&mut self, signal: Signal, cause: Cause, grace: Duration) {
        self.cause.get_or_insert(cause);
        self.resume();
        let end_of_grace = Some(Instant::now() + grace);
        if self.phase == Phase::Settling {
            self.casualties.left_behind = self.census();
        }
        match self.phase {
            Phase::Killing => {}
            _ if grace.is_zero() => {
                (self.phase, self.deadline) = (Phase::Killing, Some(Instant::now() + PATIENCE));
                self.casualties.killed = self.census();
                signal_all(Signal::SIGKILL);
            }
            Phase::Asking(_) | Phase::Terminating => {
                self.deadline = self.deadline.min(end_of_grace);
            }
            _ if self.rules.role == Role::Job && !self.running.is_empty() => {
                (self.phase, self.deadline) = (
                    Phase::Asking(Asking::begin(self.running.keys().copied(), signal)),
                    end_of_grace,
                );
            }
            _ => {
                (self.phase, self.deadline) = (Phase::Terminating, end_of_grace);
                self.terminate_new();
            }
        }
    }

    /// All that is running, if it is a user's.
    fn census(&self) -> Vec<(u32, String)> {
        let all = tree::descendants(|_| self.rules.role == Role::Job).into_iter();
        let named = |it: Process| (it.pinned.pid.as_raw() as u32, it.name().into());
        all.filter_map(|process| Process::of(process.pid)).map(named).collect()
    }

    /// Each process gets one SIGTERM: a second would cut many a handler short. A user's process
    /// keeps its helpers, which fall to us when it has ended.
    fn terminate_new(&mut self) {
        let is_new = |child: &Pid| !self.terminated.contains(child);
        let processes = match self.rules.role {
            Role::Job => (tree::children(Pid::this()).into_iter().filter(is_new))
                .flat_map(|child| {
                    Process::of(child).map_or(Vec::new(), |it| it.leads(Signal::SIGTERM))
                })
                .map(|lead| lead.pinned)
                .collect(),
            _ => tree::descendants(is_new),
        };
        for process in processes {
            if self.terminated.insert(process.pid) {
                // A stopped process acts on SIGTERM only when it runs again.
                let _ = process.signal(Signal::SIGTERM).and(process.signal(Signal::SIGCONT));
            }
        }
    }

    fn report_ending(&mut self) {
        let cause = *self.cause.get_or_insert(Cause::Succeeded);
        self.report(Report::Ended(Ending {
            cause,
            ends: self.ends.clone(),
            relayed_at: self.relayed_at,
        }));
    }

    fn report(&self, report: Report) {
        if let Some(host) = &self.host {
            // If the host has gone, the next read says so.
            let _ = protocol::send(host, &report, &[]);
        }
    }
}

fn signal_all(signal: Signal) {
    for process in tree::descendants(|_| true) {
        let _ = process.signal(signal);
    }
}
