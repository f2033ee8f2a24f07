//! What stderr shows while a run goes on: a bar on a terminal, and each failure as it happens.

use std::collections::HashSet;

use indicatif::{ProgressBar, ProgressStyle};

use crate::model::text::printable;
use crate::results::wording::at_point;
use crate::results::{Row, Status};

pub struct Progress {
    bar: ProgressBar,
    /// A compile error is the same for many states, and long.
    told: HashSet<String>,
    tells_failures: bool,
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        let style = ProgressStyle::with_template("{bar:24} {pos}/{len}, {eta} left  {wide_msg}");
        let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::new(0) };
        Self {
            bar: bar.with_style(style.expect("the template is valid")),
            told: HashSet::new(),
            tells_failures: true,
        }
    }

    /// For a caller that reports failures itself.
    pub fn silent() -> Self {
        Self { bar: ProgressBar::hidden(), told: HashSet::new(), tells_failures: false }
    }

    pub fn expect(&self, visits: u64) {
        self.bar.inc_length(visits);
    }

    pub fn starting(&self, benchmark: &str, row: &Row) {
        if !self.bar.is_hidden() {
            self.bar.set_message(label(benchmark, row));
        }
    }

    pub fn finished(&mut self, benchmark: &str, row: &Row) {
        self.bar.inc(1);
        self.tell_failure(benchmark, row);
    }

    pub fn set_finished(&self, count: usize) {
        self.bar.set_position(count as u64);
    }

    pub fn tell_failure(&mut self, benchmark: &str, row: &Row) {
        let Some(reason) =
            row.reason.as_ref().filter(|_| self.tells_failures && row.status == Status::Failed)
        else {
            return;
        };
        let reason = match reason.split_once('\n') {
            Some((first_line, _)) if !self.told.insert(reason.clone()) => {
                format!("{first_line} (as above)")
            }
            _ => reason.clone(),
        };
        self.bar.suspend(|| notice!("{} failed: {reason}", label(benchmark, row)));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

fn label(benchmark: &str, row: &Row) -> String {
    let state = printable(&at_point(benchmark, &row.point));
    row.device.map(|device| format!("{state} on {device}")).unwrap_or(state)
}
