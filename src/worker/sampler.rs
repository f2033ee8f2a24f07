//! Cold samples. In order: restore; the commands before the first start; flush L2; close the gate;
//! start event; launches; stop event; open the gate.

use std::time::{Duration, Instant};

use super::backend::{Backend, EventId};
use super::fork::Fork;
use crate::device::Telemetry;
use crate::device::protocol::{Command, GROUP_TIME, Sample, SamplePlan, Step, Work};
use crate::model::Result;

/// A full queue would block the host, which could then never open the gate.
pub const MAX_GATED_COMMANDS: usize = 32;
/// NVML's figures change no faster than this.
const TELEMETRY_PERIOD: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Sampler {
    /// A sample with a wait in it, of which the rest is still to come.
    unfinished: Option<Running>,
    /// The worst that NVML has said during these samples, and when it was last asked.
    telemetry: Option<(Option<Telemetry>, Instant)>,
}

impl Sampler {
    /// Runs the steps of a sample up to a wait in it, after which the host may read any buffer.
    pub fn run_until_wait(
        &mut self,
        backend: &mut dyn Backend,
        plan: &SamplePlan,
        steps: &[Step],
    ) -> Result<()> {
        self.run_part(backend, plan, steps)?;
        self.unfinished.as_mut().map_or(Ok(()), |sample| sample.collect(backend, plan))
    }

    fn run_part(
        &mut self,
        backend: &mut dyn Backend,
        plan: &SamplePlan,
        steps: &[Step],
    ) -> Result<()> {
        let mut sample = match self.unfinished.take() {
            Some(sample) => sample,
            None => Running::begin(backend, plan, steps)?,
        };
        sample.run(backend, plan, steps).inspect_err(|_| backend.open_gate())?;
        self.unfinished = Some(sample);
        Ok(())
    }

    pub fn abandon(&mut self) {
        self.unfinished = None;
    }

    pub fn run_group(
        &mut self,
        backend: &mut dyn Backend,
        plan: &SamplePlan,
        group: &[Vec<Step>],
    ) -> Result<Vec<Sample>> {
        let start = Instant::now();
        let mut samples = Vec::with_capacity(group.len());
        self.telemetry.take_if(|_| !plan.watch);
        for steps in group {
            // Half way, the GPU has been under this kernel's load and is still to be.
            if plan.watch && samples.len() == group.len() / 2 && self.unfinished.is_none() {
                self.read_telemetry(backend);
            }
            self.run_part(backend, plan, steps)?;
            let sample = self.unfinished.take().expect("run_part leaves it there");
            samples.push(sample.finish(backend, plan).inspect_err(|_| backend.open_gate())?);
            if start.elapsed() > GROUP_TIME {
                break;
            }
        }
        Ok(samples)
    }

    fn read_telemetry(&mut self, backend: &dyn Backend) {
        if self.telemetry.as_ref().is_some_and(|(_, read)| read.elapsed() < TELEMETRY_PERIOD) {
            return;
        }
        let before = self.telemetry.take().and_then(|(telemetry, _)| telemetry);
        let worst = before.into_iter().chain(backend.telemetry()).reduce(Telemetry::worst);
        self.telemetry = Some((worst, Instant::now()));
    }

    pub fn take_telemetry(&mut self, backend: &dyn Backend) -> Option<Telemetry> {
        self.read_telemetry(backend);
        self.telemetry.take()?.0
    }
}

struct Running {
    fork: Fork,
    /// Starts and stops alternate.
    events: EventId,
    started: Instant,
    /// How many commands wait behind the gate, while it is closed.
    gated: Option<usize>,
    gate_opened_early: bool,
    /// A call has returned arrays that are not in their buffers yet.
    has_results: bool,
}

impl Running {
    fn begin(backend: &mut dyn Backend, plan: &SamplePlan, steps: &[Step]) -> Result<Self> {
        for transfer in &plan.restore {
            backend.run(&Command { stream: plan.stream, work: Work::Copy(*transfer) })?;
        }
        let mut fork = Fork::new(plan.stream);
        if !matches!(steps.first(), Some(Step::Start)) {
            fork.order(backend)?;
        }
        Ok(Self {
            fork,
            events: 0,
            started: Instant::now(),
            gated: None,
            gate_opened_early: false,
            has_results: false,
        })
    }

