//! How far an element may lie from the right answer.

use crate::model::element::ElementType;
use crate::model::{Result, stats};

/// As the user gives it. An element passes if |got - want| <= atol + rtol * |want|.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

/// A tolerance with its defaults applied.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub rtol: f64,
    pub atol: f64,
    /// The size of the answer's elements.
    pub typical: f64,
}

/// What is known of the right answer.
pub struct Survey {
    /// All its elements, or some from all over it.
    pub sample: Vec<f64>,
    pub count: u64,
    pub largest: f64,
}

struct Defaults {
    rtol: f64,
    /// `atol` is this share of the typical value. Sums in 16 bits are rare, so those types get less.
    of_typical: f64,
    /// The most that `atol` is raised to where the answer may be what is left of larger terms.
    ceiling: f64,
    /// Below this the type loses digits, or a kernel flushes to zero.
    underflow: f64,
}

impl Defaults {
    fn of(element: ElementType) -> Self {
        let least_normal = f32::MIN_POSITIVE.into();
        let (rtol, of_typical, ceiling, underflow) = match element {
            // Two right answers can round to neighbours, so these allow one step and no more.
            ElementType::F8e4m3 => (0.125, 1e-2, 2e-2, 2f64.powi(-9)),
            ElementType::F8e5m2 => (0.25, 1e-2, 2e-2, 2f64.powi(-16)),
            ElementType::F16 => (4e-3, 2e-3, 4e-3, 2f64.powi(-24)),
            ElementType::Bf16 => (2e-2, 1e-2, 2e-2, least_normal),
            ElementType::F32 => (1e-4, 1e-4, 5e-4, least_normal),
            ElementType::F64 => (1e-10, 1e-10, 1e-10, f64::MIN_POSITIVE),
            _ => (0.0, 0.0, 0.0, 0.0),
        };
        Self { rtol, of_typical, ceiling, underflow }
    }

    fn atol(&self, survey: &Survey, typical: f64) -> f64 {
        /// Fewer elements may all be small by chance, as one dot product can be.
        const ENOUGH: f64 = 16.0;
        if survey.largest == 0.0 {
            return self.ceiling;
        }
        let scaled = self.of_typical * typical;
        let by_chance = scaled * ENOUGH / survey.count as f64;
        // With both signs, small elements are often left over from cancelling, as after a GELU or
        // an FFT, and are only as exact as the largest. With one sign, as in a softmax, they count.
        let has = |sign: f64| survey.sample.iter().any(|value| value * sign > 0.0);
        let cancelled = if has(1.0) && has(-1.0) { self.rtol / 10.0 * survey.largest } else { 0.0 };
        scaled.max(by_chance.max(cancelled).min(self.ceiling)).max(self.underflow)
    }
}

impl Survey {
    /// The size that a tenth of the elements exceed, without zeros, infinities and masks.
    fn typical(&self) -> f64 {
        /// Elements this many times the size of all the others are a mask, such as -1e9...
        const GAP: f64 = 64.0;
        /// ...unless the others are fewer than this share.
        const FEWEST_BELOW: f64 = 0.05;
        let sizes = self.sample.iter().map(|value| value.abs());
        let sizes = stats::sorted(&Vec::from_iter(sizes.filter(|size| size.is_normal())));
        let Some(&largest) = sizes.last() else { return self.largest };
        // A mask is about one value, though something may have been added to it.
        let below = &sizes[..sizes.partition_point(|size| *size < largest / GAP)];
        let is_mask = sizes[below.len()] > largest / 1.5
            && below.len() as f64 >= FEWEST_BELOW * sizes.len() as f64;
        stats::quantile(if is_mask { below } else { &sizes }, 0.9)
    }
}

impl Tolerance {
    pub fn check(self) -> Result<Self> {
        let is_bad = |value: &f64| !(0.0..f64::INFINITY).contains(value);
        match [self.rtol, self.atol].into_iter().flatten().find(is_bad) {
            Some(value) => bail!(Value, "a tolerance is a finite number from 0, not {value}"),
            None => Ok(self),
        }
    }

    pub fn limits(self, element: ElementType, survey: &Survey) -> Limits {
        let (defaults, typical) = (Defaults::of(element), survey.typical());
        Limits {
            rtol: self.rtol.unwrap_or(defaults.rtol),
            atol: self.atol.unwrap_or_else(|| defaults.atol(survey, typical)),
            typical,
        }
    }
}
