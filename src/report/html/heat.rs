//! A tuned group's times over two of its tuned axes.

use std::collections::HashMap;

use serde::Serialize;

use super::importance::Importance;
use super::part::{Part, Timed, standing};
use super::room::{Room, label, spread};
use super::sweep::value_on;
use crate::model::grouping::grouped;
use crate::results::{Rank, Row, Status, units};

const MAX_MAPS: usize = 12;
const MAX_VALUES: usize = 32;
/// The times over the fastest at which the shades of page.css end.
const SHADES: [f64; 6] = [1.02, 1.05, 1.1, 1.25, 1.5, 2.0];

#[derive(Serialize)]
pub struct HeatMaps {
    /// The axes that run down and across.
    axes: [String; 2],
    /// The other tuned axes, of which a cell shows the fastest.
    hidden_axes: String,
    shades: [f64; 6],
    groups: usize,
    maps: Vec<HeatMap>,
}

#[derive(Serialize)]
struct HeatMap {
    group: String,
    fastest: Option<String>,
    is_thinned: bool,
    columns: Vec<String>,
    rows: Vec<(String, Vec<Cell>)>,
}

#[derive(Default, Serialize)]
struct Cell {
    class: String,
    text: String,
    hint: String,
}

impl HeatMaps {
    /// Maps for each pair of the three weightiest axes.
    pub fn all_of(part: &Part, importance: Option<&Importance>, room: Room) -> Vec<Self> {
        let axes = Vec::from_iter(importance.iter().flat_map(|it| &it.axes).map(|it| &*it.axis));
        let pairs = [[0, 1], [0, 2], [1, 2]].into_iter().filter(|pair| pair[1] < axes.len());
        let room = Room { marks: room.marks / pairs.clone().count().max(1), ..room };
        pairs.map(|pair| Self::of(part, pair.map(|at| axes[at]), &axes, room)).collect()
    }

    fn of(part: &Part, pair: [&str; 2], all: &[&str], room: Room) -> Self {
        let count = |axis: &str| grouped(&part.states, |state| value_on(state, axis)).len();
        let place = |axis: &str| part.benchmark.tuned_axes.iter().position(|it| it == axis);
        let mut axes = pair.map(|axis| (count(axis), axis));
        axes.sort_by_key(|(count, axis)| (std::cmp::Reverse(*count), place(axis)));
        let [(rows, down), (columns, across)] = &axes;
        let hidden = Vec::from_iter(all.iter().copied().filter(|axis| !pair.contains(axis)));
        let most_values = room.marks.isqrt().clamp(8, MAX_VALUES);
        let most_maps = room.marks / 2 / (most_values.min(*rows) * most_values.min(*columns));
        let groups = part.groups();
        Self {
            axes: [label(down), label(across)],
            hidden_axes: label(&hidden.join(", ")),
            shades: SHADES,
            groups: groups.len(),
            maps: (spread(groups, most_maps.clamp(1, MAX_MAPS)).iter())
                .map(|(group, states)| HeatMap::of(group, states, [down, across], most_values))
                .collect(),
        }
    }
}

fn seconds(state: &Row) -> Option<f64> {
    Timed::of(state).map(|timed| timed.timing.centre())
}

/// The winner, or else the fastest, or else the one that failed.
fn foremost<'a>(states: &[&'a Row]) -> &'a Row {
    let order = |state: &Row| {
        let time = seconds(state).unwrap_or(f64::INFINITY);
        (state.rank != Some(Rank::Best), time.to_bits(), state.status != Status::Failed)
    };
    states.iter().copied().min_by_key(|state| order(state)).unwrap_or(states[0])
}

impl HeatMap {
    fn of(group: &str, states: &[&Row], axes: [&str; 2], most_values: usize) -> Self {
        let best = foremost(states);
        let places =
            grouped(states.iter().copied(), |state| axes.map(|axis| value_on(state, axis)));
        let shown: HashMap<_, _> =
            places.iter().map(|(place, all)| (place, foremost(all))).collect();
        let all_values = axes.map(|axis| {
            let mut values = grouped(states, |state| value_on(state, axis));
            // A `where` condition can make values first appear out of their order.
            let number = |state: &Row| state.point.get(axis).ok()?.number();
            values.sort_by(|a, b| {
                number(a.1[0]).unwrap_or(0.0).total_cmp(&number(b.1[0]).unwrap_or(0.0))
            });
            values.into_iter().map(|(value, _)| value).collect::<Vec<_>>()
        });
        let [down, across] = [0, 1].map(|side| {
            let mut kept = spread(all_values[side].clone(), most_values);
            kept.push(value_on(best, axes[side]));
            all_values[side].iter().filter(|value| kept.contains(value)).collect::<Vec<_>>()
        });
        let row = |value: &&String| {
            let state = |other: &String| shown.get(&[(*value).clone(), other.clone()]);
            let cell = |other: &&String| state(other).map(|state| Cell::of(state, seconds(best)));
            (label(value), across.iter().map(|other| cell(other).unwrap_or_default()).collect())
        };
        Self {
            group: label(group),
            fastest: seconds(best).map(units::duration),
            is_thinned: all_values.iter().any(|values| values.len() > most_values),
            columns: across.iter().map(|value| label(value)).collect(),
            rows: down.iter().map(row).collect(),
        }
    }
}

impl Cell {
    fn of(state: &Row, fastest: Option<f64>) -> Self {
        let (point, status) = (label(&state.point.to_string()), state.status.name());
        let Some((time, fastest)) = seconds(state).zip(fastest) else {
            let hint = format!("{point}: {}", label(state.reason()));
            return Self { class: status.into(), text: status.into(), hint };
        };
        let ratio = if time == fastest { 1.0 } else { time / fastest };
        let standing = standing(state).unwrap_or(status);
        Self {
            class: format!("shade{} {standing}", SHADES.partition_point(|end| *end < ratio)),
            text: if ratio < 10.0 { format!("{ratio:.2}") } else { format!("{ratio:.0}") },
            hint: format!("{point}: {} ({standing})", units::duration(time)),
        }
    }
}
