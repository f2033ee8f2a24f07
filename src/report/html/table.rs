//! The table of a section's states, each with a histogram of its samples.

use std::fmt::Write;

use serde::Serialize;

use super::part::{Part, Timed, standing};
use super::room::{label, spread};
use super::sweep::value_on;
use crate::report::columns::speedup_cell;
use crate::results::wording::{capitalized, check_cell};
use crate::results::{Rank, TimeKind, Times, units};

/// The view box of a histogram in section.html is this wide and high.
const BINS: usize = 24;
const HEIGHT: f64 = 20.0;

#[derive(Serialize)]
pub struct Table {
    /// How many states have a time, shown or not.
    states: usize,
    axes: Vec<String>,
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

type Cell = fn(Timed, f64) -> Option<String>;

/// Each column's heading, and its cell for a state and the device's peak bandwidth.
const COLUMNS: [(&str, Cell); 7] = [
    ("Time", |it, _| Some(units::duration(it.timing.centre()))),
    ("Error", |it, _| {
        let ([low, high], centre) = (it.timing.interval?, it.timing.centre());
        let margin = (high - centre).max(centre - low);
        (centre > 0.0).then(|| format!("±{}", units::percent(margin / centre)))
    }),
    ("Noise", |it, _| it.timing.noise().map(units::percent)),
    ("Samples", |it, _| (it.timing.samples > 0).then(|| it.timing.samples.to_string())),
    ("Speed-up", |it, _| it.state.speedup.map(speedup_cell)),
    ("Bandwidth", |it, _| it.bandwidth().map(units::byte_rate)),
    ("Of peak", |it, peak| Some(units::percent(it.bandwidth().filter(|_| peak > 0.0)? / peak))),
];

type CellOf = Box<dyn Fn(Timed) -> Option<String>>;

impl Table {
    pub fn of(part: &Part, most_rows: usize) -> Self {
        let (all, axes) = (part.timed(), part.axes());
        let shown = chosen(&all, most_rows);
        let peak = part.device.map_or(0.0, |device| device.properties.peak_bandwidth as f64);
        let mut columns: Vec<(String, CellOf)> = Vec::new();
        columns.extend(
            COLUMNS
                .map(|(name, cell)| (name.into(), Box::new(move |it: Timed| cell(it, peak)) as _)),
        );
        for kind in TimeKind::ALL.into_iter().filter(|kind| *kind > TimeKind::CpuOnly) {
            let cell = move |it: Timed| Some(units::duration(it.state.time(kind)?.centre()));
            columns.push((capitalized(kind.name()), Box::new(cell)));
        }
        let check = |it: Timed| check_cell(!it.state.is_unchecked(), it.state.max_error);
        let check = move |it: Timed| (it.timing.kind != TimeKind::CpuOnly).then(|| check(it));
        columns.push(("Check".into(), Box::new(check)));
        columns.retain(|(_, cell)| shown.iter().any(|timed| cell(*timed).is_some()));
        let longest = shown.iter().map(|timed| timed.timing.centre()).fold(1e-12, f64::max);
        let row = |timed: &Timed| {
            let values = axes.iter().map(|axis| label(&value_on(timed.state, axis)));
            let figures = columns.iter().map(|(_, cell)| cell(*timed).unwrap_or_default());
            TableRow {
                is_best: timed.state.rank == Some(Rank::Best),
                cells: values.chain(figures).collect(),
                bar: (100.0 * timed.timing.centre() / longest).round(),
                histogram: histogram(timed.timing),
                remarks: remarks(*timed),
            }
        };
        let rows: Vec<TableRow> = shown.iter().map(row).collect();
        Self {
            states: all.len(),
            axes: axes.iter().map(|axis| label(axis)).collect(),
            columns: columns.into_iter().map(|(name, _)| name).collect(),
            has_histograms: rows.iter().any(|row| row.histogram.is_some()),
            has_remarks: rows.iter().any(|row| !row.remarks.is_empty()),
            rows,
        }
    }
}

/// The tuner's winners and ties first, and then an even spread of the rest, in the sweep's order.
fn chosen<'a>(all: &[Timed<'a>], most: usize) -> Vec<Timed<'a>> {
    let (ranked, rest): (Vec<usize>, _) =
        (0..all.len()).partition(|&at| all[at].state.rank.is_some());
    let mut kept = spread(ranked, most);
    if kept.len() < most {
        kept.extend(spread(rest, most - kept.len()));
    }
    kept.sort_unstable();
    kept.into_iter().map(|at| all[at]).collect()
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
