//! How long the host waits for a kernel, and why it last lost a worker.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use crate::model::Error;

thread_local! {
    static LAUNCH_TIMEOUT: Cell<Option<Duration>> = const { Cell::new(None) };
    /// The first loss since the present state began.
    pub static LOSS: RefCell<Option<Error>> = const { RefCell::new(None) };
}

/// How long a kernel may run from now on. Outside benchmarks there is no limit.
pub fn set_launch_timeout(timeout: Option<Duration>) {
    LAUNCH_TIMEOUT.set(timeout);
}

pub fn launch_timeout() -> Option<Duration> {
    LAUNCH_TIMEOUT.get()
}
