//! Checking the runs that are timed: before the first, along each timed path, and after the last.

use super::calls;
use super::cold::DeviceSource;
use super::diagnosis::{self, When};
use super::expectation::{Outcome, Output};
use super::inputs::Inputs;
use super::shortcuts;
use crate::device::protocol::{BatchPlan, Command, Sample};
use crate::device::{Buffer, Device, Poison};
use crate::model::options::Flush;
use crate::model::{Error, Kind, Result, seconds};

/// The poison of each of an output's first runs. Three show a fault in every second or third launch.
const FIRST_RUNS: [Poison; 3] = [Poison::Blank, Poison::Decoys, Poison::FewDecoys];
/// The longest rotation of buffers that is followed to its end.
const LONGEST_ROTATION: usize = 512;
/// How many calls of a mix have their capture checked.
const CAPTURES_CHECKED: usize = 4;

pub(super) struct Checker<'a> {
    device: &'a Device,
    outputs: Vec<Output>,
    /// For each output, whether some call passes it. If so, a call that does not is not about it.
    is_passed: Vec<bool>,
    /// How many runs each output has been checked after.
    runs: Vec<usize>,
    /// The worst error so far, as a share of what the tolerance allows.
    pub max_error: Option<f64>,
    /// The state has passed every check before, or will have to if it is to win. One run is then poisoned, and what each kind of
    /// timed run leaves is checked, with no further runs.
    pub is_brief: bool,
}

fn passes<'c>(call: impl IntoIterator<Item = &'c Command>, output: &Output) -> bool {
    call.into_iter().flat_map(Command::words).any(|(_, word)| output.buffer.holds(word))
}

