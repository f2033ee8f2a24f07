//! What a front end calls to have benchmarks run.

use super::benchmark::Benchmark;
use super::config::{RunConfig, ScopedFlags};
use super::recorder::{Recorder, Results};
use crate::model::Result;

/// Benchmarks, each with the flags that apply to it.
pub type Selected = [(Benchmark, ScopedFlags)];

/// Decides which process measures each state.
pub trait Executor {
    fn execute(
        &mut self,
        selected: &Selected,
        config: &RunConfig,
        recorder: &mut Recorder,
    ) -> Result<Results>;
}

pub struct Runner {
    executor: Box<dyn Executor>,
    pub recorder: Recorder,
}

impl Runner {
    pub fn new(executor: Box<dyn Executor>) -> Self {
        Self { executor, recorder: Recorder::default() }
    }

    pub fn run(&mut self, selected: &Selected, config: &RunConfig) -> Result<Results> {
        self.executor.execute(selected, config, &mut self.recorder)
    }
}
