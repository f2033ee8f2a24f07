//! The right answer for one buffer.

use std::path::PathBuf;
use std::rc::Rc;

use crate::device::{
    Buffer, Comparison, Difference, Fingerprint, Poison, Reference, Tolerance, Truth,
};
use crate::model::Result;
use crate::model::element::Number;

/// Is given the buffer, and says what is wrong with it, if anything.
type Judge = Rc<dyn Fn(&Buffer) -> Result<Option<String>>>;

pub enum Answer {
    Value(Number),
    List(Vec<Number>),
    Buffer(Buffer),
    File(PathBuf),
    Function(Judge),
}

/// As the user declared it.
#[derive(Clone)]
pub(super) struct Expectation {
    buffer: Buffer,
    by: By<(Reference, Tolerance)>,
}

#[derive(Clone)]
enum By<T> {
    Comparing(T),
    Asking(Judge),
}

/// An expectation once `exec` has begun, when its reference is complete.
pub(super) struct Output {
    pub buffer: Buffer,
    by: By<Truth>,
    /// Each run begins by undoing any poison.
    pub is_restored: bool,
    /// The checksum of the last poison, where a function is to judge the run.
    poisoned: Option<u64>,
}

pub(super) enum Outcome {
    /// With the worst error as a share of the tolerance, where there is one.
    Right(Option<f64>),
    Differs(Box<Difference>),
    Refused(String),
    Unwritten,
}

impl Expectation {
    pub fn new(buffer: Buffer, answer: Answer, tolerance: Tolerance) -> Result<Self> {
        let reference = match answer {
            Answer::Function(judge) => return Ok(Self { buffer, by: By::Asking(judge) }),
            Answer::Value(number) => Reference::Value(number),
            Answer::List(values) => {
                Reference::Buffer(Buffer::from_list(buffer.device(), buffer.element(), &values)?)
            }
            Answer::Buffer(wanted) => Reference::Buffer(wanted),
            Answer::File(path) => Reference::Buffer(Buffer::load(buffer.device(), &path, None)?),
        };
        reference.check_fits(&buffer).map_err(|error| error.context("expect"))?;
        Ok(Self { buffer, by: By::Comparing((reference, tolerance.check()?)) })
    }

    pub fn begin(self, restored: &[(Buffer, Buffer)]) -> Result<Output> {
        let Self { buffer, by } = self;
        let by = match by {
            By::Comparing((reference, tolerance)) => {
                By::Comparing(Truth::of(&reference, &buffer, tolerance)?)
            }
            By::Asking(judge) => By::Asking(judge),
        };
        let is_restored = restored.iter().any(|(restored, _)| restored.overlaps(&buffer));
        Ok(Output { buffer, by, is_restored, poisoned: None })
    }
}

impl Output {
    pub fn poison(&self, poison: Poison, seed: u64) -> Result<()> {
        let truth = if let By::Comparing(truth) = &self.by { Some(truth) } else { None };
        self.buffer.poison(poison, truth, seed)
    }

    /// Has the next check fail if the buffer is still as it is now. A comparison sees that anyway.
    pub fn require_a_write(&mut self) -> Result<()> {
        if matches!(self.by, By::Asking(_)) && !self.is_restored && self.buffer.count() > 0 {
            self.poisoned = Some(self.buffer.fingerprint()?.checksum);
        }
        Ok(())
    }

    pub fn check(&mut self) -> Result<Outcome> {
        match &self.by {
            By::Comparing(truth) => Ok(match self.buffer.compare(truth)? {
                Comparison::Right(share) => Outcome::Right(Some(share)),
                Comparison::Wrong(difference) => Outcome::Differs(difference),
            }),
            By::Asking(judge) => {
                let held = self.buffer.fingerprint()?;
                if self.poisoned.take() == Some(held.checksum) {
                    return Ok(Outcome::Unwritten);
                }
                Ok(self.ask(judge, held)?.map_or(Outcome::Right(None), Outcome::Refused))
            }
        }
    }

    fn ask(&self, judge: &Judge, held: Fingerprint) -> Result<Option<String>> {
        let refusal = judge(&self.buffer)?;
        if refusal.is_some() || held.nans == 0 {
            return Ok(refusal);
        }
        // If the function still passes it, those elements are not among the ones that it looks at.
        self.poison(Poison::OverNans, 0)?;
        Ok(judge(&self.buffer)?.map(|_| {
            format!(
                "{} of {} elements are NaN, from index {}, and the function given to expect \
                 overlooked that; the kernel computed NaN there, or did not write them",
                held.nans,
                self.buffer.count(),
                held.first_nan
            )
        }))
    }
}
