//! Finding a host function that has the right answer without doing the work in its time. A kernel
//! cannot remember an answer by its inputs' addresses, or leave work to a thread, but a call can.

use super::calls;
use super::cold::DeviceSource;
use crate::device::protocol::{Command, Function, Step};
use crate::device::{Buffer, Device, Fill};
use crate::model::options::Flush;
use crate::model::{Kind, Result, stats};
use crate::results::units;

/// A call that is this many times slower for new inputs, in every trial, keeps its answers.
const SLOWER_WHEN_NEW: f64 = 3.0;
const TRIALS: u64 = 4;
/// A difference of less than this may be a cache of the hardware's.
const LEAST_SAVING: f64 = 50e-6;
/// An output of so few integers may well be the same for other inputs, as a flag is.
const FEW_INTEGERS: u64 = 16;

/// A buffer, and a copy of what it held.
struct Saved {
    buffer: Buffer,
    contents: Buffer,
}

impl Saved {
    fn of(buffer: &Buffer) -> Result<Self> {
        let contents =
            buffer.converted(buffer.element()).map_err(|it| it.context("to check a call"))?;
        Ok(Self { buffer: buffer.clone(), contents })
    }

    fn put_back(&self) -> Result<()> {
        self.buffer.copy_from(&self.contents)
    }

    /// Other contents from the same values, so that each is still one that the function takes.
    fn rotate(&self, by: u64) -> Result<()> {
        let (count, by) = (self.buffer.count(), by % self.buffer.count());
        self.buffer.slice(0, Some(count - by))?.copy_from(&self.contents.slice(by, None)?)?;
        self.buffer.slice(count - by, None)?.copy_from(&self.contents.slice(0, Some(by))?)
    }

    fn spread(&self, index: u64) -> Result<()> {
        self.buffer.fill(&Fill::Value(self.contents.at(index % self.buffer.count())?))
    }
}

fn checksums<'a>(buffers: impl IntoIterator<Item = &'a Buffer>) -> Result<Vec<u64>> {
    buffers.into_iter().map(|buffer| Ok(buffer.fingerprint()?.checksum)).collect()
}

/// The buffers that the calls among `commands` are given, less those that overlap an earlier one.
fn arguments(device: &Device, commands: &[Command]) -> Vec<Buffer> {
    let regions = commands.iter().filter_map(Command::call).flat_map(|call| &call.buffers);
    let mut found: Vec<Buffer> = Vec::new();
    for buffer in regions.filter_map(|(_, region)| Buffer::of_region(device, region)) {
        if buffer.count() > 0 && !found.iter().any(|other| other.overlaps(&buffer)) {
            found.push(buffer);
        }
    }
    found
}

/// Has Python import and compile what the next call needs, and leaves the buffers as they were.
pub(super) fn compile_ahead(device: &Device, source: &mut DeviceSource) -> Result<()> {
    if source.sync {
        return Ok(());
    }
    let next = source.calls.peek(1)?[0].clone();
    let commands = Vec::from_iter(calls::commands(&next).cloned());
    if !commands
        .iter()
        .filter_map(Command::call)
        .any(|it| matches!(it.function, Function::Python { .. }))
    {
        return Ok(());
    }
    let words = commands.iter().flat_map(Command::words);
    let mut buffers = Vec::from_iter(words.filter_map(|(_, word)| Buffer::around(device, word)));
    buffers.dedup_by(|a, b| a.overlaps(b));
    let saved = buffers.iter().map(Saved::of).collect::<Result<Vec<_>>>()?;
    source.run_ungated(Flush::Off)?;
    source.calls.put_back([next].into_iter());
    saved.iter().try_for_each(Saved::put_back)
}

pub(super) struct Trial<'a, 'b> {
    device: &'a Device,
    source: &'a mut DeviceSource<'b>,
    steps: Vec<Step>,
    outputs: Vec<Buffer>,
}

impl<'a, 'b> Trial<'a, 'b> {
    /// `steps` are those of one call of the `exec` function, which must leave `outputs` right.
    pub fn new(
        device: &'a Device,
        source: &'a mut DeviceSource<'b>,
        steps: Vec<Step>,
        outputs: Vec<Buffer>,
    ) -> Self {
        Self { device, source, steps, outputs }
    }

