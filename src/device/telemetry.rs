//! What NVML says about a GPU. Any of it may be missing: in containers, under MIG, or with no NVML.

use std::sync::OnceLock;

use nvml_wrapper::Nvml;
use nvml_wrapper::bitmasks::device::ThrottleReasons;
use nvml_wrapper::enum_wrappers::device::{Clock, TemperatureSensor};
use serde::{Deserialize, Serialize};

use super::contexts;
use super::properties::Properties;

pub fn nvml() -> Option<&'static Nvml> {
    static NVML: OnceLock<Option<Nvml>> = OnceLock::new();
    NVML.get_or_init(|| Nvml::init().ok()).as_ref()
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
        // NVML numbers its devices in its own order, so only the UUID can be trusted.
        let by_uuid =
            |prefix| nvml()?.device_by_uuid(format!("{prefix}{}", gpu.uuid.get(3..)?)).ok();
        let device = by_uuid("GPU").or_else(|| by_uuid("MIG"))?;
        let hz = |clock| device.clock_info(clock).ok().map(|mhz| f64::from(mhz) * 1e6);
        let reasons = device.current_throttle_reasons().unwrap_or(ThrottleReasons::empty());
        // Counted, not matched by id: in a container the ids are those of the outer system.
        let processes = contexts::on(&device).len();
        Some(Self {
            sm_clock_hz: hz(Clock::SM),
            memory_clock_hz: hz(Clock::Memory),
            power_watts: device.power_usage().ok().map(|milliwatts| f64::from(milliwatts) / 1e3),
            temperature_celsius: device.temperature(TemperatureSensor::Gpu).ok(),
            throttle_reasons: (reasons - ThrottleReasons::GPU_IDLE)
                .iter_names()
                .map(|(name, _)| name.to_lowercase())
                .collect(),
            other_processes: processes.saturating_sub(1),
        })
    }
}
