//! Which of a program's processes a signal is meant for. A trainer may be behind a shell script,
//! and needs its data loaders and its `tee` while it saves.

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use procfs::FromRead;
use procfs::process::Status;

use super::tree::{self, Pinned};

const SHELLS: [&str; 7] = ["sh", "bash", "dash", "ash", "zsh", "ksh", "busybox"];

pub struct Process {
    pub pinned: Pinned,
    status: Status,
}

impl Process {
    pub fn of(pid: Pid) -> Option<Self> {
        let pinned = Pinned::new(pid)?;
        let status = Status::from_file(format!("/proc/{pid}/status")).ok()?;
        // The first thread of a process that is still running may be a zombie.
        (!status.state.starts_with('Z') || status.threads > 1).then_some(Self { pinned, status })
    }

    pub fn name(&self) -> &str {
        &self.status.name
    }

    /// Such as `sleeping` or `disk sleep`.
    pub fn state(&self) -> &str {
        self.status.state.split(['(', ')']).nth(1).unwrap_or_default()
    }

    pub fn waits_for_a_child(&self) -> bool {
        std::fs::read(format!("/proc/{}/wchan", self.pinned.pid)).is_ok_and(|it| it == b"do_wait")
    }

    fn catches(&self, signal: Signal) -> bool {
        self.status.sigcgt >> (signal as i32 - 1) & 1 == 1
    }

    fn ignores(&self, signal: Signal) -> bool {
        self.status.sigign >> (signal as i32 - 1) & 1 == 1
    }

    /// By its binary, since a script's process has the script's name.
    pub fn is_shell(&self) -> bool {
        let binary = std::fs::read_link(format!("/proc/{}/exe", self.pinned.pid));
        binary.is_ok_and(|binary| SHELLS.iter().any(|shell| binary.ends_with(shell)))
    }

    /// For the sake of an EXIT trap, bash catches every signal that would end it.
    fn has_trap(&self, signal: Signal) -> bool {
        self.catches(signal) && !self.catches(Signal::SIGXFSZ)
    }

    /// A shell with a trap passes the signal on to what it started with `&`, and so with SIGINT
    /// and SIGQUIT ignored. A second signal would cut many a handler short.
    fn children_to_signal(&self, signal: Signal) -> impl Iterator<Item = Self> + use<> {
        let passes_it_on = self.is_shell() && self.has_trap(signal);
        let children = tree::children(self.pinned.pid).into_iter().filter_map(Self::of);
        let is_in_background =
            |it: &Self| it.ignores(Signal::SIGINT) || it.ignores(Signal::SIGQUIT);
        children.filter(move |child| !(passes_it_on && is_in_background(child)))
    }

    /// The highest processes from here down that have a handler. The others would die of it.
    pub fn listeners(self, signal: Signal) -> Vec<Self> {
        let is_shell = self.is_shell();
        if !is_shell && self.catches(signal) {
            return vec![self];
        }
        let below = self.children_to_signal(signal).flat_map(|child| child.listeners(signal));
        let mut found = Vec::from_iter(below);
        found.extend((is_shell && self.has_trap(signal)).then_some(self));
        found
    }

    /// Those that are asked to stop first: this process and, if it only waits for commands, those.
    /// Where some of those have a handler, the rest may be their pipeline, and wait.
    pub fn leads(self, signal: Signal) -> Vec<Self> {
        let is_wrapper = self.is_shell() || signal == Signal::SIGINT && self.waits_for_a_child();
        let children = is_wrapper.then(|| self.children_to_signal(signal));
        let mut commands =
            Vec::from_iter(children.into_iter().flatten().map(|it| it.leads(signal)));
        let handles = |leads: &Vec<Self>| {
            leads.iter().any(|it| it.catches(it.signal_for(signal)) && !it.is_shell())
        };
        if commands.iter().any(handles) {
            commands.retain(handles);
        }
        std::iter::once(self).chain(commands.into_iter().flatten()).collect()
    }

    /// SIGTERM stands in for a signal that would be lost on it, or would skip its only handler.
    pub fn signal_for(&self, signal: Signal) -> Signal {
        let skips_handler = !self.catches(signal) && self.catches(Signal::SIGTERM);
        if self.ignores(signal) || skips_handler { Signal::SIGTERM } else { signal }
    }
}
