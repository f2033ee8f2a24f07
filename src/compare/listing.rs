//! A comparison in words and cells, for the Markdown and for the page.

use std::collections::BTreeMap;

use serde::Serialize;

use super::pairing::Match;
use super::{Change, Comparison, Event, Verdict};
use crate::results::units;
use crate::results::wording::{at_point, capitalized, clipped, counted};

const MAX_REASON_CHARACTERS: usize = 200;

#[derive(Serialize)]
pub struct Listing {
    /// The counts of each verdict and event.
    pub summary: String,
    pub cautions: Vec<String>,
    pub events: Vec<EventList>,
    pub tables: Vec<Table>,
    /// How many times the tables have no room for.
    pub left_out: usize,
    pub method: String,
}

#[derive(Serialize)]
pub struct EventList {
    pub name: String,
    pub lines: Vec<String>,
}

#[derive(Serialize)]
pub struct Table {
    pub benchmark: String,
    pub device: String,
    /// How many lines are slower or faster. They come first.
    pub changed: usize,
    pub lines: Vec<Line>,
}

#[derive(Serialize)]
pub struct Line {
    pub state: String,
    pub kind: &'static str,
    pub before: String,
    pub after: String,
    pub ratio: f64,
    pub interval: [f64; 2],
    pub ratio_text: String,
    pub interval_text: String,
    pub verdict: &'static str,
}

fn ratio_text(ratio: f64) -> String {
    if ratio < 1e4 { format!("{ratio:.3}") } else { format!("{ratio:.0e}") }
}

impl Comparison<'_> {
    /// With more than `most_lines` times, the tables hold those that matter most.
    pub fn listing(&self, most_lines: usize) -> Listing {
        let events = self.events();
        let tables = self.tables(most_lines);
        Listing {
            summary: self.summary(&events),
            cautions: self.cautions(),
            events: events
                .iter()
                .map(|(event, all)| event_list(*event, all, most_lines / 5))
                .collect(),
            left_out: self.changes.len().saturating_sub(most_lines),
            tables,
            method: format!(
                "A ratio is after over before. Slower and faster need a change beyond {1}%, and an \
                 interval that excludes 1. Those intervals allow for the {0} compared: all hold \
                 together with 95% confidence. Same needs the time's own 95% interval, which is the \
                 one shown, to lie within {1}%.",
                counted(self.changes.len(), "time"),
                units::short_float(self.threshold * 100.0),
            ),
        }
    }

    fn events(&self) -> BTreeMap<Event, Vec<&Match<'_>>> {
        let mut events = BTreeMap::<_, Vec<_>>::new();
        for found in &self.matches {
            self.event(found)
                .into_iter()
                .for_each(|event| events.entry(event).or_default().push(found));
        }
        events
    }

    fn summary(&self, events: &BTreeMap<Event, Vec<&Match>>) -> String {
        let count = |verdict: Verdict| {
            let count = self.changes.iter().filter(|it| it.judgement.verdict == verdict).count();
            format!("{count} {}", verdict.name())
        };
        let mut summary = format!(
            "{}, of {} in {}.",
            Verdict::ALL.map(count).join(", "),
            counted(self.changes.len(), "time"),
            counted(self.changes.chunk_by(|a, b| a.position == b.position).count(), "paired state"),
        );
        for (event, all) in events {
            summary += &format!(" {} {}.", counted(all.len(), "state"), event.name());
        }
        summary
    }

    fn tables(&self, most_lines: usize) -> Vec<Table> {
        let mut shown: Vec<&Change> = self.changes.iter().collect();
        let size = |change: &Change| change.judgement.ratio.ln().abs();
        shown.sort_by(|a, b| {
            a.judgement.verdict.cmp(&b.judgement.verdict).then(size(b).total_cmp(&size(a)))
        });
        shown.truncate(most_lines);
        shown.sort_by_key(|change| (change.position, change.kind));
        let place = |change: &Change| {
            let found = &self.matches[change.position];
            (found.benchmark, found.state().device)
        };
        let table = |changes: &mut [&Change]| {
            changes.sort_by_key(|change| change.judgement.verdict.min(Verdict::Undecided));
            Table {
                benchmark: place(changes[0]).0.into(),
                device: self.matches[changes[0].position].device_heading(),
                changed: changes.partition_point(|it| it.judgement.verdict < Verdict::Undecided),
                lines: changes.iter().map(|change| self.line(change)).collect(),
            }
        };
        shown.chunk_by_mut(|a, b| place(a) == place(b)).map(table).collect()
    }

    fn line(&self, Change { position, kind, judgement }: &Change) -> Line {
        let [low, high] = judgement.interval.map(ratio_text);
        Line {
            state: self.matches[*position].state().point.to_string(),
            kind: kind.name(),
            before: units::duration(judgement.seconds[0]),
            after: units::duration(judgement.seconds[1]),
            ratio: judgement.ratio,
            interval: judgement.interval,
            ratio_text: ratio_text(judgement.ratio),
            interval_text: format!("{low} to {high}"),
            verdict: judgement.verdict.name(),
        }
    }
}

fn event_list(event: Event, all: &[&Match], most: usize) -> EventList {
    let line = |found: &&Match| {
        let state = found.state();
        let reason = clipped(state.reason().trim(), MAX_REASON_CHARACTERS);
        let reason = if reason.is_empty() { reason } else { format!(": {reason}") };
        format!("{} on {}{reason}", at_point(found.benchmark, &state.point), found.device_heading())
    };
    let mut lines: Vec<String> = all.iter().take(most).map(line).collect();
    if all.len() > most {
        lines.push(format!("and {} more", all.len() - most));
    }
    EventList { name: capitalized(event.name()), lines }
}
