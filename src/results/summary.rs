//! A row as NVBench's flat list of tagged values. JSON, CSV and the tables all read this list.

use super::units::Hint;
use super::wording::capitalized;
use super::{ColumnSource, Measured, Row, TimeKind, Times, UserColumn, units};
use super::{Footprint, Quartiles, Speedup, Workload};
use crate::device::Properties;
use crate::model::axis::AxisValue;

/// A table that is too wide for its terminal gives up the lowest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// Never on a terminal.
    Detail,
    Low,
    Middle,
    High,
    Essential,
}

pub struct Summary {
    pub tag: String,
    /// Those with no column are hidden.
    pub column: Option<(String, Priority)>,
    pub hint: Hint,
    pub value: AxisValue,
}

impl Summary {
    pub fn cell(&self) -> String {
        let number = match &self.value {
            AxisValue::Text(_) | AxisValue::Bool(_) => return self.value.to_string(),
            AxisValue::Int(value) if self.hint == Hint::None => return value.to_string(),
            AxisValue::Int(value) => *value as f64,
            AxisValue::Float(value) => *value,
        };
        match self.hint {
            Hint::None | Hint::SampleTimes | Hint::SampleClocks => units::short_float(number),
            Hint::SampleSize => format!("{number}x"),
            Hint::Duration => units::duration(number),
            Hint::Percentage if number.is_infinite() => String::new(),
            Hint::Percentage => units::percent(number),
            Hint::ItemRate => units::item_rate(number),
            Hint::ByteRate => units::byte_rate(number),
            Hint::Bytes => units::bytes(number),
            Hint::Frequency => units::frequency(number),
        }
    }
}

impl ColumnSource {
    pub const OWN: [Self; 4] = [Self::Elements, Self::Reads, Self::Writes, Self::Summary];

    /// What a column's name follows in its tag, and its hint.
    pub fn tag(self) -> (&'static str, Hint) {
        match self {
            Self::Elements => ("nv/element_count/", Hint::None),
            Self::Reads => ("nv/gmem/reads/", Hint::Bytes),
            Self::Writes => ("nv/gmem/writes/", Hint::Bytes),
            Self::Summary => ("nv/python/", Hint::None),
            Self::Hinted(hint) => ("user/", hint),
        }
    }
}

/// A column's name and priority.
type Column<'a> = Option<(&'a str, Priority)>;

struct List {
    summaries: Vec<Summary>,
    with_hidden: bool,
}

impl List {
    fn add(&mut self, tag: &[&str], column: Column, hint: Hint, value: f64) {
        if column.is_some() || self.with_hidden {
            let value = if hint == Hint::SampleSize {
                AxisValue::Int(value as i64)
            } else {
                AxisValue::Float(value)
            };
            let column = column.map(|(name, priority)| (name.to_owned(), priority));
            self.summaries.push(Summary { tag: tag.concat(), column, hint, value });
        }
    }

    fn add_times(&mut self, prefix: &str, times: &Times, [mean, noise, median]: [Column; 3]) {
        let is_for_tools = self.with_hidden;
        let mut add = |name, column, hint, value| self.add(&[prefix, name], column, hint, value);
        times.min.iter().for_each(|min| add("min", None, Hint::Duration, *min));
        times.max.iter().for_each(|max| add("max", None, Hint::Duration, *max));
        add("mean", mean, Hint::Duration, times.mean);
        add("stdev/absolute", None, Hint::Duration, times.stdev.unwrap_or(f64::INFINITY));
        add("stdev/relative", noise, Hint::Percentage, times.noise().unwrap_or(f64::INFINITY));
        let Some(Quartiles { q1, median: middle, q3 }) = times.quartiles else { return };
        add("q1", None, Hint::Duration, q1);
        // NVBench's tools expect the middle reading. A table shows the time that Error is about.
        add("median", median, Hint::Duration, if is_for_tools { middle } else { times.centre() });
        add("q3", None, Hint::Duration, q3);
        add("iqr/absolute", None, Hint::Duration, q3 - q1);
        if times.stdev.is_some() && middle > 0.0 {
            add("iqr/relative", None, Hint::Percentage, (q3 - q1) / middle);
        }
    }

    fn add_user_column(&mut self, column: &UserColumn) {
        let (prefix, hint) = column.source.tag();
        self.summaries.push(Summary {
            tag: format!("{prefix}{}", column.name),
            column: Some((column.name.clone(), Priority::High)),
            hint,
            value: column.value.clone(),
        });
    }

    fn show(&mut self, tag: &[&str], name: &str, priority: Priority, hint: Hint, value: f64) {
        self.add(tag, Some((name, priority)), hint, value);
    }

