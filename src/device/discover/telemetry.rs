//! What NVML says about a GPU. Any of it may be missing: in containers, under MIG, or with no NVML.

use std::sync::OnceLock;

use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use nvml_wrapper::enums::device::SampleValue;
use nvml_wrapper::structs::device::FieldId;
use nvml_wrapper::sys_exports::field_id::NVML_FI_DEV_POWER_INSTANT;
use serde::{Deserialize, Serialize};

use super::contexts;
use super::properties::Properties;

pub fn nvml() -> Option<&'static Nvml> {
    static NVML: OnceLock<Option<Nvml>> = OnceLock::new();
    NVML.get_or_init(|| Nvml::init().ok()).as_ref()
}

/// NVML numbers its devices in its own order, so only the UUID can be trusted.
fn in_nvml(gpu: &Properties) -> Option<nvml_wrapper::Device<'static>> {
    let by_uuid = |prefix| nvml()?.device_by_uuid(format!("{prefix}{}", gpu.uuid.get(3..)?)).ok();
    by_uuid("GPU").or_else(|| by_uuid("MIG"))
}

/// Whether some process computes on the GPU.
pub fn is_in_use(gpu: &Properties) -> bool {
    in_nvml(gpu).is_some_and(|device| !contexts::on(&device).is_empty())
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Telemetry {
    pub sm_clock_hz: Option<f64>,
    pub memory_clock_hz: Option<f64>,
    pub power_watts: Option<f64>,
    pub temperature_celsius: Option<u32>,
    pub throttle_reasons: Vec<String>,
    /// Compute processes besides our worker.
    pub other_processes: usize,
}

impl Telemetry {
    /// For the GPU's worker to call, which is one of the processes on it.
    pub fn read(gpu: &Properties) -> Option<Self> {
        let device = in_nvml(gpu)?;
        let hz = |clock| device.clock_info(clock).ok().map(|mhz| f64::from(mhz) * 1e6);
        let reasons = device.current_throttle_reasons().unwrap_or(ThrottleReasons::empty());
        // Counted, not matched by id: in a container the ids are those of the outer system.
        let processes = contexts::on(&device).len();
        Some(Self {
            sm_clock_hz: hz(Clock::SM),
            memory_clock_hz: hz(Clock::Memory),
            power_watts: present_watts(&device),
            temperature_celsius: device.temperature(TemperatureSensor::Gpu).ok(),
            throttle_reasons: (reasons - ThrottleReasons::GPU_IDLE)
                .iter_names()
                .map(|(name, _)| name.to_lowercase())
                .collect(),
            other_processes: processes.saturating_sub(1),
        })
    }

    /// The lower clocks, the greater power and heat, and every disturbance that either saw.
    pub fn worst(mut self, other: Self) -> Self {
        let either =
            |a: Option<f64>, b, pick: fn(f64, f64) -> f64| a.into_iter().chain(b).reduce(pick);
        self.throttle_reasons.extend(other.throttle_reasons);
        self.throttle_reasons.sort();
        self.throttle_reasons.dedup();
        Self {
            sm_clock_hz: either(self.sm_clock_hz, other.sm_clock_hz, f64::min),
            memory_clock_hz: either(self.memory_clock_hz, other.memory_clock_hz, f64::min),
            power_watts: either(self.power_watts, other.power_watts, f64::max),
            temperature_celsius: self.temperature_celsius.max(other.temperature_celsius),
            throttle_reasons: self.throttle_reasons,
            other_processes: self.other_processes.max(other.other_processes),
        }
    }
}

/// `power_usage` would be a mean over the last second, which is mostly other states' work.
fn present_watts(device: &nvml_wrapper::Device<'_>) -> Option<f64> {
    let field = device.field_values_for(&[FieldId(NVML_FI_DEV_POWER_INSTANT)]).ok()?.pop()?;
    match field.ok()?.value.ok()? {
        SampleValue::U32(milliwatts) => Some(f64::from(milliwatts) / 1e3),
        SampleValue::U64(milliwatts) => Some(milliwatts as f64 / 1e3),
        SampleValue::I64(milliwatts) => Some(milliwatts as f64 / 1e3),
        SampleValue::F64(milliwatts) => Some(milliwatts / 1e3),
    }
}
