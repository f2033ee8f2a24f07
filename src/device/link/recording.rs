//! Samples: launches are recorded in the host and replayed by the worker, so that no script and no
//! socket is inside a timed window.

use std::time::Duration;

use super::handle::{Device, Recording};
use super::protocol::{
    Batch, BatchPlan, Calibration, Command, GROUP_TIME, Request, Sample, SamplePlan, Step,
};
use super::watch;
use crate::device::discover::name::DeviceId;
use crate::device::discover::telemetry::Telemetry;
use crate::model::Result;
use std::cell::Cell;

/// Bounds the memory that an `exec` function with an endless loop can take.
const MAX_STEPS: usize = 1_000_000;

/// Each launch that is not waited for adds a launch timeout to the time that a hang goes unseen.
const MAX_UNFINISHED: u32 = 4;

thread_local!(static RECORDING_ON: Cell<Option<DeviceId>> = const { Cell::new(None) });

pub struct Recorded {
    pub steps: Vec<Step>,
    /// If it has waited, the steps before, which have already run.
    pub sent: Option<Vec<Step>>,
}

impl Device {
    /// Collects the commands that `body` gives to this device.
    pub fn record(
        &self,
        waits_under: Option<&SamplePlan>,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<Recorded> {
        let recording =
            Recording { steps: Vec::new(), waits_under: waits_under.cloned(), sent: None };
        self.0.recording.replace(Some(recording));
        RECORDING_ON.set(Some(self.id()));
        let outcome = body();
        RECORDING_ON.set(None);
        let Recording { steps, sent, .. } =
            self.0.recording.take().expect("recordings do not nest");
        if outcome.is_err() && sent.is_some() && self.is_running() {
            // The worker has half a sample, which must not become the start of the next.
            let _ = self.sample(&SamplePlan::default(), vec![Vec::new()]);
        }
        outcome.map(|()| Recorded { steps, sent })
    }

    pub fn is_recording(&self) -> bool {
        self.0.recording.borrow().is_some()
    }

    /// Starts or stops a span of the sample that is being recorded.
    pub fn mark(&self, step: Step) {
        if let Some(recording) = self.0.recording.borrow_mut().as_mut() {
            recording.steps.push(step);
        }
    }

    pub fn synchronize(&self) -> Result<()> {
        self.before_waiting("waiting for the device")?;
        self.ask(&Request::Synchronize)
    }

    /// Records or queues a launch of the user's.
    pub fn run(&self, command: Command) -> Result<()> {
        let Some(command) = self.try_record(command)? else { return Ok(()) };
        let unfinished = self.unfinished()?;
        if unfinished >= MAX_UNFINISHED && watch::launch_timeout().is_some() {
            self.synchronize()?;
        }
        self.expect_work(1, Duration::ZERO)?;
        self.tell(&Request::Run(command))
    }

    /// Records or queues a fill or a copy. Outside a sample it is ordered against every stream,
    /// so that a launch on any of them sees a new buffer's contents.
    pub fn run_in_order(&self, command: Command, bytes: u64) -> Result<()> {
        /// Far slower than any device fills or copies.
        const BYTES_A_SECOND: f64 = 5e6;
        let Some(command) = self.try_record(command)? else { return Ok(()) };
        self.expect_work(0, Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND))?;
        if !self.has_streams()? {
            return self.tell(&Request::Run(command));
        }
        [Request::Join, Request::Run(command), Request::Join]
            .iter()
            .try_for_each(|request| self.tell(request))
    }

    /// Gives the command back if no sample is being recorded.
    fn try_record(&self, command: Command) -> Result<Option<Command>> {
        match self.0.recording.borrow_mut().as_mut() {
            Some(recording) if recording.steps.len() >= MAX_STEPS => {
                bail!(Usage, "one sample has more than a million launches; time fewer at once")
            }
            Some(recording) => recording.steps.push(Step::Run(command)),
            // Work on another device would silently be left out of the sample.
            None if let Some(measured) = RECORDING_ON.get() => {
                bail!(Usage, "this sample measures {measured}, so it cannot launch on {self}")
            }
            None => return Ok(Some(command)),
        }
        Ok(None)
    }

    /// To be called before `action`, which needs the queued work to have run.
    pub fn before_waiting(&self, action: &str) -> Result<()> {
        let part = match self.0.recording.borrow_mut().as_mut() {
            None => return Ok(()),
            Some(Recording { waits_under: None, .. }) => bail!(
                Usage,
                "{action} is not allowed in an exec function, whose launches run later; \
                 move it out, or pass {{ sync = true }} to exec"
            ),
            Some(Recording { waits_under: Some(plan), steps, sent }) => {
                let sent = sent.get_or_insert_default();
                sent.extend(steps.iter().take(MAX_STEPS - sent.len()).cloned());
                Request::PartOfSample(plan.clone(), std::mem::take(steps))
            }
        };
        self.expect_work(1, Duration::ZERO)?;
        self.queue(&part)
    }

    /// Runs the recordings, or as many of the first as fit in `GROUP_TIME`.
    pub fn sample(&self, plan: &SamplePlan, recordings: Vec<Vec<Step>>) -> Result<Vec<Sample>> {
        self.expect_work(1, GROUP_TIME)?;
        self.ask(&Request::Sample(plan.clone(), recordings))
    }

    pub fn batch(&self, plan: &BatchPlan, expected: Duration) -> Result<Batch> {
        self.expect_work(1, 4 * expected)?;
        self.ask(&Request::Batch(plan.clone()))
    }

    /// Runs a GPU until its clock is steady, and then measures its timer.
    pub fn warm_up(&self, plan: &SamplePlan) -> Result<Calibration> {
        self.ask(&Request::WarmUp(plan.clone()))
    }

    pub fn telemetry(&self) -> Result<Option<Telemetry>> {
        self.ask(&Request::Telemetry)
    }

    pub fn set_profiling(&self, on: bool) -> Result<()> {
        self.tell(&Request::Profile(on))
    }
}
