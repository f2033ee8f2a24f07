//! When to stop sampling.

mod entropy;
mod precision;
mod rule;
mod stdrel;

use self::entropy::Entropy;
use self::precision::Precision;
use self::rule::SampleCount;
pub use self::rule::StoppingRule;
use self::stdrel::Stdrel;
use crate::model::Result;
use crate::model::criterion::Criterion;
use crate::model::stats::Timer;

pub fn rule_for(
    criterion: &Criterion,
    min_samples: usize,
    timer: Timer,
) -> Result<Box<dyn StoppingRule>> {
    Ok(match *criterion {
        Criterion::Precision { max_error, max_time } => {
            Box::new(Precision::new(max_error, max_time, min_samples, timer))
        }
        Criterion::Stdrel { min_time, max_noise } => Box::new(Stdrel::new(min_time, max_noise)),
        Criterion::Entropy { max_angle, min_r2 } => Box::new(Entropy::new(max_angle, min_r2)),
        Criterion::SampleCount { target } => Box::new(SampleCount(target as usize)),
        Criterion::Custom(ref custom) => Box::new(custom.0()?),
    })
}

/// Feeds `series` to `rule` as the sampling loop does, with NVBench's `min_samples`.
#[cfg(test)]
fn samples_taken(
    mut rule: impl StoppingRule,
    series: impl IntoIterator<Item = f64>,
) -> Option<Vec<f64>> {
    let (mut samples, mut elapsed) = (Vec::new(), 0.0);
    for seconds in series {
        samples.push(seconds);
        elapsed += seconds;
        rule.add(&samples);
        if samples.len() >= 10 && rule.verdict(&samples, elapsed).unwrap().is_some() {
            return Some(samples.split_off(rule.unsettled()));
        }
    }
    None
}

#[cfg(test)]
pub fn samples_under_precision(series: impl Iterator<Item = f64>, timer: Timer) -> Vec<f64> {
    samples_taken(Precision::new(0.005, 1.0, 10, timer), series).unwrap()
}

#[cfg(test)]
fn stops_after(rule: impl StoppingRule, series: impl IntoIterator<Item = f64>) -> Option<usize> {
    samples_taken(rule, series.into_iter().take(20_000)).map(|samples| samples.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sample_count_stops_at_its_target_but_not_before_min_samples() {
        assert_eq!(stops_after(SampleCount(37), std::iter::repeat(1.0)), Some(37));
        assert_eq!(stops_after(SampleCount(3), std::iter::repeat(1.0)), Some(10));
    }
}
