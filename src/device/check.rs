//! Comparing a buffer with the right answer, on the device.

use super::buffer::Buffer;
use super::harness::{Job, Operation, Tally};
use crate::model::Result;
use crate::model::element::{ElementType, Number};

/// The default `atol` is at most this share of the largest reference value. Otherwise zeros would
/// pass for small answers, such as a wide softmax's.
const ATOL_SHARE: f64 = 0.01;
/// `buffer.cu` poisons an integer by flipping these bits in each byte of the right value.
const INTEGER_POISON: u8 = 0x5a;

#[derive(Clone)]
pub enum Reference {
    Value(Number),
    Buffer(Buffer),
}

/// What a reference held before the kernel ran.
#[derive(Clone, Copy)]
pub struct Fingerprint {
    /// Changes, but for a freak chance, whenever the contents do.
    checksum: u64,
    largest: f64,
}

/// An element passes if |got - want| <= atol + rtol * |want|.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

impl Tolerance {
    pub fn check(self) -> Result<Self> {
        match [self.rtol, self.atol]
            .into_iter()
            .flatten()
            .find(|value| !(0.0..f64::INFINITY).contains(value))
        {
            Some(value) => bail!(Value, "a tolerance is a finite number from 0, not {value}"),
            None => Ok(self),
        }
    }
}

/// `(rtol, atol)`. The f32 pair covers the rounding of a 4,096-term dot product in any order.
fn default_tolerance(element: ElementType) -> (f64, f64) {
    match element {
        ElementType::F16 => (4e-3, 4e-3),
        ElementType::Bf16 => (2e-2, 2e-2),
        ElementType::F32 => (1e-4, 5e-4),
        ElementType::F64 => (1e-10, 1e-10),
        _ => (0.0, 0.0),
    }
}

impl Reference {
    pub fn check_fits(&self, target: &Buffer) -> Result<()> {
        match self {
            Self::Value(number) => target.element().round(*number).map(drop),
            Self::Buffer(wanted) if wanted.count() != target.count() => bail!(
                Value,
                "the reference has {} elements and the buffer {}; slice the longer one",
                wanted.count(),
                target.count()
            ),
            Self::Buffer(wanted) if wanted.overlaps(target) => {
                bail!(Usage, "a buffer cannot be its own reference; compare it with a copy")
            }
            Self::Buffer(wanted) => wanted.check_usable_on(target.device()),
        }
    }

    fn job<'a>(&self, target: &'a Buffer, operation: Operation) -> Result<Job<'a>> {
        match self {
            Self::Value(number) => Job::on(target, operation)?.with_literal(*number),
            Self::Buffer(wanted) => Job::on(target, operation)?.reading(wanted),
        }
    }

    fn at(&self, index: u64) -> Result<Number> {
        match self {
            Self::Value(number) => Ok(*number),
            Self::Buffer(wanted) => wanted.at(index),
        }
    }
}

impl Buffer {
    /// Fills the buffer with values that cannot pass for `reference`.
    pub fn poison(&self, reference: &Reference) -> Result<Fingerprint> {
        let job = reference.job(self, Operation::Poison)?;
        Ok(match reference {
            Reference::Value(number) => {
                job.run()?;
                Fingerprint { checksum: 0, largest: number.as_f64().abs() }
            }
            Reference::Buffer(_) => {
                let tally = job.tally()?;
                Fingerprint { checksum: tally.integer_sum, largest: tally.largest_finite }
            }
        })
    }

    pub(super) fn differences(&self, reference: &Reference, rtol: f64, atol: f64) -> Result<Tally> {
        let mut job = reference.job(self, Operation::Compare)?;
        (job.first, job.second) = (rtol.to_bits(), atol.to_bits());
        job.tally()
    }

    /// A `value` error that describes the difference, if there is one.
    pub fn compare(
        &self,
        reference: &Reference,
        before: Fingerprint,
        tolerance: Tolerance,
    ) -> Result<()> {
        let (default_rtol, default_atol) = default_tolerance(self.element());
        let rtol = tolerance.rtol.unwrap_or(default_rtol);
        let atol = tolerance.atol.unwrap_or(match before.largest {
            0.0 => default_atol,
            largest => default_atol.min(ATOL_SHARE * largest),
        });
        let tally = self.differences(reference, rtol, atol)?;
        if tally.integer_sum != before.checksum {
            bail!(
                Value,
                "wrong answer: the kernel wrote to the reference; are its arguments swapped?"
            );
        }
        if tally.wrong == 0 {
            return Ok(());
        }
        let (got, want) = (self.at(tally.worst_index)?, reference.at(tally.worst_index)?);
        bail!(
            Value,
            "wrong answer: {} of {} elements differ; the worst is at index {}: got {}, want {} \
             (rtol {rtol:.1e}, atol {atol:.1e}); {}",
            tally.wrong,
            tally.visited,
            tally.worst_index,
            self.show(got),
            self.show(want),
            self.advice(&tally, got, want)
        )
    }

    fn at(&self, index: u64) -> Result<Number> {
        Ok(self.element().decode(&self.slice(index, Some(1))?.read_bytes()?))
    }

    /// Without the digits that only widening to a double adds.
    fn show(&self, number: Number) -> String {
        match number {
            Number::Float(value) if self.element() != ElementType::F64 => {
                format!("{:?}", value as f32)
            }
            other => other.to_string(),
        }
    }

    fn is_poison(&self, got: Number, want: Number) -> bool {
        match (got, want.as_whole()) {
            (Number::Float(got), _) => got.is_nan(),
            (Number::Int(got), want) => {
                let bytes =
                    |value: i128| value.to_le_bytes().into_iter().take(self.element().size());
                want.is_some_and(|want| bytes(got ^ want).all(|byte| byte == INTEGER_POISON))
            }
        }
    }

    fn advice(&self, tally: &Tally, got: Number, want: Number) -> String {
        /// Two digits must not round the figure down to one that still fails.
        const ROUND_UP: f64 = 1.05;
        let (atol, rtol) =
            (tally.largest_error * ROUND_UP, tally.largest_relative_error * ROUND_UP);
        if self.is_poison(got, want) {
            "outputs start out with this value, so the kernel may not have written it, or it reads \
             it and needs state:restore (in a spec, restore = true)"
                .into()
        } else if !atol.is_finite() {
            "no tolerance passes NaN or a wrong infinity".into()
        } else if rtol.is_finite() {
            format!("atol = {atol:.1e} or rtol = {rtol:.1e} would have passed")
        } else {
            format!("atol = {atol:.1e} would have passed")
        }
    }
}
