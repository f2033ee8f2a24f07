//! The rows that one section of a page is about.

use std::rc::Rc;

use crate::model::grouping::grouped;
use crate::results::{BenchmarkResult, NumberedDevice, Rank, Row, Run, Status, Times};

/// The states of one benchmark on one device.
pub struct Part<'a> {
    pub benchmark: &'a BenchmarkResult,
    pub device: Option<&'a NumberedDevice>,
    pub states: Vec<&'a Row>,
}

impl<'a> Part<'a> {
    pub fn all_of(file: &'a Run) -> Vec<Self> {
        let parts = |benchmark: &'a Rc<BenchmarkResult>| {
            let by_device = grouped(&benchmark.rows, |state| state.device).into_iter();
            by_device.map(move |(_, states)| Self {
                benchmark,
                device: file.device_of(states[0]),
                states,
            })
        };
        file.benchmarks.iter().flat_map(parts).collect()
    }

    pub fn timed(&self) -> Vec<Timed<'a>> {
        self.states.iter().copied().filter_map(Timed::of).collect()
    }

    /// The states of each tuned group, under its other axes' values.
    pub fn groups(&self) -> Vec<(String, Vec<&'a Row>)> {
        let tuned = &self.benchmark.tuned_axes;
        grouped(self.states.iter().copied(), |state| state.point.text_without(tuned))
    }

    pub fn axes(&self) -> Vec<&'a str> {
        self.states[0].point.0.iter().map(|coordinate| &*coordinate.name).collect()
    }
}

/// A state with its main time: the cold one, where it has one.
#[derive(Clone, Copy)]
pub struct Timed<'a> {
    pub state: &'a Row,
    pub timing: &'a Times,
}

impl<'a> Timed<'a> {
    pub fn of(state: &'a Row) -> Option<Self> {
        Some(Self { state, timing: state.times().first()? })
    }

    /// The rate at the time that is drawn, so that its interval applies. A table's is at the mean.
    pub fn rate(self, amount: f64) -> Option<f64> {
        let rate = amount / self.timing.centre();
        rate.is_normal().then_some(rate)
    }
}

/// What the tuner made of a state.
pub fn standing(state: &Row) -> Option<&'static str> {
    match state.rank {
        Some(Rank::Best) => Some("best"),
        Some(Rank::Tie) => Some("tie"),
        None => (state.status == Status::Pruned).then_some("pruned"),
    }
}
