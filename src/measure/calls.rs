//! The calls of an `exec` function, which may launch something else each time.

use std::collections::VecDeque;

use crate::device::Device;
use crate::device::protocol::{Command, SamplePlan, Step};
use crate::model::Result;

/// A mix that repeats within half this many calls is timed in whole cycles.
const MAX_CALLS_FOR_A_MIX: usize = 512;
/// Bounds the memory of calls that are recorded ahead.
const MAX_STEPS_AHEAD: usize = 1 << 16;

pub struct Calls<'a> {
    device: &'a Device,
    /// Runs the user's function, with the marks of its spans.
    body: &'a mut dyn FnMut() -> Result<()>,
    /// Recorded, and not yet run.
    ahead: VecDeque<Vec<Step>>,
    first: Option<Vec<Step>>,
    do_vary: bool,
    pub has_waited: bool,
    /// The steps of the latest call that came before its last wait.
    pub sent: Vec<Step>,
}

pub fn commands(steps: &[Step]) -> impl Iterator<Item = &Command> {
    steps.iter().filter_map(|step| if let Step::Run(command) = step { Some(command) } else { None })
}

impl<'a> Calls<'a> {
    pub fn new(device: &'a Device, body: &'a mut dyn FnMut() -> Result<()>) -> Self {
        Self {
            device,
            body,
            ahead: VecDeque::new(),
            first: None,
            do_vary: false,
            has_waited: false,
            sent: Vec::new(),
        }
    }

    /// With `waits_under`, the function may wait, and all before its last wait has then run.
    pub fn next(&mut self, waits_under: Option<&SamplePlan>) -> Result<Vec<Step>> {
        self.ahead.pop_front().map_or_else(|| self.record(waits_under), Ok)
    }

    /// For the calls that a group had no time for, so that none is left out of a rotation.
    pub fn put_back(&mut self, unrun: impl DoubleEndedIterator<Item = Vec<Step>>) {
        unrun.rev().for_each(|steps| self.ahead.push_front(steps));
    }

    /// The next `count` calls, or fewer if they are very long. The function must not wait.
    pub fn peek(&mut self, count: usize) -> Result<&[Vec<Step>]> {
        let mut steps: usize = self.ahead.iter().map(Vec::len).sum();
        while self.ahead.len() < count && steps < MAX_STEPS_AHEAD {
            let call = self.record(None)?;
            steps += call.len();
            self.ahead.push_back(call);
        }
        let ahead = self.ahead.make_contiguous();
        Ok(&ahead[..count.min(ahead.len())])
    }

    /// One cycle of the calls, for a batch to repeat.
    pub fn mix(&mut self) -> Result<Vec<Vec<Command>>> {
        let calls = match &self.first {
            Some(only) if !self.do_vary => std::slice::from_ref(only),
            _ => self.peek(MAX_CALLS_FOR_A_MIX)?,
        };
        let repeats = |period: &usize| calls.iter().zip(&calls[*period..]).all(|(a, b)| a == b);
        let period = (1..=calls.len() / 2).find(repeats).unwrap_or(calls.len());
        Ok(calls[..period].iter().map(|call| commands(call).cloned().collect()).collect())
    }

    fn record(&mut self, waits_under: Option<&SamplePlan>) -> Result<Vec<Step>> {
        let recorded = self.device.record(waits_under, &mut *self.body)?;
        self.has_waited |= recorded.sent.is_some();
        self.sent = recorded.sent.unwrap_or_default();
        self.do_vary |= *self.first.get_or_insert_with(|| recorded.steps.clone()) != recorded.steps;
        Ok(recorded.steps)
    }
}
