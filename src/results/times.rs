//! One kind of time (cold, batch, …) of one state, summed up.

use crate::model::stats::{self, Estimate, Timer};

/// As in NVBench, fewer samples give no noise figure.
const FEWEST_FOR_NOISE: usize = 5;
/// `quantiles` cuts the samples into this many equal shares.
const SHARES: usize = 20;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TimeKind {
    #[default]
    Cold,
    /// The cold time of a state that has no device.
    CpuOnly,
    Batch,
    Graph,
}

impl TimeKind {
    pub const ALL: [Self; 4] = [Self::Cold, Self::CpuOnly, Self::Batch, Self::Graph];

    pub fn name(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::CpuOnly => "CPU-only",
            Self::Batch => "batch",
            Self::Graph => "graph",
        }
    }

    /// Its key in our own files.
    pub fn key(self) -> &'static str {
        if self == Self::CpuOnly { Self::Cold.name() } else { self.name() }
    }

    /// What all of this kind's tags start with, and what follows in the tags of its times.
    pub fn tags(self) -> (&'static str, &'static str) {
        match self {
            Self::Cold => ("nv/cold/", "time/gpu/"),
            Self::CpuOnly => ("nv/cpu_only/", "time/cpu/"),
            Self::Batch => ("nv/batch/", "time/gpu/"),
            Self::Graph => ("moonwarp/graph/", "time/gpu/"),
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Quartiles {
    pub q1: f64,
    /// The middle reading, which on a coarse timer lies on a step.
    pub median: f64,
    pub q3: f64,
}

/// moonwarp's own times have every figure. NVBench's old files have only a mean and its noise, and its
/// batches only a mean.
#[derive(Debug, Clone, Default)]
pub struct Times {
    pub kind: TimeKind,
    /// Cold samples, or launches for a batch or a graph. 0 if a file does not say.
    pub samples: u64,
    pub walltime: f64,
    pub mean: f64,
    pub stdev: Option<f64>,
    pub min: Option<f64>,
    pub quartiles: Option<Quartiles>,
    pub max: Option<f64>,
    /// 95%, around `centre`. It comes from the variation between rounds where there are several.
    pub interval: Option<[f64; 2]>,
    /// The timer was too coarse for a median, or a file has none.
    pub by_mean: bool,
    /// A file may lack it. Use `centre()`.
    pub centre: Option<f64>,
    /// A file may lack it. Use `resolution()`.
    pub resolution: Option<f64>,
    /// The centre of each round, when there are several.
    pub rounds: Vec<f64>,
    /// At equal steps from the least sample to the greatest, or empty.
    pub quantiles: Vec<f32>,
    /// In the order taken. Dropped once neither rounds nor `--jsonbin` need them.
    pub raw: Vec<f32>,
}

impl Times {
    /// `seconds` are in the order taken, and there must be some.
    pub fn of(
        kind: TimeKind,
        seconds: &[f64],
        walltime: f64,
        timer: Timer,
        max_error: f64,
    ) -> Self {
        let sorted = stats::sorted(seconds);
        let estimate = Estimate::of(seconds, timer, max_error);
        let at = |share| stats::quantile(&sorted, share);
        Self {
            kind,
            samples: seconds.len() as u64,
            walltime,
            mean: stats::mean(seconds),
            stdev: (seconds.len() >= FEWEST_FOR_NOISE).then(|| stats::variance(seconds).sqrt()),
            min: Some(at(0.0)),
            quartiles: Some(Quartiles { q1: at(0.25), median: at(0.5), q3: at(0.75) }),
            max: Some(at(1.0)),
            interval: Some(estimate.interval),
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
            interval: Some([
                (low - resolution).min(centre - within).max(0.0),
                (high + resolution).max(centre + within),
            ]),
            by_mean: rounds.iter().any(|round| round.by_mean),
            centre: Some(centre),
            resolution: Some(resolution),
            rounds: centres,
            ..Self::of(rounds[0].kind, &seconds, walltime, Timer::default(), 1.0)
        })
    }

    /// The best estimate of the median time.
    pub fn centre(&self) -> f64 {
        let median = self.quartiles.filter(|_| !self.by_mean).map(|it| it.median);
        self.centre.or(median).unwrap_or(self.mean)
    }

    /// How far the timer leaves `centre` in doubt, however many samples and rounds there are.
    pub fn resolution(&self) -> f64 {
        self.resolution.unwrap_or_else(|| Timer::behind(self.centre()).step / 2.0)
    }

    /// One sample says nothing about its own error.
    pub fn known_interval(&self) -> Option<[f64; 2]> {
        self.interval.filter(|_| self.samples > 1)
    }

    /// How far the interval reaches from the centre.
    pub fn margin(&self) -> f64 {
        self.interval.map_or(0.0, |[low, high]| (high - self.centre()).max(self.centre() - low))
    }

    /// The deviation as a share of the mean.
    pub fn noise(&self) -> Option<f64> {
        self.stdev.map(|stdev| if stdev == 0.0 { 0.0 } else { stdev / self.mean })
    }
}
