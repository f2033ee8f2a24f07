//! NVBench's `entropy`: stop when new samples no longer bring new values.

use std::collections::{HashMap, VecDeque};

use super::rule::{StoppingRule, converged_if};
use crate::model::Result;
use crate::results::Stop;

const WINDOW: usize = 299;

#[derive(Default)]
pub struct Entropy {
    max_angle: f64,
    min_r2: f64,
    /// By a value's bits: there is no binning.
    counts: HashMap<u64, f64>,
    /// Σ c·log2 c over the counts.
    weighted_logs: f64,
    entropies: VecDeque<f64>,
}

impl Entropy {
    pub fn new(max_angle: f64, min_r2: f64) -> Self {
        Self { max_angle, min_r2, ..Self::default() }
    }

    /// The slope and R² of the least-squares line through the window.
    fn line(&self) -> (f64, f64) {
        let count = self.entropies.len() as f64;
        let (mean_x, mean_y) = ((count - 1.0) / 2.0, self.entropies.iter().sum::<f64>() / count);
        let (mut xx, mut xy, mut yy) = (0.0, 0.0, 0.0);
        for (x, y) in self.entropies.iter().enumerate() {
            let (x, y) = (x as f64 - mean_x, y - mean_y);
            (xx, xy, yy) = (xx + x * x, xy + x * y, yy + y * y);
        }
        let r2 =
            if yy / count < f64::EPSILON { 1.0 } else { (xy * xy / (xx * yy)).clamp(0.0, 1.0) };
        (xy / xx, r2)
    }
}

impl StoppingRule for Entropy {
    fn add(&mut self, samples: &[f64]) {
        let count = self.counts.entry(samples[samples.len() - 1].to_bits()).or_default();
        let weighted_log = |count: f64| count * count.max(1.0).log2();
        self.weighted_logs += weighted_log(*count + 1.0) - weighted_log(*count);
        *count += 1.0;
        let total = samples.len() as f64;
        self.entropies.drain(..usize::from(self.entropies.len() == WINDOW));
        self.entropies.push_back((total.log2() - self.weighted_logs / total).max(0.0));
    }

    fn verdict(&mut self, samples: &[f64], _: f64) -> Result<Option<Stop>> {
        converged_if(
            samples.len().is_multiple_of(2) && {
                let (slope, r2) = self.line();
                slope.atan().to_degrees() <= self.max_angle && r2 >= self.min_r2
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use std::iter::repeat;

    use super::super::stops_after;
    use super::*;

    fn default_rule() -> Entropy {
        Entropy::new(0.048, 0.36)
    }

    #[test]
    fn one_value_has_a_flat_entropy_at_once() {
        assert_eq!(stops_after(default_rule(), repeat(1.0)), Some(10));
    }

    // The counts below come from the definition, worked out separately with Python's statistics module.
    #[test]
    fn ever_new_values_stop_when_the_logarithm_flattens() {
        assert_eq!(stops_after(default_rule(), (0..).map(f64::from)), Some(1874));
    }

    #[test]
    fn a_falling_entropy_stops_once_it_is_straight_enough() {
        assert_eq!(
            stops_after(default_rule(), [2.0, 3.0, 4.0].into_iter().chain(repeat(1.0))),
            Some(30)
        );
    }
}
