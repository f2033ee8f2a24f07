//! What an output is given before a checked run, so that it cannot pass on what it held before.

use super::buffer::Buffer;
use super::buffer_job::{BufferJob, Operation};
use super::check::{Reference, Truth};
use crate::model::Result;
use crate::model::element::Number;

/// `Poison::FewDecoys` spoils one element in this many.
const SPACING: u64 = 16;

/// Decoys are made from what the buffer holds, which after a checked run is the right answer.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Poison {
    /// NaN, or for integers values far from the right ones. It spreads to all that is made from it.
    Blank,
    /// Wrong values that look right, for a kernel that takes anything but NaN to be written.
    Decoys,
    /// The right answer but for some elements, for a kernel that looks at a few and returns.
    FewDecoys,
    /// Large numbers in the place of NaNs, which every comparison is false for.
    OverNans,
}

impl Buffer {
    /// With no `truth`, a function is to judge the buffer.
    pub fn poison(&self, poison: Poison, truth: Option<&Truth>, seed: u64) -> Result<()> {
        if poison == Poison::Blank {
            let zero = Reference::Value(Number::Int(0));
            return truth.map_or(&zero, |it| &it.reference).job(self, Operation::Blank)?.run();
        }
        // The ends are the likeliest to be looked at.
        let is_sparse = poison == Poison::FewDecoys && self.count() > 2;
        let target = if is_sparse { self.slice(1, Some(self.count() - 2))? } else { self.clone() };
        let mut job = BufferJob::on(&target, Operation::Decoy)?;
        if is_sparse {
            job = job.spaced(SPACING.min(target.count()));
        }
        let is_float = self.element().is_float();
        let (share, least) = match truth.map(|truth| truth.limits) {
            Some(limits) if is_float => {
                let least = 4.0 * limits.atol + 0.25 * limits.typical;
                (0.25 + 4.0 * limits.rtol, if limits.typical > 0.0 { least } else { least + 1.0 })
            }
            Some(limits) => (4.0 * limits.rtol, 4.0 * limits.atol),
            // How much a function lets pass is not known.
            None if is_float => (1.0, 100.0),
            None => (0.0, f64::INFINITY),
        };
        (job.first, job.second) = (share.to_bits(), least.to_bits());
        (job.seed, job.literal) = (seed, (poison == Poison::OverNans).into());
        job.run()
    }
}
