//! The plots against one numeric axis: which states make a line, and which lines share a panel.

use std::collections::HashSet;

use serde::Serialize;

use super::chart::{self, Line, Quantity, Sample};
use super::part::{Part, Timed};
use super::plot::Plot;
use super::room::{Room, label, spread};
use crate::model::axis::AxisValue;
use crate::model::grouping::grouped;
use crate::model::space::{Coordinate, Point};
use crate::results::{Rank, Row, Status};

/// As many as page.css has.
pub const COLOURS: usize = 10;
const MAX_AXES: usize = 6;
const MAX_PANELS: usize = 10;
const MAX_POINTS: usize = 200;
/// What a plot with no lines costs, in marks.
const FRAME_MARKS: usize = 30;

#[derive(Serialize)]
pub struct Sweep {
    axis: String,
    /// It shows the winner of each tuned group, and no other state.
    is_of_winners: bool,
    has_pruned: bool,
    legend: Vec<String>,
    panels: Vec<Panel>,
    /// What there was no room for.
    omissions: Vec<String>,
}

/// The plots for one value of each axis that neither runs across nor has colours.
#[derive(Serialize)]
struct Panel {
    fixed: String,
    charts: Vec<Plot>,
}

/// `N=2^20 T=f32`, of the named axes only.
fn text_on(state: &Row, axes: &[&str]) -> String {
    let named = state.point.0.iter().filter(|coordinate| axes.contains(&&*coordinate.name));
    Point(named.cloned().collect()).to_string()
}

pub fn value_on(state: &Row, axis: &str) -> String {
    let coordinate = state.point.0.iter().find(|coordinate| &*coordinate.name == axis);
    coordinate.map(Coordinate::label).unwrap_or_default()
}

fn combinations(states: &[Timed], axes: &[&str]) -> usize {
    states.iter().map(|timed| text_on(timed.state, axes)).collect::<HashSet<_>>().len()
}

fn sample<'a>(timed: Timed<'a>, axis: &str) -> Option<Sample<'a>> {
    let coordinate = timed.state.point.0.iter().find(|coordinate| &*coordinate.name == axis)?;
    let x = match coordinate.value {
        AxisValue::Int(value) => value as f64,
        AxisValue::Float(value) if value.is_finite() => value,
        _ => return None,
    };
    Some(Sample { x, coordinate, timed })
}

/// A sweep for each numeric axis, and the names of the axes that there is no room for.
pub fn all_of(part: &Part, room: Room) -> (Vec<Sweep>, String) {
    let (timed, tuned) = (part.timed(), &part.benchmark.tuned_axes);
    let is_tuned = |axis: &str| tuned.iter().any(|name| name == axis);
    let is_numeric = |axis: &&str| timed.iter().all(|timed| sample(*timed, axis).is_some());
    let varies = |axis: &&str| combinations(&timed, &[axis]) > 1;
    let axes: Vec<&str> = part.axes().into_iter().filter(varies).collect();
    let mut numeric: Vec<&str> = axes.iter().copied().filter(is_numeric).collect();
    // Lines along one tuned axis would cross those of the others. Heat maps show them better.
    let along = |axis: &&str| combinations(&timed, &[axis]);
    let tuned_axes = Vec::from_iter(axes.iter().copied().filter(|axis| is_tuned(axis)));
    if tuned_axes.iter().map(along).max() < Some(combinations(&timed, &tuned_axes)) {
        numeric.retain(|axis| !is_tuned(axis));
    }
    let undrawn = numeric.split_off(MAX_AXES.min(numeric.len()));
    let winners: Vec<Timed> =
        timed.iter().copied().filter(|timed| timed.state.rank == Some(Rank::Best)).collect();
    let sweep = |axis: &&str| {
        let is_of_winners = !is_tuned(axis) && combinations(&winners, &[axis]) > 1;
        let states = if is_of_winners { &winners } else { &timed };
        // An axis that is zipped with this one moves along the line.
        let count = combinations(states, &[axis]);
        let splits = |other: &&str| {
            !(is_of_winners && is_tuned(other)) && combinations(states, &[axis, other]) > count
        };
        let others: Vec<&str> = axes.iter().copied().filter(splits).collect();
        let peak = part.device.map_or(0.0, |device| device.properties.peak_bandwidth as f64);
        Sweep { is_of_winners, ..Sweep::of(states, axis, others, peak, room.marks / numeric.len()) }
    };
    (numeric.iter().map(sweep).collect(), label(&undrawn.join(", ")))
}

/// The axes that colour the lines, as many as the colours allow, and those that are left.
fn split_colours<'a>(states: &[Timed], mut axes: Vec<&'a str>) -> (Vec<&'a str>, Vec<&'a str>) {
    axes.sort_by_cached_key(|axis| match combinations(states, &[axis]) {
        count @ ..=COLOURS => COLOURS - count,
        count => count,
    });
    let mut coloured = Vec::new();
    axes.retain(|axis| {
        let with_it = [&coloured[..], &[*axis]].concat();
        let fits = coloured.is_empty() || combinations(states, &with_it) <= COLOURS;
        coloured.extend(fits.then_some(*axis));
        !fits
    });
    (coloured, axes)
}

impl Sweep {
    fn of<'a>(
        states: &[Timed<'a>],
        axis: &str,
        others: Vec<&str>,
        peak: f64,
        marks: usize,
    ) -> Self {
        let (coloured, fixed) = split_colours(states, others);
        let names = grouped(states, |timed| text_on(timed.state, &coloured));
        let groups = grouped(states, |timed| text_on(timed.state, &fixed));
        let (colours, panels, points) = (names.len(), groups.len(), combinations(states, &[axis]));
        let legend: Vec<String> =
            spread(names, COLOURS).into_iter().map(|(name, _)| name).collect();
        let most_points = (marks / 2 / legend.len()).clamp(6, MAX_POINTS).min(points);
        let most_panels =
            (marks / 2 / (legend.len() * most_points + FRAME_MARKS)).clamp(1, MAX_PANELS);

        let line = |(name, states): (String, Vec<&Timed<'a>>)| {
            let colour = legend.iter().position(|known| *known == name)?;
            let mut samples: Vec<_> =
                states.iter().filter_map(|timed| sample(**timed, axis)).collect();
            samples.sort_by(|a, b| a.x.total_cmp(&b.x));
            Some(Line { colour, samples: spread(samples, most_points) })
        };
        let panel = |(fixed, states): (String, Vec<&Timed<'a>>)| {
            let by_colour = grouped(states, |timed| text_on(timed.state, &coloured));
            let lines: Vec<Line> = by_colour.into_iter().filter_map(line).collect();
            let quantities = [Quantity::Time, Quantity::Bandwidth { peak }, Quantity::Flops];
            Panel {
                fixed: label(&fixed),
                charts: quantities.iter().filter_map(|it| chart::of(&lines, *it)).collect(),
            }
        };
        let omissions = [
            (legend.len(), colours, coloured.join(" and ")),
            (most_panels, panels, fixed.join(" and ")),
            (most_points, points, axis.into()),
        ];
        Self {
            axis: label(axis),
            is_of_winners: false,
            has_pruned: states.iter().any(|timed| timed.state.status == Status::Pruned),
            panels: spread(groups, most_panels).into_iter().map(panel).collect(),
            omissions: (omissions.iter().filter(|(shown, all, _)| shown < all))
                .map(|(shown, all, axes)| format!("{shown} of the {all} values of {}", label(axes)))
                .collect(),
            legend: legend.iter().filter(|name| !name.is_empty()).map(|name| label(name)).collect(),
        }
    }
}
