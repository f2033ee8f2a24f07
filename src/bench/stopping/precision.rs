//! `precision`: stop when the 95% interval is within `max-error` of the time.

use super::{StoppingRule, converged_if};
use crate::model::Result;
use crate::model::stats::{self, Estimate};
use crate::results::Stop;

/// Each look is a chance to stop on a lucky interval, so looks grow this much apart.
const GROWTH: f64 = 1.15;

pub struct Precision {
    max_error: f64,
    max_time: f64,
    next_look: usize,
}

impl Precision {
    pub fn new(max_error: f64, max_time: f64) -> Self {
        Self { max_error, max_time, next_look: 0 }
    }
}

impl StoppingRule for Precision {
    fn verdict(&mut self, samples: &[f64], elapsed: f64) -> Result<Option<Stop>> {
        let is_late = elapsed >= self.max_time;
        if samples.len() < stats::FEWEST_FOR_MEDIAN {
            return Ok(is_late.then_some(Stop::MaxTime));
        }
        if samples.len() < self.next_look && !is_late {
            return Ok(None);
        }
        self.next_look = ((samples.len() as f64 * GROWTH) as usize).max(samples.len() + 4);
        let estimate = Estimate::of(&stats::sorted(samples), self.max_error);
        // No number of samples brings an interval within a share of nothing.
        let verdict = converged_if(estimate.is_within(self.max_error) || estimate.centre == 0.0)?;
        Ok(verdict.or(is_late.then_some(Stop::MaxTime)))
    }

    fn wanted(&self, taken: usize) -> usize {
        self.next_look.saturating_sub(taken).max(1)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use rand_distr::{Distribution, LogNormal, Normal};

    use super::super::{samples_under_precision, stops_after};
    use super::*;

    fn default_rule() -> Precision {
        Precision::new(0.005, 1.0)
    }

    #[test]
    fn stops_when_the_order_statistics_are_close() {
        // With 10 samples the interval runs from the 2nd to the 9th, and the median is the 6th.
        let ladder = |step: f64| (0..10).map(move |rank| 1e-3 * (1.0 + step * f64::from(rank - 5)));
        assert_eq!(stops_after(default_rule(), ladder(0.0012)), Some(10));
        assert_eq!(stops_after(default_rule(), ladder(0.0013)), None);
    }

    #[test]
    fn equal_readings_of_a_short_kernel_do_not_stop_it_early() {
        // 2.1 * sqrt(2) * 1.024 / sqrt(n (n - 1)) <= 0.005 * 5.12 from n = 120; looks are at 111 and 127.
        assert_eq!(stops_after(default_rule(), std::iter::repeat(5.12e-6)), Some(127));
    }

    #[test]
    fn a_handful_of_samples_is_never_precise() {
        let stops = |count| default_rule().verdict(&vec![1e-3; count], 0.0).unwrap();
        assert_eq!((stops(1), stops(5), stops(6)), (None, None, Some(Stop::Converged)));
    }

    #[test]
    fn gives_up_at_max_time() {
        assert_eq!(stops_after(default_rule(), [0.015625, 0.046875].into_iter().cycle()), Some(32));
    }

    /// The share of runs whose final interval holds `truth`.
    fn coverage(truth: f64, tick: f64, times: impl Distribution<f64>) -> f64 {
        const RUNS: usize = 1000;
        let mut random = StdRng::seed_from_u64(1);
        let mut reading = || {
            let time = times.sample(&mut random);
            // The start event falls anywhere within a tick.
            if tick > 0.0 { (time / tick + random.random::<f64>()).floor() * tick } else { time }
        };
        let covers = |_: &usize| {
            let samples = samples_under_precision(std::iter::repeat_with(&mut reading));
            let [low, high] = Estimate::of(&stats::sorted(&samples), 0.005).interval;
            (low..=high).contains(&truth)
        };
        (0..RUNS).filter(covers).count() as f64 / RUNS as f64
    }

    #[test]
    fn the_interval_covers_the_true_time() {
        let short = |tick, noise| coverage(5e-6, tick, Normal::new(5e-6, 5e-6 * noise).unwrap());
        let cases = [
            ("normal", coverage(1e-4, 0.0, Normal::new(1e-4, 2e-6).unwrap())),
            ("quiet normal", coverage(1e-4, 0.0, Normal::new(1e-4, 5e-7).unwrap())),
            ("lognormal", coverage(1e-4, 0.0, LogNormal::new(1e-4f64.ln(), 0.04).unwrap())),
            ("32 ns ticks", short(32e-9, 0.02)),
            ("0.5 us ticks", short(0.5e-6, 0.02)),
            ("1.024 us ticks", short(1.024e-6, 0.02)),
            (
                "32 ns ticks just fine enough",
                coverage(7e-6, 32e-9, Normal::new(7e-6, 7e-8).unwrap()),
            ),
        ];
        println!("{cases:?}");
        assert!(cases.iter().all(|(_, coverage)| *coverage >= 0.93), "{cases:?}");
    }
}
