//! Finding the fastest of many configurations, while spending little on the slow ones.

use std::collections::HashMap;

use super::baseline;
use crate::model::space::Point;
use crate::model::stats;
use crate::results::{Rank, Row, Status, Times};

/// What a candidate gets in each pass of a race.
pub const SCREEN_SAMPLES: u64 = 8;
/// A candidate is out when it is this many standard errors behind the leader.
const CLEARLY: f64 = 3.0;
/// One pass cannot show how much a time moves between visits, so this much is assumed.
const ASSUMED_DRIFT: f64 = 0.015;
/// So few are better told apart by full measurements.
const FEW_ENOUGH: usize = 3;
const MOST_PASSES: usize = 20;
/// Candidates that this many passes in a row did not separate are likely to tie.
const MOST_IDLE_PASSES: usize = 5;

/// The indices of the points that differ only on the tuned axes, group by group.
pub fn groups(points: &[Point], tuned_axes: &[String]) -> Vec<Vec<usize>> {
    let mut groups: Vec<Vec<usize>> = Vec::new();
    let mut positions = HashMap::new();
    for (index, point) in points.iter().enumerate().filter(|_| !tuned_axes.is_empty()) {
        let position = *positions.entry(point.text_without(tuned_axes)).or_insert(groups.len());
        groups.resize(groups.len().max(position + 1), Vec::new());
        groups[position].push(index);
    }
    groups
}

/// One pass's time, as a logarithm so that differences are shares.
#[derive(Clone, Copy)]
pub struct Reading {
    log: f64,
    variance: f64,
}

impl Reading {
    pub fn of(times: &Times) -> Self {
        let centre = times.centre().max(1e-12);
        // The interval is two standard errors each way, and with 8 samples spans about all of them.
        Self {
            log: centre.ln(),
            variance: ((times.interval[1] - times.interval[0]) / centre / 6.0).powi(2),
        }
    }
}

struct Runner {
    index: usize,
    logs: Vec<f64>,
    variance_within: f64,
}

pub struct Race {
    runners: Vec<Runner>,
    passes: usize,
    idle_passes: usize,
}

impl Race {
    pub fn new(indices: &[usize]) -> Self {
        let runners =
            indices.iter().map(|&index| Runner { index, logs: Vec::new(), variance_within: 0.0 });
        Self { runners: runners.collect(), passes: 0, idle_passes: 0 }
    }

    pub fn runners(&self) -> impl Iterator<Item = usize> {
        self.runners.iter().map(|runner| runner.index)
    }

    pub fn is_over(&self) -> bool {
        let few_enough = if self.passes == 0 { 1 } else { FEW_ENOUGH };
        self.runners.len() <= few_enough
            || self.passes == MOST_PASSES
            || self.idle_passes == MOST_IDLE_PASSES
    }

    /// Takes each runner's reading; one with none has failed. Returns those that are now clearly
    /// slower, each with its share behind the leader.
    pub fn finish_pass(
        &mut self,
        mut reading_of: impl FnMut(usize) -> Option<Reading>,
    ) -> Vec<(usize, f64)> {
        self.passes += 1;
        let passes = self.passes as f64;
        self.runners.retain_mut(|runner| {
            let Some(reading) = reading_of(runner.index) else { return false };
            runner.logs.push(reading.log);
            runner.variance_within += (reading.variance - runner.variance_within) / passes;
            true
        });

        // The variance between passes, with the assumption counted as a few observations of it.
        let seen: Vec<f64> = self
            .runners
            .iter()
            .filter(|_| self.passes > 1)
            .map(|runner| stats::variance(&runner.logs))
            .collect();
        let (degrees, assumed_degrees) = (seen.len() as f64 * (passes - 1.0), 4.0);
        let between = (seen.iter().sum::<f64>() * (passes - 1.0)
            + assumed_degrees * ASSUMED_DRIFT.powi(2))
            / (degrees + assumed_degrees);
        let estimate = |runner: &Runner| {
            let variance = if self.passes == 1 {
                between + runner.variance_within
            } else {
                between.max(runner.variance_within)
            };
            (stats::mean(&runner.logs), variance / passes)
        };
        let Some((lead, lead_variance)) =
            self.runners.iter().map(estimate).min_by(|a, b| a.0.total_cmp(&b.0))
        else {
            return Vec::new();
        };
        let is_out = |(mean, variance): (f64, f64)| {
            mean - lead > CLEARLY * (variance + lead_variance).sqrt()
        };
        let verdicts: Vec<bool> =
            self.runners.iter().map(|runner| is_out(estimate(runner))).collect();
        let mut verdicts = verdicts.into_iter();
        let out: Vec<_> = (self.runners.extract_if(.., |_| verdicts.next() == Some(true)))
            .map(|runner| (runner.index, (stats::mean(&runner.logs) - lead).exp_m1()))
            .collect();
        self.idle_passes = if out.is_empty() { self.idle_passes + 1 } else { 0 };
        out
    }
}

/// Marks the group's fastest finalist, and those that the rounds cannot tell from it.
pub fn rank(rows: &mut [Option<Row>], group: &[usize]) {
    let time =
        |index: usize| rows[index].as_ref().filter(|row| row.status == Status::Ok)?.cold().cloned();
    let finalists: Vec<(usize, Times)> =
        group.iter().filter_map(|&index| Some((index, time(index)?))).collect();
    let Some((winner, best)) =
        finalists.iter().min_by(|a, b| a.1.centre().total_cmp(&b.1.centre()))
    else {
        return;
    };
    for (index, times) in &finalists {
        let ties = baseline::speedup(best, times).interval.is_none_or(|[_, high]| high >= 1.0);
        if let Some(row) = &mut rows[*index] {
            row.rank = if index == winner { Some(Rank::Best) } else { ties.then_some(Rank::Tie) };
        }
    }
}
