//! The host's end of the socket to one worker, and that worker's life.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde::de::DeserializeOwned;

use super::protocol::{self, Reply, Request};
use super::watch;
use crate::child::{self, Child, Streams};
use crate::model::{Error, Overrun, Result};
use crate::os::interrupt;
use crate::os::reads::{self, Source};
use std::process::Command;

pub const WORKER_ROLE: &str = "__device";

/// How long Ctrl-C lets a worker finish its answer, which keeps its buffers alive for the REPL.
const INTERRUPT_GRACE: Duration = Duration::from_millis(250);
/// How long a worker has to exit by itself. A profiler writes its report in that time.
const EXIT_GRACE: Duration = Duration::from_secs(60);
/// Python may import and compile for this many launch timeouts.
const COMPILING_FACTOR: u32 = 30;
/// A blocked write looks at the deadline and at Ctrl-C this often.
const WRITE_PATIENCE: Duration = Duration::from_millis(50);

static IN_PROCESS: OnceLock<fn(UnixStream)> = OnceLock::new();
static DISCARDS_OUTPUT: AtomicBool = AtomicBool::new(false);

/// What kernels print is lost, in the workers that start from now on.
pub fn discard_kernel_output() {
    DISCARDS_OUTPUT.store(true, Ordering::Relaxed);
}

/// From now on, workers are threads that run `serve`.
pub fn serve_workers_in_process(serve: fn(UnixStream)) {
    let _ = IN_PROCESS.set(serve);
}

pub fn is_in_process() -> bool {
    IN_PROCESS.get().is_some()
}

enum Worker {
    Process(Child),
    Thread(JoinHandle<()>),
}

/// Why a worker is of no further use.
pub enum Loss {
    Crash(String),
    /// From outside, so the kernel may be blameless.
    Killed(String),
    Overrun(String, Overrun),
    Deadline,
    /// Python was still busy after this many launch timeouts.
    Compiling(u32),
    Interrupt,
}

fn deadline(patience: Option<Duration>) -> Option<Instant> {
    Instant::now().checked_add(patience?)
}

pub struct Link {
    socket: BufReader<UnixStream>,
    outbox: Vec<u8>,
    worker: Worker,
}

impl Link {
    /// With `python`, that command is the worker.
    pub fn start(python: Option<Command>) -> Result<Self> {
        let failed = |cause| Error::io("start a device worker", cause);
        let (ours, theirs) = UnixStream::pair().map_err(failed)?;
        ours.set_write_timeout(Some(WRITE_PATIENCE)).map_err(failed)?;
        let discard = DISCARDS_OUTPUT.load(Ordering::Relaxed).then(|| File::create("/dev/null"));
        let stdout = discard.transpose().map_err(failed)?.map(Into::into);
        let worker = match IN_PROCESS.get().filter(|_| python.is_none()) {
            Some(serve) => Worker::Thread(std::thread::spawn(move || serve(theirs))),
            None => Worker::Process(child::spawn(
                python.unwrap_or_else(|| child::own_binary(WORKER_ROLE)),
                Streams { stdin: Some(theirs.into()), stdout, stderr: None },
            )?),
        };
        Ok(Self { socket: BufReader::new(ours), outbox: Vec::new(), worker })
    }

    /// The request travels with the next `flush`.
    pub fn queue(&mut self, request: &Request) {
        protocol::encode(request, &mut self.outbox);
    }

    pub fn flush(&mut self, patience: Option<Duration>) -> Result<(), Loss> {
        let (mut sent, deadline) = (0, deadline(patience));
        while sent < self.outbox.len() {
            match self.socket.get_ref().write(&self.outbox[sent..]) {
                Ok(count) => sent += count,
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
                {
                    interrupt::check().map_err(|_| Loss::Interrupt)?;
                    if deadline.is_some_and(|deadline| Instant::now() > deadline) {
                        return Err(Loss::Deadline);
                    }
                }
                // The worker has gone, but it may have left its last words.
                Err(_) => {
                    return Err(self.receive::<()>(None).err().unwrap_or_else(|| self.death()));
                }
            }
        }
        self.outbox.clear();
        Ok(())
    }

