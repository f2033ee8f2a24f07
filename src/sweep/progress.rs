//! What stderr shows while a run goes on: a bar on a terminal, and each failure as it happens.

use std::collections::HashSet;
use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressStyle};

use crate::model::budget::Budget;
use crate::model::text::printable;
use crate::results::wording::at_point;
use crate::results::{Row, Status, units};

/// A tuning that takes longer than this is worth a budget.
const LONG: Duration = Duration::from_secs(60);

const COUNTING: &str = "{bar:24} {pos}/{len}, {eta} left  {wide_msg}";

pub struct Progress {
    bar: ProgressBar,
    /// A compile error is the same for many states, and long.
    told: HashSet<String>,
    tells_failures: bool,
    is_quiet: bool,
    /// Whether a search's news go to stderr in lines, where there is no bar.
    pub tells_searches: bool,
    /// The best of a search, as it was last told.
    best: String,
}

impl Progress {
    pub fn new(quiet: bool) -> Self {
        let bar = if quiet { ProgressBar::hidden() } else { ProgressBar::new(0) };
        Self {
            bar: bar.with_style(style(COUNTING)),
            told: HashSet::new(),
            tells_failures: true,
            is_quiet: quiet,
            tells_searches: !quiet,
            best: String::new(),
        }
    }

    /// For a caller that reports failures itself.
    pub fn silent() -> Self {
        let mut silent = Self::new(true);
        silent.tells_failures = false;
        silent
    }

    pub fn expect(&self, visits: u64) {
        if visits > 0 && self.bar.length().is_none() {
            self.bar.set_style(style(COUNTING));
            self.bar.set_length(0);
            self.bar.reset();
        }
        self.bar.inc_length(visits);
    }

    pub fn searched(&mut self, benchmark: &str, tried: usize, left: Budget, best: Option<&Row>) {
        let time = |row: &Row| Some(units::duration(row.cold()?.centre()));
        let best = best.and_then(|it| Some(format!("best so far {} [{}]", time(it)?, it.point)));
        let best = best.unwrap_or("none has a time yet".into());
        let news = format!("{benchmark}: {tried} tried, {left} left; {best}");
        if !self.bar.is_hidden() {
            self.bar.unset_length();
            self.bar.set_style(style("{wide_msg}"));
            self.bar.set_message(printable(&news));
        } else if self.tells_searches && best != self.best {
            notice!("{news}");
        }
        self.best = best;
    }

    /// Says so if a tuning with no budget has a long time to go.
    pub fn foretell(&self, benchmark: &str, configurations: usize, left: Duration) {
        if left > LONG && !self.is_quiet {
            self.bar.suspend(|| {
                notice!(
                    "{benchmark}: trying all {configurations} configurations will take about {}; \
                     --budget 100 would search them for the fastest",
                    HumanDuration(left)
                )
            });
        }
    }

    pub fn starting(&self, benchmark: &str, row: &Row) {
        // During a search the bar has no length, and shows the best so far.
        if !self.bar.is_hidden() && self.bar.length().is_some() {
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

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

fn label(benchmark: &str, row: &Row) -> String {
    let state = printable(&at_point(benchmark, &row.point));
    row.device.map(|device| format!("{state} on {device}")).unwrap_or(state)
}
