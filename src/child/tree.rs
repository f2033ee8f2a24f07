//! Finding this process's descendants, and signalling a process whose id may be reused.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::path::Path;
use std::sync::LazyLock;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use procfs::FromRead;
use procfs::process::{Stat, all_processes};

/// A process, held by a pidfd so that a signal cannot reach a later owner of its id.
pub struct Pinned {
    pub pid: Pid,
    /// The pidfd, or `None` before Linux 5.3, which many clusters still run.
    fd: Option<OwnedFd>,
}

impl Pinned {
    /// Pins `pid`, or gives `None` if there is no such process.
    pub fn new(pid: Pid) -> Option<Self> {
        // SAFETY: the call takes two integers, and returns a new descriptor or -1.
        match Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid.as_raw(), 0) }) {
            // SAFETY: nothing else has the new descriptor.
            Ok(fd) => Some(Self { pid, fd: Some(unsafe { OwnedFd::from_raw_fd(fd as i32) }) }),
            Err(Errno::ESRCH) => None,
            Err(_) => Some(Self { pid, fd: None }),
        }
    }

    pub fn signal(&self, signal: Signal) -> nix::Result<()> {
        let Some(fd) = &self.fd else { return kill(self.pid, signal) };
        let (fd, no_info) = (fd.as_raw_fd(), std::ptr::null::<libc::siginfo_t>());
        // SAFETY: the descriptor is open, and the call takes a null `info`.
        let sent =
            unsafe { libc::syscall(libc::SYS_pidfd_send_signal, fd, signal as i32, no_info, 0) };
        Errno::result(sent).map(drop)
    }

    /// Becomes readable when the process has ended.
    pub fn ended(&self) -> Option<BorrowedFd<'_>> {
        self.fd.as_ref().map(OwnedFd::as_fd)
    }
}

pub fn children(parent: Pid) -> Vec<Pid> {
    static LISTED: LazyLock<bool> =
        LazyLock::new(|| Path::new("/proc/thread-self/children").exists());
    if !*LISTED {
        // A kernel without CONFIG_PROC_CHILDREN.
        let all = all_processes().into_iter().flatten().flatten().map(|p| Pid::from_raw(p.pid));
        return all.filter(|&pid| parent_of(pid) == Some(parent)).collect();
    }
    let threads = std::fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String = threads
        .flat_map(|thread| std::fs::read_to_string(thread.path().join("children")))
        .collect();
    lists.split_whitespace().flat_map(str::parse).map(Pid::from_raw).collect()
}

/// The children that `wanted` picks and all their descendants, parents first.
pub fn descendants(wanted: impl Fn(&Pid) -> bool) -> Vec<Pinned> {
    let us = Pid::this();
    // A child keeps its id until we reap it.
    let mut found: Vec<_> =
        children(us).into_iter().filter(wanted).map(|pid| Pinned { pid, fd: None }).collect();
    let mut next = 0;
    while let Some(parent) = found.get(next).map(|parent| parent.pid) {
        let still_ours =
            |child: &Pinned| parent_of(child.pid).is_some_and(|p| p == parent || p == us);
        found.extend(children(parent).into_iter().filter_map(Pinned::new).filter(still_ours));
        next += 1;
    }
    found
}

fn parent_of(pid: Pid) -> Option<Pid> {
    Stat::from_file(format!("/proc/{pid}/stat")).ok().map(|stat| Pid::from_raw(stat.ppid))
}
