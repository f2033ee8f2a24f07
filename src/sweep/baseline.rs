//! Speed-ups against one value of an axis.

use std::collections::{BTreeMap, HashMap};

use super::benchmark::Benchmark;
use crate::model::axis::AxisValue;
use crate::model::space::Point;
use crate::model::stats;
use crate::results::wording::counted;
use crate::results::{Measured, Row, Speedup, Status};

/// The states that `where` keeps, grouped as they are compared.
pub struct Coverage<'a> {
    baseline: &'a (String, AxisValue),
    moving: Vec<String>,
    /// By their other axes: how many states there are, and whether one of them is the baseline.
    groups: BTreeMap<String, (usize, bool)>,
}

impl<'a> Coverage<'a> {
    /// `None` if no state can lack its baseline.
    pub fn of(benchmark: &'a Benchmark) -> Option<Self> {
        let baseline = benchmark.baseline.as_ref().filter(|_| !benchmark.filters.is_empty())?;
        Some(Self { baseline, moving: benchmark.baseline_axes(), groups: BTreeMap::new() })
    }

    pub fn add(&mut self, point: &Point) {
        let (axis, value) = self.baseline;
        let (states, has_baseline) =
            self.groups.entry(point.text_without(&self.moving)).or_default();
        *states += 1;
        *has_baseline |= point.get(axis).ok() == Some(value);
    }

    /// Says which states will have no speed-up, if any.
    pub fn gap(mut self) -> Option<String> {
        self.groups.retain(|_, (_, has_baseline)| !*has_baseline);
        let (others, _) = self.groups.first_key_value()?;
        let example = if others.is_empty() { String::new() } else { format!(", as at [{others}]") };
        let states = counted(self.groups.values().map(|(states, _)| states).sum(), "state");
        let (axis, value) = self.baseline;
        Some(format!(
            "its where conditions leave out the baseline {axis}={value}{example}, so there is no \
             speed-up for {states}"
        ))
    }
}

/// Each row is compared with the one that differs from it only in having `value` on `axis`.
/// `moving` are that axis and those zipped with it.
pub fn add_speedups(rows: &mut [Row], (axis, value): (&str, &AxisValue), moving: &[String]) {
    let time = |row: &Row| {
        let is_timed = |it: &Measured| row.status == Status::Ok && it.cold().centre() > 0.0;
        row.measured.as_deref().filter(|measured| is_timed(measured)).cloned()
    };
    let others = |row: &Row| row.point.text_without(moving);
    let is_baseline = |row: &Row| row.point.get(axis).ok() == Some(value);
    let baselines: HashMap<String, Measured> = rows
        .iter()
        .filter(|row| is_baseline(row))
        .filter_map(|row| Some((others(row), time(row)?)))
        .collect();
    for row in rows {
        let Some((baseline, own)) = baselines.get(&others(row)).zip(time(row)) else { continue };
        row.speedup = Some(match is_baseline(row) {
            true => Speedup { ratio: 1.0, interval: Some([1.0, 1.0]) },
            false => speedup(baseline, &own),
        });
    }
}

/// Rounds are paired, so that what slows a whole round cancels out.
pub fn speedup(baseline: &Measured, other: &Measured) -> Speedup {
    let sides = [baseline.cold(), other.cold()];
    let rounds = sides[0].rounds.iter().zip(&sides[1].rounds);
    let logs: Vec<f64> = rounds.map(|(base, own)| (base / own).ln()).collect();
    if logs.len() < 2 || !logs.iter().all(|log| log.is_finite()) {
        return speedup_without_rounds(baseline, other);
    }
    let (centre, [low, high]) = stats::across_rounds(&logs);
    // The timer errs alike in every round.
    let unresolved: f64 = sides.iter().map(|side| side.resolution() / side.centre()).sum();
    Speedup {
        ratio: centre.exp(),
        interval: Some([low - unresolved, high + unresolved].map(f64::exp)),
    }
}

fn speedup_without_rounds(baseline: &Measured, other: &Measured) -> Speedup {
    let ratio = baseline.cold().centre() / other.cold().centre();
    let may_hide_a_shift = [baseline, other].iter().any(|side| {
        side.timer.is_some()
            && stats::may_hide_a_shift(side.cold().mean * side.cold().samples as f64)
    });
    // Either side may be the one that is off.
    let shift = if may_hide_a_shift { stats::hidden_shift(0.05 / 2.0).exp() } else { 1.0 };
    let both = baseline.cold().known_interval().zip(other.cold().known_interval());
    let interval =
        both.filter(|(_, [low, _])| *low > 0.0).map(|([base_low, base_high], [low, high])| {
            [(base_low / high).min(ratio / shift), (base_high / low).max(ratio * shift)]
        });
    Speedup { ratio, interval }
}
