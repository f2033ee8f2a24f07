//! Having both sides measure the states of one benchmark on one device, a block each in turn.
//!
//! Each block calls the benchmark's function anew, and its buffers and kernels go when it ends. So
//! both sides get the same places in memory, in the same worker.

use std::time::Instant;

use rand::RngExt;
use rand::rngs::StdRng;

use super::matchup::{AFTER, BEFORE, Contest, Matchup};
use super::side::Side;
use crate::device::{Device, GpuLock};
use crate::measure::state::Depth;
use crate::model::Result;
use crate::results::{Row, Status};
use crate::sweep::local;
use crate::sweep::progress::Progress;
use crate::sweep::state_runner::StateRunner;
use crate::sweep::strategy::Pass;

pub struct Turns<'a> {
    pub sides: &'a [Side<'a>; 2],
    /// The order in which the sides make what outlasts a state.
    pub order: [usize; 2],
    /// What goes after each side's benchmark in a message.
    pub labels: &'a [String; 2],
    pub progress: &'a mut Progress,
    pub random: &'a mut StdRng,
}

type Runners<'a> = [Option<StateRunner<'a>>; 2];

fn pass(indices: Vec<usize>, depth: Depth) -> Pass {
    Pass { indices, depth, number: 0, foreseen: 0 }
}

impl Turns<'_> {
    /// Measures until each open state has `pairs` pairs of blocks. Returns false if it stopped early
    /// because the worker was lost, and with it whatever the scripts had made there.
    pub fn play(&mut self, matchup: &mut Matchup, pairs: usize) -> Result<bool> {
        if matchup.contests.iter().all(|it| it.is_over || it.pairs() >= pairs) {
            return Ok(true);
        }
        let (sides, device) = (self.sides, matchup.device.clone());
        let is_same_worker = device.as_ref().map(Device::watch_worker).transpose()?;
        let is_intact = || is_same_worker.as_ref().is_none_or(|is_same| is_same());
        let mut silent = [Progress::silent(), Progress::silent()];
        let mut silent = silent.iter_mut();
        let mut runners: Runners = [BEFORE, AFTER].map(|side| {
            let plan = &sides[side].plans[matchup.plans[side]?];
            let mut runner = StateRunner::new(plan, device.as_ref(), None, silent.next()?, true);
            let checked =
                matchup.contests.iter().filter(|contest| !contest.blocks[side].is_empty());
            runner.passed.extend(checked.filter_map(|contest| contest.indices[side]));
            Some(runner)
        });
        for side in self.order {
            let Some(runner) = runners[side].as_mut().filter(|_| matchup.is_tuned) else {
                continue;
            };
            if matchup.contests.iter().all(|contest| contest.alone[side].is_none()) {
                self.tune(side, runner, matchup)?;
                if !is_intact() {
                    return Ok(false);
                }
            }
        }
        let _lock = device.as_ref().map(|it| GpuLock::acquire(it.properties())).transpose()?;
        for side in self.order {
            let Some(runner) = &mut runners[side] else { continue };
            let open = matchup.contests.iter().filter(|contest| !contest.is_over);
            let upcoming = pass(open.filter_map(|it| it.indices[side]).collect(), Depth::Block);
            sides[side].enter(|| runner.look_ahead(&upcoming))?;
        }
        // A state's blocks are spread over the time of all states, so one bad moment spoils few.
        let fewest = matchup.contests.iter().filter(|it| !it.is_over).map(Contest::pairs).min();
        for round in fewest.unwrap_or(pairs)..pairs {
            for at in 0..matchup.contests.len() {
                let contest = &matchup.contests[at];
                if contest.is_over || contest.pairs() > round || matchup.is_out_of_time(contest) {
                    continue;
                }
                self.take_turn(&mut runners, &mut matchup.contests[at], &is_intact)?;
                if !is_intact() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Each side tunes by itself. Only what is not pruned on both is worth comparing.
    fn tune(&mut self, side: usize, runner: &mut StateRunner, matchup: &mut Matchup) -> Result<()> {
        let mut rows = vec![None; runner.plan.numbers.len()];
        self.sides[side].enter(|| {
            let (measured, outcome) = local::measure_on_device(runner, false);
            measured
                .into_iter()
                .for_each(|row| _ = rows.get_mut(row.index).map(|it| *it = Some(row)));
            outcome
        })?;
        for contest in &mut matchup.contests {
            contest.alone[side] = contest.indices[side].and_then(|index| rows[index].take());
            contest.alone[side].iter().for_each(|row| self.tell(side, runner, row));
            let is_pruned =
                |row: &Option<Row>| row.as_ref().is_some_and(|it| it.status == Status::Pruned);
            contest.is_over |= contest.alone.iter().all(is_pruned);
        }
        Ok(())
    }

    /// A pair of blocks, or an ordinary measurement of a state that only the working tree can run.
    fn take_turn(
        &mut self,
        runners: &mut Runners,
        contest: &mut Contest,
        is_intact: &dyn Fn() -> bool,
    ) -> Result<()> {
        if !contest.is_standing(BEFORE) {
            if contest.is_standing(AFTER) && contest.alone[AFTER].is_none() {
                contest.alone[AFTER] = Some(self.measure(AFTER, runners, contest, Depth::Full)?);
            }
            contest.is_over = true;
            return Ok(());
        } else if !contest.is_standing(AFTER) {
            // Whether the other version fails too decides whether this is a regression.
            if contest.blocks[BEFORE].is_empty() && contest.alone[BEFORE].is_none() {
                contest.alone[BEFORE] =
                    Some(self.measure(BEFORE, runners, contest, Depth::Block)?);
            }
            contest.is_over = true;
            return Ok(());
        }
        let (start, first) = (Instant::now(), usize::from(self.random.random_bool(0.5)));
        for side in [first, 1 - first] {
            let row = self.measure(side, runners, contest, Depth::Block)?;
            contest.blocks[side].push(row);
            if !contest.is_standing(side) || !is_intact() {
                return Ok(());
            }
        }
        // The first pair also compiles, and makes every check.
        if contest.pairs() > 1 {
            contest.spent += start.elapsed();
        }
        Ok(())
    }

    fn measure(
        &mut self,
        side: usize,
        runners: &mut Runners,
        contest: &Contest,
        depth: Depth,
    ) -> Result<Row> {
        let (runner, index) =
            runners[side].as_mut().zip(contest.indices[side]).expect("it is standing");
        runner.device.map_or(Ok(()), Device::unload_idle_kernels)?;
        let mut measured = Row::default();
        self.sides[side]
            .enter(|| runner.run_pass(&pass(vec![index], depth), &mut |row| measured = row))?;
        self.tell(side, runner, &measured);
        Ok(measured)
    }

    fn tell(&mut self, side: usize, runner: &StateRunner, row: &Row) {
        let label = format!("{}{}", runner.plan.benchmark.name, self.labels[side]);
        self.progress.starting(&label, row);
        self.progress.tell_failure(&label, row);
    }
}
