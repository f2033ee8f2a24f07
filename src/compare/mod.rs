//! What got faster or slower between two result files, and what began to fail.

mod cautions;
pub mod judge;
pub mod listing;
pub mod pairing;

pub use self::judge::{Judgement, Verdict};
use self::judge::{Pair, paired, unpaired};
use self::pairing::Match;
use crate::model::Result;
use crate::results::{NumberedDevice, Run, Status, TimeKind};

#[derive(Debug, Clone, Copy)]
pub struct Rules {
    /// The least change that counts, as a share.
    pub threshold: f64,
    pub ignore_devices: bool,
    /// The runs took turns, so that their rounds belong together.
    pub is_paired: bool,
}

/// Something other than its time that changed about a state.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Event {
    BeganToFail,
    StillFails,
    LostItsTime,
    LostItsCheck,
    Vanished,
    Appeared,
    GainedATime,
}

impl Event {
    /// NVBench checks nothing, so `can_check` is false for its files.
    fn of(found: &Match, can_check: bool) -> Option<Self> {
        let [was_checked, is_checked] = found.states.map(|it| it.is_some_and(|it| it.checked > 0));
        let [before, after] = found.states.map(|state| state.map(|state| state.status));
        let is_timed = found.states.map(|state| state.is_some_and(|it| !it.times().is_empty()));
        Some(match (before, after, is_timed) {
            (Some(Status::Failed), Some(Status::Failed), _) => Self::StillFails,
            (_, Some(Status::Failed), _) => Self::BeganToFail,
            (None, ..) => Self::Appeared,
            (_, None, _) => Self::Vanished,
            (_, _, [true, false]) => Self::LostItsTime,
            (_, _, [false, true]) => Self::GainedATime,
            (_, _, [_, true]) if was_checked && !is_checked && can_check => Self::LostItsCheck,
            _ => return None,
        })
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::BeganToFail => "began to fail",
            Self::StillFails => "still failing",
            Self::LostItsTime => "no longer measured",
            Self::LostItsCheck => "no longer checked",
            Self::Vanished => "vanished",
            Self::Appeared => "appeared",
            Self::GainedATime => "now measured",
        }
    }
}

/// One kind of time of one state, judged.
pub struct Change {
    /// Its place among the comparison's `matches`.
    position: usize,
    pub kind: TimeKind,
    pub judgement: Judgement,
}

pub struct Comparison<'a> {
    /// Before and after.
    pub files: [&'a Run; 2],
    pub threshold: f64,
    is_paired: bool,
    matches: Vec<Match<'a>>,
    pub changes: Vec<Change>,
}

/// The tuner gave up on it in both runs, so its time matters to nobody.
fn is_pruned_twice(found: &Match) -> bool {
    found.states.iter().all(|state| state.is_some_and(|state| state.status == Status::Pruned))
}

impl<'a> Comparison<'a> {
    pub fn of(files: [&'a Run; 2], rules: Rules) -> Result<Self> {
        let matches = pairing::states(files, &pairing::devices(files, rules.ignore_devices)?);
        let (mut positions, mut pairs) = (Vec::new(), Vec::new());
        for (position, found) in matches.iter().enumerate().filter(|(_, it)| !is_pruned_twice(it)) {
            let [Some(before), Some(after)] = found.states else { continue };
            let on_host =
                found.devices.iter().any(|device| device.is_none_or(NumberedDevice::is_emulated));
            for old in before.times() {
                let Some(new) = after.time(old.kind) else { continue };
                positions.push((position, old.kind));
                pairs.push(Pair { timings: [old, new], on_host });
            }
        }
        let Rules { threshold, is_paired, .. } = rules;
        let judgements = match is_paired {
            true => pairs.iter().map(|pair| paired::judge(pair, pairs.len(), threshold)).collect(),
            false => unpaired::judge(&pairs, threshold),
        };
        let changes = (positions.into_iter().zip(judgements))
            .map(|((position, kind), judgement)| Change { position, kind, judgement })
            .collect();
        Ok(Self { files, threshold, is_paired, matches, changes })
    }

    /// The judgement of each state's first time, by the state's place in the later run.
    pub fn first_judgements(&self) -> impl Iterator<Item = (usize, Judgement)> {
        let states = self.changes.chunk_by(|a, b| a.position == b.position);
        states.map(|changes| (changes[0].position, changes[0].judgement))
    }

    fn event(&self, found: &Match) -> Option<Event> {
        Event::of(found, self.files[1].origin.is_ours)
    }

    /// Whether the later run is worse, or has too little in it to show that it is not.
    pub fn has_regression(&self) -> bool {
        let is_loss =
            |it| matches!(it, Event::BeganToFail | Event::LostItsTime | Event::LostItsCheck);
        self.changes.iter().any(|change| change.judgement.verdict == Verdict::Slower)
            || self.matches.iter().filter_map(|found| self.event(found)).any(is_loss)
            || self.files[1].is_unfinished()
    }
}
