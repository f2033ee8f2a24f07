//! Raising `N` step by step, and enlarging at each step what the kernel overruns.
//!
//! Starting small keeps an overrun within a guard page's reach and a slow kernel within bounds.
//! Two steps then show with which power of `N` each buffer grows.

use std::time::{Duration, Instant};

use super::launcher::{Counts, Failure, MAX_TIME, TrialRunner, value};
use crate::init::formula::Formula::{self, Block, Number, Size};
use crate::init::formula::{Operator, Point};
use crate::init::plan::{Extent, Plan};
use crate::os::interrupt;

/// `N` takes the powers of four up to this.
pub const TOP: i64 = 1 << 20;
/// A kernel may fail below this size and run above it, as one with large tiles does.
const TILE_LIMIT: i64 = 4096;
/// The limit on all buffers together: after two sizes have run, and before that.
const MAX_BYTES: [i64; 2] = [64 << 20, 512 << 20];
/// The shared memory that every GPU gives a block.
const PORTABLE_SHARED_BYTES: i64 = 48 << 10;
/// Shorter times are mostly the sanitizer's, or those of other programs.
pub const NOISE: Duration = Duration::from_millis(40);

/// A launch that ran.
pub struct Step {
    pub point: Point,
    pub counts: Counts,
    pub time: Duration,
}

pub struct Climb {
    pub steps: Vec<Step>,
    /// What happened at the last size, unless it ran.
    pub end: Option<Failure>,
}

impl Climb {
    pub fn new(launcher: &TrialRunner, plan: &Plan, deadline: Instant) -> Self {
        let mut climb = Self { steps: Vec::new(), end: None };
        let top = if plan.launches_with(&Size) { TOP } else { 4 };
        let block = plan.blocks[plan.blocks.len() - 1];
        for size in (1..).map(|exponent| 4i64.pow(exponent)).take_while(|&size| size <= top) {
            climb.end = match climb.step(launcher, plan, Point { size, block }, deadline) {
                Ok(step) => {
                    climb.steps.push(step);
                    None
                }
                Err(failure @ Failure::Other(_)) if size < TILE_LIMIT => Some(failure),
                Err(failure) => {
                    // A mistake says more than the limit that a larger size then met.
                    let mistake = climb.end.take();
                    climb.end = mistake.or(Some(failure));
                    break;
                }
            };
        }
        // With many dimensions, a factor of four is a long way.
        if matches!(climb.end, Some(Failure::TooLarge(_))) && (16..=256).contains(&climb.height()) {
            let point = Point { size: 2 * climb.height(), block };
            let step = climb.step(launcher, plan, point, deadline);
            climb.steps.extend(step);
        }
        climb
    }

    /// The largest `N` that ran, or 0.
    pub fn height(&self) -> i64 {
        self.steps.last().map_or(0, |step| step.point.size)
    }

    /// Whether only time or memory ended the climb, and no mistake in the plan.
    pub fn is_complete(&self) -> bool {
        match self.end {
            None => true,
            Some(Failure::Other(_)) => self.height() >= TILE_LIMIT,
            Some(_) => self.steps.len() >= 2,
        }
    }

    fn step(
        &self,
        launcher: &TrialRunner,
        plan: &Plan,
        point: Point,
        deadline: Instant,
    ) -> Result<Step, Failure> {
        let too_slow =
            || Failure::TooSlow(error!(Timeout, "it takes too long where N is {}", point.size));
        if self.next_time() > MAX_TIME {
            return Err(too_slow());
        }
        let mut counts = self.next_counts(plan, point)?;
        let has_enough = self.steps.len() >= 2;
        let mut overrun = None;
        let mut time = loop {
            interrupt::check()?;
            let sizes = plan.buffers.iter().map(|buffer| buffer.element.size() as i64);
            let bytes = sizes
                .zip(&counts)
                .fold(0i64, |sum, (size, count)| sum.saturating_add(count.saturating_mul(size)));
            let is_portable =
                counts[plan.buffers.len()] <= PORTABLE_SHARED_BYTES.max(self.shared_bytes());
            if bytes > MAX_BYTES[usize::from(!has_enough)] || has_enough && !is_portable {
                let error = || error!(Value, "its buffers are too large where N is {}", point.size);
                return Err(Failure::TooLarge(overrun.unwrap_or_else(error)));
            }
            if Instant::now() > deadline {
                return Err(too_slow());
            }
            match launcher.launch(plan, point, &counts, true) {
                Err(Failure::TooSmall { position, count, error }) => {
                    counts[position] = 1 << log2(count.max(counts[position] + 1));
                    overrun = Some(error);
                }
                outcome => break outcome?,
            }
        };
        if time > NOISE {
            time = time.min(launcher.launch(plan, point, &counts, false)?);
        }
        Ok(Step { point, counts, time })
    }

