//! What both ways of judging share. Times are logarithms here, so that differences are shares.

use crate::model::stats::Timer;
use crate::results::Times;

/// The chance that any time at all of an unchanged program is called faster or slower.
pub const FALSE_ALARM_RATE: f64 = 0.05;
/// Rounds that agree better than this do so by chance, or by a coarse timer.
pub const LEAST_DRIFT: f64 = 0.0005;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Slower,
    Faster,
    Undecided,
    Same,
}

impl Verdict {
    pub const ALL: [Self; 4] = [Self::Slower, Self::Faster, Self::Undecided, Self::Same];

    pub fn name(self) -> &'static str {
        match self {
            Self::Slower => "slower",
            Self::Faster => "faster",
            Self::Undecided => "undecided",
            Self::Same => "same",
        }
    }
}

/// One kind of time of one state, before and after.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub timings: [&'a Times; 2],
    /// A CPU did the work, and shares it with all else on the machine.
    pub on_host: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Judgement {
    /// Before and after.
    pub seconds: [f64; 2],
    /// After over before.
    pub ratio: f64,
    /// For `Same`, this one holds 95% of the time. The others of a comparison all hold together.
    pub interval: [f64; 2],
    pub verdict: Verdict,
    /// A side has one round, so the interval rests on an assumed drift.
    pub is_assumed: bool,
}

impl Judgement {
    /// `logs` are the times before and after, and `intervals` are for their difference. The first
    /// allows for all the times compared, as a claim of change must. The second is this time's own,
    /// which is enough to call it the same: that errs only where a time has really changed.
    pub(super) fn new(logs: [f64; 2], intervals: [[f64; 2]; 2], threshold: f64) -> Self {
        let ratio = (logs[1] - logs[0]).exp();
        let [joint, own] = intervals.map(|ends| ends.map(f64::exp));
        let (verdict, interval) = if joint[0] > 1.0 && ratio > 1.0 + threshold {
            (Verdict::Slower, joint)
        } else if joint[1] < 1.0 && ratio < 1.0 - threshold {
            (Verdict::Faster, joint)
        } else if own[0] >= 1.0 - threshold && own[1] <= 1.0 + threshold {
            (Verdict::Same, own)
        } else {
            (Verdict::Undecided, joint)
        };
        Self { seconds: logs.map(f64::exp), ratio, interval, verdict, is_assumed: false }
    }
}

impl Pair<'_> {
    /// What the timers leave in doubt. They err alike in every round, so rounds do not show it.
    pub(super) fn unresolved(&self) -> f64 {
        let share = |timing: &Times| {
            let guessed = if timing.by_mean { 0.0 } else { Timer::behind(timing.centre()).step };
            timing.resolution.unwrap_or(guessed / 2.0) / timing.centre().max(1e-12)
        };
        self.timings.into_iter().map(share).sum()
    }
}

pub fn log(seconds: f64) -> f64 {
    seconds.max(1e-12).ln()
}
