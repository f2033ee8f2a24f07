//! What follows a search: its best trials are raced and checked in full, as in any tuning.

use std::collections::HashMap;

use super::plan::is_kept;
use super::state_runner::StateRunner;
use super::strategy::{self, Pass, Strategy, Tuner, ranking};
use crate::model::Result;
use crate::model::grouping::grouped;
use crate::model::sharing::Shard;
use crate::results::{Row, Status};

/// How many of a group's trials are raced at a time.
const FINALISTS: usize = 8;

/// States that are compared must be measured on one device, so each such set goes to one process.
pub fn keep_own_share(runner: &StateRunner, rows: &mut [Option<Row>], shard: Shard) {
    let benchmark = &runner.plan.benchmark;
    let compared = [benchmark.tuned_axes.clone(), benchmark.baseline_axes()].concat();
    let sets = grouped(0..rows.len(), |index| runner.point(*index).text_without(&compared));
    for (place, (_, indices)) in sets.into_iter().enumerate() {
        if place % shard.count != shard.index {
            indices.into_iter().for_each(|index| rows[index] = None);
        }
    }
}

fn time(row: &Row) -> Option<f64> {
    row.cold().filter(|_| row.status == Status::Ok).map(|cold| cold.centre())
}

/// The indices of each group's rows, the fastest first and those with no time last.
fn groups(rows: &[Option<Row>], tuned_axes: &[String]) -> Vec<Vec<usize>> {
    let mut timed: Vec<_> =
        (0..).zip(rows).filter_map(|(at, row)| Some((at, row.as_ref()?))).collect();
    timed.sort_by_key(|(_, row)| time(row).unwrap_or(f64::INFINITY).to_bits());
    let groups = grouped(timed, |(_, row)| row.point.text_without(tuned_axes)).into_iter();
    groups.map(|(_, members)| members.into_iter().map(|(at, _)| at).collect()).collect()
}

/// Replaces the finalists' rows. A group whose finalists all fail sends its next best.
pub fn run(runner: &mut StateRunner, rows: &mut Vec<Option<Row>>) -> Result<()> {
    let tuned_axes = &runner.plan.benchmark.tuned_axes;
    let mut waiting = groups(rows, tuned_axes);
    waiting.iter_mut().for_each(|it| it.retain(|at| rows[*at].as_ref().and_then(time).is_some()));
    // A race among other candidates, as after a larger budget, must not take this one's rows.
    let mut first_pass = (rows.len() as u64) << 32;
    loop {
        let best = waiting.iter_mut().flat_map(|it| it.drain(..FINALISTS.min(it.len())));
        let mut finalists = Vec::from_iter(best);
        if finalists.is_empty() {
            return Ok(());
        }
        add_baselines(runner, &mut finalists)?;
        rows.resize(runner.numbers.len(), None);
        let raced = ranking::groups(finalists.iter().map(|at| runner.point(*at)), tuned_axes);
        let baseline = runner.plan.benchmark.baseline.clone();
        let mut tuner = Box::new(Tuner::new(raced, runner.plan.rounds(), baseline));
        let place: HashMap<usize, usize> = finalists.iter().copied().zip(0..).collect();
        let outcome = strategy::drive(&mut *tuner, |pass, keep| {
            let indices = pass.indices.iter().map(|at| finalists[*at]).collect();
            let pass = Pass { indices, number: first_pass + pass.number, ..*pass };
            runner.run_pass(&pass, &mut |row| keep(Row { index: place[&row.index], ..row }))
        });
        for (&index, row) in finalists.iter().zip(tuner.into_rows()) {
            let trial = rows[index].as_ref().and_then(|row| row.trial);
            waiting.iter_mut().for_each(|group| group.retain(|at| *at != index));
            rows[index] = row.map(|row| Row { index, trial, ..row }).or(rows[index].take());
        }
        outcome?;
        let stands = |at: &&usize| rows[**at].as_ref().and_then(time).is_some();
        let group_of = |at: &usize| runner.point(*at).text_without(tuned_axes);
        let decided = Vec::from_iter(finalists.iter().filter(stands).map(group_of));
        for beaten in waiting
            .iter_mut()
            .filter(|it| it.first().is_some_and(|at| decided.contains(&group_of(at))))
        {
            beaten.drain(..).for_each(|at| prune(&mut rows[at]));
        }
        first_pass += 1 << 16;
    }
}

/// A speed-up needs the state that differs only in its baseline, which the search may not have tried.
fn add_baselines(runner: &mut StateRunner, finalists: &mut Vec<usize>) -> Result<()> {
    let benchmark = &runner.plan.benchmark;
    let Some((axis, value)) = &benchmark.baseline else { return Ok(()) };
    let space = &benchmark.space;
    let step = space.axes()[space.position(axis)?].step_of(value)?;
    for finalist in finalists.clone() {
        let twin = space.moved(runner.numbers[finalist], axis, step)?;
        if is_kept(benchmark, &space.point(twin))? {
            let index = runner.numbers.iter().position(|it| *it == twin).unwrap_or_else(|| {
                runner.numbers.to_mut().push(twin);
                runner.numbers.len() - 1
            });
            finalists.extend(Some(index).filter(|index| !finalists.contains(index)));
        }
    }
    Ok(())
}

/// Marks each group's winner, which after Ctrl-C is the best so far.
pub fn conclude(rows: &mut [Option<Row>], tuned_axes: &[String], is_cut_short: bool) {
    for group in groups(rows, tuned_axes) {
        let also_ran = group.iter().skip(FINALISTS).filter(|_| is_cut_short);
        also_ran.for_each(|at| prune(&mut rows[*at]));
        ranking::rank(rows, &group);
        let Some(best) = rows[group[0]].as_ref().and_then(time) else { continue };
        for at in group {
            let pruned = rows[at].as_mut().filter(|it| it.status == Status::Pruned);
            let Some(row) = pruned.filter(|row| row.reason.is_none()) else { continue };
            row.reason = row.cold().map(|cold| ranking::behind(cold.centre() / best));
        }
    }
}

fn prune(row: &mut Option<Row>) {
    row.iter_mut().filter(|row| row.status == Status::Ok).for_each(|it| it.status = Status::Pruned);
}
