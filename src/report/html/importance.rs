//! How much each tuned axis matters. The logarithm of a time is fitted as a sum of one effect for each
//! axis, so that an axis gets no credit for the company that a search has put its values in.

use serde::Serialize;

use super::part::{Part, Timed};
use super::room::label;
use super::sweep::value_on;
use crate::model::grouping::grouped;
use crate::model::stats;

const PASSES: usize = 30;
/// An axis with more values is fitted in ranges of them, or it would explain noise.
const MAX_LEVELS: usize = 16;
/// Each effect is pulled towards 0 as if by this many further states.
const SHRINKAGE: f64 = 0.5;

#[derive(Serialize)]
pub struct Importance {
    /// The weightiest first.
    pub axes: Vec<Weight>,
    /// The percent that no axis explains alone.
    rest: f64,
}

#[derive(Serialize)]
pub struct Weight {
    #[serde(skip)]
    pub axis: String,
    /// With the axes that are zipped with it.
    name: String,
    /// Of the variance within the groups.
    percent: f64,
    best: String,
    /// The time at its worst value over that at its best.
    span: String,
}

/// One term of the sum.
struct Term {
    /// For each level, the states that have it.
    levels: Vec<Vec<usize>>,
    effects: Vec<f64>,
}

impl Term {
    fn new(levels: Vec<Vec<usize>>) -> Self {
        Self { effects: vec![0.0; levels.len()], levels }
    }

    fn refit(&mut self, residuals: &mut [f64], shrinkage: f64) {
        for (states, effect) in self.levels.iter().zip(&mut self.effects) {
            let sum: f64 = states.iter().map(|at| residuals[*at] + *effect).sum();
            let fitted = sum / (states.len() as f64 + shrinkage);
            states.iter().for_each(|at| residuals[*at] += *effect - fitted);
            *effect = fitted;
        }
    }

    fn variance(&self) -> f64 {
        let each = self.levels.iter().zip(&self.effects);
        stats::variance(&Vec::from_iter(each.flat_map(|(states, it)| states.iter().map(|_| *it))))
    }
}

/// The states of each value, in the values' order.
fn levels_of(states: &[Timed], axis: &str) -> Vec<Vec<usize>> {
    let levels = grouped(0..states.len(), |at| value_on(states[*at].state, axis));
    let mut levels = Vec::from_iter(levels.into_iter().map(|(_, members)| members));
    let number = |at: usize| states[at].state.point.get(axis).ok()?.number();
    levels.sort_by(|a, b| number(a[0]).unwrap_or(0.0).total_cmp(&number(b[0]).unwrap_or(0.0)));
    levels
}

impl Importance {
    /// `None` unless at least two tuned axes vary apart from each other.
    pub fn of(part: &Part) -> Option<Self> {
        let (mut states, tuned) = (part.timed(), &part.benchmark.tuned_axes);
        states.retain(|timed| timed.timing.centre() > 0.0);
        let levels = tuned.iter().map(|axis| (axis.as_str(), levels_of(&states, axis)));
        let zipped = grouped(levels.filter(|(_, levels)| levels.len() > 1), |(_, levels)| {
            let mut partition = levels.clone();
            partition.sort();
            partition
        });
        zipped.get(1)?;
        let in_ranges = |levels: &[Vec<usize>]| {
            levels.chunks(levels.len().div_ceil(MAX_LEVELS)).map(<[_]>::concat).collect()
        };
        let mut terms = Vec::from_iter(zipped.iter().map(|(_, it)| Term::new(in_ranges(&it[0].1))));
        let groups = grouped(0..states.len(), |at| states[*at].state.point.text_without(tuned));
        let mut of_groups = Term::new(groups.into_iter().map(|(_, members)| members).collect());
        let mut residuals = Vec::from_iter(states.iter().map(|timed| timed.timing.centre().ln()));
        for _ in 0..PASSES {
            of_groups.refit(&mut residuals, 0.0);
            terms.iter_mut().for_each(|term| term.refit(&mut residuals, SHRINKAGE));
        }

        let rest = stats::variance(&residuals);
        let total = (rest + terms.iter().map(Term::variance).sum::<f64>()).max(1e-18);
        let weight = |((_, axes), term): (&(_, Vec<(&str, _)>), &Term)| {
            let effects = || term.effects.iter().zip(&term.levels);
            let (least, best) = effects().min_by(|a, b| a.0.total_cmp(b.0))?;
            let most = term.effects.iter().copied().fold(*least, f64::max);
            let mut ends = [best[0], best[best.len() - 1]]
                .map(|at| value_on(states[at].state, axes[0].0))
                .to_vec();
            ends.dedup();
            Some(Weight {
                axis: axes[0].0.into(),
                name: label(&Vec::from_iter(axes.iter().map(|(axis, _)| *axis)).join(", ")),
                percent: (100.0 * term.variance() / total).round(),
                best: label(&ends.join(" to ")),
                span: format!("{:.2}x", (most - least).exp()),
            })
        };
        let mut axes = Vec::from_iter(zipped.iter().zip(&terms).filter_map(weight));
        axes.sort_by(|a, b| b.percent.total_cmp(&a.percent));
        Some(Self { axes, rest: (100.0 * rest / total).round() })
    }
}
