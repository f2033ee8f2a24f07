//! Searching a benchmark's axes for the lowest of any cost, with no device.

use std::time::Instant;

use super::benchmark::Benchmark;
use super::groups::Groups;
use super::plan::is_kept;
use crate::model::budget::Spent;
use crate::model::space::Point;
use crate::model::{Kind, Result};
use crate::search::BATCH;

/// A point with its cost, or with none if it failed.
pub type Trial = (Point, Option<f64>);

/// Every axis is searched. It returns the trials in their order.
pub fn minimize(
    benchmark: &Benchmark,
    mut objective: impl FnMut(&Point) -> Result<Option<f64>>,
) -> Result<Vec<Trial>> {
    let tuned_axes = benchmark.space.axes().iter().map(|axis| axis.name.to_string()).collect();
    let (benchmark, mut trials) = (Benchmark { tuned_axes, ..benchmark.clone() }, Vec::new());
    let outcome = run(&benchmark, |point| {
        let cost = objective(&point)?;
        trials.push((point, cost));
        Ok(cost)
    });
    let costs = trials.iter().filter_map(|(point, cost)| Some((point, (*cost)?)));
    if let (Err(error), Some((point, cost))) = (&outcome, costs.min_by(|a, b| a.1.total_cmp(&b.1)))
    {
        let end = if error.kind == Kind::Interrupted { "was interrupted" } else { "failed" };
        notice!("the search {end}; the best of {} so far is [{point}]: {cost}", trials.len());
    }
    outcome.map(|()| trials)
}

fn run(benchmark: &Benchmark, mut cost_of: impl FnMut(Point) -> Result<Option<f64>>) -> Result<()> {
    let settings = benchmark.options.resolve(false)?;
    let groups = Groups::of(benchmark)?;
    let Some(budget) = settings.budget else {
        for point in benchmark.space.points()? {
            if is_kept(benchmark, &point)? {
                cost_of(point)?;
            }
        }
        return Ok(());
    };
    let mut search = groups.search(benchmark, &groups.all[0], settings.seed);
    let (start, mut batch) = (Instant::now(), Vec::new().into_iter());
    for trials in 0.. {
        let allowed =
            budget.allows(Spent { trials, seconds: start.elapsed().as_secs_f64() }, BATCH);
        if batch.len() == 0 && allowed > 0 {
            batch = search.ask(allowed, |_| None)?.into_iter();
        }
        let Some(number) = batch.next().filter(|_| allowed > 0) else { break };
        search.tell(number, cost_of(benchmark.space.point(number))?);
    }
    Ok(())
}
