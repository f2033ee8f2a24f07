//! Going through the states with no device and no measuring, to find bad input early.

use super::benchmark::Benchmark;
use super::plan;
use crate::model::flags::{RunFlags, ScopedFlags};
use crate::model::space::Point;
use crate::model::{Error, Result};

/// The states that the flags select, by their benchmark's position, as `Runner::run` takes them.
pub fn states(
    benchmarks: &[Benchmark],
    otherwise: &[usize],
    flags: &RunFlags,
) -> Result<Vec<(usize, Vec<Point>)>> {
    let selected = plan::select(benchmarks, otherwise, flags)?;
    let states = selected.into_iter().map(|(position, scope)| {
        let benchmark = &benchmarks[position];
        let named = |error: Error| error.context(format!("benchmark '{}'", benchmark.name));
        Ok((position, benchmark.points(&scope).map_err(named)?))
    });
    states.collect()
}

/// Runs `prepare` for each of those states.
pub fn prepare_all(benchmarks: &[Benchmark], otherwise: &[usize], flags: &RunFlags) -> Result<()> {
    for (position, points) in states(benchmarks, otherwise, flags)? {
        let benchmark = &benchmarks[position];
        benchmark.check().map_err(|error| error.context(&benchmark.name))?;
        let Some(prepare) = &benchmark.prepare else { continue };
        for point in points {
            prepare(&point)
                .map_err(|error| error.context(format!("{} [{point}]", benchmark.name)))?;
        }
    }
    Ok(())
}

impl Benchmark {
    /// Refuses options that contradict each other, and names that are not among the axes.
    pub fn check(&self) -> Result<()> {
        self.options.resolve(false)?;
        self.tuned_axes.iter().try_for_each(|axis| self.space.position(axis).map(drop))?;
        plan::baseline_of(self).map(drop)
    }

    fn points(&self, scope: &ScopedFlags) -> Result<Vec<Point>> {
        let mut space = self.space.clone();
        scope.axes.iter().try_for_each(|axis| axis.apply(&mut space))?;
        let mut points = Vec::new();
        for point in space.points()? {
            if plan::is_kept(self, &point)? {
                points.push(point);
            }
        }
        Ok(points)
    }
}
