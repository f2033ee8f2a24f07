//! The states of one benchmark on one device as both versions have them, and what each still needs.

use std::collections::HashMap;
use std::time::Duration;

use crate::compare::Verdict;
use crate::compare::judge::{Pair, paired};
use crate::compare::pairing::point_key;
use crate::device::Device;
use crate::model::criterion::{Criterion, CriterionChoice};
use crate::results::{Row, Status};
use crate::sweep::baseline;
use crate::sweep::plan::Plan;

/// Arrays of two are the other version's and then the working tree's.
pub const BEFORE: usize = 0;
pub const AFTER: usize = 1;

/// With fewer pairs of blocks, the order of the sides has not been both ways long enough.
const FEWEST_PAIRS: usize = 6;
/// A state that is not decided gets this many pairs, however long they take.
const FEWEST_TO_GIVE_UP: usize = 9;
/// An undecided state gets this many times as long as a plain run would give it.
const PATIENCE: f64 = 2.0;

#[derive(Default)]
pub struct Contest {
    /// Its place among the states of each side's plan.
    pub indices: [Option<usize>; 2],
    /// Each side's blocks.
    pub blocks: [Vec<Row>; 2],
    /// From an ordinary measurement: the tuner's, or one of a state that has nothing to be paired with.
    pub alone: [Option<Row>; 2],
    pub spent: Duration,
    pub is_over: bool,
}

impl Contest {
    /// Whether this side has the state, and it has neither failed nor been skipped.
    pub fn is_standing(&self, side: usize) -> bool {
        let is_out = |row: &Row| matches!(row.status, Status::Failed | Status::Skipped);
        self.indices[side].is_some()
            && !self.blocks[side].last().or(self.alone[side].as_ref()).is_some_and(is_out)
    }

    pub fn is_paired(&self) -> bool {
        self.is_standing(BEFORE) && self.is_standing(AFTER)
    }

    pub fn pairs(&self) -> usize {
        self.blocks[BEFORE].len().min(self.blocks[AFTER].len())
    }

    fn pooled(&self, side: usize) -> Option<Row> {
        let count = if self.is_paired() { self.pairs() } else { self.blocks[side].len() };
        Row::of_rounds(self.blocks[side][..count].to_vec())
    }

    fn is_decided(&self, times: usize, threshold: f64) -> bool {
        let [Some(before), Some(after)] = [BEFORE, AFTER].map(|side| self.pooled(side)) else {
            return false;
        };
        let mut pairs = before.times().iter().filter_map(|old| Some([old, after.time(old.kind)?]));
        pairs.all(|timings| {
            paired::judge(&Pair { timings, on_host: false }, times, threshold).verdict
                != Verdict::Undecided
        })
    }

    fn row(&self, side: usize) -> Option<Row> {
        let alone = self.alone[side].clone();
        let is_replaced = self.is_paired() || !self.is_standing(side);
        match self.pooled(side).filter(|_| alone.is_none() || is_replaced) {
            Some(row) => Some(Row {
                rank: alone.and_then(|it| it.rank).filter(|_| self.is_standing(side)),
                ..row
            }),
            None => alone,
        }
    }
}

pub struct Matchup {
    /// Its benchmark's place among each side's plans.
    pub plans: [Option<usize>; 2],
    pub device: Option<Device>,
    pub contests: Vec<Contest>,
    pub is_tuned: bool,
    fewest_pairs: usize,
    allowance: Duration,
}

impl Matchup {
    /// One for each benchmark and device that either side has.
    pub fn all(plans: [&[Plan]; 2]) -> Vec<Self> {
        let places = |side: usize| {
            let numbered = plans[side].iter().enumerate();
            numbered.flat_map(|(at, plan)| plan.devices.iter().map(move |device| (at, device)))
        };
        let mut earlier = Vec::from_iter(places(BEFORE));
        let mut all = Vec::from_iter(places(AFTER).map(|(at, device)| {
            let name = &plans[AFTER][at].benchmark.name;
            let is_it = |(old, on): &(usize, _)| {
                plans[BEFORE][*old].benchmark.name == *name && *on == device
            };
            let old = earlier.iter().position(is_it).map(|position| earlier.remove(position).0);
            Self::new(plans, [old, Some(at)], device)
        }));
        all.extend(
            earlier.into_iter().map(|(at, device)| Self::new(plans, [Some(at), None], device)),
        );
        all
    }

