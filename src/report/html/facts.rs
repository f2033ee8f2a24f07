//! The machine and the method behind one file.

use std::collections::BTreeSet;

use serde::Serialize;

use super::room::label;
use crate::results::wording::{clipped, counted};
use crate::results::{NumberedDevice, Run, Status, TimeKind, units};

#[derive(Serialize)]
pub struct Facts {
    /// `2026-01-31T12:00:00Z on lab1`, as far as that is known.
    when_and_where: String,
    machine: Vec<(&'static str, String)>,
    command: String,
    is_ours: bool,
    has_gpu: bool,
    has_emulation: bool,
    has_footprints: bool,
    kinds: Vec<&'static str>,
    /// The fewest rounds among the states that were measured in full.
    fewest_rounds: usize,
    most_rounds: usize,
    criteria: String,
}

impl Facts {
    pub fn of(file: &Run) -> Self {
        let (origin, devices) = (&file.origin, &file.devices);
        let measured = || file.rows().filter(|state| state.status == Status::Ok);
        let rounds =
            || measured().filter_map(|state| Some(state.times().first()?.rounds.len().max(1)));
        let criteria: BTreeSet<&str> =
            measured().map(|it| &*it.criterion).filter(|it| !it.is_empty()).collect();
        let is_measured = |kind: &TimeKind| file.rows().any(|state| state.time(*kind).is_some());
        let words = origin.argv.iter().map(|word| shlex::try_quote(word).unwrap_or(word.into()));
        let place = [origin.date.as_deref(), origin.host.as_deref()].into_iter();
        Self {
            when_and_where: label(&place.flatten().collect::<Vec<_>>().join(" on ")),
            machine: devices
                .iter()
                .map(|device| ("Device", describe(device)))
                .chain(software(file))
                .collect(),
            command: clipped(&words.collect::<Vec<_>>().join(" "), 2000),
            is_ours: origin.is_ours,
            has_gpu: devices.iter().any(|device| !device.is_emulated()),
            has_emulation: devices.iter().any(|device| device.is_emulated()),
            has_footprints: file
                .rows()
                .flat_map(|it| &*it.kernels)
                .any(|it| it.footprint.is_some()),
            kinds: TimeKind::ALL.into_iter().filter(is_measured).map(TimeKind::name).collect(),
            fewest_rounds: rounds().min().unwrap_or(1),
            most_rounds: rounds().max().unwrap_or(1),
            criteria: label(&Vec::from_iter(criteria).join(", ")),
        }
    }
}

fn software(file: &Run) -> impl Iterator<Item = (&'static str, String)> {
    let origin = &file.origin;
    let tool = if origin.is_ours { "moonwarp" } else { "NVBench" };
    let facts = [
        ("Commit", origin.revision.as_ref().map(ToString::to_string)),
        ("Host", origin.host.clone()),
        ("Driver", origin.driver.clone()),
        ("CUDA", origin.cuda.clone()),
        ("Compilers", Some(origin.compilers.join(", "))),
        ("Measured by", Some(format!("{tool} {}", origin.version.as_deref().unwrap_or_default()))),
        ("Date", origin.date.clone()),
    ];
    facts.into_iter().filter_map(|(name, fact)| Some((name, fact.filter(|fact| !fact.is_empty())?)))
}

fn describe(numbered: &NumberedDevice) -> String {
    let (name, device) = (NumberedDevice::heading(Some(numbered)), &numbered.properties);
    let (memory, processors) =
        (units::bytes(device.total_memory as f64), device.multi_processor_count);
    if numbered.is_emulated() {
        return format!("{name}, {}, {memory}", counted(processors as usize, "core"));
    } else if processors == 0 {
        return name;
    }
    format!(
        "{name}, sm_{}{}, {processors} SMs at {}, {memory}{}, L2 {}",
        device.major,
        device.minor,
        units::frequency(device.clock_rate as f64),
        units::at_peak(device.peak_bandwidth as f64),
        units::bytes(device.l2_cache_size as f64)
    )
}
