//! The timer that `exec` hands to its function: a sample is the sum of its running spans.

use std::time::{Duration, Instant};

use crate::device::Device;
use crate::device::protocol::Step;
use crate::model::Result;

#[derive(Debug, Clone, Copy)]
pub enum TimerAction {
    Start,
    Pause,
    Resume,
    Stop,
}

#[derive(Clone, Copy)]
enum Phase {
    New,
    Running { since: Instant },
    Paused,
    Stopped,
}

pub(super) struct SampleTimer {
    /// Its spans become events in this device's recording. With none, the host's clock is read.
    device: Option<Device>,
    phase: Phase,
    host_time: Duration,
}

impl SampleTimer {
    pub fn new(device: Option<&Device>) -> Self {
        Self { device: device.cloned(), phase: Phase::New, host_time: Duration::ZERO }
    }

    pub fn act(&mut self, action: TimerAction) -> Result<()> {
        use TimerAction::*;
        self.phase = match (action, self.phase) {
            (Start, Phase::New) | (Resume, Phase::Paused) => {
                self.mark(Step::Start);
                Phase::Running { since: Instant::now() }
            }
            (Pause | Stop, Phase::Running { since }) => {
                self.host_time += since.elapsed();
                self.mark(Step::Stop);
                if matches!(action, Pause) { Phase::Paused } else { Phase::Stopped }
            }
            (Stop, Phase::Paused) => Phase::Stopped,
            (_, phase) => {
                let why = match phase {
                    Phase::New => "it has not been started",
                    Phase::Running { .. } => "it is running",
                    Phase::Paused => "it is paused",
                    Phase::Stopped => "it has been stopped; use pause and resume for several spans",
                };
                bail!(Usage, "cannot {} the timer: {why}", format!("{action:?}").to_lowercase())
            }
        };
        Ok(())
    }

    fn mark(&self, step: Step) {
        if let Some(device) = &self.device {
            device.mark(step);
        }
    }

    /// Stops the timer if it still runs, and returns its time on the host's clock.
    pub fn finish(mut self) -> Result<Duration> {
        match self.phase {
            Phase::New => bail!(Usage, "with timer = true, the function must call timer:start()"),
            Phase::Running { .. } => self.act(TimerAction::Stop)?,
            Phase::Paused | Phase::Stopped => {}
        }
        Ok(self.host_time)
    }
}
