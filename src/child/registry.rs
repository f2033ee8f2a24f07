//! The host's list of its keepers. It reaps them, relays signals to them, cleans up after one
//! that was killed, and stops them all when the host exits.

use std::collections::{HashMap, HashSet};
use std::io;
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, IntoRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use libc::{SIGCHLD, SIGTSTP, SIGUSR1, SIGUSR2};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::prctl::set_child_subreaper;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, kill, raise, sigaction};
use nix::sys::socket::{MsgFlags, send};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use signal_hook::iterator::{Handle, Signals};

use super::exec::{KEEPER_ROLE, own_binary};
use super::protocol::{self, Charter, Order, Role, Rules};
use super::tree;
use crate::os::interrupt;

static REGISTRY: Mutex<Option<Registry>> = Mutex::new(None);
/// The lifeline is one socket pair for all keepers, so that a signal handler can reach them.
static HOST_END: OnceLock<UnixStream> = OnceLock::new();
static KEEPERS_END: AtomicI32 = AtomicI32::new(-1);
/// How long Ctrl-Z has kept the host stopped, and since when it does now.
static SUSPENDED: Mutex<(Duration, Option<Duration>)> = Mutex::new((Duration::ZERO, None));

/// A clock that stands still under Ctrl-Z, as the jobs do.
pub fn awake_time() -> Duration {
    let (total, since) = *lock(&SUSPENDED);
    since.unwrap_or_else(protocol::monotonic) - total
}

/// The host's connection to one keeper.
pub struct Link {
    pub socket: UnixStream,
    /// Held while writing, to keep messages whole and in order.
    writing: Mutex<()>,
    keeper: Pid,
    role: Role,
}

impl Link {
    pub fn order(&self, order: &Order) {
        let _writing = lock(&self.writing);
        // A keeper that has exited needs no orders.
        let _ = protocol::send(&self.socket, order, &[]);
    }
}