    fn run(&mut self, backend: &mut dyn Backend, plan: &SamplePlan, steps: &[Step]) -> Result<()> {
        let (mut events, mut spare_events) = (self.events, 0);
        for step in steps {
            match step {
                Step::Run(command) => {
                    backend.prepare(command)?;
                    spare_events += 2 * usize::from(command.has_results());
                }
                Step::Start | Step::Stop => events += 1,
            }
        }
        backend.reserve_events(events + spare_events)?;

        for step in steps {
            if *step != Step::Stop {
                let before = self.events;
                self.collect(backend, plan)?;
                events += self.events - before;
            }
            match step {
                Step::Start if self.events == 0 => self.start(backend, plan)?,
                _ => self.make_way(backend, step, events),
            }
            match step {
                Step::Run(command) => {
                    self.fork.run(backend, command)?;
                    self.has_results |= command.has_results();
                }
                Step::Start | Step::Stop => self.record(backend)?,
            }
        }
        Ok(())
    }

    fn record(&mut self, backend: &mut dyn Backend) -> Result<()> {
        self.events += 1;
        self.fork.record(backend, self.events - 1)
    }

    /// Copies the results that later steps may need, with the span stopped meanwhile.
    fn collect(&mut self, backend: &mut dyn Backend, plan: &SamplePlan) -> Result<()> {
        if !std::mem::take(&mut self.has_results) {
            return Ok(());
        }
        let is_in_span = self.events % 2 == 1;
        if is_in_span {
            self.record(backend)?;
        }
        // A copy may wait. The steps that follow get a gate of their own.
        backend.open_gate();
        backend.collect(plan.stream)?;
        if let Some(timeout) = plan.gate.filter(|_| self.gated.is_some()) {
            backend.close_gate(plan.stream, timeout)?;
            self.gated = Some(0);
        }
        if is_in_span { self.record(backend) } else { self.fork.order(backend) }
    }

    fn start(&mut self, backend: &mut dyn Backend, plan: &SamplePlan) -> Result<()> {
        self.fork.join(backend)?;
        backend.flush_l2(plan.stream, plan.flush_l2)?;
        backend.synchronize()?;
        self.started = backend.now();
        if let Some(timeout) = plan.gate {
            backend.close_gate(plan.stream, timeout)?;
            self.gated = Some(0);
        }
        Ok(())
    }

    /// Opens the gate if queueing `step` behind it could block the host.
    fn make_way(&mut self, backend: &mut dyn Backend, step: &Step, all_events: EventId) {
        let may_wait = matches!(step, Step::Run(command) if backend.may_wait(command));
        self.gated = self.gated.map(|queued| queued + 1);
        // One more than the limit leaves room for the stop event.
        if self.gated.take_if(|queued| may_wait || *queued > MAX_GATED_COMMANDS + 1).is_some() {
            backend.open_gate();
            self.gate_opened_early = self.events < all_events;
        }
    }

    fn finish(mut self, backend: &mut dyn Backend, plan: &SamplePlan) -> Result<Sample> {
        self.fork.join(backend)?;
        backend.open_gate();
        if plan.watch {
            backend.probe_clock(plan.stream)?;
        }
        backend.synchronize()?;
        let host_seconds = (backend.now() - self.started).as_secs_f64();
        if backend.has_uncollected() {
            backend.collect(plan.stream)?;
            backend.synchronize()?;
        }
        backend.check_gate()?;
        let spans =
            (0..self.events / 2).map(|span| backend.seconds_between(2 * span, 2 * span + 1));
        Ok(Sample {
            device_seconds: spans.sum::<Result<f64>>()?,
            host_seconds,
            clock_hz: backend.probed_clock_hz().filter(|_| plan.watch),
            gate_opened_early: self.gate_opened_early,
        })
    }
}