impl<'a> Checker<'a> {
    pub fn new(
        device: &'a Device,
        outputs: Vec<Output>,
        source: &mut DeviceSource,
    ) -> Result<Self> {
        let (mut is_passed, source_waits) = (Vec::new(), source.sync);
        for output in &outputs {
            let mut within = |count| -> Result<bool> {
                Ok(source.calls.peek(count)?.iter().any(|it| passes(calls::commands(it), output)))
            };
            is_passed.push(!source_waits && (within(1)? || within(LONGEST_ROTATION)?));
        }
        Ok(Self {
            device,
            runs: vec![0; outputs.len()],
            outputs,
            is_passed,
            max_error: None,
            is_brief: false,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty()
    }

    pub fn elements(&self) -> u64 {
        self.outputs.iter().map(|output| output.buffer.count()).sum()
    }

    /// The outputs that `call` must leave right.
    fn concerned(&self, call: &[Command]) -> Vec<usize> {
        let concerns = |at: &usize| !self.is_passed[*at] || passes(call, &self.outputs[*at]);
        (0..self.outputs.len()).filter(concerns).collect()
    }

    fn concerned_by_next(&self, source: &mut DeviceSource) -> Result<Vec<usize>> {
        if !self.is_passed.contains(&true) {
            return Ok(self.concerned(&[]));
        }
        let call: Vec<Command> = calls::commands(&source.calls.peek(1)?[0]).cloned().collect();
        Ok(self.concerned(&call))
    }

    fn poison(&mut self, at: usize, poison: Poison) -> Result<()> {
        self.runs[at] += 1;
        self.outputs[at].poison(poison, self.runs[at] as u64)
    }

    /// The one run that a profiler is to see, which is the sample too.
    pub fn only_run(&mut self, source: &mut DeviceSource, flush: Flush) -> Result<Sample> {
        shortcuts::compile_ahead(self.device, source)?;
        let concerned = self.concerned_by_next(source)?;
        for &at in &concerned {
            self.poison(at, Poison::Blank)?;
            self.outputs[at].require_a_write()?;
        }
        self.device.synchronize()?;
        self.device.set_profiling(true)?;
        let sample = source.run_ungated(flush)?;
        self.device.set_profiling(false)?;
        self.check(&concerned, When::Only, source).map(|()| sample)
    }

    /// Consecutive runs, as a kernel may be right only once, or only every other time.
    pub fn first_runs(&mut self, source: &mut DeviceSource) -> Result<()> {
        for number in 1..=FIRST_RUNS.len() * LONGEST_ROTATION {
            if self.runs.iter().all(|runs| *runs >= FIRST_RUNS.len()) {
                break;
            }
            let mut concerned = self.concerned_by_next(source)?;
            concerned.retain(|&at| self.runs[at] < FIRST_RUNS.len());
            let is_new = concerned.iter().all(|&at| self.runs[at] == 0);
            for &at in &concerned {
                let poison = FIRST_RUNS[self.runs[at]];
                self.poison(at, poison)?;
                // Unlike a blank, a decoy can never be the right answer by chance.
                if poison == Poison::Decoys {
                    self.outputs[at].require_a_write()?;
                }
            }
            source.run_ungated(Flush::Off)?;
            self.check(&concerned, if is_new { When::First } else { When::Run(number) }, source)?;
            if self.is_brief {
                return Ok(());
            }
        }
        if let Some(at) = self.runs.iter().position(|runs| *runs < 2) {
            bail!(
                Usage,
                "only one call of the exec function passes the buffer of expect {}, so the calls \
                 that are timed would go unchecked; expect what they write",
                at + 1
            );
        }
        Ok(())
    }

    /// Checks what the last sample left, and then up to `most` kinds of call once more, behind the
    /// same flush and gate.
    pub fn after_samples(&mut self, most: usize, source: &mut DeviceSource) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        self.check_all(When::Cold, source)?;
        if self.is_brief {
            return Ok(());
        }
        let kinds = if source.sync { 1 } else { source.calls.mix()?.len() };
        for _ in 0..kinds.min(most).max(1) {
            let concerned = self.concerned_by_next(source)?;
            concerned.iter().try_for_each(|&at| self.poison(at, Poison::Blank))?;
            source.run_gated()?;
            self.check(&concerned, When::Cold, source)?;
        }
        Ok(())
    }

    /// Checks what the last batch left. A launch that does nothing would leave that right, so one
    /// more batch has its outputs poisoned before its last call.
    pub fn after_batches(
        &mut self,
        plan: &BatchPlan,
        seconds_each: f64,
        source: &mut DeviceSource,
    ) -> Result<()> {
        let when = if plan.as_graph { When::Graph } else { When::Batch };
        let Some(call) = plan.calls.iter().find(|call| !self.concerned(call).is_empty()) else {
            return Ok(());
        };
        self.check_all(when, source)?;
        if self.is_brief {
            return Ok(());
        }
        let (concerned, device) = (self.concerned(call), self.device);
        let poison = || concerned.iter().try_for_each(|&at| self.poison(at, Poison::FewDecoys));
        let poison = calls::commands(&device.record(None, poison)?.steps).cloned().collect();
        let calls = vec![call.clone(), poison, call.clone()];
        let batch = BatchPlan { calls, repeats: 1, ..plan.clone() };
        device.batch(&batch, seconds::duration(4.0 * seconds_each))?;
        self.check(&concerned, when, source)
    }

    fn buffers(&self, concerned: &[usize]) -> Vec<Buffer> {
        concerned.iter().map(|&at| self.outputs[at].buffer.clone()).collect()
    }

    /// Runs a host function again, in ways that show whether it does its work in its time.
    pub fn against_shortcuts(&mut self, source: &mut DeviceSource) -> Result<()> {
        if self.is_empty() || self.is_brief || !source.has_calls() {
            return Ok(());
        }
        // A function that waits runs as it is called, so its steps cannot be repeated.
        let steps = (!source.calls.has_waited).then(|| source.calls.next(None)).transpose()?;
        let commands = steps
            .as_ref()
            .map_or(source.commands.clone(), |it| calls::commands(it).cloned().collect());
        let concerned = self.concerned(&commands);
        let outputs = self.buffers(&concerned);
        concerned.iter().try_for_each(|&at| self.poison(at, Poison::Blank))?;
        match &steps {
            Some(steps) => shortcuts::run_and_keep_outputs(self.device, source, steps, &outputs)?,
            None => drop(source.run_gated()?),
        }
        self.check(&concerned, When::Cold, source)?;
        let inputs = Inputs::of(self.device, &commands, &outputs, source.restores())?;
        shortcuts::check_nothing_is_remembered(&inputs, &outputs, || match &steps {
            Some(steps) => source.run_steps(steps.clone()),
            None => Ok(source.run_gated()?.device_seconds),
        })
    }

    /// Work on a stream that is no part of a capture runs at once, and is missing from the graph. So
    /// this captures with other inputs in place, and has the graph itself put the right ones back.
    pub fn check_capture_is_whole(
        &mut self,
        plan: &BatchPlan,
        seconds_each: f64,
        source: &mut DeviceSource,
    ) -> Result<()> {
        for call in plan.calls.iter().take(CAPTURES_CHECKED) {
            let concerned = self.concerned(call);
            let inputs = Inputs::of(self.device, call, &self.buffers(&concerned), &[])?;
            let run = |calls, as_graph| {
                let batch =
                    BatchPlan { calls, repeats: 1, as_graph, is_warm: true, ..plan.clone() };
                self.device.batch(&batch, seconds::duration(4.0 * seconds_each))
            };
            let ran = inputs.rotate(1).and_then(|()| {
                if !inputs.are_changed()? {
                    bail!(Value, "no input can be changed");
                }
                run(vec![call.clone()], false)?;
                run(vec![inputs.copies_back()?, call.clone()], true)
            });
            inputs.put_back()?;
            ran.and_then(|_| self.check(&concerned, When::Graph, source))?;
        }
        Ok(())
    }

    fn check_all(&mut self, when: When, source: &mut DeviceSource) -> Result<()> {
        let written = Vec::from_iter((0..self.outputs.len()).filter(|&at| self.runs[at] > 0));
        self.check(&written, when, source)
    }

    fn check(&mut self, concerned: &[usize], when: When, source: &mut DeviceSource) -> Result<()> {
        for &at in concerned {
            let error = match self.outputs[at].check() {
                Ok(Outcome::Right(share)) => {
                    self.max_error = self.max_error.into_iter().chain(share).reduce(f64::max);
                    continue;
                }
                Ok(outcome) => diagnosis::explain(&mut self.outputs, at, outcome, when, source),
                Err(error) => error,
            };
            let expectation = (error.kind == Kind::Value).then_some(at as u32);
            let error = Error { expectation, ..error };
            return Err(match self.outputs.len() {
                1 => error,
                count => error.context(format!("expect {} of {count}", at + 1)),
            });
        }
        Ok(())
    }
}
