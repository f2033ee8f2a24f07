//! Racing each group's candidates on a few samples at a time, and measuring the finalists in full.

use rand::seq::SliceRandom;

use super::ask_and_tell::{Pass, Strategy};
use super::full_sweep::FullSweep;
use super::race::{Race, Reading};
use super::ranking;
use crate::measure::state::Depth;
use crate::model::axis::AxisValue;
use crate::results::{Row, Status};

pub struct Tuner {
    /// It also holds the rows of the candidates that are out.
    finals: FullSweep,
    /// The groups that have no winner yet.
    groups: Vec<Vec<usize>>,
    /// One for each group, and none during the finals.
    races: Vec<Race>,
    /// Each candidate's rows from its race.
    screened: Vec<Vec<Row>>,
    is_in_a_pass: bool,
    baseline: Option<(String, AxisValue)>,
}

impl Tuner {
    pub fn new(
        groups: Vec<Vec<usize>>,
        rounds: u64,
        baseline: Option<(String, AxisValue)>,
    ) -> Self {
        let states = groups.iter().map(Vec::len).sum();
        Self {
            finals: FullSweep::new(states, Depth::Full, rounds),
            races: groups.iter().map(|group| Race::new(group)).collect(),
            groups,
            screened: vec![Vec::new(); states],
            is_in_a_pass: false,
            baseline,
        }
    }

    /// The races' next pass. When they are over, it begins the finals instead.
    fn race(&mut self, number: u64) -> Option<Pass> {
        if std::mem::take(&mut self.is_in_a_pass) {
            self.prune();
        }
        let open = self.races.iter().filter(|race| !race.is_over());
        let mut indices: Vec<usize> = open.flat_map(Race::candidates).collect();
        if indices.is_empty() {
            let mut finalists: Vec<usize> = self.races.iter().flat_map(Race::candidates).collect();
            finalists.extend(self.pruned_baselines());
            finalists.sort_unstable();
            self.finals.restart(finalists);
            self.races.clear();
            return None;
        }
        // The first pass keeps the order in which `prepare` had the kernels compiled.
        if number > 0 {
            indices.shuffle(&mut self.finals.random);
        }
        self.is_in_a_pass = true;
        Some(Pass { foreseen: indices.len(), indices, depth: Depth::Screen, number })
    }

    fn prune(&mut self) {
        let (screened, out) = (&mut self.screened, &mut self.finals.rows);
        for race in self.races.iter_mut().filter(|race| !race.is_over()) {
            let latest =
                |index: usize| screened[index].last()?.cold().filter(|_| out[index].is_empty());
            for (index, behind) in race.finish_pass(|index| latest(index).map(Reading::of)) {
                let reason = Some(ranking::behind(1.0 + behind));
                let row = Row::of_rounds(std::mem::take(&mut screened[index]));
                out[index].extend(row.map(|row| Row { status: Status::Pruned, reason, ..row }));
            }
        }
    }

    /// A baseline is usually slow, and is measured in full all the same: speed-ups need it.
    fn pruned_baselines(&mut self) -> Vec<usize> {
        let Some((axis, value)) = &self.baseline else { return Vec::new() };
        let is_needed =
            |row: &mut Row| row.status == Status::Pruned && row.point.get(axis).ok() == Some(value);
        let rows = self.finals.rows.iter_mut().filter_map(|rows| rows.pop_if(is_needed));
        rows.map(|row| row.index).collect()
    }

    /// A candidate that ran and then failed may be the one that others were pruned against.
    fn race_again_where_needed(&mut self) {
        let has = |index: usize, statuses: &[Status]| {
            self.finals.rows[index].iter().any(|row| statuses.contains(&row.status))
        };
        let is_out = |index: usize| has(index, &[Status::Failed, Status::Skipped]);
        self.groups.retain(|group| {
            group.iter().any(|&index| is_out(index) && !self.screened[index].is_empty())
                && group.iter().any(|&index| has(index, &[Status::Pruned]))
        });
        self.groups.iter_mut().for_each(|group| group.retain(|&index| !is_out(index)));
        self.groups.iter().flatten().for_each(|&index| self.finals.rows[index].clear());
        self.screened.iter_mut().for_each(Vec::clear);
        self.races = self.groups.iter().map(|group| Race::new(group)).collect();
    }
}

