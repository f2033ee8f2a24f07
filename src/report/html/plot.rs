//! A plot as chart.html draws it, and where values lie in it.

use serde::Serialize;

use super::scale::Scale;

/// The plotting area, within the view box of chart.html.
const LEFT: f64 = 84.0;
const RIGHT: f64 = 492.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 232.0;
/// Keeps the first and last marks off the frame.
const INSET: f64 = 16.0;
const DIGIT_WIDTH: f64 = 7.5;

#[derive(Default, Serialize)]
pub struct Plot {
    pub quantity: &'static str,
    /// What its caption says besides.
    pub remark: String,
    pub curves: Vec<Curve>,
    pub ceilings: Vec<Ceiling>,
    is_log: bool,
    frame: [f64; 4],
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
}

#[derive(Serialize)]
struct Tick {
    at: f64,
    label: String,
}

#[derive(Default, Serialize)]
pub struct Curve {
    pub colour: usize,
    pub line: String,
    pub band: String,
    pub dots: Vec<Dot>,
}

#[derive(Serialize)]
pub struct Dot {
    pub at: [f64; 2],
    pub is_pruned: bool,
    pub hint: String,
}

/// A dashed line from left to right, with its label above it.
#[derive(Serialize)]
pub struct Ceiling {
    pub ends: [[f64; 2]; 2],
    pub label: String,
}

#[derive(Clone, Copy)]
pub struct Frame {
    pub x: Scale,
    pub y: Scale,
}

fn tenths(place: f64) -> f64 {
    (place * 10.0).round() / 10.0
}

/// `2 ms` for `2.000 ms`.
pub fn short(text: fn(f64) -> String, value: f64) -> String {
    match text(value * (1.0 + 1e-9)).split_once(' ').filter(|_| value > 0.0) {
        Some((number, unit)) => {
            format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
        }
        None => "0".into(),
    }
}

impl Frame {
    pub fn place(self, x: f64, y: f64) -> [f64; 2] {
        let across = LEFT + INSET + self.x.share(x) * (RIGHT - LEFT - 2.0 * INSET);
        [across, BOTTOM - self.y.share(y) * (BOTTOM - TOP)].map(tenths)
    }

    /// For a polyline or a polygon.
    pub fn corners(self, values: impl Iterator<Item = (f64, f64)>) -> String {
        let places = values.map(|(x, y)| self.place(x, y));
        Vec::from_iter(places.map(|[x, y]| format!("{x},{y}"))).join(" ")
    }

    /// An empty plot. Of `x_ticks`, those that would overlap are left out.
    pub fn plot(self, x_ticks: Vec<(f64, String)>, y_text: fn(f64) -> String) -> Plot {
        let across = |(value, label)| Tick { at: self.place(value, 0.0)[0], label };
        let mut x_ticks = Vec::from_iter(x_ticks.into_iter().map(across));
        x_ticks.dedup_by(|next, kept| {
            next.at - kept.at < (next.label.len() + kept.label.len() + 1) as f64 * DIGIT_WIDTH / 2.0
        });
        let up = |value| Tick { at: self.place(0.0, value)[1], label: short(y_text, value) };
        let y_ticks = self.y.ticks().into_iter().map(up).collect();
        let frame = [LEFT, TOP, RIGHT, BOTTOM];
        Plot { is_log: self.y.is_log, frame, x_ticks, y_ticks, ..Plot::default() }
    }
}
