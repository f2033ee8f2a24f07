//! Filling a buffer, and copying another into it.

use super::buffer::Buffer;
use super::buffer_job::{BufferJob, Operation, word};
use crate::device::link::protocol::{Command, Work};
use crate::device::scope;
use crate::device::stream::Stream;
use crate::model::element::{ElementType, Number};
use crate::model::{Result, suggest};

#[derive(Clone)]
pub enum Fill {
    Value(Number),
    List(Vec<Number>),
    Copy(Buffer),
    /// Floats from `min` up to `max`, integers from `min` to `max` itself.
    Random {
        min: Option<Number>,
        max: Option<Number>,
        seed: Option<u64>,
    },
    /// Mean 0 and deviation 1.
    Normal {
        seed: Option<u64>,
    },
    Iota,
}

impl Default for Fill {
    fn default() -> Self {
        Self::Random { min: None, max: None, seed: None }
    }
}

impl Fill {
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "random" => Ok(Self::default()),
            "normal" => Ok(Self::Normal { seed: None }),
            "iota" => Ok(Self::Iota),
            _ => Err(suggest::unknown("fill", name, ["random", "normal", "iota"])),
        }
    }

    /// Refuses random values that no buffer of this type can hold.
    pub fn check_range(&self, element: ElementType) -> Result<()> {
        match self {
            Self::Random { min, max, .. } => range(element, *min, *max).map(drop),
            Self::Normal { .. } if !element.is_float() && !element.is_signed_integer() => {
                bail!(
                    Type,
                    "half of \"normal\" is negative, which {element} cannot hold; use \"random\""
                )
            }
            _ => Ok(()),
        }
    }

    /// Refuses the settings that this fill would ignore.
    pub fn with(self, min: Option<Number>, max: Option<Number>, seed: Option<u64>) -> Result<Self> {
        match (self, min.or(max), seed) {
            (Self::Random { .. }, ..) => Ok(Self::Random { min, max, seed }),
            (_, Some(_), _) => bail!(Value, "min and max go with fill = \"random\" only"),
            (Self::Normal { .. }, ..) => Ok(Self::Normal { seed }),
            (_, _, Some(_)) => bail!(Value, "seed goes with fill = \"random\" or \"normal\" only"),
            (other, ..) => Ok(other),
        }
    }
}

impl Buffer {
    pub fn fill(&self, fill: &Fill) -> Result<()> {
        fill.check_range(self.element())?;
        match fill {
            Fill::Value(number) => {
                BufferJob::on(self, Operation::Convert)?.with_literal(*number)?.run()
            }
            Fill::List(values) if values.len() as u64 == self.count() => self.write(values, 0),
            Fill::List(values) => bail!(
                Value,
                "the list has {} values and the buffer {}; use write to set a part",
                values.len(),
                self.count()
            ),
            Fill::Copy(source) => self.copy_from(source),
            Fill::Iota => {
                let last = Number::Int(self.count().saturating_sub(1).into());
                word(self.element(), last).map_err(|error| error.context("the end of \"iota\""))?;
                BufferJob::on(self, Operation::Iota)?.run()
            }
            Fill::Normal { seed } => {
                self.fill_randomly(Operation::Normal, *seed, [0.0, 1.0].map(f64::to_bits))
            }
            Fill::Random { min, max, seed } => {
                self.fill_randomly(Operation::Uniform, *seed, range(self.element(), *min, *max)?)
            }
        }
    }

    fn fill_randomly(
        &self,
        operation: Operation,
        seed: Option<u64>,
        [first, second]: [u64; 2],
    ) -> Result<()> {
        let mut job = BufferJob::on(self, operation)?;
        // Hashed, so that a user's seed 1 is not our first seed, and near seeds give unlike data.
        let named = seed.map_or_else(|| [0, scope::next_seed()], |seed| [1, seed]);
        let hash = blake3::hash(&named.map(u64::to_le_bytes).concat());
        job.seed = u64::from_le_bytes(hash.as_bytes().as_chunks().0[0]);
        (job.first, job.second) = (first, second);
        job.run()
    }

    /// Converts the elements if the types differ.
    pub fn copy_from(&self, source: &Self) -> Result<()> {
        if source.count() != self.count() {
            bail!(
                Value,
                "cannot copy {} elements into a buffer of {}; slice the longer one",
                source.count(),
                self.count()
            );
        }
        let transfer = self.transfer_from(source)?;
        if self.overlaps(source) {
            bail!(Usage, "cannot copy between buffers that share memory; go through a third");
        }
        if source.element() != self.element() {
            return self.convert_from(source);
        }
        let stream = Stream::default_on(self.device()).id()?;
        self.device().run_in_order(Command { stream, work: Work::Copy(transfer) }, transfer.bytes)
    }

    /// Leaves the buffer as it is if a value does not fit. A sample cannot wait to find that out, so
    /// there it is for `Device::take_misfit` to tell.
    fn convert_from(&self, source: &Self) -> Result<()> {
        let job = BufferJob::on(self, Operation::Convert)?.reading(source)?;
        if self.element() == ElementType::F64 {
            return job.run();
        } else if self.device().is_recording() {
            return job.watched()?.run();
        }
        job.dry().watched()?.run()?;
        if self.device().take_misfit()? {
            let (from, to) = (source.element(), self.element());
            bail!(Type, "some of the {from} values do not fit in {to}; convert to a wider type");
        }
        job.run()
    }
}

fn range(element: ElementType, min: Option<Number>, max: Option<Number>) -> Result<[u64; 2]> {
    let [least, most] = if element.is_float() { [-1, 1] } else { [0, 100] }.map(Number::Int);
    let (min, max) = (min.unwrap_or(least), max.unwrap_or(most));
    let is_ordered = min.compare(max).is_some_and(|order| order.is_le());
    if !(is_ordered && min.as_f64().is_finite() && max.as_f64().is_finite()) {
        bail!(
            Value,
            "min is {min} and max is {max} (by default {least} and {most}); give finite numbers, \
             with min not above max"
        );
    }
    let bound = |name, number| word(element, number).map_err(|error| error.context(name));
    Ok([bound("min", min)?, bound("max", max)?])
}
