//! Splits the time since its start into running and paused time.

use crate::model::Result;

#[derive(Debug, Clone, Copy)]
enum Phase {
    Running,
    PausedSince(f64),
}

#[derive(Debug, Clone, Copy)]
pub struct Stopwatch {
    start: f64,
    closed_pauses: f64,
    state: Phase,
}

/// The time since a stopwatch started.
#[derive(Debug, Clone, Copy, Default)]
pub struct Reading {
    pub running: f64,
    pub paused: f64,
}

impl Reading {
    pub fn total(self) -> f64 {
        self.running + self.paused
    }
}

impl Stopwatch {
    pub fn new(now: f64, paused: bool) -> Self {
        let state = if paused { Phase::PausedSince(now) } else { Phase::Running };
        Self { start: now, closed_pauses: 0.0, state }
    }

    /// `finish_work` waits for pending work and then tells the time, so that the work is charged
    /// to the run. It is not called if the pause is refused.
    pub fn pause(&mut self, finish_work: impl FnOnce() -> Result<f64>) -> Result<()> {
        let Phase::Running = self.state else {
            bail!(Usage, "the timer is already paused; resume it before pausing again");
        };
        self.state = Phase::PausedSince(finish_work()?);
        Ok(())
    }

    pub fn resume(&mut self, clock: impl FnOnce() -> Result<f64>) -> Result<()> {
        let Phase::PausedSince(since) = self.state else {
            bail!(Usage, "the timer is not paused, so it cannot be resumed");
        };
        self.closed_pauses += clock()? - since;
        self.state = Phase::Running;
        Ok(())
    }

    pub fn pause_start(&self) -> Option<f64> {
        match self.state {
            Phase::Running => None,
            Phase::PausedSince(since) => Some(since),
        }
    }

    /// Counts a pause that is still open, and needs the clock only for that.
    pub fn paused_time(&self, clock: impl FnOnce() -> Result<f64>) -> Result<f64> {
        Ok(match self.state {
            Phase::Running => self.closed_pauses,
            Phase::PausedSince(_) => self.read(clock()?).paused,
        })
    }

    pub fn read(&self, now: f64) -> Reading {
        let ran_until = self.pause_start().unwrap_or(now);
        Reading {
            running: ran_until - self.start - self.closed_pauses,
            paused: self.closed_pauses + (now - ran_until),
        }
    }
}
