//! Finding the likely cause of a wrong answer, by running the function again.

use super::cold::DeviceSource;
use super::expectation::{Outcome, Output};
use crate::device::protocol::Work;
use crate::device::{Buffer, Difference, Poison};
use crate::model::element::Number;
use crate::model::options::Flush;
use crate::model::{Error, Kind, Result};

const RESTORE: &str = "state:restore (in a spec, restore = true)";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum When {
    /// There may be no other run.
    Only,
    First,
    Run(usize),
    Cold,
    Batch,
    Graph,
}

/// The error for `outputs[at]`.
pub(super) fn explain(
    outputs: &mut [Output],
    at: usize,
    outcome: Outcome,
    when: When,
    source: &mut DeviceSource,
) -> Error {
    let (what, difference) = match outcome {
        Outcome::Differs(difference) => (difference.to_string(), Some(difference)),
        Outcome::Refused(why) => (why, None),
        Outcome::Unwritten => {
            return error!(
                Value,
                "wrong answer: the kernel wrote nothing to the buffer; is it given that buffer, and \
                 does it skip work where its output looks written?"
            );
        }
        Outcome::Right(_) => unreachable!("a right answer has no cause"),
    };
    let later = match when {
        When::Only | When::First => None,
        When::Run(number) => Some(format!("in run {number}")),
        When::Cold => Some("by the end of the cold samples".into()),
        When::Batch => Some("in a batch".into()),
        When::Graph => Some("in a graph".into()),
    };
    let cause = match (&later, difference) {
        (Some(_), difference) => of_later_run(outputs, at, difference.as_deref(), source).map(Some),
        (None, Some(difference)) => of_first_run(&outputs[at], &difference, when, source).map(Some),
        (None, None) => Ok(None),
    };
    // The wrong answer matters more than what went wrong in looking for its cause.
    let cause = match cause {
        Err(error) if error.kind == Kind::Interrupted => return error,
        cause => cause.ok().flatten().map(|cause| format!("; {cause}")).unwrap_or_default(),
    };
    let later = later.map(|later| format!(" {later}, though the first run was right"));
    error!(Value, "wrong answer{}: {what}{cause}", later.unwrap_or_default())
}

fn is_nan(number: Number) -> bool {
    number.as_f64().is_nan()
}

fn of_first_run(
    output: &Output,
    difference: &Difference,
    when: When,
    source: &mut DeviceSource,
) -> Result<String> {
    let (buffer, index) = (&output.buffer, difference.index());
    let computed_nan = "the kernel computed that NaN";
    if output.is_restored || (buffer.element().is_float() && !is_nan(difference.got)) {
        return Ok(if is_nan(difference.got) { computed_nan.into() } else { difference.advice() });
    } else if when == When::Only {
        let advice =
            "outputs start out as NaN or a wrong integer; leave out --run-once to learn more";
        return Ok(advice.into());
    }
    // What the element becomes from another start shows whether it is written, and read.
    output.poison(Poison::Decoys, 0)?;
    let before = buffer.at(index)?;
    source.run_ungated(Flush::Off)?;
    let after = buffer.at(index)?;
    Ok(if after == before {
        "it holds what was put there before the run, so the kernel may not have written it; are the \
         grid and the bounds right?"
            .into()
    } else if is_nan(after) {
        computed_nan.into()
    } else if after == difference.got {
        difference.advice()
    } else {
        format!("it depends on what the buffer held before the run, so the buffer needs {RESTORE}")
    })
}

fn of_later_run(
    outputs: &mut [Output],
    at: usize,
    difference: Option<&Difference>,
    source: &mut DeviceSource,
) -> Result<String> {
    let mut arguments = other_arguments(outputs, source)?;
    let output = &mut outputs[at];
    let mut is_right_after = |poison| -> Result<bool> {
        output.poison(poison, 0)?;
        source.run_ungated(Flush::Off)?;
        Ok(matches!(output.check()?, Outcome::Right(_)))
    };
    let from_blank = [is_right_after(Poison::Blank)?, is_right_after(Poison::Blank)?];
    let from_decoys = [is_right_after(Poison::Decoys)?, is_right_after(Poison::FewDecoys)?];
    arguments
        .retain(|(_, buffer, before)| buffer.fingerprint().is_ok_and(|it| it.checksum != *before));

    let is_sometimes_right = from_blank.contains(&true) || from_decoys.contains(&true);
    Ok(if from_blank == [true; 2] && from_decoys != [true; 2] && arguments.is_empty() {
        "it is right when the output starts as NaN, so the kernel reads its output, or skips work \
         where that looks written"
            .into()
    } else if let Some((place, ..)) = arguments.first() {
        format!("each run changes the buffer that is {place}, so that may need {RESTORE}")
    } else if is_sometimes_right {
        let advice = difference.map(|it| format!(" ({})", it.advice())).unwrap_or_default();
        format!(
            "it is right in some runs only{advice}: look for a race, for a value that the kernel \
             keeps between launches, or for calls that launch it on other data"
        )
    } else {
        format!(
            "an earlier run changed something that the kernel reads: a buffer, which needs \
             {RESTORE}, or a __device__ variable, which each run must reset"
        )
    })
}

/// The buffers that the last call passed, besides the outputs, each with its place and checksum.
fn other_arguments(
    outputs: &[Output],
    source: &DeviceSource,
) -> Result<Vec<(String, Buffer, u64)>> {
    /// Bounds the time that a call with many launches takes here.
    const MOST: usize = 64;
    let mut found: Vec<(String, Buffer, u64)> = Vec::new();
    let launches = source.commands.iter().filter(|it| !matches!(it.work, Work::Copy(_)));
    let is_only = launches.clone().count() == 1;
    for (number, launch) in (1..).zip(launches) {
        for (position, word) in launch.words() {
            let mut known = outputs.iter().map(|it| &it.buffer).chain(found.iter().map(|it| &it.1));
            if found.len() == MOST || known.any(|buffer| buffer.holds(word)) {
                continue;
            }
            let Some(buffer) = Buffer::around(outputs[0].buffer.device(), word) else { continue };
            let launch = if is_only { String::new() } else { format!(" of launch {number}") };
            let checksum = buffer.fingerprint()?.checksum;
            found.push((format!("argument {}{launch}", position + 1), buffer, checksum));
        }
    }
    Ok(found)
}
