//! Ordering a host function's work against one stream, whichever streams the function uses.

use cudarc::driver::result::{ctx, event, stream};
use cudarc::driver::sys::{CUcontext, CUevent, CUevent_wait_flags, CUresult, CUstream};

use super::memory::synchronize;
use crate::device::driver::{self, During};
use crate::model::Result;

const ACTION: &str = "order a call's work";

type ContextCall = unsafe extern "C" fn(CUcontext, CUevent) -> CUresult;

pub struct Fence {
    context: CUcontext,
    event: CUevent,
    /// `cuCtxWaitEvent` and `cuCtxRecordEvent`. Drivers before 12.5 have neither.
    calls: Option<(ContextCall, ContextCall)>,
}

impl Fence {
    pub fn new(context: CUcontext, event: CUevent) -> Self {
        // SAFETY: the driver is present, and `cuda.h` gives both this type.
        let calls = unsafe {
            driver::optional_call(c"cuCtxWaitEvent").zip(driver::optional_call(c"cuCtxRecordEvent"))
        };
        Self { context, event, calls }
    }

    /// Whether the host has to wait for the device, for want of another way.
    pub fn waits(&self) -> bool {
        self.calls.is_none()
    }

    /// All later work, on any stream, waits for what `stream` holds.
    pub fn open(&self, stream: CUstream) -> Result<()> {
        let Some((wait, _)) = self.calls else { return synchronize() };
        // SAFETY: all three handles are ours.
        unsafe {
            event::record(self.event, stream).during(ACTION)?;
            wait(self.context, self.event).result().during(ACTION)
        }
    }

    /// `stream` waits for all work so far, on any stream.
    pub fn close(&self, stream: CUstream) -> Result<()> {
        let Some((_, record)) = self.calls else { return synchronize() };
        // SAFETY: all three handles are ours.
        unsafe {
            record(self.context, self.event).result().during(ACTION)?;
            stream::wait_event(stream, self.event, CUevent_wait_flags::CU_EVENT_WAIT_DEFAULT)
                .during(ACTION)
        }
    }

    pub fn restore_context(&self) -> Result<()> {
        // SAFETY: the context is ours.
        unsafe { ctx::set_current(self.context) }.during(ACTION)
    }

    /// Work in another context would be outside the fence.
    pub fn check_context(&self) -> Result<()> {
        if ctx::get_current().during(ACTION)? == Some(self.context) {
            return Ok(());
        }
        self.restore_context()?;
        bail!(
            Usage,
            "the function changed to another GPU or context, whose work would not be timed; take out \
             its cudaSetDevice, or show moonwarp one GPU with CUDA_VISIBLE_DEVICES"
        )
    }
}
