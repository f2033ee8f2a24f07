//! The table of a section's states, each with a histogram of its samples.

use std::fmt::Write;

use serde::Serialize;

use super::part::{Part, Timed, standing};
use super::room::{label, spread};
use crate::model::space::Coordinate;
use crate::report::columns;
use crate::results::{Rank, Row, Times, units};

/// The view box of a histogram in section.html is this wide and high.
const BINS: usize = 24;
const HEIGHT: f64 = 20.0;
const MAX_COLUMNS: usize = 100;

#[derive(Serialize)]
pub struct Table {
    /// How many states have a time, shown or not.
    states: usize,
    is_tuned: bool,
    columns: Vec<String>,
    has_histograms: bool,
    has_remarks: bool,
    rows: Vec<TableRow>,
}

#[derive(Serialize)]
struct TableRow {
    is_best: bool,
    cells: Vec<String>,
    /// Its time, in hundredths of the longest.
    bar: f64,
    histogram: Option<Histogram>,
    remarks: String,
}

#[derive(Serialize)]
struct Histogram {
    ends: [String; 2],
    outline: String,
}

impl Table {
    pub fn of(part: &Part, most_rows: usize) -> Self {
        let (all, is_tuned) = (part.timed(), !part.benchmark.tuned_axes.is_empty());
        let shown =
            if is_tuned { fastest(part, most_rows) } else { spread(all.clone(), most_rows) };
        let states = Vec::from_iter(shown.iter().map(|timed| timed.state));
        let device = part.device.map(|device| &device.properties);
        let mut columns = columns::figures(&states, device, Coordinate::label);
        columns.retain(|column| column.cells.iter().any(|cell| !cell.is_empty()));
        columns.truncate(MAX_COLUMNS);
        let longest = shown.iter().map(|timed| timed.timing.centre()).fold(1e-12, f64::max);
        let row = |(line, timed): (usize, &Timed)| TableRow {
            is_best: timed.state.rank == Some(Rank::Best),
            cells: columns.iter().map(|column| label(&column.cells[line])).collect(),
            bar: (100.0 * timed.timing.centre() / longest).round(),
            histogram: histogram(timed.timing),
            remarks: remarks(*timed),
        };
        let rows: Vec<TableRow> = shown.iter().enumerate().map(row).collect();
        Self {
            states: all.len(),
            is_tuned,
            columns: columns.iter().map(|column| label(&column.name)).collect(),
            has_histograms: rows.iter().any(|row| row.histogram.is_some()),
            has_remarks: rows.iter().any(|row| !row.remarks.is_empty()),
            rows,
        }
    }
}

/// The fastest of each tuned group, with the winner first.
fn fastest<'a>(part: &Part<'a>, most: usize) -> Vec<Timed<'a>> {
    let groups = spread(part.groups(), most);
    let each = most / groups.len().max(1);
    let of_group = |(_, states): (_, Vec<&'a Row>)| {
        let mut timed = Vec::from_iter(states.into_iter().filter_map(Timed::of));
        timed.sort_by_key(|it| (it.state.rank.is_none(), it.timing.centre().to_bits()));
        timed.into_iter().take(each)
    };
    groups.into_iter().flat_map(of_group).collect()
}

fn remarks(Timed { state, .. }: Timed) -> String {
    let notes = state.notes.iter().map(|note| note.label());
    standing(state).into_iter().chain(notes).collect::<Vec<_>>().join(", ")
}

/// Between two quantiles lie equally many samples, which are taken to be spread evenly there.
fn histogram(timing: &Times) -> Option<Histogram> {
    // The slowest twentieth is left out, as one outlier would squeeze the rest into one bin.
    let count = timing.quantiles.len() - usize::from(timing.quantiles.len() > 20);
    let quantiles = timing.quantiles.get(..count).filter(|quantiles| quantiles.len() > 1)?;
    let [low, high] = [quantiles[0], quantiles[count - 1]].map(f64::from);
    let place = |time: f32| match high > low {
        true => {
            ((f64::from(time) - low) / (high - low) * BINS as f64).clamp(0.0, BINS as f64 - 1e-6)
        }
        false => BINS as f64 / 2.0,
    };
    let mut bins = [0.0; BINS];
    for pair in quantiles.windows(2) {
        let (start, end) = (place(pair[0]), place(pair[1]).max(place(pair[0]) + 1e-7));
        for (bin, share) in bins.iter_mut().enumerate() {
            *share += (end.min(bin as f64 + 1.0) - start.max(bin as f64)).max(0.0) / (end - start);
        }
    }
    let tallest = bins.into_iter().fold(0.0, f64::max);
    let tops = bins.map(|share| (HEIGHT * (1.0 - share / tallest)).floor());
    let mut outline = format!("M0 {HEIGHT}");
    for run in tops.chunk_by(|a, b| a == b) {
        let _ = write!(outline, "V{}h{}", run[0], run.len());
    }
    Some(Histogram {
        ends: [low, high].map(units::duration),
        outline: format!("{outline}V{HEIGHT}z"),
    })
}
