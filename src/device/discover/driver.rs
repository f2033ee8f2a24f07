//! Starting the CUDA driver, and putting its error codes into words.

use std::ffi::CStr;

use cudarc::driver::sys::{self, CUresult};
use cudarc::driver::{DriverError, result};

use crate::model::{Error, Result};

/// The first driver with every call that we make unconditionally; cudarc panics on a missing one.
const OLDEST_VERSION: u32 = 12_000;

pub enum Driver {
    /// As `cuDriverGetVersion` gives it: 12040 is CUDA 12.4.
    Ready { version: u32 },
    /// There is no driver, or it has no device, for this reason.
    NoGpu(String),
}

/// The `cpu` device is then no stand-in for them, unless the user has hidden them.
fn has_slurm_given_gpus() -> bool {
    std::env::var("SLURM_GPUS_ON_NODE").is_ok_and(|count| count != "0")
        && std::env::var("CUDA_VISIBLE_DEVICES").is_ok_and(|list| !["", "-1"].contains(&&*list))
}

/// Initialises the driver. This makes no context.
pub fn start() -> Result<Driver> {
    // SAFETY: loading libcuda runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        return Ok(Driver::NoGpu("no NVIDIA driver (libcuda.so.1) is installed".into()));
    }
    if let Err(error) = result::init() {
        let advice = match error.0 {
            CUresult::CUDA_ERROR_NO_DEVICE if has_slurm_given_gpus() => {
                "Slurm has given this job a GPU that its node cannot find; exclude the node"
            }
            CUresult::CUDA_ERROR_NO_DEVICE => return Ok(Driver::NoGpu(why_no_device())),
            CUresult::CUDA_ERROR_STUB_LIBRARY => {
                "the libcuda that was found is the toolkit's stub; take the stubs folder out of \
                 LD_LIBRARY_PATH"
            }
            CUresult::CUDA_ERROR_DEVICE_UNAVAILABLE => {
                "the GPU is busy or in exclusive mode; nvidia-smi shows who has it"
            }
            CUresult::CUDA_ERROR_SYSTEM_DRIVER_MISMATCH => {
                "libcuda and the kernel module are of different versions; reboot after a driver upgrade"
            }
            CUresult::CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE => {
                "this GPU cannot use the forward-compatibility libcuda; take its folder out of \
                 LD_LIBRARY_PATH"
            }
            CUresult::CUDA_ERROR_INVALID_DEVICE => {
                "check that CUDA_VISIBLE_DEVICES names no GPU twice"
            }
            CUresult::CUDA_ERROR_SYSTEM_NOT_READY => "check that nvidia-fabricmanager is running",
            _ => "see whether nvidia-smi works",
        };
        bail!(
            Device,
            "the CUDA driver did not start: {}: {advice}, or run with -d cpu",
            describe(error)
        );
    }
    let mut version = 0;
    // SAFETY: the pointer is to a live integer.
    unsafe { sys::cuDriverGetVersion(&mut version) }.result().during("ask the driver's version")?;
    let version = version as u32;
    if version < OLDEST_VERSION {
        bail!(
            Device,
            "the driver is for CUDA {}, and moonwarp needs CUDA 12; install driver 525 or later, \
             or run with -d cpu",
            version_text(version)
        );
    }
    Ok(Driver::Ready { version })
}

/// How many GPUs CUDA_VISIBLE_DEVICES leaves, if a driver of any version starts and tells.
pub fn count_visible_gpus() -> Option<usize> {
    // SAFETY: loading libcuda runs only its own initialisers.
    if !unsafe { sys::is_culib_present() } {
        return None;
    }
    match result::init().map_err(|error| error.0) {
        Ok(()) => result::device::get_count().ok()?.try_into().ok(),
        Err(CUresult::CUDA_ERROR_NO_DEVICE | CUresult::CUDA_ERROR_INVALID_DEVICE) => Some(0),
        Err(_) => None,
    }
}

pub fn why_no_device() -> String {
    match std::env::var("CUDA_VISIBLE_DEVICES") {
        Ok(visible) => format!("the driver finds no GPU with CUDA_VISIBLE_DEVICES='{visible}'"),
        Err(_) => "the driver finds no GPU".into(),
    }
}

pub fn version_text(version: u32) -> String {
    format!("{}.{}", version / 1000, version % 1000 / 10)
}

/// A call that only some drivers have.
///
/// # Safety
/// The driver must be present, and `F` must be the call's type in `cuda.h`.
pub unsafe fn optional_call<F: Copy>(name: &CStr) -> Option<F> {
    // SAFETY: the caller vouches for the type, and the library is never unloaded.
    unsafe { sys::culib().get::<F>(name.to_bytes_with_nul()).ok().map(|symbol| *symbol) }
}

/// Asks the driver for the words, since it may know codes that cudarc does not.
fn describe(error: DriverError) -> String {
    match (error.error_string(), error.error_name()) {
        (Ok(text), Ok(name)) => format!("{} ({})", text.to_string_lossy(), name.to_string_lossy()),
        _ => format!("CUDA error {}", error.0 as u32),
    }
}

/// The driver's error, which a worker looks at to tell whether its context is ruined.
struct Code(u32);

/// Whether every later call in this process will fail too.
pub fn is_sticky(error: &Error) -> bool {
    let code = error.cause.as_ref().and_then(|cause| cause.downcast_ref::<Code>());
    code.is_some_and(Code::is_sticky)
}

impl Code {
    /// From the notes on `CUresult` in `cuda.h`, with ECC errors and failed asserts.
    fn is_sticky(&self) -> bool {
        matches!(self.0, 214 | 220 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911 | 999)
    }

    /// No image for this GPU, too many resources, or a grid or cluster that it cannot hold.
    fn is_unfit(&self) -> bool {
        matches!(self.0, 209 | 701 | 720 | 912)
    }
}

pub trait During<T> {
    /// Reads "cannot `action`: …", unless a kernel's fault is the real cause.
    fn during(self, action: &str) -> Result<T>;
}

impl<T> During<T> for Result<T, DriverError> {
    fn during(self, action: &str) -> Result<T> {
        self.map_err(|cause| {
            let code = Code(cause.0 as u32);
            let mut error = match code.is_sticky() {
                true => error!(Device, "{}", describe(cause)),
                false => error!(Device, "cannot {action}: {}", describe(cause)),
            };
            error.unsupported = code.is_unfit();
            error.cause = Some(std::sync::Arc::new(code));
            error
        })
    }
}
