//! Tuning under a budget: each group is searched in turn, and then the best of all are raced.

use std::collections::{HashMap, VecDeque};
use std::time::Instant;

use super::finals;
use super::groups::Group;
use super::peers::{self, Peers};
use super::plan::{SearchPlan, is_kept};
use super::state_runner::StateRunner;
use super::strategy::Pass;
use crate::measure::state::Depth;
use crate::model::Result;
use crate::model::budget::Spent;
use crate::model::space::Point;
use crate::results::{Row, Status};
use crate::search::{BATCH, Lesson};

/// A trial gets one sample only, if that takes this many times as long as the best so far.
const HOPELESS: f64 = 2.0;

/// What earlier searches of a benchmark have taught.
#[derive(Default)]
pub struct Lessons {
    latest: Option<Lesson>,
    /// From the device before, by `Group::base`.
    of_groups: HashMap<u128, Lesson>,
}

struct Searching<'a, 'r> {
    runner: &'a mut StateRunner<'r>,
    plan: &'r SearchPlan,
    peers: &'a mut dyn Peers,
    verify_only: bool,
    /// What the journal has, by `Group::base` and the trial's place. A larger budget changes what one
    /// group hands on to the next, and must not make that one's measurements go to waste.
    settled: HashMap<(u128, usize), u128>,
    /// Each state's row, once it has one.
    rows: Vec<Option<Row>>,
}

/// Returns the rows that this process answers for, also when it was cut short.
pub fn search<'r>(
    runner: &mut StateRunner<'r>,
    plan: &'r SearchPlan,
    peers: &mut dyn Peers,
    lessons: &mut Lessons,
    verify_only: bool,
) -> (Vec<Row>, Result<()>) {
    let (settled, rows) = Default::default();
    let mut searching = Searching { runner, plan, peers, verify_only, settled, rows };
    let outcome = searching.search_all(lessons);
    let Searching { runner, peers, mut rows, .. } = searching;
    finals::keep_own_share(runner, &mut rows, peers.own());
    let is_raced = !verify_only && !runner.plan.runs_once();
    let outcome =
        outcome.and_then(|()| if is_raced { finals::run(runner, &mut rows) } else { Ok(()) });
    if !verify_only {
        finals::conclude(&mut rows, &runner.plan.benchmark.tuned_axes, outcome.is_err());
    }
    let mut rows = Vec::from_iter(rows.into_iter().flatten());
    let part = |row: &Row| plan.groups.grid.part_of(runner.numbers[row.index]);
    rows.sort_by_cached_key(|row| runner.numbers[row.index] - part(row));
    rows.iter_mut().zip(0..).for_each(|(row, index)| row.index = index);
    (rows, outcome)
}

impl Searching<'_, '_> {
    fn search_all(&mut self, lessons: &mut Lessons) -> Result<()> {
        self.runner.forget_all_if_any_changed()?;
        let benchmark = &self.runner.plan.benchmark;
        for group in &self.plan.groups.given_up {
            notice!(
                "{}: found no configuration for [{group}] that meets the where conditions; if one does, name it as a start",
                benchmark.name
            );
        }
        let mut earlier: Vec<(usize, Point)> =
            peers::pool(self.peers, self.runner.earlier_trials())?;
        earlier.sort_by_cached_key(|(_, point)| point.to_string());
        for (place, point) in earlier {
            let Some(number) = benchmark.space.number_of(&point) else { continue };
            if is_kept(benchmark, &point)? {
                let base = number - self.plan.groups.grid.part_of(number);
                self.settled.insert((base, place - 1), number);
            }
        }
        self.plan.groups.all.iter().try_for_each(|group| self.search_group(group, lessons))
    }

