//! Telling from a few samples at a time which candidates cannot be the fastest.

use crate::model::stats;
use crate::results::Times;

/// A candidate is out when it is this many standard errors behind the leader.
const CLEARLY: f64 = 3.0;
/// One pass cannot show how much a time moves between passes, so this much is assumed.
const ASSUMED_DRIFT: f64 = 0.015;
/// Or one pass may lie on a passing level, so it puts out only those this many times as slow.
const HOPELESS: f64 = 1.5;
/// So few are better told apart by full measurements.
const FEW_ENOUGH: usize = 3;
const MAX_PASSES: usize = 20;
/// Candidates that this many passes in a row did not separate are likely to tie.
const MAX_IDLE_PASSES: usize = 5;

/// One pass's time, as a logarithm so that differences are shares.
#[derive(Clone, Copy)]
pub struct Reading {
    log: f64,
    variance: f64,
}

impl Reading {
    pub fn of(times: &Times) -> Self {
        let centre = times.centre().max(1e-12);
        let [low, high] = times.interval.unwrap_or_default();
        // The interval is two standard errors each way, and with 8 samples spans about all of them.
        Self { log: centre.ln(), variance: ((high - low) / centre / 6.0).powi(2) }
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

    /// Takes each candidate's reading; one with none has failed. Returns those that are now clearly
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
        // A candidate must also be behind this in most passes, so that no one pass decides. Of the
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

#[cfg(test)]
mod tests {
    use super::*;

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
}
