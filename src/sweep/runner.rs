//! What a front end calls to have benchmarks run.

use super::benchmark::Benchmark;
use super::config::{RunConfig, ScopedFlags};
use super::recorder::{Recorder, Results};
use crate::model::{Result, exit};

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

    /// False if the script is run on behalf of another, which its `os.exit` must not end.
    fn owns_the_process(&self) -> bool {
        true
    }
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

    /// The exit code, once the script or spec has come to its end.
    pub fn finish(&self, config: &RunConfig) -> Result<u8> {
        let recorder = &self.recorder;
        let against = config
            .against
            .as_ref()
            .filter(|_| !config.only_lists() && self.executor.owns_the_process());
        match (recorder.has_regression, recorder.has_failed(), against) {
            (true, ..) => Ok(exit::REGRESSION),
            (_, true, _) => Ok(exit::FAILURE),
            (.., Some(name)) if !recorder.has_compared => {
                let cause = "no state of a registered benchmark has a time in both";
                Err(error!(Value, "nothing to compare with {name}: {cause}").bad_input())
            }
            _ => Ok(exit::SUCCESS),
        }
    }

    /// The exit code for a script that asks for this one. It cannot talk its way past `--against`.
    pub fn exit(&mut self, asked: i32, config: &RunConfig) -> Result<i32> {
        if !self.executor.owns_the_process() {
            return Err(error!(Interrupted, "it exited with {asked}").exit_with(asked as u8));
        } else if asked != 0 {
            self.recorder.sinks.abandon();
        } else if config.against.is_some() {
            let finished = self.finish(config).inspect_err(|error| notice!("{error}"));
            return Ok(finished.unwrap_or_else(|error| error.exit_code).into());
        }
        Ok(asked)
    }
}
