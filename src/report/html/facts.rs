//! The machine and the method behind one file.

use std::collections::BTreeSet;

use serde::Serialize;

use super::label;
use crate::results::wording::{clipped, counted};
use crate::results::{Status, units};
use crate::store::nvbench::read::{Device, ResultFile, TimeKind};

#[derive(Serialize)]
pub struct Facts {
    /// `2026-01-31T12:00:00Z on lab1`, as far as that is known.
    when_and_where: String,
    machine: Vec<(&'static str, String)>,
    command: String,
    is_ours: bool,
    has_gpu: bool,
    has_emulation: bool,
    kinds: Vec<&'static str>,
    /// Of the states that were measured in full.
    fewest_rounds: usize,
    most_rounds: usize,
    criteria: String,
}

impl Facts {
    pub fn of(file: &ResultFile) -> Self {
        let (origin, devices) = (file.meta.moonwarp.as_ref(), file.devices_in_use());
        let measured = || file.states().filter(|state| state.status == Status::Ok);
        let rounds =
            || measured().filter_map(|state| Some(state.timings.first()?.rounds.len().max(1)));
        let criteria: BTreeSet<&str> =
            measured().filter_map(|it| it.criterion.as_deref()).collect();
        let is_measured =
            |kind: &TimeKind| file.states().any(|state| state.timing(*kind).is_some());
        let words = file.meta.argv.iter().map(|word| shlex::try_quote(word).unwrap_or(word.into()));
        let place =
            origin.into_iter().flat_map(|origin| [origin.date.as_deref(), origin.host.as_deref()]);
        Self {
            when_and_where: label(&place.flatten().collect::<Vec<_>>().join(" on ")),
            machine: devices
                .iter()
                .map(|device| ("Device", describe(device)))
                .chain(software(file))
                .collect(),
            command: clipped(&words.collect::<Vec<_>>().join(" "), 2000),
            is_ours: origin.is_some(),
            has_gpu: devices.iter().any(|device| !device.is_emulated()),
            has_emulation: devices.iter().any(|device| device.is_emulated()),
            kinds: TimeKind::ALL.into_iter().filter(is_measured).map(TimeKind::name).collect(),
            fewest_rounds: rounds().min().unwrap_or(1),
            most_rounds: rounds().max().unwrap_or(1),
            criteria: label(&Vec::from_iter(criteria).join(", ")),
        }
    }
}

fn software(file: &ResultFile) -> impl Iterator<Item = (&'static str, String)> {
    let nvbench = file.meta.version.nvbench.as_ref().map_or("", |version| &version.string);
    let facts = match &file.meta.moonwarp {
        Some(origin) => vec![
            ("Host", origin.host.clone()),
            ("Driver", origin.driver.clone()),
            ("CUDA", origin.cuda.clone()),
            ("Compilers", Some(origin.compilers.join(", "))),
            ("Measured by", origin.version.as_ref().map(|version| format!("moonwarp {version}"))),
            ("Date", origin.date.clone()),
        ],
        None => vec![("Measured by", Some(format!("NVBench {nvbench}")))],
    };
    facts.into_iter().filter_map(|(name, fact)| Some((name, fact.filter(|fact| !fact.is_empty())?)))
}

fn describe(device: &Device) -> String {
    let (name, memory) = (Device::heading(Some(device)), units::bytes(device.global_memory_size));
    if device.is_emulated() {
        return format!("{name}, {}, {memory}", counted(device.number_of_sms as usize, "core"));
    } else if device.number_of_sms == 0 {
        return name;
    }
    format!(
        "{name}, sm_{}, {} SMs at {}, {memory}{}, L2 {}",
        device.sm_version / 10,
        device.number_of_sms,
        units::frequency(device.sm_default_clock_rate),
        units::at_peak(device.peak_bandwidth),
        units::bytes(device.l2_cache_size)
    )
}
