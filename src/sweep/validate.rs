//! Going through the states with no device and no measuring, to find bad input early.

use super::benchmark::Benchmark;
use super::catalog::Catalog;
use super::config::{RunConfig, ScopedFlags};
use super::{Selected, plan};
use crate::model::Result;
use crate::model::space::Point;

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
        plan::baseline_of(self).map(drop)
    }

    fn named_points(&self, flags: &ScopedFlags) -> Result<Vec<Point>> {
        self.points(flags).map_err(|error| error.context(format!("benchmark '{}'", self.name)))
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
