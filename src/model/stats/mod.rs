//! The statistics behind every figure.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::statistics::Statistics;

/// The coarsest step of any GPU's event timer that we know of.
const COARSEST_TICK: f64 = 1.024e-6;
/// Above 1.96, because sampling stops as soon as an interval happens to be narrow.
const Z_95: f64 = 2.1;
/// With fewer samples, not even their whole range holds the median 95 times in 100.
pub const FEWEST_FOR_MEDIAN: usize = 6;

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// With n - 1 as divisor. NaN for fewer than two values.
pub fn variance(values: &[f64]) -> f64 {
    values.variance()
}

pub fn sorted(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

/// As in NVBench: the nearest sample, with no interpolation.
pub fn quantile(sorted: &[f64], share: f64) -> f64 {
    sorted[(share * (sorted.len() - 1) as f64).round() as usize]
}

/// The value that Student's t exceeds, in size, with probability `alpha`.
pub fn student_t(alpha: f64, degrees_of_freedom: f64) -> f64 {
    StudentsT::new(0.0, 1.0, degrees_of_freedom)
        .map_or(f64::INFINITY, |t| t.inverse_cdf(1.0 - alpha / 2.0))
}

/// Half the width of the 95% interval of the mean of at least two values.
pub fn margin_of_mean(values: &[f64]) -> f64 {
    let count = values.len() as f64;
    student_t(0.05, count - 1.0) * (variance(values) / count).sqrt()
}

/// The typical time, and the 95% interval for its true value.
#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    pub centre: f64,
    pub interval: [f64; 2],
    /// The timer's tick is too coarse for a median, so this is the mean.
    pub by_mean: bool,
}

impl Estimate {
    /// `max_error` is the share of the time that the estimate should resolve.
    pub fn of(sorted: &[f64], max_error: f64) -> Self {
        let (median, tick) = (quantile(sorted, 0.5), tick_of(sorted));
        if sorted.len() < FEWEST_FOR_MEDIAN {
            Self::of_few(sorted)
        } else if tick > max_error * median {
            Self::mean(sorted, tick)
        } else {
            Self::median(sorted, tick)
        }
    }

    pub fn is_within(&self, max_error: f64) -> bool {
        self.interval.iter().all(|end| (end - self.centre).abs() <= max_error * self.centre)
    }

    /// Assumes normal noise. One sample has no interval at all, which its callers must not show.
    fn of_few(sorted: &[f64]) -> Self {
        /// A median varies this much more than a mean.
        const OF_MEDIAN: f64 = 1.25;
        let centre = quantile(sorted, 0.5);
        let margin = if sorted.len() > 1 { OF_MEDIAN * margin_of_mean(sorted) } else { 0.0 };
        Self { centre, interval: [(centre - margin).max(0.0), centre + margin], by_mean: false }
    }

    /// A sample starts anywhere within a tick, so the mean of the readings is not biased by it.
    fn mean(sorted: &[f64], tick: f64) -> Self {
        let (count, centre) = (sorted.len() as f64, mean(sorted));
        // As if one more reading lay a tick to each side: equal readings do not make an exact time.
        let squares =
            sorted.iter().map(|time| (time - centre).powi(2)).sum::<f64>() + 2.0 * tick * tick;
        let margin = Z_95 * (squares / count / (count - 1.0)).sqrt();
        Self { centre, interval: [(centre - margin).max(0.0), centre + margin], by_mean: true }
    }

    /// From order statistics, which need no assumption about the distribution.
    fn median(sorted: &[f64], tick: f64) -> Self {
        let (count, centre) = (sorted.len() as f64, quantile(sorted, 0.5));
        let at_rank = |rank: f64| {
            let rank = rank.clamp(0.0, count - 1.0);
            let value = sorted[rank as usize];
            // Equal readings are taken to be spread evenly over their tick.
            let first = sorted.partition_point(|time| *time < value - tick / 2.0) as f64;
            let end = sorted.partition_point(|time| *time <= value + tick / 2.0) as f64;
            value + tick * ((rank - first + 0.5) / (end - first) - 0.5)
        };
        let (middle, reach) = ((count - 1.0) / 2.0, (Z_95 * count.sqrt() + 1.0) / 2.0);
        let low = at_rank((middle - reach).round()).min(centre - tick / 2.0);
        let high = at_rank((middle + reach).round()).max(centre + tick / 2.0);
        Self { centre, interval: [low.max(0.0), high], by_mean: false }
    }
}

/// The timer's step, as far as the readings show it. If no two are equal, it is too fine to matter.
fn tick_of(sorted: &[f64]) -> f64 {
    // The driver gives times as 32-bit floats, so equal readings may differ in their last bits.
    let is_step = |pair: &&[f64]| pair[1] - pair[0] > pair[1] * 1e-6;
    let steps = sorted.windows(2).filter(is_step).map(|pair| pair[1] - pair[0]);
    if steps.clone().count() == sorted.len() - 1 {
        0.0
    } else {
        steps.fold(COARSEST_TICK, f64::min)
    }
}