    fn new(all: [&[Plan]; 2], plans: [Option<usize>; 2], device: &Option<Device>) -> Self {
        let own = [BEFORE, AFTER].map(|side| plans[side].map(|at| &all[side][at]));
        let points = own.map(|it| {
            Vec::from_iter(it.iter().flat_map(|it| (0..it.numbers.len()).map(|at| it.point(at))))
        });
        let mut earlier: HashMap<_, _> = points[BEFORE].iter().map(point_key).zip(0..).collect();
        let paired = points[AFTER]
            .iter()
            .zip(0..)
            .map(|(it, at)| [earlier.remove(&point_key(it)), Some(at)]);
        let mut indices = Vec::from_iter(paired);
        indices.extend(earlier.into_values().map(|at| [Some(at), None]));
        let contest = |indices: [_; 2]| Contest {
            indices,
            is_over: indices[AFTER].is_none(),
            ..Contest::default()
        };
        let plan = own[AFTER].or(own[BEFORE]).expect("a side has the benchmark");
        Self {
            plans,
            device: device.clone(),
            contests: indices.into_iter().map(contest).collect(),
            is_tuned: !plan.benchmark.tuned_axes.is_empty(),
            fewest_pairs: FEWEST_PAIRS.max(plan.rounds() as usize),
            allowance: allowance(plan, device),
        }
    }

    pub fn is_out_of_time(&self, contest: &Contest) -> bool {
        contest.is_paired()
            && contest.pairs() >= self.fewest_pairs.max(FEWEST_TO_GIVE_UP)
            && contest.spent >= self.allowance
    }

    /// How many times its states have to compare.
    pub fn times(&self) -> usize {
        self.contests
            .iter()
            .filter_map(|it| it.blocks[AFTER].first())
            .map(|row| row.times().len())
            .sum()
    }

    /// Ends the contests that are decided, or whose time is up.
    pub fn look(&mut self, times: usize, threshold: f64) {
        for at in 0..self.contests.len() {
            let contest = &self.contests[at];
            let is_ripe =
                !contest.is_over && contest.is_paired() && contest.pairs() >= self.fewest_pairs;
            if is_ripe && (self.is_out_of_time(contest) || contest.is_decided(times, threshold)) {
                self.contests[at].is_over = true;
            }
        }
    }

    /// One side's rows. A state that only the other version has is listed, and not measured.
    pub fn rows(&self, side: usize, plan: &Plan) -> Vec<Row> {
        let row = |contest: &Contest| {
            let index = contest.indices[side]?;
            let device = self.device.as_ref().map(Device::id);
            let listed = || Row { device, index, point: plan.point(index), ..Row::default() };
            contest.row(side).or_else(|| (side == BEFORE).then(listed))
        };
        let mut rows = Vec::from_iter(self.contests.iter().filter_map(row));
        rows.sort_by_key(|row| row.index);
        if let Some((axis, value)) = &plan.benchmark.baseline {
            baseline::add_speedups(&mut rows, (axis, value), &plan.benchmark.baseline_axes());
        }
        rows
    }
}

/// How long the later blocks of one state may take, on both sides together.
fn allowance(plan: &Plan, device: &Option<Device>) -> Duration {
    let is_emulated = device.as_ref().is_some_and(|device| !device.id().is_gpu());
    let default = CriterionChoice::default().resolve(is_emulated).into_iter();
    let max_time =
        [plan.settings.criterion.clone()].into_iter().chain(default).find_map(|it| match it {
            Criterion::Precision { max_time, .. } => Some(max_time),
            _ => None,
        });
    let plain =
        max_time.unwrap_or_default().min(plan.settings.timeout) + plan.settings.batch_target_time;
    crate::model::seconds::duration(PATIENCE * plain)
}
