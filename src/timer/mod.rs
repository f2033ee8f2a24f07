//! The pausable timer. It never reads a clock itself: each call is told the time.

mod stopwatch;
mod training;

use std::sync::LazyLock;
use std::time::Instant;

pub use stopwatch::Stopwatch;
pub use training::{Cores, Schedule, Totals, Training};

/// Seconds on the monotonic clock, from the first call.
pub fn now() -> f64 {
    static ORIGIN: LazyLock<Instant> = LazyLock::new(Instant::now);
    ORIGIN.elapsed().as_secs_f64()
}
