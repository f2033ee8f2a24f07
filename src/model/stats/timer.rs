//! What a device's event timer can resolve.

use serde::{Deserialize, Serialize};

/// The coarsest step of any GPU's event timer that we know of, which is Blackwell's.
const COARSEST_STEP: f64 = 2.048e-6;
/// The step of the event timers of Turing and Ampere, of which Blackwell's is a multiple.
const USUAL_STEP: f64 = 1.024e-6;

/// The default is a perfect timer.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Timer {
    /// Readings are multiples of this, but for a few strays.
    pub step: f64,
    /// How far all readings may err together, because kernels are seen to end only on a step.
    pub bias: f64,
}

impl Timer {
    /// `readings` are of kernels that grow evenly longer, by a few steps in all.
    pub fn of_staircase(readings: &[f64]) -> Self {
        /// Where a kernel can start anywhere within a step, one reading in six is lower than the
        /// one before. Where it cannot, hardly any is.
        const FEWEST_DESCENTS: f64 = 1.0 / 12.0;
        /// A finer step spans too few stairs for that to show, and is too small to matter.
        const FINEST_TESTED: f64 = 250e-9;
        let step = grid_of(readings);
        let snapped = readings.iter().map(|time| Self { step, bias: 0.0 }.snap(*time));
        let on_grid: Vec<f64> = snapped.filter(|time| lies_on(*time, step)).collect();
        let descents = on_grid.windows(2).filter(|pair| pair[1] < pair[0] - step / 2.0).count();
        let ends_on_step =
            step >= FINEST_TESTED && (descents as f64) < FEWEST_DESCENTS * on_grid.len() as f64;
        Self { step, bias: if ends_on_step { step } else { 0.0 } }
    }

    /// The timer of a file that does not record one, as far as a single reading gives it away.
    pub fn behind(reading: f64) -> Self {
        Self { step: if lies_on(reading, USUAL_STEP) { USUAL_STEP } else { 0.0 }, bias: 0.0 }
    }

    /// Each launch of a sample can end late.
    pub fn for_launches(self, count: usize) -> Self {
        Self { bias: self.bias * count as f64, ..self }
    }

    /// Moves a stray back to the grid. Strays lie mostly to one side, so they would bias a mean.
    pub(super) fn snap(self, reading: f64) -> f64 {
        let nearest = (reading / self.step).round() * self.step;
        if (reading - nearest).abs() <= self.step / 4.0 { nearest } else { reading }
    }

    /// The step to allow for. A host's clock is not calibrated, so its readings must show it.
    pub(super) fn step_among(self, sorted: &[f64]) -> f64 {
        self.step.max(least_gap(sorted).min(COARSEST_STEP))
    }
}

/// The driver gives times as 32-bit floats, so equal readings may differ in their last bits.
fn is_same(a: f64, b: f64) -> bool {
    (a - b).abs() <= a.max(b) * 3e-7
}

fn lies_on(reading: f64, step: f64) -> bool {
    is_same(reading, (reading / step).round() * step)
}

/// 0 if all readings are equal, or if no two are, as the timer is then too fine to matter.
fn least_gap(sorted: &[f64]) -> f64 {
    let gaps = || sorted.windows(2).filter(|pair| !is_same(pair[0], pair[1]));
    if gaps().count() + 1 == sorted.len() {
        return 0.0;
    }
    gaps().map(|pair| pair[1] - pair[0]).reduce(f64::min).unwrap_or(0.0)
}

/// The least gap between readings is a stray's, if there are any. The real step is the one that
/// far more readings lie on than chance would put there.
fn grid_of(readings: &[f64]) -> f64 {
    const LEAST_EXCESS: f64 = 0.3;
    let whole_nanoseconds = |seconds: f64| (seconds * 1e9).round() / 1e9;
    let sorted = super::sorted(readings);
    let finest = whole_nanoseconds(least_gap(&sorted));
    let values = || sorted.chunk_by(|a, b| is_same(*a, *b));
    let commonest = values().max_by_key(|equal| equal.len()).map_or(0.0, |equal| equal[0]);
    let excess = |step: f64| {
        let count = readings.iter().filter(|time| lies_on(**time, step)).count();
        count as f64 / readings.len() as f64 - finest / step
    };
    values()
        .map(|equal| whole_nanoseconds((equal[0] - commonest).abs()))
        .filter(|step| finest > 0.0 && *step > finest)
        .map(|step| (step, excess(step)))
        .filter(|(_, excess)| *excess >= LEAST_EXCESS)
        .max_by(|a, b| a.1.total_cmp(&b.1))
        .map_or(finest, |(step, _)| step)
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    /// In nanoseconds, with 20 ns of jitter, at an SM clock between 1 and 3 GHz.
    fn staircase(step: f64, strays: f64, ends_on_step: bool, random: &mut StdRng) -> Vec<f64> {
        let (floor, rise) = (random.random_range(1500.0..5000.0), random.random_range(16.0..48.0));
        let reading = |stair| {
            let time: f64 = floor + rise * f64::from(stair) + random.random_range(-20.0..20.0);
            let phase = if ends_on_step { 1.0 } else { random.random() };
            let stray = if random.random_bool(strays) { random.random_range(-4..=4) } else { 0 };
            let nanoseconds = (time / step + phase).floor() * step + 32.0 * f64::from(stray);
            f64::from((nanoseconds / 1e6) as f32) / 1e3
        };
        (0..256).map(reading).collect()
    }

    #[test]
    fn a_staircase_shows_the_step_and_whether_kernels_end_on_it() {
        let mut random = StdRng::seed_from_u64(1);
        for step in [1000.0, 1024.0, 2048.0] {
            for (strays, ends_on_step) in [(0.0, false), (0.15, false), (0.5, false), (0.15, true)]
            {
                for _ in 0..20 {
                    let readings = staircase(step, strays, ends_on_step, &mut random);
                    let bias = if ends_on_step { step / 1e9 } else { 0.0 };
                    assert_eq!(Timer::of_staircase(&readings), Timer { step: step / 1e9, bias });
                }
            }
        }
    }

    #[test]
    fn a_fine_timer_is_not_taken_for_a_coarse_one() {
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..100 {
            let timer = Timer::of_staircase(&staircase(32.0, 0.0, false, &mut random));
            assert_eq!(timer, Timer { step: 32e-9, bias: 0.0 });
        }
        let exact: Vec<f64> = (0..256).map(|stair| 2e-6 + 24e-9 * f64::from(stair)).collect();
        assert_eq!(Timer::of_staircase(&exact), Timer::default());
    }
}
