//! The typical time of a series of samples, and an interval that holds on a real GPU.

use std::ops::RangeInclusive;

use super::{Timer, margin_of_mean, mean, quantile, sorted};

/// Above 1.96, because sampling stops as soon as an interval happens to be narrow.
const Z_95: f64 = 2.1;
/// With fewer samples, not even their whole range holds the median 95 times in 100.
pub const FEWEST_FOR_MEDIAN: usize = 6;
/// The interval holds the typical time of each of this many stretches of the series.
const STRETCHES: usize = 4;
/// With less than this share of the readings on other steps, a mean says nothing more than a median.
const FEWEST_ON_OTHER_STEPS: f64 = 0.01;

#[derive(Debug, Clone, Copy)]
pub struct Estimate {
    /// The median time. Where the timer is too coarse to show it, the mean without the outliers.
    pub centre: f64,
    pub by_mean: bool,
    /// 95%, for the true value of `centre`.
    pub interval: [f64; 2],
    /// How far the interval would reach if only the samples limited it, and not the timer.
    pub sampling_margin: f64,
    /// How far the timer leaves it in doubt, however many samples and rounds there are.
    pub resolution: f64,
}

impl Estimate {
    /// `samples` are in the order taken. `max_error` is the share of the time to resolve.
    pub fn of(samples: &[f64], timer: Timer, max_error: f64) -> Self {
        let readings: Vec<f64> = samples.iter().map(|sample| timer.snap(*sample)).collect();
        let ranked = sorted(&readings);
        let (median, step) = (quantile(&ranked, 0.5), timer.step_among(&ranked));
        let by_mean = readings.len() > 1 && step > max_error * median;
        // A sample starts anywhere within a step, so steps do not bias a mean as they do a median.
        let typical = |stretch: &[f64]| match by_mean {
            true => mean(&without_outliers(stretch, step)),
            false => quantile(&sorted(stretch), 0.5),
        };
        let (centre, kept) = (typical(&readings), without_outliers(&readings, step));

        let mut ends = vec![centre];
        if kept.len() > 1 {
            let margin = dependent_margin(&kept, if by_mean { step } else { 0.0 });
            ends.extend([mean(&kept) - margin, mean(&kept) + margin]);
        }
        if readings.len() >= FEWEST_FOR_MEDIAN {
            ends.extend(median_bounds(&ranked).into_iter().filter(|_| !by_mean));
            let start = |stretch: usize| stretch * readings.len() / STRETCHES;
            ends.extend((0..STRETCHES).map(|at| typical(&readings[start(at)..start(at + 1)])));
        } else if readings.len() > 1 {
            // Normal noise is assumed, in which a median varies this much more than a mean.
            let margin = 1.25 * margin_of_mean(&readings);
            ends.extend([centre - margin, centre + margin]);
        }
        let ends = sorted(&ends);
        let (low, high) = (ends[0], ends[ends.len() - 1]);

        let on_other_steps = kept.iter().filter(|time| (*time - median).abs() > 0.75 * step);
        let is_stuck = (on_other_steps.count() as f64) < FEWEST_ON_OTHER_STEPS * kept.len() as f64;
        // A bias of a step already covers the half that a single grid point leaves open.
        let rounding = if (!by_mean || is_stuck) && timer.bias == 0.0 { step / 2.0 } else { 0.0 };
        Self {
            centre,
            by_mean,
            interval: [
                (low.min(centre - rounding) - timer.bias).max(0.0),
                high.max(centre + rounding) + timer.bias,
            ],
            sampling_margin: (high - centre).max(centre - low),
            resolution: rounding + timer.bias,
        }
    }

    pub fn is_within(&self, max_error: f64) -> bool {
        self.interval.iter().all(|end| (end - self.centre).abs() <= max_error * self.centre)
    }
}

/// Tukey's far fences, moved out so that a reading a step or two away is never an outlier.
pub fn usual_range(readings: &[f64], step: f64) -> RangeInclusive<f64> {
    let ranked = sorted(readings);
    let (q1, q3) = (quantile(&ranked, 0.25), quantile(&ranked, 0.75));
    let reach = 3.0 * (q3 - q1) + 2.5 * step;
    q1 - reach..=q3 + reach
}