    fn add_cold(&mut self, row: &Row, measured: &Measured, device: Option<&Properties>) {
        use Hint::{ByteRate, Duration, Frequency, ItemRate, Percentage, SampleSize};
        use Priority::*;
        let cold = measured.cold();
        let (prefix, clock) = cold.kind.tags();
        self.show(&[prefix, "sample_size"], "Samples", Middle, SampleSize, cold.samples as f64);
        self.add(&[prefix, "walltime"], None, Duration, cold.walltime);
        if let Some(host) = &measured.host {
            let columns = [Some(("CPU Time", Detail)), Some(("CPU Noise", Detail)), None];
            self.add_times("nv/cold/time/cpu/", host, columns);
        }
        let mean = if cold.kind != TimeKind::CpuOnly { "GPU Time" } else { "CPU Time" };
        let columns = [(mean, Essential), ("Noise", High), ("Median", Middle)];
        self.add_times(&[prefix, clock].concat(), cold, columns.map(Some));
        let is_known = cold.known_interval().is_some() && cold.centre() > 0.0;
        let error = if is_known { cold.margin() / cold.centre() } else { f64::INFINITY };
        self.show(&["moonwarp/error"], "Error", Middle, Percentage, error);

        let Workload { elements, bytes, flops } = row.workload;
        let (bytes, peak) = (bytes as f64, device.map_or(0, |it| it.peak_bandwidth) as f64);
        let rates = [
            ([prefix, "bw/item_rate"], "Elem/s", Low, ItemRate, elements as f64),
            ([prefix, "bw/global/bytes_per_second"], "GlobalMem BW", High, ByteRate, bytes),
            ([prefix, "bw/global/utilization"], "BWUtil", Middle, Percentage, bytes / peak),
            (["moonwarp/", "flop_rate"], "FLOP/s", High, ItemRate, flops),
        ];
        for (tag, name, priority, hint, amount) in rates {
            if amount > 0.0 && amount.is_finite() && cold.mean > 0.0 {
                self.show(&tag, name, priority, hint, amount / cold.mean);
            }
        }
        if let (Some(clock), Some(device)) = (measured.mean_clock_hz, device) {
            let share = clock / device.clock_rate as f64;
            self.add(&["nv/cold/sm_clock_rate/mean"], None, Frequency, clock);
            self.add(&["nv/cold/sm_clock_rate/scaling/percent"], None, Percentage, share);
        }
    }

    fn add_hot(&mut self, times: &Times) {
        let ((prefix, clock), title) = (times.kind.tags(), capitalized(times.kind.name()));
        let names = ["Samples", "GPU", "Noise"].map(|column| format!("{title} {column}"));
        let [samples, mean, noise] = names.each_ref().map(String::as_str);
        let launches = times.samples as f64;
        self.show(&[prefix, "sample_size"], samples, Priority::Detail, Hint::SampleSize, launches);
        let columns = [Some((mean, Priority::High)), Some((noise, Priority::Low)), None];
        self.add_times(&format!("{prefix}{clock}"), times, columns);
        self.add(&[prefix, "walltime"], None, Hint::Duration, times.walltime);
    }

    fn add_footprint(&mut self, footprint: Footprint) {
        let Footprint { registers, spill_bytes, shared_bytes, occupancy } = footprint;
        let whole = |value: u32| AxisValue::Int(value.into());
        let figures = [
            ("registers", "Regs", Hint::None, Some(whole(registers))),
            ("spill_bytes", "Spills", Hint::Bytes, spill_bytes.map(whole)),
            ("shared_bytes", "Shared", Hint::Bytes, Some(whole(shared_bytes))),
            ("occupancy", "Occupancy", Hint::Percentage, Some(AxisValue::Float(occupancy))),
        ];
        self.summaries.extend(figures.into_iter().filter_map(|(tag, name, hint, value)| {
            let (tag, column) =
                (format!("moonwarp/kernel/{tag}"), Some((name.into(), Priority::Low)));
            Some(Summary { tag, column, hint, value: value? })
        }));
    }

    fn add_speedup(&mut self, Speedup { ratio, interval }: Speedup) {
        self.show(&["moonwarp/speedup"], "Speed-up", Priority::Essential, Hint::None, ratio);
        let ends = [("low", "Speed-up Low"), ("high", "Speed-up High")];
        for ((end, name), value) in ends.into_iter().zip(interval.into_iter().flatten()) {
            self.show(&["moonwarp/speedup/", end], name, Priority::Detail, Hint::None, value);
        }
    }
}

pub fn summaries(row: &Row, device: Option<&Properties>, with_hidden: bool) -> Vec<Summary> {
    let mut list = List { summaries: Vec::new(), with_hidden };
    row.columns.iter().for_each(|column| list.add_user_column(column));
    if let Some(measured) = &row.measured {
        list.add_cold(row, measured, device);
        measured.times[1..].iter().for_each(|times| list.add_hot(times));
    }
    row.speedup.into_iter().for_each(|speedup| list.add_speedup(speedup));
    Footprint::worst(&row.kernels).into_iter().for_each(|it| list.add_footprint(it));
    list.summaries
}
