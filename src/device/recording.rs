//! Samples: launches are recorded in the host and replayed by the worker, so that no script and no
//! socket is inside a timed window.

use std::time::Duration;

use super::handle::Device;
use super::protocol::{
    Batch, BatchPlan, Calibration, Command, GROUP_TIME, Request, Sample, SamplePlan, Step,
};
use super::scope;
use super::telemetry::Telemetry;
use crate::model::Result;

/// Bounds the memory that an `exec` function with an endless loop can take.
const MAX_STEPS: usize = 1_000_000;

pub(super) struct Recording {
    steps: Vec<Step>,
    /// With `sync = true` a wait is allowed, and sends what came before it under this plan.
    waits_under: Option<SamplePlan>,
    waited: bool,
}

pub struct Recorded {
    pub steps: Vec<Step>,
    /// Its first part has already run.
    pub waited: bool,
}

impl Device {
    /// Collects the commands that `body` gives to this device.
    pub fn record(
        &self,
        waits_under: Option<&SamplePlan>,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<Recorded> {
        let recording =
            Recording { steps: Vec::new(), waits_under: waits_under.cloned(), waited: false };
        self.0.recording.replace(Some(recording));
        let outcome = scope::recording_on(self, body);
        let Recording { steps, waited, .. } =
            self.0.recording.take().expect("recordings do not nest");
        if outcome.is_err() && waited && self.is_running() {
            // The worker has half a sample, which must not become the start of the next.
            let _ = self.sample(&SamplePlan::default(), vec![Vec::new()]);
        }
        outcome.map(|()| Recorded { steps, waited })
    }

    pub(super) fn is_recording(&self) -> bool {
        self.0.recording.borrow().is_some()
    }

    /// Starts or stops a span of the sample that is being recorded.
    pub fn mark(&self, step: Step) {
        if let Some(recording) = self.0.recording.borrow_mut().as_mut() {
            recording.steps.push(step);
        }
    }

    /// Gives the command back if no sample is being recorded.
    pub(super) fn try_record(&self, command: Command) -> Result<Option<Command>> {
        match self.0.recording.borrow_mut().as_mut() {
            Some(recording) if recording.steps.len() >= MAX_STEPS => {
                bail!(Usage, "one sample has more than a million launches; time fewer at once")
            }
            Some(recording) => recording.steps.push(Step::Run(command)),
            None => return scope::check_not_recording_elsewhere(self).map(|()| Some(command)),
        }
        Ok(None)
    }

    /// To be called before `action`, which needs the queued work to have run.
    pub(super) fn before_waiting(&self, action: &str) -> Result<()> {
        let part = match self.0.recording.borrow_mut().as_mut() {
            None => return Ok(()),
            Some(Recording { waits_under: None, .. }) => bail!(
                Usage,
                "{action} is not allowed in an exec function, whose launches run later; \
                 move it out, or pass {{ sync = true }} to exec"
            ),
            Some(Recording { waits_under: Some(plan), steps, waited }) => {
                *waited = true;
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
