//! Finding the fastest of many configurations, while spending little on the slow ones.

use super::baseline;
use crate::model::grouping::grouped;
use crate::model::space::Point;
use crate::model::stats;
use crate::results::{Measured, Rank, Row, Status, Times};

/// What a candidate gets in each pass of a race.
pub const SCREEN_SAMPLES: u64 = 8;
/// A candidate is out when it is this many standard errors behind the leader.
const CLEARLY: f64 = 3.0;
/// One pass cannot show how much a time moves between visits, so this much is assumed.
const ASSUMED_DRIFT: f64 = 0.015;
/// Or one pass may lie on a passing level, so it puts out only those this many times as slow.
const HOPELESS: f64 = 1.5;
/// So few are better told apart by full measurements.
const FEW_ENOUGH: usize = 3;
const MAX_PASSES: usize = 20;
/// Candidates that this many passes in a row did not separate are likely to tie.
const MAX_IDLE_PASSES: usize = 5;

/// The indices of the points that differ only on the tuned axes, group by group.
pub fn groups<'a>(
    points: impl IntoIterator<Item = &'a Point>,
    tuned_axes: &[String],
) -> Vec<Vec<usize>> {
    let points = points.into_iter().enumerate().filter(|_| !tuned_axes.is_empty());
    let groups = grouped(points, |(_, point)| point.text_without(tuned_axes)).into_iter();
    groups.map(|(_, members)| members.into_iter().map(|(index, _)| index).collect()).collect()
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

struct Candidate {
    index: usize,
    logs: Vec<f64>,
    variance_within: f64,
}

pub struct Race {
    candidates: Vec<Candidate>,
    passes: usize,
    idle_passes: usize,
}

impl Race {
    pub fn new(indices: &[usize]) -> Self {
        let candidates = indices.iter().map(|&index| Candidate {
            index,
            logs: Vec::new(),
            variance_within: 0.0,
        });
        Self { candidates: candidates.collect(), passes: 0, idle_passes: 0 }
    }

    pub fn candidates(&self) -> impl Iterator<Item = usize> {
        self.candidates.iter().map(|candidate| candidate.index)
    }

    pub fn is_over(&self) -> bool {
        let few_enough = if self.passes == 0 { 1 } else { FEW_ENOUGH };
        self.candidates.len() <= few_enough
            || self.passes == MAX_PASSES
            || self.idle_passes == MAX_IDLE_PASSES
    }

    /// Takes each runner's reading; one with none has failed. Returns those that are now clearly
    /// slower, each with its share behind the leader.
    pub fn finish_pass(
        &mut self,
        mut reading_of: impl FnMut(usize) -> Option<Reading>,
    ) -> Vec<(usize, f64)> {
        self.passes += 1;
        let passes = self.passes as f64;
        self.candidates.retain_mut(|candidate| {
            let Some(reading) = reading_of(candidate.index) else { return false };
            candidate.logs.push(reading.log);
            candidate.variance_within += (reading.variance - candidate.variance_within) / passes;
            true
        });

        // The variance between passes, with the assumption counted as a few observations of it.
        let seen: Vec<f64> = self
            .candidates
            .iter()
            .filter(|_| self.passes > 1)
            .map(|candidate| stats::variance(&candidate.logs))
            .collect();
        let (degrees, assumed_degrees) = (seen.len() as f64 * (passes - 1.0), 4.0);
        let between = (seen.iter().sum::<f64>() * (passes - 1.0)
            + assumed_degrees * ASSUMED_DRIFT.powi(2))
            / (degrees + assumed_degrees);
        let estimate = |candidate: &Candidate| {
            let variance = if self.passes == 1 {
                between + candidate.variance_within
            } else {
                between.max(candidate.variance_within)
            };
            (stats::mean(&candidate.logs), variance / passes)
        };
        let Some(leader) =
            self.candidates.iter().min_by(|a, b| estimate(a).0.total_cmp(&estimate(b).0))
        else {
            return Vec::new();
        };
        let (lead, lead_variance) = estimate(leader);
        // A runner must also be behind this in most passes, so that no one pass decides. Of the
        // leader's first two it is the slower.
        let usual_lead = stats::quantile(&stats::sorted(&leader.logs), 0.5);
        let least_gap = if self.passes == 1 { HOPELESS.ln() } else { 0.0 };
        let is_out = |candidate: &Candidate| {
            let (mean, variance) = estimate(candidate);
            mean - lead > CLEARLY * (variance + lead_variance).sqrt()
                && 2 * candidate.logs.iter().filter(|log| *log - usual_lead > least_gap).count()
                    > self.passes
        };
        let verdicts: Vec<bool> = self.candidates.iter().map(is_out).collect();
        let mut verdicts = verdicts.into_iter();
        let out: Vec<_> = (self.candidates.extract_if(.., |_| verdicts.next() == Some(true)))
            .map(|candidate| (candidate.index, (stats::mean(&candidate.logs) - lead).exp_m1()))
            .collect();
        self.idle_passes = if out.is_empty() { self.idle_passes + 1 } else { 0 };
        out
    }
}

/// Marks the group's fastest finalist, and those that the rounds cannot tell from it.
pub fn rank(rows: &mut [Option<Row>], group: &[usize]) {
    let time = |index: usize| {
        rows[index].as_ref().filter(|row| row.status == Status::Ok)?.measured.clone()
    };
    let finalists: Vec<(usize, Box<Measured>)> =
        group.iter().filter_map(|&index| Some((index, time(index)?))).collect();
    let Some((winner, best)) =
        finalists.iter().min_by(|a, b| a.1.cold.centre().total_cmp(&b.1.cold.centre()))
    else {
        return;
    };
    for (index, measured) in &finalists {
        let ties = baseline::speedup(best, measured).interval.is_none_or(|[_, high]| high >= 1.0);
        if let Some(row) = &mut rows[*index] {
            row.rank = if index == winner { Some(Rank::Best) } else { ties.then_some(Rank::Tie) };
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;
    use crate::measure::stopping::samples_under_precision;
    use crate::model::stats::Timer;

    const TIME: f64 = 100e-6;
    const BATCH_TIME: f64 = 0.02;

    /// One visit of a kernel with 2% noise, and 1% drift from visit to visit.
    fn visit(time: f64, random: &mut StdRng) -> impl Iterator<Item = f64> {
        let drifted = time * (1.0 + 0.01 * random.sample::<f64, _>(StandardNormal));
        std::iter::repeat_with(move || {
            drifted * (1.0 + 0.02 * random.sample::<f64, _>(StandardNormal))
        })
    }

    /// Whether the best was found, and the device time spent as a share of a plain sweep's.
    fn tune_once(random: &mut StdRng) -> (bool, f64) {
        let slower = (0..999).map(|step| TIME * (1.015 + 0.085 * f64::from(step) / 998.0));
        let times: Vec<f64> = slower.chain([TIME]).collect();
        let mut race = Race::new(&(0..times.len()).collect::<Vec<_>>());
        let mut spent = 0.0;
        // Each visit also runs the kernel to check its answer and to warm it.
        let mut times_of = |samples: Vec<f64>, batch_time: f64| {
            spent += samples.iter().sum::<f64>() + 2.0 * samples[0] + batch_time;
            Times::of(&samples, 0.0, Timer::default(), 0.005)
        };
        while !race.is_over() {
            race.finish_pass(|index| {
                Some(Reading::of(&times_of(
                    visit(times[index], random).take(SCREEN_SAMPLES as usize).collect(),
                    0.0,
                )))
            });
        }
        let mut rows = vec![None; times.len()];
        for index in race.candidates() {
            let round = |_| Row {
                measured: Some(Box::new(Measured::new(
                    times_of(
                        samples_under_precision(visit(times[index], random), Timer::default()),
                        BATCH_TIME,
                    ),
                    crate::results::Stop::Converged,
                ))),
                ..Row::default()
            };
            rows[index] = Row::of_rounds((0..5).map(round).collect());
        }
        rank(&mut rows, &race.candidates().collect::<Vec<_>>());
        let found = rows[999].as_ref().is_some_and(|row| row.rank == Some(Rank::Best));
        (found, spent / times.iter().map(|time| 100.0 * time + BATCH_TIME).sum::<f64>())
    }

    #[test]
    fn one_pass_on_another_level_puts_no_contender_out() {
        let pass = |race: &mut Race, times: [f64; 5]| {
            let reading = |index: usize| Some(Reading { log: times[index].ln(), variance: 0.0 });
            Vec::from_iter(race.finish_pass(reading).into_iter().map(|(index, _)| index))
        };
        // The first is the fastest, but is slowed once. The second is once too fast.
        let mut race = Race::new(&[0, 1, 2, 3, 4]);
        assert_eq!(pass(&mut race, [1.25, 0.9, 1.02, 1.02, 2.0]), [4]);
        assert!(!pass(&mut race, [1.0, 1.02, 1.02, 1.02, 2.0]).contains(&0));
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
