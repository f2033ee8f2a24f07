//! Speed-ups against one value of an axis.

use std::collections::{BTreeMap, HashMap};

use super::benchmark::Benchmark;
use crate::model::axis::AxisValue;
use crate::model::space::Point;
use crate::model::stats;
use crate::results::wording::counted;
use crate::results::{Row, Speedup, Status, Times};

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
        row.cold().filter(|cold| row.status == Status::Ok && cold.centre() > 0.0).cloned()
    };
    let others = |row: &Row| row.point.text_without(moving);
    let is_baseline = |row: &Row| row.point.get(axis).ok() == Some(value);
    let baselines: HashMap<String, Times> = rows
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
pub fn speedup(baseline: &Times, other: &Times) -> Speedup {
    let logs: Vec<f64> =
        baseline.rounds.iter().zip(&other.rounds).map(|(base, own)| (base / own).ln()).collect();
    if logs.len() < 2 || !logs.iter().all(|log| log.is_finite()) {
        let ratio = baseline.centre() / other.centre();
        let both = baseline
            .known_interval()
            .zip(other.known_interval())
            .filter(|(_, [low, _])| *low > 0.0);
        let interval =
            both.map(|([base_low, base_high], [low, high])| [base_low / high, base_high / low]);
        return Speedup { ratio, interval };
    }
    let (centre, margin) = (stats::mean(&logs), stats::margin_of_mean(&logs));
    Speedup {
        ratio: centre.exp(),
        interval: Some([(centre - margin).exp(), (centre + margin).exp()]),
    }
}
