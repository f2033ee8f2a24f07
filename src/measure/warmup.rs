//! Getting a GPU ready to be measured.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::device::protocol::{Calibration, SamplePlan};
use crate::device::{Device, DeviceId};
use crate::model::Result;
use crate::model::options::Flush;

/// A GPU that has had nothing to do for this long may have lowered its clock.
const COOLS_AFTER: Duration = Duration::from_secs(1);

struct Warm {
    calibration: Calibration,
    last_used: Instant,
    is_same_worker: Box<dyn Fn() -> bool>,
}

thread_local!(static WARM: RefCell<HashMap<DeviceId, Warm>> = RefCell::default());

/// Runs the GPU until its clock is steady and calibrates it, unless it is warm.
pub fn ensure_warm(device: &Device, gate: Option<Duration>) -> Result<Calibration> {
    let is_warm = |warm: &&Warm| (warm.is_same_worker)() && warm.last_used.elapsed() < COOLS_AFTER;
    if let Some(calibration) =
        WARM.with_borrow(|all| all.get(&device.id()).filter(is_warm).map(|warm| warm.calibration))
    {
        return Ok(calibration);
    }
    let calibration =
        device.warm_up(&SamplePlan { flush_l2: Flush::Dirty, gate, ..SamplePlan::default() })?;
    let warm = Warm {
        calibration,
        last_used: Instant::now(),
        is_same_worker: Box::new(device.watch_worker()?),
    };
    WARM.with_borrow_mut(|all| all.insert(device.id(), warm));
    Ok(calibration)
}

pub fn note_use(device: &Device) {
    WARM.with_borrow_mut(|all| {
        all.get_mut(&device.id()).map(|warm| warm.last_used = Instant::now())
    });
}

/// Whether a tool makes each launch wait for its kernel, so that a gate would never be opened.
pub fn launches_wait() -> bool {
    /// What Nsight Compute, Nsight Systems and Compute Sanitizer set for the program they run.
    const TOOLS: [&str; 4] = [
        "CUDA_INJECTION64_PATH",
        "NV_COMPUTE_PROFILER_PERFWORKS_DIR",
        "NV_NSIGHT_INJECTION_PORT_BASE",
        "NV_SANITIZER_INJECTION_PORT_BASE",
    ];
    static LAUNCHES_WAIT: LazyLock<bool> = LazyLock::new(|| {
        let value = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        value("CUDA_LAUNCH_BLOCKING").is_some_and(|value| value != "0")
            || TOOLS.into_iter().any(|name| value(name).is_some())
    });
    *LAUNCHES_WAIT
}
