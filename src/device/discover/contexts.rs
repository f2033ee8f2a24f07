//! The processes that have a compute context on a GPU, by NVML.
//!
//! nvml-wrapper's own call is unsafe with drivers 535.43 to 535.86, whose records are a word longer
//! than nvml.h says: it misreads all but the first, and more than 15 overrun its array.

use std::sync::OnceLock;

use nvml_wrapper::Device;
use nvml_wrapper::error::nvml_try;

/// A record's length in 64-bit words. The first holds the pid, and the second the memory.
const USUAL: usize = 3;
const WIDE: usize = 4;
/// For processes that start between the counting and the listing.
const SPARE: u32 = 16;

pub struct Context {
    pub pid: i32,
    pub memory: Option<u64>,
}

/// Empty if NVML does not tell.
pub fn on(gpu: &Device<'_>) -> Vec<Context> {
    let list = &gpu.nvml().lib().nvmlDeviceGetComputeRunningProcesses_v3;
    let (Ok(list), Ok(count)) = (list, gpu.running_compute_processes_count()) else {
        return Vec::new();
    };
    let mut count = count.saturating_add(SPARE);
    let mut words = vec![0u64; count as usize * WIDE];
    // SAFETY: the handle is live, and `words` is aligned for and holds `count` records of either
    // length, whatever the driver's version says.
    if nvml_try(unsafe { list(gpu.handle(), &mut count, words.as_mut_ptr().cast()) }).is_err() {
        return Vec::new();
    }
    static LENGTH: OnceLock<usize> = OnceLock::new();
    let length =
        LENGTH.get_or_init(|| record_length(&gpu.nvml().sys_driver_version().unwrap_or_default()));
    let read = |record: &[u64]| Context {
        // Every machine that has a driver is little-endian.
        pid: record[0] as i32,
        memory: Some(record[1]).filter(|&bytes| bytes != u64::MAX),
    };
    words.chunks_exact(*length).take(count as usize).map(read).collect()
}

fn record_length(version: &str) -> usize {
    let minor = version.strip_prefix("535.").and_then(|rest| rest.split('.').next()?.parse().ok());
    if matches!(minor, Some(43..=86)) { WIDE } else { USUAL }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_early_535_drivers_have_wide_records() {
        assert_eq!(["535.43.02", "535.86.10"].map(record_length), [WIDE; 2]);
        assert_eq!(
            ["530.41.03", "535.98", "535.104.05", "550.54.14", ""].map(record_length),
            [USUAL; 5]
        );
    }
}
