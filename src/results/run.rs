//! All the results of one run, whether it has just measured them or they come from a file.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Revision;
use super::row::{BenchmarkResult, DeviceNumbers, Row};
use crate::device::Properties;

pub struct Run {
    /// Its file's path, as the user gave it.
    pub name: String,
    pub origin: Origin,
    pub benchmarks: Vec<Rc<BenchmarkResult>>,
    /// Those that a row ran on.
    pub devices: Vec<NumberedDevice>,
}

/// How, where and when a run was made, as far as that is known.
#[derive(Clone, Default)]
pub struct Origin {
    pub argv: Vec<String>,
    /// By moonwarp, and not by NVBench.
    pub is_ours: bool,
    /// That tool's version.
    pub version: Option<String>,
    pub date: Option<String>,
    pub host: Option<String>,
    pub driver: Option<String>,
    pub cuda: Option<String>,
    pub compilers: Vec<String>,
    pub revision: Option<Revision>,
}

/// A device with the number that NVBench's format knows it by.
pub struct NumberedDevice {
    pub number: usize,
    pub properties: Properties,
}

impl NumberedDevice {
    pub fn is_emulated(&self) -> bool {
        !self.properties.id().is_gpu()
    }

    /// `[0] NVIDIA H100`, or for no device `CPU only`.
    pub fn heading(device: Option<&Self>) -> String {
        device.map_or("CPU only".into(), |it| format!("[{}] {}", it.number, it.properties.name))
    }
}

impl Run {
    pub fn new(name: String, origin: Origin, benchmarks: Vec<Rc<BenchmarkResult>>) -> Self {
        let all = Vec::from_iter(benchmarks.iter().map(Rc::as_ref));
        let numbers = DeviceNumbers::of(all.iter().copied());
        let used: BTreeSet<_> = all.iter().flat_map(|it| &it.rows).map(|row| row.device).collect();
        let devices = BenchmarkResult::devices_of(&all).into_iter();
        let devices = devices.filter(|device| used.contains(&Some(device.id()))).map(|device| {
            NumberedDevice { number: numbers.number(device.id()), properties: device.clone() }
        });
        let devices = devices.collect();
        Self { name, origin, benchmarks, devices }
    }

    /// It was cut short, or is one shard of several.
    pub fn is_unfinished(&self) -> bool {
        self.benchmarks.iter().any(|benchmark| benchmark.is_unfinished)
    }

    pub fn rows(&self) -> impl Iterator<Item = &Row> {
        self.benchmarks.iter().flat_map(|benchmark| &benchmark.rows)
    }

    pub fn device_of(&self, row: &Row) -> Option<&NumberedDevice> {
        self.devices.iter().find(|device| Some(device.properties.id()) == row.device)
    }
}
