//! Cold samples from a device: recorded here, run in groups by its worker, and dropped when throttled.

use super::calls::{self, Calls};
use super::sampling::Source;
use crate::device::Device;
use crate::device::protocol::{Command, GROUP_TIME, Sample, SamplePlan, Step, Transfer};
use crate::model::options::{Flush, Settings};
use crate::model::stats::Timer;
use crate::model::{Kind, Result, seconds};
use crate::os::interrupt;
use crate::results::Note;

const MAX_IN_A_GROUP: usize = 64;
/// Bounds a group's message when each sample has many launches.
const MAX_STEPS_IN_A_GROUP: usize = 4096;
/// After this many rests the clock is not going to recover, and no result would be worse.
const MAX_RESTS: u32 = 5;
/// A call that waits is found out when the gate expires, this long after it should have returned.
const CALL_PATIENCE: f64 = 0.1;

pub struct DeviceSource<'a> {
    device: &'a Device,
    plan: SamplePlan,
    pub calls: Calls<'a>,
    /// Whether the function may wait, and so runs as it is called.
    pub sync: bool,
    /// Whether the next run is sanitized. Only the first is, and only on the `cpu` device.
    pub will_sanitize: bool,
    /// For one launch.
    pub timer: Timer,
    /// What the last sample cost, which sizes the next group.
    host_seconds: f64,
    slowest_clock_hz: f64,
    rest_seconds: f64,
    rests: u32,
    pub notes: Vec<Note>,
    /// The commands of the last call that ran.
    pub commands: Vec<Command>,
    /// How many of those were within its spans.
    timed_commands: usize,
}

impl<'a> DeviceSource<'a> {
    pub fn new(
        device: &'a Device,
        plan: SamplePlan,
        body: &'a mut dyn FnMut() -> Result<()>,
        sync: bool,
        settings: &Settings,
    ) -> Self {
        // A GPU that waits for the host lowers its clock with good reason.
        let threshold = if sync { 0.0 } else { settings.throttle_threshold };
        Self {
            device,
            plan,
            calls: Calls::new(device, body),
            sync,
            will_sanitize: settings.sanitize && !device.id().is_gpu(),
            timer: Timer::default(),
            host_seconds: 0.0,
            slowest_clock_hz: threshold * device.properties().clock_rate as f64,
            rest_seconds: settings.throttle_recovery_delay,
            rests: 0,
            notes: Vec::new(),
            commands: Vec::new(),
            timed_commands: 0,
        }
    }

    pub fn note(&mut self, note: Note) {
        if !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn run(&mut self, plan: &SamplePlan, count: usize) -> Result<Vec<Sample>> {
        let (mut group, mut steps) = (Vec::new(), 0);
        // A sample that waited has begun in the worker, so it must be finished before another.
        while group.len() < count
            && steps < MAX_STEPS_IN_A_GROUP
            && (group.is_empty() || !self.sync)
        {
            let call = self.calls.next(self.sync.then_some(plan))?;
            steps += call.len();
            group.push(call);
        }
        let samples = self.sample(plan, &group)?;
        self.calls.put_back(group.drain(samples.len()..));
        let last = &group[samples.len() - 1];
        self.commands =
            calls::commands(&self.calls.sent).chain(calls::commands(last)).cloned().collect();
        let up_to_stops = last.split_inclusive(|step| *step == Step::Stop);
        let spans = up_to_stops.filter(|steps| steps.ends_with(&[Step::Stop]));
        let timed = spans.filter_map(|steps| steps.rsplit(|step| *step == Step::Start).next());
        self.timed_commands = timed.flat_map(calls::commands).count();
        if self.calls.has_waited {
            self.note(Note::RoundTripsTimed);
        } else if self.commands.is_empty() {
            self.note(Note::NoLaunch);
        }
        self.host_seconds = samples.last().map_or(0.0, |sample| sample.host_seconds);
        Ok(samples)
    }

    fn sample(&mut self, plan: &SamplePlan, group: &[Vec<Step>]) -> Result<Vec<Sample>> {
        let has_calls =
            group.iter().flat_map(|it| calls::commands(it)).any(|it| it.call().is_some());
        let Some(gate) = plan.gate.filter(|_| has_calls) else {
            return self.device.sample(plan, group.into());
        };
        let gate = Some(gate.min(seconds::duration(CALL_PATIENCE + 2.0 * self.host_seconds)));
        match self.device.sample(&SamplePlan { gate, ..plan.clone() }, group.into()) {
            Err(error) if error.kind == Kind::Timeout && self.device.is_running() => {
                self.plan.gate = None;
                self.note(Note::CallWaits);
                self.device.sample(&SamplePlan { gate: None, ..plan.clone() }, group.into())
            }
            outcome => outcome,
        }
    }

    /// Runs these steps as a sample, and returns its time.
    pub fn run_steps(&mut self, steps: Vec<Step>) -> Result<f64> {
        let plan = SamplePlan { watch: false, ..self.plan.clone() };
        Ok(self.sample(&plan, &[steps])?[0].device_seconds)
    }

    pub fn restores(&self) -> &[Transfer] {
        &self.plan.restore
    }

    pub fn has_calls(&self) -> bool {
        self.commands.iter().any(|command| command.call().is_some())
    }

    /// One run just as a sample's, whose time is not kept.
    pub fn run_gated(&mut self) -> Result<Sample> {
        Ok(self.run(&self.plan.clone(), 1)?[0])
    }

    /// With no gate, as a kernel's first launch may have to wait for the device.
    pub fn run_ungated(&mut self, flush_l2: Flush) -> Result<Sample> {
        let plan = SamplePlan { gate: None, watch: false, flush_l2, ..self.plan.clone() };
        let (device, sanitize) = (self.device, std::mem::take(&mut self.will_sanitize));
        Ok(device.sanitized(sanitize, || self.run(&plan, 1))?[0])
    }
}

impl Source for DeviceSource<'_> {
    fn warm_up(&mut self) -> Result<Sample> {
        self.run_ungated(self.plan.flush_l2)
    }

    fn timer(&self) -> Timer {
        self.timer.for_launches(self.timed_commands.max(1))
    }

    fn take(&mut self, wanted: usize) -> Result<Vec<Sample>> {
        let fits =
            (GROUP_TIME.as_secs_f64() / self.host_seconds).min(MAX_IN_A_GROUP as f64) as usize;
        let mut samples = self.run(&self.plan.clone(), wanted.min(fits).max(1))?;
        if samples.iter().any(|sample| sample.gate_opened_early) {
            self.note(if self.has_calls() { Note::CallWaits } else { Note::GateOpenedEarly });
        }
        let slowest = self.slowest_clock_hz;
        let is_throttled = |sample: &Sample| sample.clock_hz.is_some_and(|clock| clock < slowest);
        if !samples.iter().any(is_throttled) {
            return Ok(samples);
        }
        if self.rests == MAX_RESTS {
            self.note(Note::Throttled);
        } else {
            self.rests += 1;
            samples.retain(|sample| !is_throttled(sample));
            interrupt::sleep(seconds::duration(self.rest_seconds))?;
        }
        Ok(samples)
    }
}
