//! Which states compete with each other, and which of them won.

use std::borrow::Borrow;

use crate::model::grouping::grouped;
use crate::model::space::Point;
use crate::results::{Measured, Rank, Row, Status};
use crate::sweep::baseline;

/// The indices of the points that differ only on the tuned axes, group by group.
pub fn groups(
    points: impl IntoIterator<Item = impl Borrow<Point>>,
    tuned_axes: &[String],
) -> Vec<Vec<usize>> {
    let points = points.into_iter().enumerate().take_while(|_| !tuned_axes.is_empty());
    let groups = grouped(points, |(_, point)| point.borrow().text_without(tuned_axes)).into_iter();
    groups.map(|(_, members)| members.into_iter().map(|(index, _)| index).collect()).collect()
}

/// Marks the group's fastest finalist, and those that the rounds cannot tell from it.
pub fn rank(rows: &mut [Option<Row>], group: &[usize]) {
    let time = |index: usize| {
        rows[index].as_ref().filter(|row| row.status == Status::Ok)?.measured.clone()
    };
    let finalists: Vec<(usize, Box<Measured>)> =
        group.iter().filter_map(|&index| Some((index, time(index)?))).collect();
    let Some((winner, best)) =
        finalists.iter().min_by(|a, b| a.1.cold().centre().total_cmp(&b.1.cold().centre()))
    else {
        return;
    };
    for (index, measured) in &finalists {
        let ties = baseline::speedup(best, measured).interval.is_some_and(|[_, high]| high >= 1.0);
        if let Some(row) = &mut rows[*index] {
            row.rank = if index == winner { Some(Rank::Best) } else { ties.then_some(Rank::Tie) };
        }
    }
}

/// Why a state was pruned, from its time over the fastest one's.
pub fn behind(ratio: f64) -> String {
    format!("about {ratio:.2} times as long as the fastest")
}
