//! Comparing a buffer with the right answer, on the device.

use std::fmt::{self, Display};

use super::buffer::Buffer;
use super::buffer_job::{BufferJob, Operation};
use super::scratch::{MAX_GATHERED, Tally};
use super::tolerance::{Limits, Survey, Tolerance};
use crate::model::Result;
use crate::model::element::{ElementType, Number};

#[derive(Clone)]
pub enum Reference {
    Value(Number),
    Buffer(Buffer),
}

/// A reference as it was before the kernel ran, and how near an answer must come to it.
pub struct Truth {
    pub reference: Reference,
    pub limits: Limits,
    checksum: u64,
}

pub enum Comparison {
    /// With the worst error, as a share of what the tolerance allows.
    Right(f64),
    Wrong(Box<Difference>),
}

pub struct Difference {
    tally: Tally,
    limits: Limits,
    element: ElementType,
    pub got: Number,
    want: Number,
}

/// What a buffer holds, in brief.
#[derive(Clone, Copy)]
pub struct Fingerprint {
    /// Changes, but for a freak chance, whenever the contents do.
    pub checksum: u64,
    pub nans: u64,
    pub first_nan: u64,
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

    pub fn job<'a>(&self, target: &'a Buffer, operation: Operation) -> Result<BufferJob<'a>> {
        match self {
            Self::Value(number) => BufferJob::on(target, operation)?.with_literal(*number),
            Self::Buffer(wanted) => BufferJob::on(target, operation)?.reading(wanted),
        }
    }

    fn at(&self, index: u64) -> Result<Number> {
        match self {
            Self::Value(number) => Ok(*number),
            Self::Buffer(wanted) => wanted.at(index),
        }
    }
}

impl Truth {
    pub fn of(reference: &Reference, target: &Buffer, tolerance: Tolerance) -> Result<Self> {
        let (sample, largest, checksum) = match reference {
            Reference::Value(number) => (vec![number.as_f64()], number.as_f64().abs(), 0),
            Reference::Buffer(wanted) => {
                let (tally, sample) =
                    BufferJob::on(wanted, Operation::Sum)?.tally_and_gather(MAX_GATHERED)?;
                (sample, tally.largest_finite, tally.checksum)
            }
        };
        let largest = if largest.is_finite() { largest } else { 0.0 };
        let survey = Survey { sample, count: target.count(), largest };
        let limits = tolerance.limits(target.element(), &survey);
        Ok(Self { reference: reference.clone(), limits, checksum })
    }
}

impl Buffer {
    pub fn compare(&self, truth: &Truth) -> Result<Comparison> {
        let Truth { reference, limits, checksum } = truth;
        let mut job = reference.job(self, Operation::Compare)?;
        (job.first, job.second) = (limits.rtol.to_bits(), limits.atol.to_bits());
        let tally = job.tally()?;
        if tally.checksum != *checksum {
            bail!(
                Value,
                "wrong answer: the kernel wrote to the reference; are its arguments swapped? If it \
                 is an input too, expect a copy of it"
            );
        }
        if tally.wrong == 0 {
            return Ok(Comparison::Right(tally.largest_share));
        }
        let (got, want) = (self.at(tally.worst_index)?, reference.at(tally.worst_index)?);
        let (limits, element) = (*limits, self.element());
        Ok(Comparison::Wrong(Box::new(Difference { tally, limits, element, got, want })))
    }

    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let Tally { checksum, wrong, worst_index, .. } =
            BufferJob::on(self, Operation::Sum)?.tally()?;
        Ok(Fingerprint { checksum, nans: wrong, first_nan: worst_index })
    }

    pub fn at(&self, index: u64) -> Result<Number> {
        Ok(self.element().decode(&self.slice(index, Some(1))?.read_bytes()?))
    }

    /// Floats are added as doubles. Integers wrap at 64 bits.
    pub fn sum(&self) -> Result<Number> {
        let tally = BufferJob::on(self, Operation::Sum)?.tally()?;
        Ok(match self.element() {
            element if element.is_float() => Number::Float(tally.float_sum),
            element if element.is_signed_integer() => {
                Number::Int((tally.integer_sum as i64).into())
            }
            _ => Number::Int(tally.integer_sum.into()),
        })
    }
}

impl Difference {
    /// The index of the worst element.
    pub fn index(&self) -> u64 {
        self.tally.worst_index
    }

    /// Whether a wider tolerance would be a fair cure.
    pub fn advice(&self) -> String {
        /// Rounding explains no error beyond this share of a value.
        const MAX_ROUNDING: f64 = 0.1;
        /// Two digits must not round the figure down to one that still fails.
        const ROUND_UP: f64 = 1.05;
        let Tally { largest_error, largest_relative_error, .. } = self.tally;
        if self.want.as_f64().is_nan() {
            return "the reference holds NaN, which nothing passes".into();
        }
        let by_rtol = largest_relative_error <= MAX_ROUNDING;
        // Beside a typical value the bar is higher, or zeroing the small elements would clear it.
        let by_atol = by_rtol || largest_error <= MAX_ROUNDING / 5.0 * self.limits.typical;
        let cures = [("atol", largest_error, by_atol), ("rtol", largest_relative_error, by_rtol)];
        let cures: Vec<String> = (cures.into_iter())
            .filter(|(.., is_fair)| {
                *is_fair && self.element.is_float() && largest_error.is_finite()
            })
            .map(|(name, error, _)| format!("{name} = {:.1e}", error * ROUND_UP))
            .collect();
        match cures.is_empty() {
            true => "that is more than rounding can explain".into(),
            false => format!("if that is only rounding, {} would have passed", cures.join(" or ")),
        }
    }

    /// Without the digits that only widening to a double adds.
    fn show(&self, number: Number) -> String {
        match number {
            Number::Float(value) if self.element != ElementType::F64 => {
                format!("{:?}", value as f32)
            }
            other => other.to_string(),
        }
    }
}

impl Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { tally: Tally { wrong, visited, worst_index, .. }, limits, .. } = self;
        let (got, want) = (self.show(self.got), self.show(self.want));
        write!(
            f,
            "{wrong} of {visited} elements differ; the worst is at index {worst_index}: got {got}, \
             want {want} (rtol {:.1e}, atol {:.1e})",
            limits.rtol, limits.atol
        )
    }
}
