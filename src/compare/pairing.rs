//! Finding each state of one file in the other.

use std::collections::{HashMap, VecDeque};

use crate::model::Result;
use crate::model::space::Point;
use crate::results::{NumberedDevice, Row, Run};

/// A state as each file has it, before and after. At least one does.
pub struct Match<'a> {
    pub benchmark: &'a str,
    pub states: [Option<&'a Row>; 2],
    pub devices: [Option<&'a NumberedDevice>; 2],
}

impl<'a> Match<'a> {
    /// The later one, if it is there.
    pub fn state(&self) -> &'a Row {
        self.states[1].or(self.states[0]).expect("a match has a state")
    }

    pub fn device_heading(&self) -> String {
        match self.devices {
            [Some(before), Some(after)] if before.properties.name != after.properties.name => {
                self.devices.map(NumberedDevice::heading).join(" → ")
            }
            [before, after] => NumberedDevice::heading(after.or(before)),
        }
    }
}

/// Each device in use before, with the one that takes its place after.
pub fn devices(files: [&Run; 2], ignore_devices: bool) -> Result<Vec<[&NumberedDevice; 2]>> {
    type Rule = fn(&NumberedDevice, &NumberedDevice) -> bool;
    let is_alike: Rule = |a, b| {
        let (a, b) = (&a.properties, &b.properties);
        a.name == b.name && a.multi_processor_count == b.multi_processor_count
    };
    let [mut before, mut after] = files.map(|file| Vec::from_iter(&file.devices));
    let mut pairs = Vec::new();
    let mut pair_by = |fits: &dyn Fn(&NumberedDevice, &NumberedDevice) -> bool| {
        before.retain(|old| {
            let found = after.iter().position(|new| fits(old, new));
            found.map(|position| pairs.push([*old, after.remove(position)])).is_none()
        });
    };
    pair_by(&|old, new| is_alike(old, new) && old.number == new.number);
    pair_by(&is_alike);
    pair_by(&|_, _| ignore_devices);
    if let (Some(old), Some(new)) = (before.first(), after.first()) {
        let [old, new] = [old, new].map(|device| {
            let unit = if device.is_emulated() { "cores" } else { "SMs" };
            format!(
                "{} with {} {unit}",
                device.properties.name, device.properties.multi_processor_count
            )
        });
        let error = error!(
            Value,
            "the devices differ: {} is of {old}, and {} of {new}; --ignore-devices compares them all the same",
            files[0].name,
            files[1].name
        );
        return Err(error.bad_input());
    }
    Ok(pairs)
}

/// Tells a state from the others of its benchmark and device, in whatever order its axes came.
pub fn point_key(point: &Point) -> Vec<(&str, String)> {
    let mut key: Vec<_> = point.0.iter().map(|it| (&*it.name, it.value.to_string())).collect();
    key.sort();
    key
}

fn named_states(file: &Run) -> impl Iterator<Item = (&str, &Row)> {
    (file.benchmarks.iter())
        .flat_map(|benchmark| benchmark.rows.iter().map(|state| (&*benchmark.name, state)))
}

/// In the later file's order, and then what only the earlier one has. States that a file has twice,
/// as when a script runs a benchmark again, pair in their order.
pub fn states<'a>(files: [&'a Run; 2], devices: &[[&'a NumberedDevice; 2]]) -> Vec<Match<'a>> {
    let mut earlier: Vec<_> = named_states(files[0]).map(Some).collect();
    let mut positions: HashMap<_, VecDeque<usize>> = HashMap::new();
    for (position, (benchmark, state)) in named_states(files[0]).enumerate() {
        positions
            .entry((benchmark, state.device, point_key(&state.point)))
            .or_default()
            .push_back(position);
    }
    let mut matches = Vec::new();
    for (benchmark, after) in named_states(files[1]) {
        let device_before = match after.device {
            Some(id) => devices
                .iter()
                .find(|[_, new]| new.properties.id() == id)
                .map(|[old, _]| Some(old.properties.id())),
            None => Some(None),
        };
        let position = device_before.and_then(|device| {
            positions.get_mut(&(benchmark, device, point_key(&after.point)))?.pop_front()
        });
        let before = position.and_then(|position| earlier[position].take());
        matches.push((benchmark, [before.map(|(_, state)| state), Some(after)]));
    }
    matches.extend(earlier.into_iter().flatten().map(|(name, state)| (name, [Some(state), None])));
    let with_devices = |(benchmark, states): (_, [Option<&'a Row>; 2])| Match {
        benchmark,
        states,
        devices: [0, 1].map(|side| files[side].device_of(states[side]?)),
    };
    matches.into_iter().map(with_devices).collect()
}
