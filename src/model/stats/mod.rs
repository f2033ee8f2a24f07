//! The statistics behind every figure.

mod estimate;
mod timer;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

pub use self::estimate::{Estimate, FEWEST_FOR_MEDIAN, usual_range};
pub use self::timer::Timer;

/// Samples that add up to this many seconds have seen their level shift, if it does. Real series of
/// this length were more than 2% from the samples after them once in a thousand.
const OUTLASTS_A_SHIFT: f64 = 0.4;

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

/// The median of at least two rounds, which one shifted round cannot move, and a 95% interval that
/// such a round widens.
pub fn across_rounds(rounds: &[f64]) -> (f64, [f64; 2]) {
    let ranked = sorted(rounds);
    let median = (ranked[(ranked.len() - 1) / 2] + ranked[ranked.len() / 2]) / 2.0;
    let (mean, margin) = (mean(rounds), margin_of_mean(rounds));
    (median, [median.min(mean - margin), median.max(mean + margin)])
}

/// Whether one round on a GPU, whose samples add up to `seconds`, can lie wholly on a passing level.
pub fn may_hide_a_shift(seconds: f64) -> bool {
    seconds < OUTLASTS_A_SHIFT
}

/// How far off such a round is with probability `chance`, as the logarithm of a ratio. Shifts on the
/// least steady card that we have data for, an RTX A4000, have sizes like those of a normal variable.
pub fn hidden_shift(chance: f64) -> f64 {
    const SHARE_OF_TIME: f64 = 0.15;
    const DEVIATION: f64 = 0.12;
    DEVIATION * Normal::standard().inverse_cdf(1.0 - (chance / SHARE_OF_TIME).min(1.0) / 2.0)
}
