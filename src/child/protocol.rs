//! What the host and a keeper tell each other, over a socket that also carries descriptors.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::time::ClockId;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The most descriptors that the kernel passes with one message.
pub const MAX_DESCRIPTORS: usize = 253;

/// How a group of programs is supervised.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Rules {
    /// The time between SIGTERM and SIGKILL.
    pub grace: Duration,
    pub timeout: Option<Duration>,
    /// What the programs leave behind may run on, until the group is stopped or the host ends.
    pub linger: bool,
    pub role: Role,
}

/// Which of the host's signals reach a group.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// One of our own tools, which gets none.
    #[default]
    Tool,
    /// A user's program, to which the host relays SIGUSR1, SIGUSR2 and Ctrl-Z.
    Job,
    /// Shares the host's process group, and so its terminal, as under `system(3)`.
    Foreground,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Program {
    /// The program, which is looked up in PATH, and its arguments.
    pub argv: Vec<OsString>,
    /// Changes to the host's environment. `None` removes a variable.
    pub env: Vec<(OsString, Option<OsString>)>,
    pub cwd: Option<OsString>,
    /// The CPUs to run on; any, if this is empty.
    pub cpus: Vec<usize>,
}

/// The first message. It carries the lifeline and then files to hold open, and `programs` of
/// [`StartRequest`] follow it.
#[derive(Serialize, Deserialize)]
pub struct Charter {
    pub rules: Rules,
    pub programs: usize,
    /// The user's soft limit on open files, which the host has raised for itself.
    pub file_limit: u64,
    /// To be removed if the host has gone by the end.
    pub scratch: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct StartRequest {
    pub program: Program,
    /// Which of stdin, stdout and stderr come with this message.
    pub streams: [bool; 3],
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Sends a signal to the programs themselves.
    Signal(i32),
    /// Sends a signal to the process of each program that has a handler for it.
    Relay(i32),
    Stop {
        grace: Duration,
        signal: i32,
    },
    /// Stops the programs after a look at what they are doing.
    StopHung,
    Suspend,
    Resume,
}

/// A keeper sends each report at most once, in this order, so it never waits for the host to read.
#[derive(Serialize, Deserialize)]
pub enum Report {
    Started(Result<Vec<u32>, Refusal>),
    /// They are about to be stopped, as one has failed or they hang. If they hang, it has the
    /// state of each that still runs.
    Failing(Vec<Option<String>>),
    /// The programs themselves have ended.
    Ended(Ending),
    /// All that the programs started has ended too, except for what SIGKILL could not end.
    Gone {
        survivors: Vec<u32>,
        casualties: Casualties,
    },
}

/// The processes that a keeper ended, other than by asking the programs to stop.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Casualties {
    /// Were still running when the programs had succeeded.
    pub left_behind: Vec<(u32, String)>,
    /// Got SIGKILL.
    pub killed: Vec<(u32, String)>,
}

impl Casualties {
    /// `name` may know a process better than by its program.
    pub fn sentences(&self, name: impl Fn(u32) -> Option<String>) -> Vec<String> {
        const SHOWN: usize = 8;
        let list = |all: &[(u32, String)]| {
            let named = |(pid, own): &(u32, String)| {
                format!("{} (pid {pid})", name(*pid).unwrap_or(own.clone()))
            };
            let mut names = Vec::from_iter(all.iter().take(SHOWN).map(named));
            names.extend((all.len() > SHOWN).then(|| format!("{} more", all.len() - SHOWN)));
            (!names.is_empty()).then(|| names.join(", "))
        };
        let stopped = list(&self.left_behind).map(|all| {
            format!("stopped what the workers left running: {all}; have them wait for work that must finish")
        });
        let killed = list(&self.killed).map(|all| {
            format!("killed {all} with SIGKILL at the end of the grace period, so a save may be cut short")
        });
        stopped.into_iter().chain(killed).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub struct Refusal {
    pub program: usize,
    pub errno: Option<i32>,
    pub message: String,
}

/// Why a group ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    Succeeded,
    /// This program was the first to fail.
    Failed(usize),
    TimedOut,
    Hung,
    Stopped,
    KeeperLost,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ending {
    pub cause: Cause,
    pub ends: Vec<Option<End>>,
    /// When a signal was last relayed to the programs.
    pub relayed_at: Option<Duration>,
}

/// How one program ended.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct End {
    pub(super) status: i32,
    pub at: Duration,
    /// It had not been told to stop, or died of a signal that the keeper did not send.
    pub is_own: bool,
}

/// The clock by which a keeper and the host compare times.
pub fn monotonic() -> Duration {
    ClockId::CLOCK_MONOTONIC.now().expect("Linux has this clock").into()
}

impl Ending {
    /// A program that was never reaped has been sent SIGKILL.
    pub fn status(&self, program: usize) -> ExitStatus {
        ExitStatus::from_raw(self.ends[program].map_or(libc::SIGKILL, |end| end.status))
    }
}

/// The socket that the host gave this process as its standard input.
pub fn stdin_socket() -> io::Result<UnixStream> {
    io::stdin().as_fd().try_clone_to_owned().map(Into::into)
}

pub fn send(mut socket: &UnixStream, message: &impl Serialize, fds: &[RawFd]) -> io::Result<()> {
    let body = postcard::to_stdvec(message).map_err(io::Error::other)?;
    let frame = [&(body.len() as u64).to_ne_bytes()[..], &body].concat();
    let rights = [ControlMessage::ScmRights(fds)];
    let rights = if fds.is_empty() { &[][..] } else { &rights };
    let data = [IoSlice::new(&frame)];
    let sent =
        retry(|| sendmsg::<()>(socket.as_raw_fd(), &data, rights, MsgFlags::MSG_NOSIGNAL, None))?;
    socket.write_all(&frame[sent..])
}

pub fn receive<T: DeserializeOwned>(mut socket: &UnixStream) -> io::Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; 8];
    let mut space = nix::cmsg_space!([RawFd; MAX_DESCRIPTORS]);
    let mut fds = Vec::new();
    let read = retry(|| {
        let mut data = [IoSliceMut::new(&mut length)];
        let flags = MsgFlags::MSG_CMSG_CLOEXEC;
        let message = recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), flags)?;
        for control in message.cmsgs()? {
            if let ControlMessageOwned::ScmRights(received) = control {
                // SAFETY: the kernel has just made these descriptors, and nothing else has them.
                fds.extend(received.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
            }
        }
        Ok(message.bytes)
    })?;
    socket.read_exact(&mut length[read..])?;
    let mut body = vec![0; u64::from_ne_bytes(length) as usize];
    socket.read_exact(&mut body)?;
    Ok((postcard::from_bytes(&body).map_err(io::Error::other)?, fds))
}

/// Repeats a system call that a signal interrupted.
pub fn retry<T>(mut call: impl FnMut() -> nix::Result<T>) -> nix::Result<T> {
    loop {
        match call() {
            Err(Errno::EINTR) => {}
            outcome => return outcome,
        }
    }
}
