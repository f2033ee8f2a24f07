//! Ctrl-C, SIGTERM and SIGHUP as a flag that long operations check and waits wake on.

use std::os::fd::{AsFd, BorrowedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, SigmaskHow, Signal, sigaction};

use crate::model::{Error, Result, exit};

pub const SIGNALS: [Signal; 3] = [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP];

static PENDING: AtomicI32 = AtomicI32::new(0);
/// A bit for each signal that `also` has added.
static ADDED: AtomicU64 = AtomicU64::new(0);
static WAKE: OnceLock<EventFd> = OnceLock::new();
static ON_SIGNAL: OnceLock<fn()> = OnceLock::new();
static ON_ABORT: OnceLock<fn()> = OnceLock::new();

/// Catches the signals, except those that the caller ignores, as `nohup` does.
pub fn install() -> Result<()> {
    let failed = |errno| Error::io("catch signals", errno);
    let wake = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK);
    let _ = WAKE.set(wake.map_err(failed)?);
    SIGNALS.into_iter().try_for_each(|signal| catch(signal).map(drop).map_err(failed))
}

/// Returns the action that was there.
fn catch(signal: Signal) -> nix::Result<SigAction> {
    // Without SA_RESTART, so that a script that waits in `io.read` stops too.
    let catch = SigAction::new(SigHandler::Handler(handle), SaFlags::empty(), SigSet::empty());
    // SAFETY: `handle` only uses atomics and async-signal-safe calls.
    let previous = unsafe { sigaction(signal, &catch) }?;
    if matches!(previous.handler(), SigHandler::SigIgn) {
        // SAFETY: this puts back an action that runs no code.
        unsafe { sigaction(signal, &previous) }?;
    }
    Ok(previous)
}

/// Starts a thread or a process, which inherits the mask.
pub fn with_blocked<T>(
    signals: SigSet,
    start: impl FnOnce() -> std::io::Result<T>,
) -> std::io::Result<T> {
    let previous = signals.thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    let started = start();
    previous.thread_set_mask()?;
    started
}

/// Until this is dropped, one more signal interrupts.
pub struct Also(Signal, SigAction);

pub fn also(signal: Signal) -> Result<Also> {
    ADDED.fetch_or(1 << signal as i32, SeqCst);
    Ok(Also(signal, catch(signal).map_err(|errno| Error::io("catch signals", errno))?))
}

impl Drop for Also {
    fn drop(&mut self) {
        ADDED.fetch_and(!(1 << self.0 as i32), SeqCst);
        // SAFETY: this puts back the action that was there.
        let _ = unsafe { sigaction(self.0, &self.1) };
    }
}

/// Whether `also` has made this signal one that interrupts.
pub fn stops(signal: i32) -> bool {
    ADDED.load(SeqCst) >> signal & 1 == 1
}

/// Names a function for the signal handler to call. It must be async-signal-safe.
pub fn on_signal(action: fn()) {
    let _ = ON_SIGNAL.set(action);
}

/// Names a function to call before a second Ctrl-C ends the process. It must be async-signal-safe.
pub fn on_abort(action: fn()) {
    let _ = ON_ABORT.set(action);
}

extern "C" fn handle(signal: i32) {
    if PENDING.swap(signal, SeqCst) == libc::SIGINT && signal == libc::SIGINT {
        // The first Ctrl-C did not get through, as in a long pattern match.
        if let Some(action) = ON_ABORT.get() {
            action();
        }
        // SAFETY: `_exit` is async-signal-safe.
        unsafe { libc::_exit(exit::after_signal(signal).into()) }
    }
    let errno = Errno::last_raw();
    announce();
    Errno::set_raw(errno);
}

fn announce() {
    if let Some(wake) = WAKE.get() {
        let _ = wake.write(1);
    }
    if let Some(action) = ON_SIGNAL.get() {
        action();
    }
}

pub fn pending() -> Option<Signal> {
    Signal::try_from(PENDING.load(SeqCst)).ok()
}

/// Forgets the pending signal, so that work can go on and the next Ctrl-C is a first one again.
pub fn clear() {
    take();
}

/// Clears the pending signal and returns it, for code that must wait while it cleans up.
pub fn take() -> Option<Signal> {
    let signal = Signal::try_from(PENDING.swap(0, SeqCst)).ok();
    drain_wake();
    signal
}

/// Makes a signal that was taken pending again.
pub fn restore(signal: Signal) {
    PENDING.store(signal as i32, SeqCst);
    announce();
}

fn drain_wake() {
    if let Some(wake) = WAKE.get() {
        let _ = wake.read();
    }
}

/// An `interrupted` error for as long as a signal is pending.
pub fn check() -> Result<()> {
    let Some(signal) = pending() else { return Ok(()) };
    let error = match signal {
        Signal::SIGINT => error!(Interrupted, "interrupted"),
        _ => error!(Interrupted, "stopped by {signal}"),
    };
    Err(error.exit_with(exit::after_signal(signal as i32)))
}

/// Waits until one of `fds` can be read, and says whether that happened before `deadline`.
pub fn wait_readable(fds: &[BorrowedFd<'_>], deadline: Option<Instant>) -> Result<bool> {
    let watched = fds.iter().copied().chain(WAKE.get().map(EventFd::as_fd));
    let mut watched: Vec<_> = watched.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
    loop {
        check()?;
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let outcome = ppoll(&mut watched, left.map(Into::into), None);
        check()?;
        match outcome {
            Ok(0) => return Ok(false),
            Ok(_) if watched[..fds.len()].iter().any(|fd| fd.any() != Some(false)) => {
                return Ok(true);
            }
            // A signal that was cleared before its handler had finished on another thread.
            Ok(_) => drain_wake(),
            Err(Errno::EINTR) => {}
            Err(errno) => return Err(Error::io("wait", errno)),
        }
    }
}

pub fn sleep(time: Duration) -> Result<()> {
    wait_readable(&[], Some(Instant::now() + time)).map(drop)
}
