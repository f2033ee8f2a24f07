//! One kind of time (cold, batch, …) of one state, summed up.

use serde::{Deserialize, Serialize};

use crate::model::stats::{self, Estimate, Timer};

/// As in NVBench, fewer samples give no noise figure.
const FEWEST_FOR_NOISE: usize = 5;
/// `quantiles` cuts the samples into this many equal shares.
const SHARES: usize = 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Times {
    /// Cold samples, or launches for a batch or a graph.
    pub samples: u64,
    pub walltime: f64,
    pub mean: f64,
    pub stdev: Option<f64>,
    pub min: f64,
    pub q1: f64,
    pub median: f64,
    pub q3: f64,
    pub max: f64,
    /// 95%, around `centre`. It comes from the variation between rounds where there are several.
    pub interval: [f64; 2],
    pub by_mean: bool,
    /// Format 1 may lack it. Use `centre()`.
    pub centre: Option<f64>,
    /// Format 1 may lack it. Use `resolution()`.
    pub resolution: Option<f64>,
    /// The centre of each round, when there are several.
    pub rounds: Vec<f64>,
    /// From the 0th percentile to the 100th, in steps of 5.
    pub quantiles: Vec<f32>,
    /// In the order taken. Dropped once neither rounds nor `--jsonbin` need them.
    pub raw: Vec<f32>,
}

impl Times {
    /// `seconds` are in the order taken, and there must be some.
    pub fn of(seconds: &[f64], walltime: f64, timer: Timer, max_error: f64) -> Self {
        let sorted = stats::sorted(seconds);
        let estimate = Estimate::of(seconds, timer, max_error);
        let at = |share| stats::quantile(&sorted, share);
        Self {
            samples: seconds.len() as u64,
            walltime,
            mean: stats::mean(seconds),
            stdev: (seconds.len() >= FEWEST_FOR_NOISE).then(|| stats::variance(seconds).sqrt()),
            min: at(0.0),
            q1: at(0.25),
            median: at(0.5),
            q3: at(0.75),
            max: at(1.0),
            interval: estimate.interval,
            by_mean: estimate.by_mean,
            centre: Some(estimate.centre),
            resolution: Some(estimate.resolution),
            rounds: Vec::new(),
            quantiles: (0..=SHARES).map(|share| at(share as f64 / SHARES as f64) as f32).collect(),
            raw: seconds.iter().map(|&time| time as f32).collect(),
        }
    }

    /// Pools the samples of several rounds.
    pub fn of_rounds(rounds: &[&Self]) -> Option<Self> {
        if let [] | [_] = rounds {
            return rounds.first().copied().cloned();
        }
        let seconds: Vec<f64> =
            rounds.iter().flat_map(|round| &round.raw).map(|&time| time.into()).collect();
        let walltime = rounds.iter().map(|round| round.walltime).sum();
        let centres: Vec<f64> = rounds.iter().map(|round| round.centre()).collect();
        // Each round counts alike: an unsteady one has the most samples.
        let (centre, [low, high]) = stats::across_rounds(&centres);
        let resolution =
            rounds.iter().map(|round| round.resolution()).fold(f64::INFINITY, f64::min);
        // Rounds that agree by chance must not claim more than their samples do.
        let margins = stats::sorted(&Vec::from_iter(rounds.iter().map(|round| round.margin())));
        let within = stats::quantile(&margins, 0.5) / (rounds.len() as f64).sqrt();
        Some(Self {
            samples: rounds.iter().map(|round| round.samples).sum(),
            interval: [
                (low - resolution).min(centre - within).max(0.0),
                (high + resolution).max(centre + within),
            ],
            by_mean: rounds.iter().any(|round| round.by_mean),
            centre: Some(centre),
            resolution: Some(resolution),
            rounds: centres,
            ..Self::of(&seconds, walltime, Timer::default(), 1.0)
        })
    }

    /// The best estimate of the median time. `median` is only the middle reading.
    pub fn centre(&self) -> f64 {
        self.centre.unwrap_or(if self.by_mean { self.mean } else { self.median })
    }

    /// How far the timer leaves `centre` in doubt, however many samples and rounds there are.
    pub fn resolution(&self) -> f64 {
        self.resolution.unwrap_or_else(|| Timer::behind(self.centre()).step / 2.0)
    }

    /// One sample says nothing about its own error.
    pub fn known_interval(&self) -> Option<[f64; 2]> {
        (self.samples > 1).then_some(self.interval)
    }

    /// How far the interval reaches from the centre.
    pub fn margin(&self) -> f64 {
        (self.interval[1] - self.centre()).max(self.centre() - self.interval[0])
    }

    /// The deviation as a share of the mean.
    pub fn noise(&self) -> Option<f64> {
        self.stdev.map(|stdev| if stdev == 0.0 { 0.0 } else { stdev / self.mean })
    }
}
