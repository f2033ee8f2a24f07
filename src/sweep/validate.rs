//! Going through the states with no device and no measuring, to find bad input early.

use super::benchmark::Benchmark;
use super::catalog::Catalog;
use super::config::{RunConfig, ScopedFlags};
use super::groups::Groups;
use super::{Selected, plan};
use crate::model::Result;
use crate::model::space::Point;
use crate::search::{BATCH, starts};

/// The states that `config` selects, by their benchmark's position.
pub fn states(catalog: &Catalog, config: &RunConfig) -> Result<Vec<(usize, Vec<Point>)>> {
    let selected = catalog.select(config)?.into_iter();
    selected.map(|(at, flags)| Ok((at, catalog.benchmarks[at].named_points(&flags)?))).collect()
}

/// Runs `prepare` for each state.
pub fn prepare_all(selected: &Selected) -> Result<()> {
    for (benchmark, flags) in selected {
        let points = benchmark.named_points(flags)?;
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
        self.starts.iter().try_for_each(|start| starts::steps_of(start, &self.space).map(drop))?;
        plan::baseline_of(self).map(drop)
    }

    fn named_points(&self, flags: &ScopedFlags) -> Result<Vec<Point>> {
        self.points(flags).map_err(|error| error.context(format!("benchmark '{}'", self.name)))
    }

    fn points(&self, scope: &ScopedFlags) -> Result<Vec<Point>> {
        let mut benchmark = self.clone();
        benchmark.override_axes(&scope.axes)?;
        benchmark.options = scope.options.over(&self.options);
        if benchmark.is_searched() {
            benchmark.tuned_axes = benchmark.space.with_zipped(&self.tuned_axes)?;
            return benchmark.first_trials();
        }
        let mut points = Vec::new();
        for point in benchmark.space.points()? {
            if plan::is_kept(self, &point)? {
                points.push(point);
            }
        }
        Ok(points)
    }

    /// A search's states cannot be listed, so a few of each group stand for them.
    fn first_trials(&self) -> Result<Vec<Point>> {
        let (groups, mut points) = (Groups::of(self)?, Vec::new());
        for group in &groups.all {
            let numbers = groups.search(self, group, 0).ask(BATCH, |_| None)?;
            points.extend(numbers.into_iter().map(|number| self.space.point(number)));
        }
        Ok(points)
    }
}