    fn search_group(&mut self, group: &Group, lessons: &mut Lessons) -> Result<()> {
        let (plan, budget) = (self.runner.plan, self.plan.budget);
        let mut search = self.plan.groups.search(&plan.benchmark, group, plan.settings.seed);
        if let Some(lesson) = lessons.of_groups.get(&group.base).or(lessons.latest.as_ref()) {
            search.take_over(lesson);
        }
        let devices = self.peers.own().count;
        // Each device gets as many of a batch as the next, and at least two.
        let size = BATCH.max(2 * devices).next_multiple_of(devices);
        let (mut spent, mut told, mut best) = (Spent::default(), 0, None::<Row>);
        let mut batches = VecDeque::new();
        self.runner.lap = Instant::now();
        loop {
            // One batch compiles while the one before is measured.
            while batches.len() < 2 && budget.allows(spent, size) > 0 {
                let settled = |place| self.settled.get(&(group.base, place)).copied();
                let numbers = search.ask(budget.allows(spent, size), settled)?;
                if numbers.is_empty() {
                    break;
                }
                batches.push_back(self.begin(&numbers, spent.trials)?);
                spent.trials += numbers.len();
            }
            let is_over = budget.allows(Spent { trials: told, ..spent }, 1) == 0;
            let Some(own) = batches.pop_front().filter(|_| !is_over) else { break };
            for row in self.measure(own, best.as_ref())? {
                let time = row.cold().map_or(0.0, |cold| cold.centre());
                let cost = (row.status == Status::Ok).then_some(time);
                search.tell(self.runner.numbers[row.index], cost);
                spent.seconds += row.trial.map_or(0.0, |trial| trial.seconds) / devices as f64;
                told += 1;
                let is_faster =
                    best.as_ref().and_then(Row::cold).is_none_or(|it| time < it.centre());
                if row.cold().is_some() && is_faster {
                    best = Some(row);
                }
            }
            let left = budget.left(Spent { trials: told, ..spent });
            self.runner.progress.searched(&plan.benchmark.name, told, left, best.as_ref());
        }
        if budget.allows(spent, 1) > 0 && !search.has_tried_all() {
            notice!(
                "{}: the search ends after {told}, as it finds no more that meet the where conditions",
                plan.benchmark.name
            );
        }
        self.runner.trial_numbers.clear();
        if let Some(lesson) = search.lesson() {
            lessons.of_groups.insert(group.base, lesson.clone());
            lessons.latest = Some(lesson);
        }
        Ok(())
    }

    /// Adds the states, and has this process's share of them compile. `before` were asked for before.
    fn begin(&mut self, numbers: &[u128], before: usize) -> Result<Vec<usize>> {
        let (shard, mut own) = (self.peers.own(), Vec::new());
        for (place, number) in (before..).zip(numbers) {
            if place % shard.count == shard.index {
                own.push(self.rows.len());
                self.runner.trial_numbers.insert(self.rows.len(), place + 1);
            }
            self.runner.numbers.to_mut().push(*number);
            self.rows.push(None);
        }
        let pass = self.pass(own, None);
        self.runner.look_ahead(&pass).map(|()| pass.indices)
    }

    fn pass(&self, indices: Vec<usize>, best: Option<&Row>) -> Pass {
        let hopeless = best.and_then(Row::cold).map_or(f64::INFINITY, |it| HOPELESS * it.centre());
        let depth = match self.verify_only {
            true => Depth::VerifyOnly,
            false if self.runner.plan.runs_once() => Depth::Full,
            false => Depth::Trial { hopeless },
        };
        Pass { indices, depth, number: 0, foreseen: 0 }
    }

    /// Returns the whole batch's rows in their order, whichever process measured them.
    fn measure(&mut self, own: Vec<usize>, best: Option<&Row>) -> Result<Vec<Row>> {
        let (pass, mut rows) = (self.pass(own, best), Vec::new());
        let outcome = self.runner.run_pass(&pass, &mut |row| rows.push(row));
        rows.iter().for_each(|row| self.rows[row.index] = Some(row.clone()));
        pass.indices.iter().for_each(|index| self.runner.forget(*index));
        let mut rows = outcome.and_then(|()| peers::pool(self.peers, rows))?;
        rows.sort_by_key(|row| row.index);
        for row in &mut rows {
            row.device = self.runner.device.map(|device| device.id());
            self.rows[row.index] = Some(row.clone());
        }
        Ok(rows)
    }
}