impl Strategy for Tuner {
    fn ask(&mut self, number: u64) -> Option<Pass> {
        while !self.groups.is_empty() {
            let pass = if self.races.is_empty() { None } else { self.race(number) };
            if let Some(pass) = pass.or_else(|| self.finals.ask(number)) {
                return Some(pass);
            }
            self.race_again_where_needed();
        }
        None
    }

    fn tell(&mut self, row: Row) {
        match self.is_in_a_pass && row.status == Status::Ok {
            true => self.screened[row.index].push(row),
            false => self.finals.tell(row),
        }
    }

    fn into_rows(self: Box<Self>) -> Vec<Option<Row>> {
        // After Ctrl-C, a few samples are better than none.
        let both = self.finals.rows.into_iter().zip(self.screened);
        both.map(|(full, few)| Row::of_rounds(if full.is_empty() { few } else { full })).collect()
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;
    use crate::measure::state::SCREEN_SAMPLES;
    use crate::measure::stopping::samples_under_precision;
    use crate::model::stats::Timer;
    use crate::results::{Measured, Rank, TimeKind, Times};
    use crate::sweep::strategy::drive;

    const TIME: f64 = 100e-6;
    const BATCH_TIME: f64 = 0.02;

    /// One measurement of a kernel with 2% noise, and 1% drift from one to the next.
    fn samples(time: f64, random: &mut StdRng) -> impl Iterator<Item = f64> {
        let drifted = time * (1.0 + 0.01 * random.sample::<f64, _>(StandardNormal));
        std::iter::repeat_with(move || {
            drifted * (1.0 + 0.02 * random.sample::<f64, _>(StandardNormal))
        })
    }

    /// Whether the best was found, and the device time spent as a share of a plain sweep's.
    fn tune_once(random: &mut StdRng) -> (bool, f64) {
        let slower = (0..999).map(|step| TIME * (1.015 + 0.085 * f64::from(step) / 998.0));
        let times: Vec<f64> = slower.chain([TIME]).collect();
        let group: Vec<usize> = (0..times.len()).collect();
        let (mut tuner, mut spent) = (Box::new(Tuner::new(vec![group.clone()], 5, None)), 0.0);
        let outcome = drive(&mut *tuner, |pass, keep| {
            for &index in &pass.indices {
                let endless = samples(times[index], random);
                let (taken, batch_time) = match pass.depth {
                    Depth::Screen => (endless.take(SCREEN_SAMPLES as usize).collect(), 0.0),
                    _ => (samples_under_precision(endless, Timer::default()), BATCH_TIME),
                };
                // Each measurement also runs the kernel to check its answer and to warm it.
                spent += taken.iter().sum::<f64>() + 2.0 * taken[0] + batch_time;
                let cold = Times::of(TimeKind::Cold, &taken, 0.0, Timer::default(), 0.005);
                let measured =
                    Some(Box::new(Measured { times: vec![cold], ..Measured::default() }));
                keep(Row { index, measured, ..Row::default() });
            }
            Ok(())
        });
        outcome.unwrap();
        let mut rows = tuner.into_rows();
        ranking::rank(&mut rows, &group);
        let found = rows[999].as_ref().is_some_and(|row| row.rank == Some(Rank::Best));
        (found, spent / times.iter().map(|time| 100.0 * time + BATCH_TIME).sum::<f64>())
    }

    #[test]
    fn finds_the_best_of_a_thousand_in_a_fifth_of_the_time() {
        const RUNS: usize = 100;
        let mut random = StdRng::seed_from_u64(1);
        let outcomes: Vec<_> = (0..RUNS).map(|_| tune_once(&mut random)).collect();
        let found = outcomes.iter().filter(|(found, _)| *found).count();
        let share = outcomes.iter().map(|(_, share)| share).sum::<f64>() / RUNS as f64;
        println!("found {found} of {RUNS}, in {share:.3} of the time");
        assert!(found * 100 >= RUNS * 95 && share <= 0.2);
    }
}
