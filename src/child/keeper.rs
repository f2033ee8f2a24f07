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

use super::protocol::{self, Cause, Charter, Ending, Order, Refusal, Report, Role, Rules};
use super::{exec, tree};

/// How long to wait for a process that SIGKILL does not end, such as one stuck in a driver.
const PATIENCE: Duration = Duration::from_secs(60);
const THIS: Pid = Pid::from_raw(0);

#[derive(PartialEq)]
enum Phase {
    Running,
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
    /// The programs that have not been reaped, and their places in `statuses`.
    running: HashMap<Pid, usize>,
    statuses: Vec<Option<i32>>,
    cause: Option<Cause>,
    phase: Phase,
    /// When the phase ends.
    deadline: Option<Instant>,
    suspended_since: Option<Instant>,
    terminated: HashSet<Pid>,
}

pub fn main() -> io::Result<()> {
    SigSet::all().thread_block()?;
    set_child_subreaper(true)?;
    let host = protocol::stdin_socket()?;
    let (charter, mut lifeline): (Charter, _) = protocol::receive(&host)?;
    let group = leave_host(charter.rules.role)?;
    let watched = SigSet::from_iter([Signal::SIGCHLD, Signal::SIGTERM]);
    let mut keeper = Keeper {
        rules: charter.rules,
        host: Some(host),
        lifeline: lifeline.pop(),
        signals: SignalFd::with_flags(&watched, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK)?,
        running: HashMap::new(),
        statuses: Vec::new(),
        cause: None,
        phase: Phase::Running,
        deadline: charter.rules.timeout.map(|timeout| Instant::now() + timeout),
        suspended_since: None,
        terminated: HashSet::new(),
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
    keeper.report(Report::Gone { survivors });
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
                    self.statuses.push(None);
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
            Phase::Running if is_over => self.stop(Cause::Stopped, self.rules.grace),
            Phase::Running => {}
            // A process that was forked while we sent signals is found when its parent has gone.
            Phase::Terminating => self.terminate_new(),
            Phase::Killing => signal_all(Signal::SIGKILL),
        }
        true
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
        self.statuses[program] = Some(status);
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
        protocol::retry(|| ppoll(&mut fds, self.time_left().map(Into::into), None))?;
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
                Phase::Running => self.stop(Cause::TimedOut, self.rules.grace),
                Phase::Terminating => self.stop(Cause::Stopped, Duration::ZERO),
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
            Order::Stop { grace } => self.stop(Cause::Stopped, grace),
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

    /// The one ladder: SIGTERM, the grace period, SIGKILL. A later call can only shorten it.
    fn stop(&mut self, cause: Cause, grace: Duration) {
        self.cause.get_or_insert(cause);
        self.resume();
        let end_of_grace = Some(Instant::now() + grace);
        match self.phase {
            Phase::Killing => {}
            _ if grace.is_zero() => {
                (self.phase, self.deadline) = (Phase::Killing, Some(Instant::now() + PATIENCE));
                signal_all(Signal::SIGKILL);
            }
            Phase::Running => {
                (self.phase, self.deadline) = (Phase::Terminating, end_of_grace);
                self.terminate_new();
            }
            Phase::Terminating => self.deadline = self.deadline.min(end_of_grace),
        }
    }

    /// Each process gets one SIGTERM: a second would cut many a handler short.
    fn terminate_new(&mut self) {
        for process in tree::descendants(|child| !self.terminated.contains(child)) {
            if self.terminated.insert(process.pid) {
                // A stopped process acts on SIGTERM only when it runs again.
                let _ = process.signal(Signal::SIGTERM).and(process.signal(Signal::SIGCONT));
            }
        }
    }

    fn report_ending(&mut self) {
        let cause = *self.cause.get_or_insert(Cause::Succeeded);
        self.report(Report::Ended(Ending { cause, statuses: self.statuses.clone() }));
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
