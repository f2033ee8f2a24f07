//! One plot of a time or a rate against a numeric axis.

use super::part::Timed;
use super::plot::{Ceiling, Curve, Dot, Frame, Plot, short};
use super::room::label;
use super::scale::Scale;
use crate::model::axis::AxisValue;
use crate::model::space::Coordinate;
use crate::model::stats;
use crate::results::{Status, units};

/// With more values than this, the axis is marked at round numbers and lines have no dots.
const FEW_VALUES: usize = 40;
/// A peak more than this many times the highest value would flatten the lines, and is only named.
const NEAR_PEAK: f64 = 2.5;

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
    Flops,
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
            _ => {
                let rate = timed.rate(self.amount(timed))?;
                Some([rate * centre / high, rate, rate * centre / low])
            }
        }
    }

    fn amount(self, timed: Timed) -> f64 {
        let workload = timed.state.workload;
        if self == Self::Flops { workload.flops } else { workload.bytes as f64 }
    }

    /// Its name, and how a value is written.
    fn wording(self) -> (&'static str, fn(f64) -> String) {
        match self {
            Self::Time => ("Time", units::duration),
            Self::Bandwidth { .. } => ("Bandwidth", units::byte_rate),
            Self::Flops => ("FLOP/s", units::flop_rate),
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
        let peak = self.peak().filter(|peak| *peak < NEAR_PEAK * most).unwrap_or(0.0);
        match may_be_log && self == Self::Time && least > 0.0 && most > 20.0 * least {
            true => Scale { low: least / 1.5, high: high * 1.3, is_log: true },
            false => Scale { low: 0.0, high: 1.1 * high.max(peak), is_log: false },
        }
    }
}

/// The scale is logarithmic for powers of two, and for values that grow by factors.
fn x_scale(samples: &[&Sample]) -> Scale {
    let values: Vec<f64> = samples.iter().map(|sample| sample.x).collect();
    let [low, middle, high] = [0.0, 0.5, 1.0].map(|share| stats::quantile(&values, share));
    let grows_by_factors = high >= 8.0 * low && middle < 0.4 * (low + high);
    Scale { low, high, is_log: low > 0.0 && (samples[0].coordinate.pow2 || grows_by_factors) }
}

fn x_ticks(samples: &[&Sample], scale: Scale) -> Vec<(f64, String)> {
    let own = |sample: &&Sample| match sample.coordinate.value {
        AxisValue::Float(value) => (value, units::short_float(value)),
        _ => (sample.x, sample.coordinate.label()),
    };
    match samples.len() <= FEW_VALUES || samples[0].coordinate.pow2 {
        true => samples.iter().map(own).collect(),
        false => scale.numbered_ticks(),
    }
}

/// The plot of `quantity`, or `None` if no state has it.
pub fn of(lines: &[Line], quantity: Quantity) -> Option<Plot> {
    let mut samples: Vec<&Sample> = lines.iter().flat_map(|line| &line.samples).collect();
    let values: Vec<_> = samples.iter().filter_map(|sample| quantity.of(sample.timed)).collect();
    values.first()?;
    samples.sort_by(|a, b| a.x.total_cmp(&b.x));
    samples.dedup_by_key(|sample| sample.x);
    let x = x_scale(&samples);
    // A lone straight line should look straight.
    let frame = Frame { x, y: quantity.scale(&values, x.is_log || lines.len() > 1) };
    let (name, text) = quantity.wording();
    let mut plot = frame.plot(x_ticks(&samples, x), text);
    plot.quantity = name;
    plot.curves = lines.iter().map(|line| curve(line, quantity, frame)).collect();
    if let Some(peak) = quantity.peak() {
        let label = format!("peak {}", short(text, peak));
        match peak <= frame.y.high {
            true => plot
                .ceilings
                .push(Ceiling { ends: [x.low, x.high].map(|x| frame.place(x, peak)), label }),
            false => plot.remark = format!("far below the {label}"),
        }
    }
    Some(plot)
}

fn curve(line: &Line, quantity: Quantity, frame: Frame) -> Curve {
    let known: Vec<(&Sample, [f64; 3])> = line
        .samples
        .iter()
        .filter_map(|sample| Some((sample, quantity.of(sample.timed)?)))
        .collect();
    let along = |which: usize| known.iter().map(move |(sample, values)| (sample.x, values[which]));
    let dot = |(Sample { x, timed, .. }, [_, value, _]): &(&Sample, [f64; 3])| Dot {
        at: frame.place(*x, *value),
        is_pruned: timed.state.status == Status::Pruned,
        hint: format!(
            "{}: {}",
            label(&timed.state.point.to_string()),
            quantity.wording().1(*value)
        ),
    };
    Curve {
        colour: line.colour,
        line: frame.corners(along(1)),
        band: frame.corners(along(0).chain(along(2).rev())),
        dots: known.iter().filter(|_| known.len() <= FEW_VALUES).map(dot).collect(),
    }
}