fn without_outliers(readings: &[f64], step: f64) -> Vec<f64> {
    let usual = usual_range(readings, step);
    readings.iter().copied().filter(|time| usual.contains(time)).collect()
}

/// From order statistics, which assume nothing of the distribution, but independent samples.
fn median_bounds(ranked: &[f64]) -> [f64; 2] {
    let count = ranked.len() as f64;
    let (middle, reach) = ((count - 1.0) / 2.0, (Z_95 * count.sqrt() + 1.0) / 2.0);
    [middle - reach, middle + reach]
        .map(|rank| ranked[rank.round().clamp(0.0, count - 1.0) as usize])
}

/// The margin of the mean of samples that each take after the one before.
fn dependent_margin(readings: &[f64], step: f64) -> f64 {
    let (count, centre) = (readings.len() as f64, mean(readings));
    let squares: f64 = readings.iter().map(|time| (time - centre).powi(2)).sum();
    let products: f64 =
        readings.windows(2).map(|pair| (pair[0] - centre) * (pair[1] - centre)).sum();
    // What equal readings differ by is rounding.
    let seen = if squares.sqrt() > centre * 1e-6 { products / squares } else { 0.0 };
    // A short series shows less correlation than it has: by Kendall's bias, and then by chance.
    let bias = (1.0 + 3.0 * seen) / count;
    let chance = Z_95 * ((1.0 - seen * seen) / count).sqrt();
    let correlation = (seen + bias + chance).clamp(0.0, 1.0);
    let independent = (count * (1.0 - correlation) / (1.0 + correlation)).max(1.0);
    // As if one more reading lay a step to each side: equal readings do not make an exact time.
    Z_95 * ((squares + 2.0 * step * step) / (count - 1.0) / independent).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: f64 = 1.024e-6;
    const COARSE: Timer = Timer { step: STEP, bias: 0.0 };

    fn steps(pattern: &[f64], count: usize) -> Vec<f64> {
        pattern.iter().cycle().take(count).map(|steps| steps * STEP).collect()
    }

    #[test]
    fn strays_and_spikes_do_not_move_a_time_between_steps() {
        let mut readings = steps(&[9.0, 10.0, 9.0 - 0.125, 9.0], 400);
        readings[100..104].fill(80e-6);
        let estimate = Estimate::of(&readings, COARSE, 0.005);
        assert!((estimate.centre / STEP - 9.25).abs() < 1e-9, "{estimate:?}");
        assert_eq!((estimate.by_mean, estimate.resolution), (true, 0.0));
    }

    #[test]
    fn readings_on_one_step_leave_half_a_step_open() {
        let estimate = Estimate::of(&steps(&[9.0], 5000), COARSE, 0.005);
        assert_eq!(estimate.interval.map(|end| (end / STEP * 10.0).round()), [85.0, 95.0]);
    }

    #[test]
    fn kernels_that_end_on_a_step_leave_a_whole_one_open() {
        let timer = Timer { step: STEP, bias: STEP };
        let [low, high] = Estimate::of(&steps(&[9.0, 10.0], 5000), timer, 0.005).interval;
        assert!(low < 8.5 * STEP && high > 10.5 * STEP);
    }

    #[test]
    fn the_interval_holds_a_level_that_the_last_quarter_moved_to() {
        let readings = [steps(&[1000.0], 15), steps(&[1100.0], 5)].concat();
        let estimate = Estimate::of(&readings, COARSE, 0.005);
        assert_eq!([estimate.centre, estimate.interval[1]], [1000.0 * STEP, 1100.0 * STEP]);
    }

    #[test]
    fn the_same_samples_say_less_when_they_come_in_runs() {
        let margin = |pattern| Estimate::of(&steps(pattern, 400), COARSE, 0.005).sampling_margin;
        let runs = [[9.0; 10], [10.0; 10]].concat();
        assert!(margin(&runs) > 3.0 * margin(&[9.0, 10.0]));
    }
}
