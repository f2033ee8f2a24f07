//! A comparison in words and cells, for the Markdown and for the page.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::pairing::Match;
use super::{Change, Comparison, Event, Verdict, is_pruned_twice};
use crate::model::stats;
use crate::results::read::{Device, Origin, ResultFile};
use crate::results::{Note, Status, units};

const MOST_REASON_CHARACTERS: usize = 200;
const EMULATED: &str = "The times of a cpu device are an emulation's, not a GPU's, and they move \
                        with whatever else the machine is doing.";

#[derive(Serialize)]
pub struct Listing {
    /// The counts of each verdict and event.
    pub summary: String,
    /// What a reader must know before trusting the verdicts.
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

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Cuts text that would swamp what is around it.
pub fn clipped(text: &str, most: usize) -> String {
    text.char_indices().nth(most).map_or(text.into(), |(end, _)| format!("{}…", &text[..end]))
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
                "A ratio is after over before. The intervals allow for the {} compared: all hold \
                 together with 95% confidence. Slower and faster need an interval that excludes 1 \
                 and a change beyond {}%. Same needs the whole interval within that.",
                counted(self.changes.len(), "time"),
                units::short_float(self.threshold * 100.0),
            ),
        }
    }

    fn events(&self) -> BTreeMap<Event, Vec<&Match<'_>>> {
        let mut events = BTreeMap::<_, Vec<_>>::new();
        for found in &self.matches {
            Event::of(found)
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

    fn cautions(&self) -> Vec<String> {
        let devices = || self.matches.iter().flat_map(|found| found.devices).flatten();
        let emulated = (devices().any(Device::is_emulated)).then(|| EMULATED.into());
        let cautions = [self.too_few_rounds(), emulated, self.other_setting(), self.uncompared()];
        cautions.into_iter().flatten().chain(self.disturbances()).collect()
    }

    fn too_few_rounds(&self) -> Option<String> {
        let typical_margin = |changes: &[&Change]| {
            let margin =
                |change: &&Change| change.judgement.interval[1] / change.judgement.ratio - 1.0;
            let margins = stats::sorted(&changes.iter().map(margin).collect::<Vec<_>>());
            format!("{:.1}%", 100.0 * stats::quantile(&margins, 0.5).max(self.threshold))
        };
        // A pruned candidate has one pass however many rounds were asked for.
        let is_finalist = |change: &&Change| {
            let states = self.matches[change.position].states;
            states.iter().flatten().all(|state| state.status == Status::Ok)
        };
        let (single, mut several): (Vec<&Change>, Vec<_>) =
            self.changes.iter().filter(is_finalist).partition(|it| it.judgement.is_assumed);
        several.retain(|change| change.judgement.verdict == Verdict::Undecided);
        if !single.is_empty() {
            let remedy = match self.files.iter().all(|file| file.meta.moonwarp.is_some()) {
                true => "Measure both with --rounds 5.",
                false => "NVBench has no rounds; in moonwarp, measure with --rounds 5.",
            };
            return Some(format!(
                "One round is too little to judge small changes by, as it cannot show how far a \
                 time moves between runs. For {} that drift is assumed, and a typical one must \
                 change by {} to be called faster or slower. {remedy}",
                counted(single.len(), "time"),
                typical_margin(&single),
            ));
        }
        (2 * several.len() > self.changes.len()).then(|| {
            format!(
                "Most times are undecided, as a typical one must change by {} to stand out from \
                 the variation between its rounds. More --rounds or a quieter machine would tell more.",
                typical_margin(&several)
            )
        })
    }

    /// What differs between the runs, other than the program.
    fn other_setting(&self) -> Option<String> {
        type Fact = fn(&ResultFile, &Origin) -> Option<String>;
        let facts: [(&str, Fact); 4] = [
            ("host", |_, origin| origin.host.clone()),
            ("driver", |_, origin| origin.driver.clone()),
            ("compiler", |_, origin| Some(origin.compilers.join(", "))),
            ("GPU", |file, _| {
                let uuids: BTreeSet<_> =
                    file.states().filter_map(|it| it.uuid.as_deref()).collect();
                Some(Vec::from_iter(uuids).join(", "))
            }),
        ];
        let difference = |(name, fact): (&str, Fact)| {
            let [before, after] = self.files.map(|file| {
                fact(file, file.meta.moonwarp.as_ref()?).filter(|fact| !fact.is_empty())
            });
            let (before, after) = before.zip(after).filter(|(before, after)| before != after)?;
            Some(format!("{name} ({before} → {after})"))
        };
        let differences: Vec<String> = facts.into_iter().filter_map(difference).collect();
        (!differences.is_empty()).then(|| format!("The runs differ in {}.", differences.join(", ")))
    }

    fn uncompared(&self) -> Option<String> {
        let kinds = |found: &Match, side: usize| {
            let timings = found.states[side].iter().flat_map(|state| &state.timings);
            timings.map(|timing| timing.kind).collect::<BTreeSet<_>>()
        };
        let mut counts = BTreeMap::<String, usize>::new();
        for found in &self.matches {
            if is_pruned_twice(found) {
                *counts.entry("pruned in both runs".into()).or_default() += 1;
            } else if found
                .states
                .iter()
                .all(|state| state.is_some_and(|it| it.status == Status::Ok))
            {
                for kind in kinds(found, 0).symmetric_difference(&kinds(found, 1)) {
                    *counts
                        .entry(format!("with a {} time in one run only", kind.name()))
                        .or_default() += 1;
                }
            }
        }
        let parts: Vec<String> = counts
            .iter()
            .map(|(what, count)| format!("{} {what}", counted(*count, "state")))
            .collect();
        (!parts.is_empty()).then(|| format!("Not compared: {}.", parts.join("; ")))
    }

    fn disturbances(&self) -> impl Iterator<Item = String> {
        self.files.into_iter().flat_map(|file| {
            [Note::Throttled, Note::SharedGpu].into_iter().filter_map(|note| {
                let count = file.states().filter(|state| state.notes.contains(&note)).count();
                let states = counted(count, "state");
                (count > 0).then(|| format!("In {states} of {}, {}.", file.name, note.advice()))
            })
        })
    }
}

fn event_list(event: Event, all: &[&Match], most: usize) -> EventList {
    let line = |found: &&Match| {
        let state = found.state();
        let point =
            if state.point.0.is_empty() { String::new() } else { format!(" [{}]", state.point) };
        let reason = clipped(state.reason.trim(), MOST_REASON_CHARACTERS);
        let reason = if reason.is_empty() { reason } else { format!(": {reason}") };
        format!("{}{point} on {}{reason}", found.benchmark, found.device_heading())
    };
    let mut lines: Vec<String> = all.iter().take(most).map(line).collect();
    if all.len() > most {
        lines.push(format!("and {} more", all.len() - most));
    }
    EventList { name: event.name()[..1].to_uppercase() + &event.name()[1..], lines }
}
