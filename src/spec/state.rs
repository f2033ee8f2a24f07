//! One state of a `[[bench]]`, with its expressions worked out, and running it.

use super::buffer::BufferPlan;
use super::launch::{Code, LaunchPlan};
use crate::device::{self, Buffer};
use crate::measure::{ExecOptions, State};
use crate::model::{Error, Result};
use crate::results::ColumnSource;

pub struct StatePlan {
    pub buffers: Vec<BufferPlan>,
    pub references: Vec<LaunchPlan>,
    /// The timed launches, of which there is at least one.
    pub launches: Vec<LaunchPlan>,
    pub counts: Vec<(ColumnSource, u64)>,
    pub flops: f64,
}

/// A state whose kernels are compiling.
pub struct PreparedState {
    plan: StatePlan,
    references: Vec<Code>,
    launches: Vec<Code>,
}

impl StatePlan {
    pub fn prepare(self) -> Result<PreparedState> {
        let start = |all: &[LaunchPlan]| -> Result<Vec<Code>> {
            all.iter().map(LaunchPlan::start_compiling).collect()
        };
        let (references, launches) = (start(&self.references)?, start(&self.launches)?);
        Ok(PreparedState { plan: self, references, launches })
    }

    fn declare(&self, state: &State, buffers: &[Buffer]) -> Result<()> {
        for (plan, buffer) in self.buffers.iter().zip(buffers) {
            if plan.restore {
                plan.place.blaming(|| state.restore(buffer.clone()))?;
            }
            if let Some(expected) = &plan.expected {
                let (answer, tolerance) = (expected.0.answer(buffers), expected.1);
                expected.place.blaming(|| state.expect(buffer.clone(), answer, tolerance))?;
            }
        }
        for (source, amount) in &self.counts {
            state.add_count(*source, *amount, None)?;
        }
        state.add_flops(self.flops)
    }

    /// A wrong answer belongs to its `expect`, and a crash or a hang to the launches.
    fn blame(&self, error: Error) -> Error {
        let mut expected = self.buffers.iter().filter_map(|buffer| buffer.expected.as_ref());
        let missed = error.expectation.and_then(|position| expected.nth(position as usize));
        missed.map_or(&self.launches[0].place, |expected| &expected.place).blame(error)
    }
}

impl PreparedState {
    pub fn run(&self, state: &State) -> Result<()> {
        let (plan, mut buffers) = (&self.plan, Vec::new());
        for buffer in &plan.buffers {
            buffers.push(buffer.make(&buffers)?);
        }
        for (reference, code) in plan.references.iter().zip(&self.references) {
            reference.bind(code, &buffers)?()?;
            reference.place.blaming(|| device::current()?.synchronize())?;
        }
        plan.declare(state, &buffers)?;
        let launches = plan.launches.iter().zip(&self.launches);
        let launches = launches.map(|(launch, code)| launch.bind(code, &buffers));
        let launches = launches.collect::<Result<Vec<_>>>()?;
        let mut launch_all = || launches.iter().try_for_each(|launch| launch());
        state.exec(&mut launch_all, ExecOptions::default()).map_err(|error| plan.blame(error))
    }
}
