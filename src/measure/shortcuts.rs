//! Finding a host function that has the right answer without doing the work in its time. A kernel
//! cannot remember an answer by its inputs' addresses, or leave work to a thread, but a call can.

use super::calls;
use super::cold::DeviceSource;
use super::inputs::{Inputs, Saved, checksums};
use crate::device::protocol::{Command, Function, Step};
use crate::device::{Buffer, Device};
use crate::model::Error;
use crate::model::options::Flush;
use crate::model::{Kind, Result, stats};
use crate::results::units;

/// A call that is this many times slower for new inputs, in every trial, keeps its answers.
const SLOWER_WHEN_NEW: f64 = 3.0;
const TRIALS: u64 = 4;
/// A suspicion of a cache must survive this many pairs of times. The first pair clears most calls.
const TIMED_TRIALS: u64 = 12;
/// A difference of less than this may be a cache of the hardware's.
const LEAST_SAVING: f64 = 50e-6;
/// An output of so few integers may well be the same for other inputs, as a flag is.
const FEW_INTEGERS: u64 = 16;
const OPT_OUT: &str = "set the option check_shortcuts to false";

/// Has Python import and compile what the next call needs, and leaves the buffers as they were.
pub(super) fn compile_ahead(device: &Device, source: &mut DeviceSource) -> Result<()> {
    if source.sync {
        return Ok(());
    }
    // It is recorded here, so it must be recorded for the sanitizer.
    let next = device.sanitized(source.will_sanitize, || Ok(source.calls.peek(1)?[0].clone()))?;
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

/// Runs the steps, and leaves in the outputs what they held the moment that the steps ended.
pub(super) fn run_and_keep_outputs(
    device: &Device,
    source: &mut DeviceSource,
    steps: &[Step],
    outputs: &[Buffer],
) -> Result<()> {
    let saved = outputs.iter().map(Saved::of).collect::<Result<Vec<_>>>()?;
    let copying = device
        .record(None, || saved.iter().try_for_each(|it| it.contents.copy_from(&it.buffer)))?;
    source.run_steps([steps, &copying.steps].concat())?;
    if checksums(outputs)? != checksums(saved.iter().map(|it| &it.contents))? {
        bail!(
            Value,
            "the output was written after the call had returned, so its time would leave that work \
             out; have the function wait for the threads that it starts"
        );
    }
    saved.iter().try_for_each(Saved::put_back)
}

/// `run` makes the call, and returns its time. The outputs hold its answer, before and afterwards.
pub(super) fn check_nothing_is_remembered(
    inputs: &Inputs,
    outputs: &[Buffer],
    run: impl FnMut() -> Result<f64>,
) -> Result<()> {
    let answers = outputs.iter().map(Saved::of).collect::<Result<Vec<_>>>()?;
    let verdict = try_other_inputs(inputs, &answers, run);
    if !inputs.device.is_running() {
        return verdict.map_err(|error| {
            error.context(format!("with its float inputs in another order ({OPT_OUT})"))
        });
    }
    inputs.put_back()?;
    answers.iter().try_for_each(Saved::put_back)?;
    // A function that refuses the changed inputs has looked at them.
    verdict.or_else(|error| {
        matches!(error.kind, Kind::Script | Kind::Device).then_some(()).ok_or(error)
    })
}

/// Whether other inputs should give another answer. A flag, or an array of one value, may well stay.
fn is_telling(answer: &Buffer) -> Result<bool> {
    Ok(match answer.count() {
        0 => false,
        1..=FEW_INTEGERS if !answer.element().is_float() => false,
        1 => true,
        count => {
            checksums([&answer.slice(1, None)?])?
                != checksums([&answer.slice(0, Some(count - 1))?])?
        }
    })
}

fn try_other_inputs(
    inputs: &Inputs,
    answers: &[Saved],
    mut run: impl FnMut() -> Result<f64>,
) -> Result<()> {
    let first_answers = checksums(answers.iter().map(|it| &it.contents))?;
    let is_other_answer =
        || Ok::<_, Error>(checksums(answers.iter().map(|it| &it.buffer))? != first_answers);
    // `None` unless some input was new, and was not merely a place for the call to write.
    let mut run = || -> Result<Option<f64>> {
        let (given, time) = (inputs.held()?, run()?);
        let mut all = inputs.held()?.into_iter().zip(given).zip(&inputs.first);
        Ok(all.any(|((now, given), first)| now == given && given != *first).then_some(time))
    };
    let (mut new_times, mut repeated_times, mut has_changed) = (Vec::new(), Vec::new(), false);
    let least = |times: &[f64]| times.iter().copied().fold(f64::INFINITY, f64::min);
    for trial in 1..=TIMED_TRIALS {
        // A busy machine's stalls could otherwise fall in step with the pairs.
        if trial % 3 == 0 {
            run()?;
        }
        inputs.rotate(trial)?;
        let Some(new) = run()? else { return Ok(()) };
        has_changed |= is_other_answer()?;
        inputs.rotate(trial)?;
        let Some(repeated) = run()? else { return Ok(()) };
        let new = least(&new_times).min(new);
        if new < SLOWER_WHEN_NEW * repeated || new < repeated + LEAST_SAVING {
            break;
        }
        new_times.push(new);
        repeated_times.push(repeated);
    }
    if new_times.len() as u64 == TIMED_TRIALS {
        let median = |all: Vec<f64>| units::duration(stats::quantile(&stats::sorted(&all), 0.5));
        bail!(
            Value,
            "the call takes {} for new inputs and {} for the same again, as if it kept its answers; \
             turn that cache off, or if there is none, {OPT_OUT}",
            median(new_times),
            median(repeated_times)
        );
    }
    let telling = answers.iter().map(|it| is_telling(&it.contents)).collect::<Result<Vec<_>>>()?;
    if has_changed || !telling.contains(&true) {
        return Ok(());
    }
    // A sum or a sorted list does not depend on the order.
    for index in 0..TRIALS {
        inputs.spread(index)?;
        if run()?.is_none() || is_other_answer()? {
            return Ok(());
        }
    }
    bail!(
        Value,
        "the call's answer stays the same when its inputs change, as if it kept an earlier one; turn \
         that cache off, or if there is none, {OPT_OUT}"
    )
}
