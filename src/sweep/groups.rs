//! The tuned groups of a benchmark that is searched, found without listing their configurations.

use super::benchmark::Benchmark;
use crate::model::Result;
use crate::model::space::MAX_POINTS;
use crate::search::{Grid, Region, Search, starts};

/// The configurations that share their values of the axes that are not tuned.
#[derive(Clone, PartialEq)]
pub struct Group {
    /// What those values add to a point's number.
    pub base: u128,
    /// The number of a point that `where` keeps.
    pub example: u128,
    starts: Vec<u128>,
}

pub struct Groups {
    /// Of the tuned axes.
    pub grid: Grid,
    pub all: Vec<Group>,
    /// The groups in which nothing was found, though something may be there.
    pub given_up: Vec<String>,
}

impl Groups {
    /// It leaves out a group in which `where` keeps nothing, and refuses to leave out all.
    pub fn of(benchmark: &Benchmark) -> Result<Self> {
        let Benchmark { space, filters, tuned_axes, .. } = benchmark;
        let is_tuned = |axis: &str| tuned_axes.iter().any(|tuned| tuned == axis);
        let (grid, others) = (Grid::of(space, is_tuned)?, Grid::of(space, |it| !is_tuned(it))?);
        if others.size() > MAX_POINTS as u128 {
            bail!(Value, "the axes that are not tuned make more than 10 million groups");
        }
        let mut bases = Vec::from_iter((0..others.size()).map(|n| others.nth_offset(n)));
        bases.sort_unstable();
        let (mut all, mut given_up, mut why_empty) = (Vec::new(), Vec::new(), String::new());
        let mut is_used = vec![false; benchmark.starts.len()];
        for base in bases {
            let mut starts = Vec::new();
            for (start, is_used) in benchmark.starts.iter().zip(&mut is_used) {
                let number = starts::complete(start, (space, filters), tuned_axes, base)?;
                *is_used |= number.is_some();
                starts.extend(number);
            }
            let mut region = Region::new(space, filters, &grid, base);
            match starts.first().map_or_else(|| region.any(), |first| Ok(Some(*first)))? {
                Some(example) => all.push(Group { base, example, starts }),
                None => {
                    why_empty = region.why_empty();
                    given_up.extend(
                        (!region.is_dealt()).then(|| space.point(base).text_without(tuned_axes)),
                    );
                }
            }
        }
        if all.is_empty() {
            bail!(Value, "{why_empty}");
        } else if let Some(unused) = is_used.iter().position(|is_used| !is_used) {
            let values = benchmark.starts[unused].iter().map(|(axis, it)| format!("{axis}={it}"));
            let values = Vec::from_iter(values).join(" ");
            bail!(
                Value,
                "the start [{values}] does not meet the where conditions, or its axes are zipped otherwise"
            );
        }
        Ok(Self { grid, all, given_up })
    }

    pub fn search<'a>(&'a self, benchmark: &'a Benchmark, group: &Group, seed: u64) -> Search<'a> {
        let region = Region::new(&benchmark.space, &benchmark.filters, &self.grid, group.base);
        Search::new(region, seed, &group.starts, group.example)
    }
}
