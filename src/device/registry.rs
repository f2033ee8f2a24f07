//! Finding devices by name, and which one is current.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use super::discover::inventory::{cpu_properties, inventory};
use super::discover::name::{DeviceId, DeviceKind, Name, Pattern};
use super::link::handle::Device;
use super::link::protocol::Request;
use crate::model::Result;

thread_local! {
    static CPU_COUNT: Cell<usize> = const { Cell::new(1) };
    static OPENED: RefCell<BTreeMap<DeviceId, Device>> = RefCell::default();
    static CHOSEN: RefCell<Option<Device>> = RefCell::default();
    static TOLD_NO_GPU: Cell<bool> = const { Cell::new(false) };
}

pub fn set_cpu_count(count: usize) {
    CPU_COUNT.set(count);
}

fn count(kind: DeviceKind) -> Result<usize> {
    Ok(match kind {
        DeviceKind::Gpu => inventory()?.gpus.len(),
        DeviceKind::Cpu => CPU_COUNT.get(),
    })
}

/// The device of this kind and index, which may be any number that a user gave.
pub fn by_index(kind: DeviceKind, index: i128) -> Result<Device> {
    let count = count(kind)?;
    if !(0..count as i128).contains(&index) {
        let name = kind.name();
        let advice = match kind {
            DeviceKind::Gpu if count == 0 => format!(": {}", inventory()?.why_no_gpu),
            DeviceKind::Gpu => ", numbered from 0".into(),
            DeviceKind::Cpu => "; --cpu-devices N makes more".into(),
        };
        bail!(Index, "there is no {name}:{index}: the {name} device count is {count}{advice}");
    }
    let id = DeviceId { kind, index: index as usize };
    if let Some(device) = OPENED.with_borrow(|opened| opened.get(&id).cloned()) {
        return Ok(device);
    }
    let device = Device::new(match kind {
        DeviceKind::Gpu => inventory()?.gpus[id.index].clone(),
        DeviceKind::Cpu => cpu_properties(id.index),
    });
    OPENED.with_borrow_mut(|opened| opened.insert(id, device.clone()));
    Ok(device)
}

/// Leaves the driver alone unless the pattern can match a GPU.
fn matching(pattern: &Pattern) -> Result<Vec<Device>> {
    let mut devices = Vec::new();
    for kind in [DeviceKind::Gpu, DeviceKind::Cpu].into_iter().filter(|kind| pattern.allows(*kind))
    {
        for index in (0..count(kind)?).filter(|&index| pattern.matches(DeviceId { kind, index })) {
            devices.push(by_index(kind, index as i128)?);
        }
    }
    Ok(devices)
}

/// The devices that a whole or partial name fits, GPUs first.
pub fn all_named(pattern: &str) -> Result<Vec<Device>> {
    match pattern.parse()? {
        Name::Short(kind, index) => matching(&Pattern::of(kind, index)),
        Name::TensorFlow(pattern) => matching(&pattern),
        Name::Uuid(start) => {
            let mut gpus = matching(&Pattern::of(DeviceKind::Gpu, None))?;
            gpus.retain(|gpu| gpu.properties().uuid["GPU-".len()..].starts_with(&start));
            Ok(gpus)
        }
    }
}

pub fn named(name: &str) -> Result<Device> {
    let ambiguous =
        || error!(Value, "'{name}' can fit several devices; name one, as in /device:GPU:0");
    match name.parse()? {
        Name::Short(..) if name.ends_with('*') => Err(ambiguous()),
        Name::Short(kind, index) => by_index(kind, index.unwrap_or(0) as i128),
        Name::TensorFlow(pattern) if !pattern.names_one_device() => Err(ambiguous()),
        _ => match <[Device; 1]>::try_from(some_named(name)?) {
            Ok([device]) => Ok(device),
            Err(_) => Err(ambiguous()),
        },
    }
}

fn some_named(name: &str) -> Result<Vec<Device>> {
    let devices = all_named(name)?;
    if devices.is_empty() {
        let known: Vec<_> = all_named("")?.iter().map(|device| device.id().full_name()).collect();
        bail!(NotFound, "there is no device '{name}'; the devices are {}", known.join(", "));
    }
    Ok(devices)
}

/// The devices that the words of a `-d` flag select, each once.
pub fn select(words: &[String]) -> Result<Vec<Device>> {
    let mut selected = Vec::new();
    for word in words {
        let devices = match (word.as_str(), word.parse()) {
            (_, Ok(index)) => vec![by_index(DeviceKind::Gpu, index)?],
            ("all", _) => gpus_or_cpu()?,
            ("gpu" | "cuda", _) if count(DeviceKind::Gpu)? == 0 => {
                bail!(Device, "-d {word} needs a GPU, but {}", inventory()?.why_no_gpu)
            }
            ("gpu" | "cuda", _) => some_named(word)?,
            _ if word.contains('*') || word.starts_with('/') => some_named(word)?,
            _ => vec![named(word)?],
        };
        for device in devices {
            if !selected.contains(&device) {
                selected.push(device);
            }
        }
    }
    Ok(selected)
}

fn gpus_or_cpu() -> Result<Vec<Device>> {
    if count(DeviceKind::Gpu)? > 0 {
        return all_named("gpu");
    }
    if !TOLD_NO_GPU.replace(true) {
        notice!("using cpu:0, whose times are not a GPU's, because {}", inventory()?.why_no_gpu);
    }
    Ok(vec![by_index(DeviceKind::Cpu, 0)?])
}

/// Where benchmarks run when no flag says: the device that was chosen, or else every GPU.
pub fn default_selection() -> Result<Vec<Device>> {
    CHOSEN.with_borrow(Clone::clone).map_or_else(gpus_or_cpu, |chosen| Ok(vec![chosen]))
}

pub fn current() -> Result<Device> {
    Ok(default_selection()?.swap_remove(0))
}

/// Chooses the current device, or with `None` the default. Returns the choice before.
pub fn choose(device: Option<Device>) -> Option<Device> {
    CHOSEN.replace(device)
}

pub(super) fn opened() -> Vec<Device> {
    OPENED.with_borrow(|opened| opened.values().cloned().collect())
}

/// Waits for all queued work, so that a fault in a script's last launch is still reported.
pub fn finish_queued_work() -> Result<()> {
    opened().iter().filter(|device| device.is_running()).try_for_each(Device::synchronize)
}

/// Gives whole GPUs back, for jobs to use.
pub fn stop_idle_workers() -> Result<()> {
    finish_queued_work()?;
    opened().iter().filter(|device| device.is_idle()).for_each(Device::stop);
    Ok(())
}

pub fn stop_workers() {
    opened().iter().for_each(Device::stop);
}

/// Has the workers that already run send their kernels' output to stderr.
pub fn print_to_stderr() -> Result<()> {
    opened().iter().filter(|it| it.is_running()).try_for_each(|it| it.tell(&Request::PrintToStderr))
}