    fn shared_bytes(&self) -> i64 {
        self.steps.last().and_then(|step| step.counts.last().copied()).unwrap_or(0)
    }

    fn next_time(&self) -> Duration {
        match &self.steps[..] {
            [.., before, last] if last.time > NOISE => {
                last.time.mul_f64(last.time.div_duration_f64(before.time).clamp(4.0, 64.0))
            }
            _ => Duration::ZERO,
        }
    }

    /// The counts to try first at `point`. Counts never shrink, so these must not be too high.
    fn next_counts(&self, plan: &Plan, point: Point) -> Result<Counts, Failure> {
        let shared = &plan.geometry.shared;
        let threads = Formula::product([plan.geometry.grid.total(), plan.geometry.block.total()]);
        let least = match plan.launches_with(&Size) {
            true => point.size,
            false => value(&threads, point)?.min(TOP as u64) as i64,
        };
        let grown = |position: usize| {
            let last = self.steps.last().map_or(0, |step| step.counts[position]);
            let [.., a, b, c] = &self.steps[..] else { return last };
            let exponent = |low: &Step, high: &Step| {
                let rise = log2(high.counts[position]).saturating_sub(log2(low.counts[position]));
                rise / (log2(high.point.size) - log2(low.point.size))
            };
            last.saturating_mul(
                (point.size / c.point.size).saturating_pow(exponent(a, b).min(exponent(b, c))),
            )
        };
        let mut counts = Vec::from_iter((0..plan.buffers.len()).map(|at| grown(at).max(least)));
        counts.push(if shared.is_own {
            value(&shared.total(), point)? as i64
        } else {
            grown(counts.len())
        });
        Ok(counts)
    }

    /// `plan` with the two largest sizes that ran, and with counts that cover both.
    pub fn fit(&self, plan: &Plan) -> Plan {
        let steps = &self.steps[self.steps.len().saturating_sub(2)..];
        let mut fitted = plan.clone();
        fitted.sizes = steps.iter().map(|step| step.point.size).collect();
        for (position, buffer) in fitted.buffers.iter_mut().enumerate() {
            buffer.count = fit(steps, position, plan.launches_with(&Size));
        }
        let (position, shared) = (plan.buffers.len(), &plan.geometry.shared);
        let was_enough = |step: &Step| shared.total().at(step.point) == Some(step.counts[position]);
        if !(shared.is_own && steps.iter().all(was_enough)) {
            let block = plan.blocks[plan.blocks.len() - 1];
            fitted.geometry.shared = Extent::guessed([match fit(steps, position, false) {
                Number(bytes) if bytes >= block && plan.uses(&Block) => {
                    Formula::product([Number((bytes + block - 1) / block), Block])
                }
                bytes => bytes,
            }]);
        }
        fitted
    }
}

/// The logarithm, rounded up.
fn log2(count: i64) -> u32 {
    (count.max(1) as u64).next_power_of_two().ilog2()
}

/// A power of `N` times a power of two. With one step, `may_grow` says whether it has `N`.
fn fit(steps: &[Step], position: usize, may_grow: bool) -> Formula {
    let logs = |step: &Step| (log2(step.point.size), log2(step.counts[position]));
    let exponent = match Vec::from_iter(steps.iter().map(logs))[..] {
        [(low_size, low), (high_size, high)] => {
            // A kernel may do nothing at all at the lower size, which would look like a steep rise.
            high.saturating_sub(low).div_ceil(high_size - low_size).min(high.div_ceil(high_size))
        }
        _ => may_grow.into(),
    };
    if exponent == 0 {
        return Number(steps.iter().map(|step| step.counts[position]).max().unwrap_or(0));
    }
    let shifts =
        steps.iter().map(logs).map(|(size, count)| count as i32 - (exponent * size) as i32);
    let shift = shifts.max().unwrap_or(0);
    Formula::power(1 << shift.max(0), exponent as usize)
        .with(Operator::DivideUp, Number(1 << (-shift).max(0)))
}
