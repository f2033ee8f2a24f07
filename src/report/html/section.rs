//! All that the page says of one benchmark on one device.

use serde::Serialize;

use super::heat::HeatMaps;
use super::importance::Importance;
use super::part::{Part, Timed};
use super::roofline::Roofline;
use super::room::{Room, label};
use super::sweep::{self, Sweep};
use super::table::Table;
use super::trials::Trials;
use crate::model::grouping::grouped;
use crate::results::wording::{capitalized, clipped, counted};
use crate::results::{Note, NumberedDevice, Rank, Status, TimedKernel, units};

const MAX_WINNERS: usize = 20;
const MAX_KERNELS: usize = 12;
const MAX_STATES_OF_A_REASON: usize = 8;
const MAX_REASON_CHARACTERS: usize = 2000;

#[derive(Serialize)]
pub struct Section {
    benchmark: String,
    device: String,
    is_emulated: bool,
    counts: String,
    has_failures: bool,
    /// How many states have a time and no checked answer, if any.
    unchecked: Option<String>,
    baseline: Option<String>,
    winners: Vec<Winner>,
    winners_left_out: usize,
    search: Option<String>,
    kernels: Vec<String>,
    trials: Option<Trials>,
    importance: Option<Importance>,
    heat: Vec<HeatMaps>,
    roofline: Option<Roofline>,
    sweeps: Vec<Sweep>,
    undrawn_axes: String,
    table: Table,
    advice: Vec<String>,
    reasons: Vec<Reason>,
    reasons_left_out: usize,
}

#[derive(Serialize)]
struct Winner {
    state: String,
    time: String,
    ties: String,
}

/// Why some states have no time.
#[derive(Serialize)]
struct Reason {
    status: &'static str,
    text: String,
    states: Vec<String>,
    states_left_out: usize,
}

impl Section {
    pub fn of(part: &Part, room: Room) -> Self {
        let (mut winners, mut reasons) = (winners(part), reasons(part));
        let (sweeps, undrawn_axes) = sweep::all_of(part, room);
        let unchecked = part.states.iter().filter(|state| state.is_unchecked()).count();
        let importance = Importance::of(part);
        let baseline = part.benchmark.baseline.as_ref();
        Self {
            benchmark: label(&part.benchmark.name),
            device: label(&NumberedDevice::heading(part.device)),
            is_emulated: part.device.is_some_and(NumberedDevice::is_emulated),
            counts: counts(part),
            unchecked: (unchecked > 0).then(|| counted(unchecked, "state")),
            has_failures: part.states.iter().any(|state| state.status == Status::Failed),
            baseline: baseline.map(|(axis, value)| label(&format!("{axis}={value}"))),
            winners_left_out: winners.drain(MAX_WINNERS.min(winners.len())..).count(),
            winners,
            search: part.benchmark.search.map(|search| capitalized(&search.to_string())),
            kernels: kernels(part),
            trials: Trials::of(part, room),
            heat: HeatMaps::all_of(part, importance.as_ref(), room),
            importance,
            roofline: Roofline::of(part, room),
            sweeps,
            undrawn_axes,
            table: Table::of(part, room.rows),
            advice: advice(part),
            reasons_left_out: reasons.drain((room.rows / 5).min(reasons.len())..).count(),
            reasons,
        }
    }
}

fn counts(part: &Part) -> String {
    let count = |status| part.states.iter().filter(|state| state.status == status).count();
    let others = [Status::Failed, Status::Skipped, Status::Pruned].map(|it| (count(it), it.name()));
    let missing = part.benchmark.state_count.saturating_sub(part.states.len());
    let untimed = part.states.iter().filter(|it| it.status == Status::Ok && it.times().is_empty());
    let others = (others
        .into_iter()
        .chain([(untimed.count(), "run but not timed"), (missing, "more not in this file")]))
    .filter(|(count, _)| *count > 0)
    .map(|(count, what)| format!(", {count} {what}"));
    counted(part.states.len(), "state") + &others.collect::<String>()
}

/// Each kernel with the flags that it had in all states. A template's instances count as one.
fn kernels(part: &Part) -> Vec<String> {
    let all = part.states.iter().flat_map(|state| &*state.kernels);
    let kernels = grouped(all, |it| (it.name.split('<').next(), it.file.as_deref()));
    let line = |((bare, file), uses): &((Option<&str>, Option<&str>), Vec<&TimedKernel>)| {
        let mut line = match uses.iter().all(|it| it.name == uses[0].name) {
            true => uses[0].name.clone(),
            false => format!("{}<…>", bare.unwrap_or_default()),
        };
        line.extend(file.map(|file| format!(" in {file}")));
        let shared =
            uses[0].flags.iter().filter(|flag| uses.iter().all(|it| it.flags.contains(flag)));
        line.extend(shared.map(|flag| format!(" {flag}")));
        clipped(&line, MAX_REASON_CHARACTERS)
    };
    let more = kernels.len().checked_sub(MAX_KERNELS + 1).map(|it| format!("and {} more", it + 1));
    kernels.iter().take(MAX_KERNELS).map(line).chain(more).collect()
}

fn winners(part: &Part) -> Vec<Winner> {
    let ranked = part.timed().into_iter().filter(|timed| timed.state.rank.is_some());
    let groups =
        grouped(ranked, |timed| timed.state.point.text_without(&part.benchmark.tuned_axes));
    let mut untuned = part.axes();
    untuned.retain(|axis| !part.benchmark.tuned_axes.iter().any(|tuned| tuned == axis));
    let winner = |(_, ranked): &(String, Vec<Timed>)| {
        let best = ranked.iter().find(|timed| timed.state.rank == Some(Rank::Best))?;
        let ties = ranked.iter().filter(|timed| timed.state.rank == Some(Rank::Tie));
        Some(Winner {
            state: label(&best.state.point.to_string()),
            time: units::duration(best.timing.centre()),
            ties: label(
                &ties
                    .map(|tie| tie.state.point.text_without(&untuned))
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
        })
    };
    groups.iter().filter_map(winner).collect()
}

fn advice(part: &Part) -> Vec<String> {
    let measured = part.states.iter().filter(|state| state.status == Status::Ok);
    let counts = Note::tally(measured.flat_map(|state| &state.notes));
    let sentence = |(note, count): (Note, usize)| {
        format!("{} ({}): {}.", note.label(), counted(count, "state"), note.advice())
    };
    counts.into_iter().map(sentence).collect()
}

/// Why states have no time, the failures first.
fn reasons(part: &Part) -> Vec<Reason> {
    let of_status = |status: Status| {
        let states = part.states.iter().filter(move |state| state.status == status);
        grouped(states, |state| state.reason().trim()).into_iter().map(move |(text, states)| {
            Reason {
                status: status.name(),
                text: clipped(text, MAX_REASON_CHARACTERS),
                states: (states.iter().take(MAX_STATES_OF_A_REASON))
                    .map(|state| label(&state.point.to_string()))
                    .collect(),
                states_left_out: states.len().saturating_sub(MAX_STATES_OF_A_REASON),
            }
        })
    };
    [Status::Failed, Status::Skipped].into_iter().flat_map(of_status).collect()
}
