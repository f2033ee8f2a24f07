//! Looks for races and bad accesses before a launch, by running some of its blocks in an
//! instrumented build. That happens in a copy of this process, so the launch finds nothing changed.

mod isolate;
mod layout;
mod message;
mod runtime;
mod sample;
mod trial;

use std::collections::HashSet;

use self::runtime::Mistake;
use self::trial::Trial;
use super::program::Program;
use crate::device::protocol::{KernelId, Launch};
use crate::model::Result;

/// What the launches of one run may use in all, beyond each kernel's first. A step is about one
/// access to memory.
const STEPS_FOR_REPEATS: i64 = 16_000_000;
/// What any launch costs, in steps.
const STEPS_TO_START: i64 = 500_000;

/// As floats these are NaN and two huge numbers; as integers, -1 and two large ones.
const GARBAGE: [u8; 3] = [0xff, 0x7b, 0xfb];

/// What has been checked so far in one run of an `exec` function.
#[derive(Default)]
pub struct Sanitizer {
    checked: HashSet<KernelId>,
    steps_of_repeats: i64,
}

impl Sanitizer {
    /// `program` is the ordinary build, whose variables the kernel must see.
    pub fn check(&mut self, program: &Program, launch: &Launch) -> Result<()> {
        let Some(sanitizing) = &launch.sanitizing else { return Ok(()) };
        let is_repeat = !self.checked.insert(launch.kernel);
        if is_repeat && self.steps_of_repeats > STEPS_FOR_REPEATS {
            return Ok(());
        }
        let trial = Trial::new(program, launch, sanitizing)?;
        let first = trial.run(0, None)?;
        if is_repeat {
            self.steps_of_repeats += STEPS_TO_START + first.steps;
        }
        if first.report.error.mistake != Mistake::None {
            return Err(message::explain(&trial, &first.report.error));
        }
        if first.report.uninitialised.mistake == Mistake::None {
            return Ok(());
        }
        // Right kernels read unwritten padding and discard it, so see whether its value matters.
        let changes = |fill| trial.run(fill, Some(first.blocks)).map(|it| !it.ends_as(&first));
        for fill in GARBAGE {
            if changes(fill)? {
                // A kernel that reads the clock differs from itself.
                return match changes(0)? {
                    true => Ok(()),
                    false => Err(message::explain(&trial, &first.report.uninitialised)),
                };
            }
        }
        Ok(())
    }
}
