//! The geometry of one plot: time or bandwidth against a numeric axis.

use serde::Serialize;

use super::part::Timed;
use super::room::label;
use super::scale::Scale;
use crate::model::axis::AxisValue;
use crate::model::space::Coordinate;
use crate::model::stats;
use crate::results::{Status, units};

/// The plotting area, within the view box of chart.html.
const LEFT: f64 = 72.0;
const RIGHT: f64 = 492.0;
const TOP: f64 = 10.0;
const BOTTOM: f64 = 232.0;
/// Keeps the first and last marks off the frame.
const INSET: f64 = 16.0;
const DIGIT_WIDTH: f64 = 7.5;
/// With more values than this, the axis is marked at round numbers and lines have no dots.
const FEW_VALUES: usize = 40;

/// One state on a line.
pub struct Sample<'a> {
    pub x: f64,
    pub coordinate: &'a Coordinate,
    pub timed: Timed<'a>,
}

/// One line's samples, sorted by `x`.
pub struct Line<'a> {
    pub colour: usize,
    pub samples: Vec<Sample<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Quantity {
    Time,
    /// `peak` is 0 where it is not known.
    Bandwidth {
        peak: f64,
    },
}

#[derive(Serialize)]
pub struct Chart {
    quantity: &'static str,
    is_log: bool,
    frame: [f64; 4],
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    peak: Option<Tick>,
    curves: Vec<Curve>,
}

#[derive(Serialize)]
struct Tick {
    at: f64,
    label: String,
}

#[derive(Serialize)]
struct Curve {
    colour: usize,
    line: String,
    band: String,
    dots: Vec<Dot>,
}

#[derive(Serialize)]
struct Dot {
    x: f64,
    y: f64,
    is_pruned: bool,
    hint: String,
}

impl Quantity {
    /// The value, between the ends of its band.
    fn of(self, timed: Timed) -> Option<[f64; 3]> {
        let timing = timed.timing;
        let (centre, deviation) = (timing.centre(), timing.noise().unwrap_or(0.0) * timing.mean);
        let [low, high] = timing.interval.unwrap_or([centre - deviation, centre + deviation]);
        let low = low.max(centre * 1e-3);
        match self {
            Self::Time => Some([low, centre, high]),
            Self::Bandwidth { .. } => {
                timed.bandwidth().map(|rate| [rate * centre / high, rate, rate * centre / low])
            }
        }
    }

    fn text(self, value: f64) -> String {
        if self == Self::Time { units::duration(value) } else { units::byte_rate(value) }
    }

    /// `2 ms` for `2.000 ms`.
    fn short_text(self, value: f64) -> String {
        let text = self.text(value * (1.0 + 1e-9));
        match text.split_once(' ').filter(|_| value > 0.0) {
            Some((number, unit)) => {
                format!("{} {unit}", number.trim_end_matches('0').trim_end_matches('.'))
            }
            None => "0".into(),
        }
    }

    fn peak(self) -> Option<f64> {
        if let Self::Bandwidth { peak } = self { (peak > 0.0).then_some(peak) } else { None }
    }

    /// One wild interval must not flatten the lines, so bands may be cut off.
    fn scale(self, values: &[[f64; 3]], may_be_log: bool) -> Scale {
        let least = values.iter().map(|[_, value, _]| *value).fold(f64::INFINITY, f64::min);
        let most = values.iter().map(|[_, value, _]| *value).fold(0.0, f64::max);
        let high = values.iter().map(|[.., high]| *high).fold(most, f64::max).min(1.5 * most);
        match may_be_log && self == Self::Time && least > 0.0 && most > 20.0 * least {
            true => Scale { low: least / 1.5, high: high * 1.3, is_log: true },
            false => {
                Scale { low: 0.0, high: 1.1 * high.max(self.peak().unwrap_or(0.0)), is_log: false }
            }
        }
    }
}

fn tenths(place: f64) -> f64 {
    (place * 10.0).round() / 10.0
}

fn across(scale: Scale, value: f64) -> f64 {
    tenths(LEFT + INSET + scale.share(value) * (RIGHT - LEFT - 2.0 * INSET))
}

