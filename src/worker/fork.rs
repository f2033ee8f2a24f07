//! Tying other streams to the one that has the timing events, so that their work is timed too.

use super::backend::{Backend, EventId};
use crate::device::protocol::{Command, StreamId};
use crate::model::Result;

pub struct Fork {
    main: StreamId,
    /// The timing event that other streams start from, or `None` for the back end's own mark.
    from: Option<EventId>,
    followers: Vec<StreamId>,
}

impl Fork {
    pub fn new(main: StreamId) -> Self {
        Self { main, from: None, followers: Vec::new() }
    }

    pub fn run(&mut self, backend: &mut dyn Backend, command: &Command) -> Result<()> {
        if command.stream != self.main && !self.followers.contains(&command.stream) {
            backend.follow_fork(command.stream, self.from)?;
            self.followers.push(command.stream);
        }
        backend.run(command)
    }

    pub fn join(&mut self, backend: &mut dyn Backend) -> Result<()> {
        self.followers.drain(..).try_for_each(|stream| backend.join(stream, self.main))
    }

    /// Records `event` after all work so far, on any stream, and before all that follows.
    pub fn record(&mut self, backend: &mut dyn Backend, event: EventId) -> Result<()> {
        self.join(backend)?;
        self.from = Some(event);
        backend.record(event, self.main)
    }

    /// As `record`, where no time is needed.
    pub fn order(&mut self, backend: &mut dyn Backend) -> Result<()> {
        self.join(backend)?;
        self.from = None;
        backend.mark_fork(self.main)
    }
}
