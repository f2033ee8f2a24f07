//! The first step in stopping a user's programs: they are signalled, and their helpers left alone.

use std::collections::HashMap;
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::unistd::Pid;

use super::recipients::Process;
use super::tree;

const LOOK_AGAIN: Duration = Duration::from_millis(100);

#[derive(PartialEq)]
pub struct Asking {
    signal: Signal,
    /// Those that were signalled and have not ended, each with the children that it had by then.
    leads: HashMap<Pid, Vec<Pid>>,
}

impl Asking {
    pub fn begin(programs: impl Iterator<Item = Pid>, signal: Signal) -> Self {
        let mut asking = Self { signal, leads: HashMap::new() };
        programs.for_each(|pid| asking.ask(pid));
        asking
    }

    fn ask(&mut self, pid: Pid) {
        for lead in Process::of(pid).map_or(Vec::new(), |process| process.leads(self.signal)) {
            let pinned = &lead.pinned;
            if !self.leads.contains_key(&pinned.pid) {
                let is_watched = self.signal == Signal::SIGINT && !lead.is_shell();
                let children = if is_watched { tree::children(pinned.pid) } else { Vec::new() };
                self.leads.insert(pinned.pid, children);
                // A stopped process acts on a signal only when it runs again.
                _ = pinned.signal(lead.signal_for(self.signal)).and(pinned.signal(Signal::SIGCONT));
            }
        }
    }

    /// Says whether all have ended. Python outlives SIGINT, and then joins the processes that it
    /// has spawned, which a terminal would have signalled too. So they get the signal then.
    pub fn follow_up(&mut self) -> bool {
        self.leads.retain(|pid, _| Process::of(*pid).is_some());
        let mut awaited = Vec::new();
        for (pid, old) in self.leads.iter_mut().filter(|(_, old)| !old.is_empty()) {
            // A new child may be an upload, and the old ones its loaders.
            let children = tree::children(*pid);
            if Process::of(*pid).is_some_and(|it| it.waits_for_a_child())
                && children.iter().all(|it| old.contains(it))
            {
                awaited.extend(children);
                old.clear();
            }
        }
        awaited.into_iter().for_each(|pid| self.ask(pid));
        self.leads.is_empty()
    }

    /// No event tells that a process has begun to wait.
    pub fn next_look(&self) -> Option<Duration> {
        self.leads.values().any(|children| !children.is_empty()).then_some(LOOK_AGAIN)
    }
}
