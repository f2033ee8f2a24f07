//! The order in which one benchmark's states are measured on one device.

use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;

use super::baseline;
use super::state_runner::{Pass, StateRunner};
use super::tune::{self, Race};
use crate::device::GpuLock;
use crate::measure::state::Depth;
use crate::model::Result;
use crate::results::{Row, Status};

/// Returns the rows that were finished, also when the sweep was cut short.
pub fn run(runner: &mut StateRunner<'_>, verify_only: bool) -> (Vec<Row>, Result<()>) {
    let plan = runner.plan;
    let device = runner.device.filter(|_| !plan.points.is_empty());
    let _lock = match device.map(|device| GpuLock::acquire(device.properties())).transpose() {
        Ok(lock) => lock,
        Err(interrupted) => return (Vec::new(), Err(interrupted)),
    };
    let mut sweep = Sweep {
        runner,
        visits: vec![Vec::new(); plan.points.len()],
        random: StdRng::seed_from_u64(0),
        turns: 0,
    };
    let everyone: Vec<usize> = (0..plan.points.len()).collect();
    let groups = tune::groups(&plan.points, &plan.benchmark.tuned_axes);
    let is_tuning = !plan.benchmark.tuned_axes.is_empty() && !verify_only;
    let mut outcome = Ok(());
    if is_tuning || plan.benchmark.baseline.is_some() {
        outcome = sweep.runner.forget_all_if_any_changed();
    }
    let outcome = outcome.and_then(|()| match (verify_only, is_tuning && !plan.runs_once()) {
        (true, _) => sweep.measure(everyone, Depth::VerifyOnly, 1),
        (_, true) => sweep.tune(groups.clone()),
        _ => sweep.measure(everyone, Depth::Full, plan.rounds()),
    });

    let mut rows: Vec<Option<Row>> = sweep.visits.into_iter().map(Row::of_rounds).collect();
    if is_tuning && outcome.is_ok() {
        groups.iter().for_each(|group| tune::rank(&mut rows, group));
    }
    let mut rows: Vec<Row> = rows.into_iter().flatten().collect();
    if let Some((axis, value)) = &plan.benchmark.baseline {
        baseline::add_speedups(&mut rows, (axis, value), &plan.benchmark.baseline_axes());
    }
    rows.iter_mut().for_each(|row| row.index = plan.places[row.index]);
    (rows, outcome)
}

struct Sweep<'a, 'b> {
    runner: &'a mut StateRunner<'b>,
    /// Each state's rows so far.
    visits: Vec<Vec<Row>>,
    /// Seeded, so that a resumed run goes on in the same order.
    random: StdRng,
    /// Rounds and passes so far.
    turns: u64,
}

impl Sweep<'_, '_> {
    fn next_turn(&mut self, depth: Depth) -> Pass {
        self.turns += 1;
        Pass { depth, number: self.turns - 1 }
    }

    /// Rounds are interleaved and shuffled, so that drift hits all states alike.
    fn measure(&mut self, mut indices: Vec<usize>, depth: Depth, rounds: u64) -> Result<()> {
        self.runner.expect(indices.len().saturating_mul(rounds as usize));
        for _ in 0..rounds {
            if rounds > 1 {
                indices.shuffle(&mut self.random);
            }
            let pass = self.next_turn(depth);
            self.runner.run_each(&indices, pass, |row| {
                let visits = &mut self.visits[row.index];
                if visits.is_empty() {
                    // The first push would reserve room for four.
                    visits.reserve_exact(1);
                }
                visits.push(row);
            })?;
            indices.retain(|&index| {
                self.visits[index].last().is_some_and(|row| row.status == Status::Ok)
            });
            if indices.is_empty() {
                break;
            }
        }
        Ok(())
    }

    fn tune(&mut self, mut groups: Vec<Vec<usize>>) -> Result<()> {
        while !groups.is_empty() {
            let mut passes = vec![Vec::new(); self.visits.len()];
            let outcome = (self.screen(&groups, &mut passes)).and_then(|finalists| {
                self.measure(finalists, Depth::Full, self.runner.plan.rounds())
            });
            if outcome.is_err() {
                // After Ctrl-C, a few samples are better than none.
                let unfinished =
                    self.visits.iter_mut().zip(passes).filter(|(visits, _)| visits.is_empty());
                unfinished.for_each(|(visits, passes)| *visits = passes);
                return outcome;
            }
            // A candidate that ran and then failed may be the one that others were pruned against.
            let has = |index: usize, statuses: &[Status]| {
                self.visits[index].iter().any(|row| statuses.contains(&row.status))
            };
            let is_out = |index: usize| has(index, &[Status::Failed, Status::Skipped]);
            groups.retain(|group| {
                group.iter().any(|&index| is_out(index) && !passes[index].is_empty())
                    && group.iter().any(|&index| has(index, &[Status::Pruned]))
            });
            groups.iter_mut().for_each(|group| group.retain(|&index| !is_out(index)));
            groups.iter().flatten().for_each(|&index| self.visits[index].clear());
        }
        Ok(())
    }

    /// Races each group's candidates on a few samples at a time, and returns those still in.
    fn screen(&mut self, groups: &[Vec<usize>], passes: &mut [Vec<Row>]) -> Result<Vec<usize>> {
        let mut races: Vec<Race> = groups.iter().map(|group| Race::new(group)).collect();
        loop {
            let mut indices: Vec<usize> =
                races.iter().filter(|race| !race.is_over()).flat_map(Race::candidates).collect();
            if indices.is_empty() {
                break;
            }
            // The first pass keeps the order in which `prepare` had the kernels compiled.
            if self.turns > 0 {
                indices.shuffle(&mut self.random);
            }
            self.runner.expect(indices.len());
            let pass = self.next_turn(Depth::Screen);
            self.runner.run_each(&indices, pass, |row| {
                let rows = if row.status == Status::Ok { &mut *passes } else { &mut self.visits };
                rows[row.index].push(row);
            })?;
            for race in races.iter_mut().filter(|race| !race.is_over()) {
                let latest = |index: usize| {
                    passes[index].last()?.cold().filter(|_| self.visits[index].is_empty())
                };
                for (index, behind) in
                    race.finish_pass(|index| latest(index).map(tune::Reading::of))
                {
                    let reason =
                        Some(format!("about {:.2} times as long as the fastest", 1.0 + behind));
                    let row = Row::of_rounds(std::mem::take(&mut passes[index]));
                    self.visits[index].extend(row.map(|row| Row {
                        status: Status::Pruned,
                        reason,
                        ..row
                    }));
                }
            }
        }
        let mut finalists: Vec<usize> = races.iter().flat_map(Race::candidates).collect();
        finalists.extend(self.pruned_baselines());
        finalists.sort_unstable();
        Ok(finalists)
    }

    /// A baseline is usually slow, and is measured in full all the same: speed-ups need it.
    fn pruned_baselines(&mut self) -> Vec<usize> {
        let Some((axis, value)) = &self.runner.plan.benchmark.baseline else { return Vec::new() };
        let is_needed =
            |row: &mut Row| row.status == Status::Pruned && row.point.get(axis).ok() == Some(value);
        self.visits
            .iter_mut()
            .filter_map(|visits| visits.pop_if(is_needed))
            .map(|row| row.index)
            .collect()
    }
}
