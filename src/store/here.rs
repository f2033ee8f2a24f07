//! What a result records of the machine that it was measured on.

use crate::device::{self, Properties};
use crate::os::host_name;
use crate::results::{Machine, MeasuredOn};

impl MeasuredOn {
    pub fn here(device: Option<&Properties>) -> Self {
        Self {
            host: host_name(),
            device: device.map(Properties::id),
            uuid: device.map(|device| device.uuid.clone()).unwrap_or_default(),
        }
    }
}

impl Machine {
    pub fn here(has_gpu: bool) -> Self {
        let cuda = has_gpu.then(device::inventory).and_then(|found| found.ok()?.driver_version);
        let nvml = has_gpu.then(device::nvml).flatten();
        Self {
            host: host_name(),
            driver: nvml.and_then(|nvml| nvml.sys_driver_version().ok()),
            cuda: cuda.map(device::driver::version_text),
        }
    }
}
