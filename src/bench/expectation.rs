//! The right answer for one buffer.

use std::path::PathBuf;
use std::rc::Rc;

use crate::device::{Buffer, Fingerprint, Reference, Tolerance};
use crate::model::Result;
use crate::model::element::Number;

type Verdict = Rc<dyn Fn(&Buffer) -> Result<bool>>;

pub enum Answer {
    Value(Number),
    List(Vec<Number>),
    Buffer(Buffer),
    File(PathBuf),
    /// Is given the buffer, and says whether it is right.
    Function(Verdict),
}

#[derive(Clone)]
pub(super) struct Expectation {
    buffer: Buffer,
    check: Check,
}

#[derive(Clone)]
enum Check {
    Compare(Reference, Tolerance),
    Ask(Verdict),
}

impl Expectation {
    pub fn new(buffer: Buffer, answer: Answer, tolerance: Tolerance) -> Result<Self> {
        let reference = match answer {
            Answer::Function(verdict) => return Ok(Self { buffer, check: Check::Ask(verdict) }),
            Answer::Value(number) => Reference::Value(number),
            Answer::List(values) => {
                Reference::Buffer(Buffer::from_list(buffer.device(), buffer.element(), &values)?)
            }
            Answer::Buffer(wanted) => Reference::Buffer(wanted),
            Answer::File(path) => Reference::Buffer(Buffer::load(buffer.device(), &path, None)?),
        };
        reference.check_fits(&buffer).map_err(|error| error.context("expect"))?;
        Ok(Self { buffer, check: Check::Compare(reference, tolerance.check()?) })
    }

    /// So that an output which the kernel does not write cannot pass on what was there before.
    /// The restore that opens each run undoes this for the buffers that are inputs too.
    pub fn poison(&self) -> Result<Fingerprint> {
        self.buffer.poison(match &self.check {
            Check::Compare(reference, _) => reference,
            Check::Ask(_) => &Reference::Value(Number::Int(0)),
        })
    }

    /// Returns how many elements were checked.
    pub fn check(&self, before: Fingerprint) -> Result<u64> {
        match &self.check {
            Check::Compare(reference, tolerance) => {
                self.buffer.compare(reference, before, *tolerance)?
            }
            Check::Ask(verdict) if verdict(&self.buffer)? => {}
            Check::Ask(_) => {
                bail!(Value, "wrong answer: the function given to expect did not return true")
            }
        }
        Ok(self.buffer.count())
    }
}
