//! Operations a second against operations a byte, under the ceilings that are known.

use serde::Serialize;

use super::part::{Part, Timed};
use super::plot::{Ceiling, Curve, Dot, Frame, Plot, short};
use super::room::{Room, label, spread};
use super::scale::Scale;
use super::sweep::{COLOURS, value_on};
use crate::device::Properties;
use crate::model::axis::AxisValue;
use crate::model::grouping::grouped;
use crate::results::{Status, units};

const MAX_DOTS: usize = 300;
/// A ceiling more than this many times the highest value would flatten the plot, and is only named.
const NEAR: f64 = 30.0;

#[derive(Serialize)]
pub struct Roofline {
    plot: Plot,
    legend: Vec<String>,
    /// Which ceilings are not drawn, and why.
    omissions: Vec<String>,
}

/// One fused multiply-add in each `f32` lane and cycle at the rated clock. The lanes of an SM are
/// from the table of arithmetic throughput in CUDA's programming guide.
fn f32_peak(device: &Properties) -> Option<f64> {
    let lanes = match (device.major, device.minor) {
        (6, 0) | (7, 0 | 2 | 5) | (8, 0) => 64.0,
        (5, 0 | 2 | 3) | (6, 1 | 2) | (8, 6 | 7 | 9) | (9, 0) | (10, 0 | 3) | (12, 0 | 1) => 128.0,
        _ => return None,
    };
    let peak = 2.0 * lanes * f64::from(device.multi_processor_count) * device.clock_rate as f64;
    (device.id().is_gpu() && peak > 0.0).then_some(peak)
}

/// Operations a byte, and a second.
fn place(timed: Timed) -> Option<(f64, f64)> {
    let workload = timed.state.workload;
    let intensity = Some(workload.flops / workload.bytes as f64).filter(|it| it.is_normal())?;
    Some((intensity, timed.rate(workload.flops)?))
}

fn around(values: impl Iterator<Item = f64> + Clone) -> Scale {
    let (low, high) = (values.clone().fold(f64::INFINITY, f64::min), values.fold(0.0, f64::max));
    Scale { low: low / 2.0, high: high * 2.0, is_log: true }
}

impl Roofline {
    pub fn of(part: &Part, room: Room) -> Option<Self> {
        let placed = part.timed().into_iter().filter_map(|it| Some((it, place(it)?)));
        let (mut all, pruned): (Vec<_>, _) = placed.partition(|it| it.0.state.status == Status::Ok);
        let most = (room.marks / 8).clamp(20, MAX_DOTS);
        all = [spread(pruned, most), spread(all, most)].concat();
        all.first()?;
        let mut x = around(all.iter().map(|(_, (intensity, _))| *intensity));
        let mut y = around(all.iter().map(|(_, (_, rate))| *rate));
        let highest = y.high / 2.0;

        let (device, mut omissions) = (part.device.map(|it| &it.properties), Vec::new());
        let bandwidth = device.map(|it| it.peak_bandwidth as f64).filter(|peak| *peak > 0.0);
        let mut memory =
            bandwidth.map(|it| (it, format!("memory, {}", short(units::byte_rate, it))));
        let cores = device.and_then(f32_peak);
        let mut cores =
            cores.map(|it| (it, format!("f32 without tensor cores, {}", units::flop_rate(it))));
        if memory.is_none() && cores.is_none() {
            omissions.push("No ceiling is known for this device.".into());
        }
        let far = cores.take_if(|(peak, _)| *peak > NEAR * highest).into_iter();
        let far = far.chain(memory.take_if(|(peak, _)| *peak * x.low > NEAR * highest));
        omissions.extend(far.map(|(_, name)| format!("Far above all points: {name}.")));
        if let Some((peak, _)) = &cores {
            y = Scale { low: y.low.min(peak / 2.0), high: y.high.max(peak * 1.6), ..y };
        }
        match (&memory, &cores) {
            (Some((bandwidth, _)), Some((peak, _))) => {
                let ridge = peak / bandwidth;
                x = Scale { low: x.low.min(ridge / 4.0), high: x.high.max(ridge * 8.0), ..x };
            }
            (Some((bandwidth, _)), None) => {
                y.high = y.high.max(bandwidth * x.high.min(4.0 * x.low))
            }
            _ => {}
        }

        let frame = Frame { x, y };
        let mut plot = frame.plot(x.numbered_ticks(), units::flop_rate);
        plot.quantity = "FLOP/s";
        // Tensor cores can pass the f32 ceiling, so the memory's goes on above it.
        let top = cores.as_ref().map(|it| it.0).filter(|it| *it >= highest).unwrap_or(y.high / 1.3);
        let ridge = bandwidth.zip(cores.as_ref()).map_or(x.low, |(it, (peak, _))| peak / it);
        plot.ceilings.extend(memory.map(|(bandwidth, label)| {
            let ends = [x.low.max(y.low / bandwidth), x.high.min(top / bandwidth)];
            Ceiling { ends: ends.map(|x| frame.place(x, x * bandwidth)), label }
        }));
        plot.ceilings.extend(cores.map(|(peak, label)| Ceiling {
            ends: [ridge, x.high].map(|x| frame.place(x, peak)),
            label,
        }));

        let is_text =
            |axis: &&str| matches!(part.states[0].point.get(axis), Ok(AxisValue::Text(_)));
        let count = |axis: &str| grouped(&all, |(timed, _)| value_on(timed.state, axis)).len();
        let axis =
            part.axes().into_iter().filter(is_text).find(|it| (2..=COLOURS).contains(&count(it)));
        let name =
            |timed: &Timed| axis.map(|it| label(&format!("{it}={}", value_on(timed.state, it))));
        let dot = |(timed, (intensity, rate)): (Timed, (f64, f64))| Dot {
            at: frame.place(intensity, rate),
            is_pruned: timed.state.status == Status::Pruned,
            hint: format!("{}: {}", label(&timed.state.point.to_string()), units::flop_rate(rate)),
        };
        let mut legend = Vec::new();
        for (colour, (name, members)) in grouped(all, |it| name(&it.0)).into_iter().enumerate() {
            legend.extend(name);
            plot.curves.push(Curve {
                colour,
                dots: members.into_iter().map(dot).collect(),
                ..Curve::default()
            });
        }
        Some(Self { plot, legend, omissions })
    }
}
