//! `precision`: stop when the level has settled and its 95% interval is within `max-error`.

use super::rule::StoppingRule;
use crate::model::Result;
use crate::model::stats::{self, Estimate, Timer};
use crate::results::Stop;

/// Each look is a chance to stop on a lucky interval, so looks grow this much apart.
const GROWTH: f64 = 1.15;
/// Fewer samples cannot show that they depend on each other, or that their level is moving.
const FEWEST_TO_TRUST: usize = 20;
/// So many readings on one step of the timer show that no more will leave it.
const ENOUGH_ON_ONE_STEP: usize = 256;

pub struct Precision {
    max_error: f64,
    max_time: f64,
    min_samples: usize,
    timer: Timer,
    next_look: usize,
    unsettled: usize,
}

impl Precision {
    pub fn new(max_error: f64, max_time: f64, min_samples: usize, timer: Timer) -> Self {
        Self { max_error, max_time, min_samples, timer, next_look: FEWEST_TO_TRUST, unsettled: 0 }
    }

    /// Whether a sample lies off the level of `others`, by more than their noise and `max-error`.
    fn is_off(&self, others: &[f64]) -> impl Fn(&f64) -> bool + use<> {
        let usual = stats::usual_range(others, self.timer.step);
        let (median, max_error) = (stats::quantile(&stats::sorted(others), 0.5), self.max_error);
        move |sample| !usual.contains(sample) && (sample - median).abs() > max_error * median
    }

    /// The samples before the level was reached. It must have lasted twice as long as they did.
    fn count_unsettled(&self, samples: &[f64]) -> usize {
        let (start, rest) = samples.split_at(samples.len() / 3);
        let is_off = self.is_off(rest);
        let first_settled = samples[..=start.len()].iter().position(|sample| !is_off(sample));
        first_settled.unwrap_or(0).min(samples.len().saturating_sub(self.min_samples))
    }

    fn judge(&self, settled: &[f64]) -> Option<Stop> {
        let estimate = Estimate::of(settled, self.timer, self.max_error);
        let wanted = self.max_error * estimate.centre;
        // No number of samples brings an interval within a share of nothing.
        if estimate.is_within(self.max_error) || estimate.centre == 0.0 {
            return Some(Stop::Converged);
        }
        let is_sure = self.timer.bias > 0.0 || settled.len() >= ENOUGH_ON_ONE_STEP;
        let is_limited = is_sure && estimate.resolution > wanted / 2.0;
        (is_limited && estimate.sampling_margin <= wanted.max(estimate.resolution / 2.0))
            .then_some(Stop::Resolution)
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
        self.unsettled = self.count_unsettled(samples);
        let settled = &samples[self.unsettled..];
        if is_late {
            return Ok(self.judge(settled).or(Some(Stop::MaxTime)));
        }
        // A last sample that is off may be the first of a new level.
        let may_be_moving = settled.last().is_some_and(self.is_off(settled));
        Ok(self.judge(settled).filter(|_| settled.len() >= FEWEST_TO_TRUST && !may_be_moving))
    }

    fn wanted(&self, taken: usize) -> usize {
        self.next_look.saturating_sub(taken).max(1)
    }

    fn unsettled(&self) -> usize {
        self.unsettled
    }
}

#[cfg(test)]
mod tests {
    use std::iter::{repeat, repeat_n};

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use rand_distr::{Exp1, StandardNormal};

    use super::super::{samples_under_precision, stops_after};
    use super::*;

    const COARSE: Timer = Timer { step: 1.024e-6, bias: 0.0 };

    fn rule(timer: Timer) -> Precision {
        Precision::new(0.005, 1.0, 10, timer)
    }

    #[test]
    fn a_steady_kernel_takes_twenty_samples_unless_they_are_long() {
        assert_eq!(stops_after(rule(COARSE), repeat(1.024e-3)), Some(20));
        assert_eq!(rule(COARSE).verdict(&[0.1; 10], 1.0).unwrap(), Some(Stop::Converged));
        assert_eq!(rule(COARSE).verdict(&[0.2; 5], 1.0).unwrap(), Some(Stop::MaxTime));
    }

    #[test]
    fn samples_before_the_level_settles_are_warm_up() {
        for early in [1, 3, 12] {
            let series = repeat_n(0.9e-3, early).chain(repeat(1e-3));
            let kept = samples_under_precision(series, COARSE);
            assert!(kept.len() >= 20 && kept.iter().all(|time| *time == 1e-3), "{early}");
        }
    }

    #[test]
    fn a_level_that_has_just_moved_is_not_passed() {
        for moved_at in 10..20 {
            let series = repeat_n(1e-3, moved_at).chain(repeat(1.1e-3));
            assert_eq!(samples_under_precision(series, COARSE)[0], 1.1e-3, "{moved_at}");
        }
    }

    #[test]
    fn stops_when_only_the_timer_keeps_the_interval_wide() {
        let verdict = |timer, count| rule(timer).verdict(&vec![5.12e-6; count], 0.0).unwrap();
        assert_eq!((verdict(COARSE, 200), verdict(COARSE, 256)), (None, Some(Stop::Resolution)));
        assert_eq!(verdict(Timer { bias: COARSE.step, ..COARSE }, 20), Some(Stop::Resolution));
    }

    #[test]
    fn gives_up_at_max_time() {
        assert_eq!(stops_after(rule(COARSE), [0.015625, 0.046875].into_iter().cycle()), Some(32));
    }

    /// The share of runs whose final interval holds a true time of `least` to 1.2 times that.
    fn coverage(least: f64, step: f64, noise: f64, correlation: f64) -> f64 {
        const RUNS: usize = 300;
        let mut random = StdRng::seed_from_u64(1);
        let timer = Timer { step, bias: 0.0 };
        let covers = |_: &usize| {
            let truth = least * random.random_range(1.0..1.2);
            let mut wander: f64 = random.sample(StandardNormal);
            let reading = || {
                let fresh: f64 = random.sample(StandardNormal);
                wander = correlation * wander + (1.0 - correlation.powi(2)).sqrt() * fresh;
                let spike = f64::from(random.random_bool(0.02)) * random.sample::<f64, _>(Exp1);
                let time = truth * (1.0 + noise * wander + 0.015 * spike);
                let stray = f64::from(random.random_bool(0.15) && step > 1e-7) * -64e-9;
                // The start event falls anywhere within a step.
                (time / step + random.random::<f64>()).floor() * step + stray
            };
            let samples = samples_under_precision(std::iter::repeat_with(reading), timer);
            let [low, high] = Estimate::of(&samples, timer, 0.005).interval;
            (low..=high).contains(&truth)
        };
        (0..RUNS).filter(covers).count() as f64 / RUNS as f64
    }

    #[test]
    fn the_interval_covers_the_true_time() {
        let cases = [
            coverage(12e-6, 1.024e-6, 0.003, 0.7),
            coverage(40e-6, 2.048e-6, 0.003, 0.7),
            coverage(150e-6, 1.024e-6, 0.003, 0.7),
            coverage(1e-3, 1.024e-6, 0.0056, 0.7),
            coverage(5e-6, 32e-9, 0.003, 0.7),
            coverage(100e-6, 32e-9, 0.02, 0.0),
        ];
        println!("{cases:?}");
        assert!(cases.iter().all(|coverage| *coverage >= 0.93), "{cases:?}");
    }
}
