//! The right answer for one buffer.

use std::path::PathBuf;
use std::rc::Rc;

use crate::device::{Buffer, Reference, Tolerance};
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
    /// Returns the reference's checksum, for `check`.
    pub fn poison(&self) -> Result<u64> {
        let reference = match &self.check {
            Check::Compare(reference, _) => reference,
            Check::Ask(_) => &Reference::Value(Number::Int(0)),
        };
        self.buffer.poison(reference)?;
        reference.checksum()
    }

    /// Returns how many elements were checked.
    pub fn check(&self, checksum: u64) -> Result<u64> {
        match &self.check {
            Check::Compare(reference, _) if reference.checksum()? != checksum => {
                bail!(
                    Value,
                    "wrong answer: the kernel wrote to the reference; are its arguments swapped?"
                )
            }
            Check::Compare(reference, tolerance) => self.buffer.compare(reference, *tolerance)?,
            Check::Ask(verdict) if verdict(&self.buffer)? => {}
            Check::Ask(_) => {
                bail!(Value, "wrong answer: the function given to expect did not return true")
            }
        }
        Ok(self.buffer.count())
    }
}
