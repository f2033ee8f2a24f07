//! NVBench's `stdrel`: stop when the noise is low, or has itself stopped changing.

use std::collections::VecDeque;

use super::rule::{StoppingRule, converged_if};
use crate::model::Result;
use crate::results::Stop;

const FIRST_NOISE_AT: usize = 5;
const RING: usize = 512;
const MAX_INVALID: usize = 64;

#[derive(Default)]
pub struct Stdrel {
    min_time: f64,
    max_noise: f64,
    total: f64,
    /// Welford's running mean and sum of squared differences.
    mean: f64,
    squares: f64,
    noises: VecDeque<f64>,
    invalid_in_a_row: usize,
}

impl Stdrel {
    pub fn new(min_time: f64, max_noise: f64) -> Self {
        Self { min_time, max_noise, ..Self::default() }
    }

    fn noise_is_steady(&self) -> bool {
        let count = self.noises.len() as f64;
        let mean = self.noises.iter().sum::<f64>() / count;
        let variance = self.noises.iter().map(|noise| (noise - mean).powi(2)).sum::<f64>() / count;
        variance.sqrt() < 0.05 * mean
    }
}

impl StoppingRule for Stdrel {
    fn add(&mut self, samples: &[f64]) {
        let (count, latest) = (samples.len() as f64, samples[samples.len() - 1]);
        self.total += latest;
        let step = latest - self.mean;
        self.mean += step / count;
        self.squares += step * (latest - self.mean);
        if samples.len() < FIRST_NOISE_AT {
            return;
        }
        let noise = (self.squares / (count - 1.0)).sqrt() / self.mean;
        self.invalid_in_a_row = if noise.is_finite() { 0 } else { self.invalid_in_a_row + 1 };
        if noise.is_finite() {
            self.noises.drain(..usize::from(self.noises.len() == RING));
            self.noises.push_back(noise);
        }
    }

    fn verdict(&mut self, samples: &[f64], _: f64) -> Result<Option<Stop>> {
        converged_if(match self.noises.back() {
            _ if self.invalid_in_a_row > 0 => self.invalid_in_a_row >= MAX_INVALID,
            Some(&noise) if self.total > self.min_time => {
                noise < self.max_noise
                    || (self.noises.len() > 64
                        && samples.len().is_multiple_of(16)
                        && self.noise_is_steady())
            }
            _ => false,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::iter::repeat;

    use super::super::stops_after;
    use super::*;

    #[test]
    fn a_quiet_series_stops_once_its_sum_passes_min_time() {
        // 32 samples add up to exactly 0.5, which is not yet past it.
        assert_eq!(stops_after(Stdrel::new(0.5, 0.005), repeat(1.0 / 64.0)), Some(33));
    }

    #[test]
    fn stops_when_the_noise_falls_below_max_noise() {
        // One 2 among ones has a noise of sqrt(n) / (n + 1): 0.2035 at n = 22, 0.1998 at 23.
        assert_eq!(
            stops_after(Stdrel::new(0.5, 0.2), [2.0].into_iter().chain(repeat(1.0))),
            Some(23)
        );
    }

    #[test]
    fn steady_noise_stops_at_the_first_multiple_of_16_with_65_noise_values() {
        // The 65th noise value comes at n = 69.
        assert_eq!(stops_after(Stdrel::new(0.5, 0.005), [0.9, 1.1].into_iter().cycle()), Some(80));
    }

    #[test]
    fn zeros_stop_after_64_invalid_noise_values() {
        assert_eq!(stops_after(Stdrel::new(0.5, 0.005), repeat(0.0)), Some(68));
    }
}