    /// Runs the steps, and returns what each output held the moment that they ended.
    pub fn run_and_snapshot(&mut self) -> Result<Vec<Buffer>> {
        let copies = self
            .outputs
            .iter()
            .map(|it| Ok(Saved::of(it)?.contents))
            .collect::<Result<Vec<_>>>()?;
        let copy =
            || copies.iter().zip(&self.outputs).try_for_each(|(to, from)| to.copy_from(from));
        let copying = self.device.record(None, copy)?.steps;
        self.source.run_steps([self.steps.clone(), copying].concat())?;
        Ok(copies)
    }

    pub fn check_nothing_was_left(&self, snapshot: &[Buffer]) -> Result<()> {
        if checksums(&self.outputs)? != checksums(snapshot)? {
            bail!(
                Value,
                "the output was written after the call had returned, so its time would leave that \
                 work out; have the function wait for the threads that it starts"
            );
        }
        Ok(())
    }

    /// Changes the float inputs, and afterwards puts every argument back. Integers may be indices.
    pub fn check_nothing_is_remembered(&mut self) -> Result<()> {
        let commands = Vec::from_iter(calls::commands(&self.steps).cloned());
        let mut others = arguments(self.device, &commands);
        others.retain(|buffer| !self.outputs.iter().any(|output| output.overlaps(buffer)));
        let saved =
            others.iter().chain(&self.outputs).map(Saved::of).collect::<Result<Vec<_>>>()?;
        let inputs = Vec::from_iter(
            saved[..others.len()].iter().filter(|it| it.buffer.element().is_float()),
        );
        let verdict = self.try_other_inputs(&inputs, inputs.len() == others.len());
        if !self.device.is_running() {
            return verdict
                .map_err(|error| error.context("with its float inputs in another order"));
        }
        saved.iter().try_for_each(Saved::put_back)?;
        // A function that refuses the changed inputs has looked at them.
        verdict.or_else(|error| {
            matches!(error.kind, Kind::Script | Kind::Device).then_some(()).ok_or(error)
        })
    }

    fn try_other_inputs(&mut self, inputs: &[&Saved], are_all_inputs: bool) -> Result<()> {
        let held = || checksums(inputs.iter().map(|it| &it.buffer));
        let (before, answer) = (held()?, checksums(&self.outputs)?);
        // Runs the steps, and says whether some input was new and stayed so.
        let run = |this: &mut Self| -> Result<Option<f64>> {
            let given = held()?;
            let time = this.source.run_steps(this.steps.clone())?;
            let kept = held()?.into_iter().zip(&given).zip(&before);
            Ok(kept
                .into_iter()
                .any(|((now, given), before)| now == *given && given != before)
                .then_some(time))
        };
        let (mut new_times, mut repeated_times, mut has_changed) = (Vec::new(), Vec::new(), false);
        for trial in 1..=TRIALS {
            inputs.iter().try_for_each(|input| input.rotate(trial))?;
            let Some(new) = run(self)? else { return Ok(()) };
            has_changed |= checksums(&self.outputs)? != answer;
            inputs.iter().try_for_each(|input| input.rotate(trial))?;
            let Some(repeated) = run(self)? else { return Ok(()) };
            if new < SLOWER_WHEN_NEW * repeated || new < repeated + LEAST_SAVING {
                break;
            }
            new_times.push(new);
            repeated_times.push(repeated);
        }
        if new_times.len() as u64 == TRIALS {
            let [new, repeated] = [new_times, repeated_times]
                .map(|all| units::duration(stats::quantile(&stats::sorted(&all), 0.5)));
            bail!(
                Value,
                "the call takes {new} for new inputs and {repeated} for the same again, so it keeps \
                 its answers; turn that cache off to time the work"
            );
        }
        let is_telling = |it: &Buffer| it.element().is_float() || it.count() > FEW_INTEGERS;
        if has_changed || !are_all_inputs || !self.outputs.iter().any(is_telling) {
            return Ok(());
        }
        // A sum or a sorted list does not depend on the order.
        for index in 0..TRIALS {
            inputs.iter().try_for_each(|input| input.spread(index))?;
            if run(self)?.is_none() || checksums(&self.outputs)? != answer {
                return Ok(());
            }
        }
        bail!(
            Value,
            "the call's answer stays the same when its inputs change, so it keeps an earlier one; \
             turn that cache off, or do not pass it buffers that it has no use for"
        )
    }
}