fn up(scale: Scale, value: f64) -> f64 {
    tenths(BOTTOM - scale.share(value) * (BOTTOM - TOP))
}

/// The scale is logarithmic for powers of two, and for values that grow by factors.
fn x_scale(samples: &[&Sample]) -> Scale {
    let values: Vec<f64> = samples.iter().map(|sample| sample.x).collect();
    let [low, middle, high] = [0.0, 0.5, 1.0].map(|share| stats::quantile(&values, share));
    let grows_by_factors = high >= 8.0 * low && middle < 0.4 * (low + high);
    Scale { low, high, is_log: low > 0.0 && (samples[0].coordinate.pow2 || grows_by_factors) }
}

fn x_ticks(samples: &[&Sample], scale: Scale) -> Vec<Tick> {
    let tick = |value, label| Tick { at: across(scale, value), label };
    let own = |sample: &&Sample| match sample.coordinate.value {
        AxisValue::Float(value) => tick(value, units::short_float(value)),
        _ => tick(sample.x, sample.coordinate.label()),
    };
    let round = |value: f64| {
        tick(
            value,
            if value.fract() == 0.0 { value.to_string() } else { units::short_float(value) },
        )
    };
    let mut ticks: Vec<Tick> = match samples.len() <= FEW_VALUES || samples[0].coordinate.pow2 {
        true => samples.iter().map(own).collect(),
        false => scale.ticks().into_iter().map(round).collect(),
    };
    ticks.dedup_by(|next, kept| {
        next.at - kept.at < (next.label.len() + kept.label.len() + 1) as f64 * DIGIT_WIDTH / 2.0
    });
    ticks
}

impl Chart {
    /// The chart of `quantity`, or `None` if no state has it.
    pub fn of(lines: &[Line], quantity: Quantity) -> Option<Self> {
        let mut samples: Vec<&Sample> = lines.iter().flat_map(|line| &line.samples).collect();
        let values: Vec<_> =
            samples.iter().filter_map(|sample| quantity.of(sample.timed)).collect();
        values.first()?;
        samples.sort_by(|a, b| a.x.total_cmp(&b.x));
        samples.dedup_by_key(|sample| sample.x);
        let x = x_scale(&samples);
        // A lone straight line should look straight.
        let y = quantity.scale(&values, x.is_log || lines.len() > 1);
        let y_tick = |value| Tick { at: up(y, value), label: quantity.short_text(value) };
        Some(Self {
            quantity: if quantity == Quantity::Time { "Time" } else { "Bandwidth" },
            is_log: y.is_log,
            frame: [LEFT, TOP, RIGHT, BOTTOM],
            x_ticks: x_ticks(&samples, x),
            y_ticks: y.ticks().into_iter().map(y_tick).collect(),
            peak: quantity.peak().map(y_tick),
            curves: lines.iter().map(|line| curve(line, quantity, x, y)).collect(),
        })
    }
}

fn curve(line: &Line, quantity: Quantity, x: Scale, y: Scale) -> Curve {
    let known: Vec<(&Sample, [f64; 3])> = line
        .samples
        .iter()
        .filter_map(|sample| Some((sample, quantity.of(sample.timed)?)))
        .collect();
    let corners = |which: usize| {
        (known.iter()).map(move |(sample, values)| {
            format!("{},{}", across(x, sample.x), up(y, values[which]))
        })
    };
    let dot = |(sample, [_, value, _]): &(&Sample, [f64; 3])| Dot {
        x: across(x, sample.x),
        y: up(y, *value),
        is_pruned: sample.timed.state.status == Status::Pruned,
        hint: format!(
            "{}: {}",
            label(&sample.timed.state.point.to_string()),
            quantity.text(*value)
        ),
    };
    Curve {
        colour: line.colour,
        line: corners(1).collect::<Vec<_>>().join(" "),
        band: corners(0).chain(corners(2).rev()).collect::<Vec<_>>().join(" "),
        dots: known.iter().filter(|_| known.len() <= FEW_VALUES).map(dot).collect(),
    }
}