    /// The `patience` starts anew whenever the worker says that it is busy, up to a limit.
    pub fn receive<T: DeserializeOwned>(
        &mut self,
        patience: Option<Duration>,
    ) -> Result<Result<T>, Loss> {
        let mut last_chance = None;
        loop {
            if self.socket.buffer().is_empty() {
                match interrupt::wait_readable(&[self.socket.get_ref().as_fd()], deadline(patience))
                {
                    Ok(true) => {}
                    Ok(false) => return Err(Loss::Deadline),
                    Err(_) if self.is_readable_within(INTERRUPT_GRACE) => {}
                    Err(_) => return Err(Loss::Interrupt),
                }
            }
            match protocol::decode(&mut self.socket) {
                Ok(Reply::Done(answer)) => return Ok(Ok(answer)),
                Ok(Reply::Failed(error)) => return Ok(Err(error)),
                Ok(Reply::Crashed(cause)) => return Err(Loss::Crash(cause)),
                Ok(Reply::Overran(cause, overrun)) => return Err(Loss::Overrun(cause, overrun)),
                Ok(Reply::Busy) => {
                    interrupt::check().map_err(|_| Loss::Interrupt)?;
                    let limit = || {
                        deadline(
                            watch::launch_timeout()
                                .filter(|_| patience.is_some())?
                                .checked_mul(COMPILING_FACTOR),
                        )
                    };
                    if last_chance.get_or_insert_with(limit).is_some_and(|it| Instant::now() > it) {
                        return Err(Loss::Compiling(COMPILING_FACTOR));
                    }
                }
                Ok(Reply::HasRead(files)) => {
                    files.into_iter().map(Source::File).for_each(reads::note)
                }
                Err(_) => return Err(self.death()),
            }
        }
    }

    fn is_readable_within(&self, time: Duration) -> bool {
        use nix::poll::{PollFd, PollFlags, ppoll};
        let mut socket = [PollFd::new(self.socket.get_ref().as_fd(), PollFlags::POLLIN)];
        ppoll(&mut socket, Some(time.into()), None) == Ok(1)
    }

    fn death(&mut self) -> Loss {
        let Worker::Process(process) = &mut self.worker else {
            return Loss::Crash("its worker stopped".into());
        };
        // A process that is already exiting keeps its own status.
        process.kill();
        let status = match process.wait() {
            Ok(status) => status,
            Err(error) => return Loss::Killed(error.message),
        };
        match status.signal().map(Signal::try_from) {
            Some(Ok(Signal::SIGKILL)) => Loss::Killed(
                "its worker was killed (SIGKILL), as happens when memory runs out".into(),
            ),
            Some(Ok(signal)) if interrupt::SIGNALS.contains(&signal) => {
                Loss::Killed(format!("its worker died of {signal}"))
            }
            Some(Ok(signal)) => Loss::Crash(format!("its worker died of {signal}")),
            _ => Loss::Crash(format!("its worker ended with {status}")),
        }
    }

    /// Lets the worker exit by itself, but does not wait long for kernels that a failed script left
    /// running. Dropping a link kills it at once.
    pub fn close(mut self, is_busy: bool) {
        let _: io::Result<()> = self.socket.get_ref().shutdown(Shutdown::Write);
        let grace =
            if is_busy || interrupt::pending().is_some() { INTERRUPT_GRACE } else { EXIT_GRACE };
        // The worker's end of the socket closes when it exits.
        let end = Instant::now() + grace;
        while self.is_readable_within(end.saturating_duration_since(Instant::now())) {
            if self.socket.get_mut().read(&mut [0; 1024]).is_ok_and(|count| count > 0) {
                continue;
            }
            return match self.worker {
                Worker::Process(ref mut process) => drop(process.wait()),
                Worker::Thread(thread) => drop(thread.join()),
            };
        }
    }
}
