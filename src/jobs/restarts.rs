//! Whether a job that has failed starts again, and after what pause.

use std::time::Duration;

use crate::results::{JobRun, RunStatus};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// An attempt that lasted this long had got past its start, so the pauses begin anew.
const HEALTHY: Duration = Duration::from_secs(300);

pub struct Restarts {
    pub used: u32,
    limit: u32,
    pause: Duration,
}

impl Restarts {
    pub fn new(limit: u32) -> Self {
        Self { used: 0, limit, pause: FIRST_PAUSE }
    }

    /// Uses up a restart if `row` calls for one. Gives the pause before it, and what to tell the user.
    pub fn after(&mut self, row: &JobRun, lasted: Duration) -> Option<(Duration, String)> {
        if row.status != RunStatus::Failed || self.used >= self.limit {
            return None;
        }
        let pause = if lasted < HEALTHY { self.pause } else { FIRST_PAUSE };
        (self.used, self.pause) = (self.used + 1, LONGEST_PAUSE.min(2 * pause));
        let (reason, time) =
            (row.reason.as_deref().unwrap_or_default(), humantime::format_duration(pause));
        Some((
            pause,
            format!(
                "{reason}; restart {} of {} in {time}{}",
                self.used,
                self.limit,
                row.evidence()
            ),
        ))
    }
}
