//! What a stopping rule must do, and the two that keep no state.

use crate::model::Result;
use crate::model::criterion::Judge;
use crate::results::Stop;

/// Each method is given all the samples so far.
pub trait StoppingRule {
    /// Called for every sample, which is the last.
    fn add(&mut self, _samples: &[f64]) {}

    /// Called for every sample from `min_samples` on.
    fn verdict(&mut self, samples: &[f64], elapsed: f64) -> Result<Option<Stop>>;

    /// How many more samples are worth asking the device for at once.
    fn wanted(&self, taken: usize) -> usize {
        (taken / 8).max(4)
    }

    /// After a verdict to stop: how many of the first samples it took for warm-up.
    fn unsettled(&self) -> usize {
        0
    }
}

impl StoppingRule for SampleCount {
    fn verdict(&mut self, samples: &[f64], _: f64) -> Result<Option<Stop>> {
        converged_if(samples.len() >= self.0)
    }

    fn wanted(&self, taken: usize) -> usize {
        self.0.saturating_sub(taken).max(1)
    }
}

impl StoppingRule for Judge {
    fn verdict(&mut self, samples: &[f64], _: f64) -> Result<Option<Stop>> {
        converged_if(self(samples)?)
    }
}

pub fn converged_if(is_enough: bool) -> Result<Option<Stop>> {
    Ok(is_enough.then_some(Stop::Converged))
}

pub struct SampleCount(pub usize);
