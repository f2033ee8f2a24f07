//! From values to places along one side of a plot, and round values to mark on it.

use crate::results::units;

#[derive(Clone, Copy)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
    pub is_log: bool,
}

impl Scale {
    /// From 0 at `low` to 1 at `high`, and no further.
    pub fn share(self, value: f64) -> f64 {
        let along = |value: f64| if self.is_log { value.ln() } else { value };
        let offset = along(value.max(self.low).min(self.high)) - along(self.low);
        let share = offset / (along(self.high) - along(self.low));
        if share.is_finite() { share } else { 0.5 }
    }

    pub fn ticks(self) -> Vec<f64> {
        let ticks = if self.is_log { self.decades() } else { self.steps() };
        ticks.into_iter().filter(|tick| (self.low..=self.high).contains(tick)).collect()
    }

    /// The ticks, each with its plain number.
    pub fn numbered_ticks(self) -> Vec<(f64, String)> {
        let text = |value: f64| match value.fract() == 0.0 {
            true => value.to_string(),
            false => units::short_float(value),
        };
        self.ticks().into_iter().map(|value| (value, text(value))).collect()
    }

    fn steps(self) -> Vec<f64> {
        let least = (self.high - self.low) / 6.0;
        let decade = 10f64.powf(least.log10().floor());
        let mut steps = [1.0, 2.0, 5.0, 10.0].into_iter().map(|digit| digit * decade);
        let step = steps.find(|step| *step >= least).unwrap_or(least);
        (0..=6).map(|count| ((self.low / step).ceil() + f64::from(count)) * step).collect()
    }

    fn decades(self) -> Vec<f64> {
        let [first, last] =
            [self.low, self.high].map(|end| end.log10().floor().clamp(-300.0, 300.0) as i32);
        let digits: &[f64] = match self.high / self.low {
            ..4.0 => &[1.0, 1.5, 2.0, 3.0, 4.0, 5.0, 7.0],
            ..300.0 => &[1.0, 2.0, 5.0],
            _ => &[1.0],
        };
        let exponents = (first..=last).step_by((last - first).max(0) as usize / 8 + 1);
        exponents
            .flat_map(|exponent| digits.iter().map(move |digit| digit * 10f64.powi(exponent)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_and_within_the_scale() {
        assert_eq!(
            Scale { low: 0.0, high: 87.0, is_log: false }.ticks(),
            [0.0, 20.0, 40.0, 60.0, 80.0]
        );
        assert_eq!(Scale { low: 3.0, high: 5000.0, is_log: true }.ticks(), [10.0, 100.0, 1000.0]);
    }

    #[test]
    fn a_scale_with_no_length_puts_all_in_the_middle() {
        let scale = Scale { low: 0.0, high: 0.0, is_log: false };
        assert_eq!(scale.share(0.0), 0.5);
        assert!(scale.ticks().len() <= 1);
    }
}
