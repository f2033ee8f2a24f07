//! Trying guesses on the `cpu` device, and repairing them from what happens.

mod climb;
mod launcher;

use std::time::{Duration, Instant};

use self::climb::{Climb, NOISE, Step};
use self::launcher::{Failure, TrialRunner, value};
use super::formula::Formula::{self, Number, Size};
use super::formula::Point;
use super::plan::{Extent, Plan, Status};
use crate::compile::KernelSpec;
use crate::model::Result;
use crate::os::interrupt;

/// The time to search for one kernel's plan. The few launches that confirm it come on top.
const PATIENCE: Duration = Duration::from_secs(12);
/// What a size becomes that turns out to be a radius, or a number of passes.
const RADIUS: i64 = 3;
const MAX_REPAIRS: usize = 8;
/// An odd size just below each of a climb's. A round one would hide a bug at a buffer's end.
const ODD_SIZES: [i64; 14] =
    [3, 7, 13, 29, 61, 125, 251, 501, 1001, 4001, 16001, 65003, 250007, 1000003];

/// A plan that ran in all its states, or else what went wrong with the first of `guesses`.
pub fn find(spec: &KernelSpec, guesses: &[Plan]) -> Result<Result<Plan, String>> {
    let launcher = TrialRunner::new(spec)?;
    let trial = Trial { launcher, deadline: Instant::now() + PATIENCE };
    let outcome = trial.search(guesses);
    interrupt::check().map(|()| outcome)
}

struct Trial {
    launcher: TrialRunner,
    deadline: Instant,
}

impl Trial {
    fn climb(&self, plan: &Plan) -> Climb {
        Climb::new(&self.launcher, plan, self.deadline)
    }

    fn search(&self, guesses: &[Plan]) -> Result<Plan, String> {
        let (mut best, mut first_fault) = (None::<(Plan, Climb)>, None);
        for guess in guesses {
            let (plan, mut climb) = self.shrink(guess.clone(), self.climb(guess));
            let is_complete = climb.is_complete();
            if !is_complete && first_fault.is_none() {
                first_fault = climb.end.take().map(|failure| failure.into_error().message);
            }
            if is_complete || climb.height() > best.as_ref().map_or(0, |(_, best)| best.height()) {
                best = Some((plan, climb));
            }
            if is_complete || Instant::now() > self.deadline {
                break;
            }
        }
        let Some((plan, climb)) = best else { return Err(first_fault.unwrap_or_default()) };
        let mut plan = self.confirm(climb.fit(&plan)).map_err(|it| it.into_error().message)?;
        plan.notes.extend(first_fault.map(|fault| {
            format!("The first guess failed, which may be a bug in the kernel: {fault}")
        }));
        Ok(Plan { status: Status::Ran, ..self.with_odd_sizes(plan) })
    }

    /// Where time ended the climb, makes a size small if it adds work and covers no data.
    fn shrink(&self, plan: Plan, climb: Climb) -> (Plan, Climb) {
        let (Some(Failure::TooSlow(_)), [.., last]) = (&climb.end, &climb.steps[..]) else {
            return (plan, climb);
        };
        let mut reached = None;
        for shrunk in plan.with_one_size_at(RADIUS).into_iter().rev() {
            if Instant::now() > self.deadline || !shrunk.launches_with(&Size) {
                break;
            }
            let time = self.launcher.launch(&shrunk, last.point, &last.counts, false);
            if !time.is_ok_and(|time| time < (last.time / 2).max(NOISE / 2)) {
                continue;
            }
            let before = reached.get_or_insert_with(|| self.reached(&plan, last));
            let after = self.reached(&shrunk, last);
            let largest = before.iter().map(|&at| last.counts[at]).max();
            // One buffer may shrink with it, as a filter's weights do with its radius.
            let may_lose = usize::from(shrunk.passes(&Size));
            if after.len() + may_lose >= before.len()
                && after.iter().any(|&at| Some(last.counts[at]) == largest)
            {
                let higher = self.climb(&shrunk);
                if higher.height() > climb.height() {
                    return self.shrink(shrunk, higher);
                }
            }
        }
        (plan, climb)
    }

    /// The buffers of which the kernel uses more than an eighth.
    fn reached(&self, plan: &Plan, step: &Step) -> Vec<usize> {
        let is_reached = |&position: &usize| {
            let mut counts = step.counts.clone();
            counts[position] = (counts[position] / 8).max(1);
            let outcome = self.launcher.launch(plan, step.point, &counts, true);
            matches!(outcome, Err(Failure::TooSmall { .. }))
        };
        (0..plan.buffers.len())
            .take_while(|_| Instant::now() < self.deadline)
            .filter(is_reached)
            .collect()
    }

    fn run_every_state(&self, plan: &Plan) -> Result<(), (Point, Failure)> {
        let run = |point| {
            let counts = plan
                .buffers
                .iter()
                .map(|buffer| buffer.count.clone())
                .chain([plan.geometry.shared.total()]);
            let counts =
                counts.map(|count| Ok(value(&count, point)? as i64)).collect::<Result<_>>()?;
            self.launcher.launch(plan, point, &counts, true).map(drop)
        };
        plan.points().into_iter().try_for_each(|point| run(point).map_err(|it| (point, it)))
    }

    /// The climb had one block size, so another may need more room, or not work at all.
    fn confirm(&self, mut plan: Plan) -> Result<Plan, Failure> {
        let mut repairs = 0;
        while let Err((point, failure)) = self.run_every_state(&plan) {
            let doubled = |count: Formula| Formula::product([count, Number(2)]);
            match failure {
                Failure::TooSmall { position, .. } if repairs < MAX_REPAIRS => {
                    repairs += 1;
                    match plan.buffers.get_mut(position) {
                        Some(buffer) => buffer.count = doubled(buffer.count.clone()),
                        None => {
                            plan.geometry.shared =
                                Extent::guessed([doubled(plan.geometry.shared.total())])
                        }
                    }
                }
                _ if plan.blocks.last() != Some(&point.block) => {
                    plan.blocks.retain(|&it| it != point.block)
                }
                _ if plan.sizes.len() > 1 => plan.sizes.retain(|&size| size != point.size),
                failure => return Err(failure),
            }
        }
        Ok(plan)
    }

    /// Odd sizes if they run, or else multiples of 8, as vector loads need, or else those it has.
    fn with_odd_sizes(&self, plan: Plan) -> Plan {
        let with_multiples_of = |unit: i64| {
            let below = |&size: &i64| {
                ODD_SIZES
                    .iter()
                    .rfind(|&&odd| odd < size)
                    .map(|odd| odd / unit * unit)
                    .filter(|&it| it > 0)
                    .unwrap_or(size)
            };
            Plan { sizes: plan.sizes.iter().map(below).collect(), ..plan.clone() }
        };
        // A kernel that is not told the size cannot stop at it.
        let mut others = [1, 8].into_iter().filter(|_| plan.passes(&Size)).map(with_multiples_of);
        others.find(|other| self.run_every_state(other).is_ok()).unwrap_or(plan)
    }
}
