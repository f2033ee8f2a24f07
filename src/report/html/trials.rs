//! How a tuning went: the best time so far, against the number of configurations tried.

use serde::Serialize;

use super::part::Part;
use super::plot::{Curve, Dot, Frame, Plot};
use super::room::{Room, label, spread};
use super::scale::Scale;
use crate::results::{Row, Times, units};

const MAX_PLOTS: usize = 4;
const MAX_DOTS: usize = 400;
/// Fewer configurations are quicker to read in the table.
const FEWEST: usize = 6;
/// Trials that take more than this many times the best are drawn at the top edge.
const REACH: f64 = 30.0;

#[derive(Serialize)]
pub struct Trials {
    /// Each with its group.
    plots: Vec<(String, Plot)>,
    groups: usize,
}

impl Trials {
    pub fn of(part: &Part, room: Room) -> Option<Self> {
        part.benchmark.tuned_axes.first()?;
        let (groups, most_dots) = (part.groups(), (room.marks / 4 / MAX_PLOTS).clamp(20, MAX_DOTS));
        let is_search = part.benchmark.search.is_some();
        let plot = |(group, states): &(String, Vec<&Row>)| {
            Some((label(group), plot(states, is_search, most_dots)?))
        };
        let count = groups.len();
        let plots = Vec::from_iter(spread(groups, MAX_PLOTS).iter().filter_map(plot));
        (!plots.is_empty()).then_some(Self { plots, groups: count })
    }
}

fn plot(states: &[&Row], is_search: bool, most_dots: usize) -> Option<Plot> {
    let tried = |(place, state): (usize, &&Row)| match is_search {
        true => state.trial.map(|trial| (trial.number, trial.time)),
        false => Some((place, state.cold().map(Times::centre))),
    };
    let all = (1..).zip(states).filter_map(|it| Some((tried(it)?, *it.1)));
    let count = all.clone().count();
    let timed = all.filter_map(|((number, time), state)| Some((number as f64, time?, state)));
    let mut timed = Vec::from_iter(timed.filter(|(_, time, _)| *time > 0.0));
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let times = || timed.iter().map(|(_, time, _)| *time);
    let (best, worst) =
        (times().reduce(f64::min).filter(|_| count >= FEWEST)?, times().fold(0.0, f64::max));
    let x = Scale { low: 0.0, high: count as f64, is_log: false };
    let y = match worst > 3.0 * best {
        true => Scale { low: best / 1.3, high: 1.1 * worst.min(REACH * best), is_log: true },
        false => Scale { low: 0.0, high: 1.1 * worst, is_log: false },
    };
    let mut steps: Vec<(f64, f64)> = Vec::new();
    for &(number, time, _) in &timed {
        match steps.last() {
            Some(&(_, so_far)) if time < so_far => steps.extend([(number, so_far), (number, time)]),
            Some(_) => {}
            None => steps.push((number, time)),
        }
    }
    let frame = Frame { x, y };
    let line = frame.corners(spread(steps, most_dots).into_iter().chain([(x.high, best)]));
    let dot = |(number, time, state): (f64, f64, &Row)| Dot {
        at: frame.place(number, time),
        is_pruned: true,
        hint: format!("{}: {}", label(&state.point.to_string()), units::duration(time)),
    };
    let mut plot = frame.plot(x.numbered_ticks(), units::duration);
    plot.quantity = "Time";
    if let failed @ 1.. = count - timed.len() {
        plot.remark = format!("and {failed} with no time");
    }
    let dots = spread(timed, most_dots).into_iter().map(dot).collect();
    plot.curves =
        vec![Curve { colour: 9, dots, ..Curve::default() }, Curve { line, ..Curve::default() }];
    Some(plot)
}