struct Registry {
    keepers: HashMap<Pid, Arc<Link>>,
    /// Children that we did not start, such as a shell's `>(tee log)`, or may not signal.
    spared: HashSet<Pid>,
    file_limit: u64,
    signals: Handle,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a keeper, and lets `launch` send it its programs before any order can get through.
pub fn start_keeper(
    rules: Rules,
    programs: usize,
    (locks, scratch): (&[BorrowedFd<'_>], Option<PathBuf>),
    launch: impl FnOnce(&UnixStream) -> io::Result<()>,
) -> io::Result<Arc<Link>> {
    let mut guard = lock(&REGISTRY);
    let registry = Registry::get_or_start(&mut guard)?;
    if rules.role == Role::Job {
        for signal in [SIGUSR1, SIGUSR2, SIGTSTP].into_iter().filter(|it| !interrupt::stops(*it)) {
            registry.signals.add_signal(signal)?;
        }
    }
    let (socket, keepers) = UnixStream::pair()?;
    let charter = Charter { rules, programs, file_limit: registry.file_limit, scratch };
    let fds = [KEEPERS_END.load(SeqCst)].into_iter().chain(locks.iter().map(AsRawFd::as_raw_fd));
    protocol::send(&socket, &charter, &Vec::from_iter(fds.take(protocol::MAX_DESCRIPTORS)))?;
    // Until it has left our process group, a signal meant for us must not end it.
    let spawn = || own_binary(KEEPER_ROLE).stdin(OwnedFd::from(keepers)).spawn();
    let keeper = interrupt::with_blocked(SigSet::all(), spawn)?.id();
    let keeper = Pid::from_raw(keeper as i32);
    let link = Arc::new(Link { socket, writing: Mutex::new(()), keeper, role: rules.role });
    registry.keepers.insert(keeper, link.clone());

    let writing = lock(&link.writing);
    drop(guard);
    launch(&link.socket).inspect_err(|_| drop(link.socket.shutdown(Shutdown::Write)))?;
    drop(writing);
    Ok(link)
}

/// Lets the host open as many files as it may: a job takes up to six for each worker.
pub fn prepare() -> io::Result<()> {
    Registry::get_or_start(&mut lock(&REGISTRY)).map(drop)
}

/// Reaps a keeper that is exiting, unless that has been done.
pub fn reap(link: &Arc<Link>) {
    if let Some(registry) = &mut *lock(&REGISTRY)
        && registry.keepers.get(&link.keeper).is_some_and(|known| Arc::ptr_eq(known, link))
    {
        registry.reap(link.keeper, None);
    }
}

impl Registry {
    fn get_or_start(slot: &mut Option<Self>) -> io::Result<&mut Self> {
        match slot {
            Some(registry) => Ok(registry),
            None => Ok(slot.insert(Self::start()?)),
        }
    }

    fn start() -> io::Result<Self> {
        set_child_subreaper(true)?;
        let file_limit = raise_file_limit()?;
        let (host_end, keepers_end) = UnixStream::pair()?;
        let signals = start_relay()?;
        let _ = HOST_END.set(host_end);
        KEEPERS_END.store(keepers_end.into_raw_fd(), SeqCst);
        interrupt::on_abort(kill_all);
        // SAFETY: `stop_all` lives as long as the process. This covers Lua's `os.exit` too.
        unsafe { libc::atexit(stop_all) };
        let spared = tree::children(Pid::this()).into_iter().collect();
        Ok(Self { keepers: HashMap::new(), spared, file_limit, signals })
    }

    fn reap(&mut self, keeper: Pid, flags: Option<WaitPidFlag>) {
        let status = protocol::retry(|| waitpid(keeper, flags));
        if status == Ok(WaitStatus::StillAlive) {
            return;
        }
        self.keepers.remove(&keeper);
        if status != Ok(WaitStatus::Exited(keeper, 0)) {
            self.kill_strays();
        }
    }

    fn reap_all(&mut self, flags: Option<WaitPidFlag>) {
        for keeper in self.keepers.keys().copied().collect::<Vec<_>>() {
            self.reap(keeper, flags);
        }
    }

    /// What a dead keeper kept falls to the host, one generation at a time.
    fn kill_strays(&mut self) {
        loop {
            let mut strays = tree::children(Pid::this());
            strays.retain(|pid| !self.keepers.contains_key(pid) && !self.spared.contains(pid));
            if strays.is_empty() {
                return;
            }
            let (killed, denied): (Vec<_>, _) =
                strays.into_iter().partition(|&pid| kill(pid, Signal::SIGKILL).is_ok());
            self.spared.extend(denied);
            for pid in killed {
                let _ = protocol::retry(|| waitpid(pid, None));
            }
        }
    }

    fn relay(&mut self, signal: i32) {
        let order = match signal {
            SIGCHLD => return self.reap_all(Some(WaitPidFlag::WNOHANG)),
            SIGTSTP => Order::Suspend,
            _ => Order::Relay(signal),
        };
        self.order_jobs(&order);
        if signal == SIGTSTP {
            // Unlike SIGSTOP, this is dropped if there is no shell to resume us, as under `ssh -t`.
            let since = protocol::monotonic();
            lock(&SUSPENDED).1 = Some(since);
            let _ = with_plain_ctrl_z(|| raise(Signal::SIGTSTP));
            let total = lock(&SUSPENDED).0 + (protocol::monotonic() - since);
            *lock(&SUSPENDED) = (total, None);
            self.order_jobs(&Order::Resume);
        }
    }

    fn order_jobs(&self, order: &Order) {
        for link in self.keepers.values().filter(|link| link.role == Role::Job) {
            link.order(order);
        }
    }
}

/// While `work` runs, SIGTSTP stops this process at once, and is not relayed to the jobs.
pub fn with_plain_ctrl_z<T>(work: impl FnOnce() -> T) -> T {
    let plain = SigAction::new(SigHandler::SigDfl, SaFlags::empty(), SigSet::empty());
    // SAFETY: the default action runs no code.
    let previous = unsafe { sigaction(Signal::SIGTSTP, &plain) };
    let value = work();
    // If two threads overlap here, the one that found the relay's handler must have the last word.
    if let Some(previous) = previous.ok().filter(|it| !matches!(it.handler(), SigHandler::SigDfl)) {
        // SAFETY: this puts back the action that was there.
        let _ = unsafe { sigaction(Signal::SIGTSTP, &previous) };
    }
    value
}

/// A thread relays signals, because the script may be busy with anything.
fn start_relay() -> io::Result<Handle> {
    let mut signals = Signals::new([SIGCHLD])?;
    let handle = signals.handle();
    let relay = move || {
        for signal in signals.forever() {
            if let Some(registry) = &mut *lock(&REGISTRY) {
                registry.relay(signal);
            }
        }
    };
    // These must interrupt the script's own waits, so they must not be handled on this thread.
    let blocked = SigSet::from_iter(interrupt::SIGNALS) | Signal::SIGQUIT;
    interrupt::with_blocked(blocked, || std::thread::Builder::new().spawn(relay)).map(|_| handle)
}

/// Runs at exit: takes every group down its ladder, and returns when they are gone.
extern "C" fn stop_all() {
    let mut guard = lock(&REGISTRY);
    let (Some(registry), Some(lifeline)) = (&mut *guard, HOST_END.get()) else { return };
    for link in registry.keepers.values() {
        let _ = link.socket.shutdown(Shutdown::Write);
    }
    close_keepers_end();
    interrupt::clear();
    let mut remind_at = Some(Instant::now() + Duration::from_secs(1));
    loop {
        match interrupt::wait_readable(&[lifeline.as_fd()], remind_at) {
            Ok(true) => break,
            Ok(false) => {
                notice!("waiting for child processes to stop; Ctrl-C kills them");
                remind_at = None;
            }
            Err(_) => match interrupt::take() {
                Some(Signal::SIGINT) => kill_all(),
                Some(_) => {}
                None => break,
            },
        }
    }
    registry.reap_all(None);
    // No other thread may start a keeper now.
    std::mem::forget(guard);
}

/// Makes every keeper skip the grace period, and gives them a moment. It is async-signal-safe.
fn kill_all() {
    let Some(lifeline) = HOST_END.get() else { return };
    let _ = send(lifeline.as_raw_fd(), &[1], MsgFlags::MSG_NOSIGNAL);
    close_keepers_end();
    let mut closed = [PollFd::new(lifeline.as_fd(), PollFlags::POLLIN)];
    let _ = protocol::retry(|| poll(&mut closed, 2000u16));
}

/// After this, the lifeline's host end becomes readable when the last keeper has exited.
fn close_keepers_end() {
    // SAFETY: the swap hands the descriptor out once, and closing -1 does nothing.
    unsafe { libc::close(KEEPERS_END.swap(-1, SeqCst)) };
}

/// Lets this process open as many files as it may. Returns the limit that its children are to get.
pub fn raise_file_limit() -> io::Result<u64> {
    static INHERITED: LazyLock<nix::Result<u64>> = LazyLock::new(|| {
        let (inherited, most) = getrlimit(Resource::RLIMIT_NOFILE)?;
        let _ = setrlimit(Resource::RLIMIT_NOFILE, most, most);
        Ok(inherited)
    });
    Ok((*INHERITED)?)
}
