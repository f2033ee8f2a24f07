//! What a reader must know before trusting a comparison's verdicts.

use std::collections::{BTreeMap, BTreeSet};

use super::pairing::Match;
use super::{Change, Comparison, Verdict, is_pruned_twice};
use crate::model::stats;
use crate::results::wording::counted;
use crate::results::{Note, NumberedDevice, Origin, Run, Status};

const EMULATED: &str = "The times of a cpu device are an emulation's, not a GPU's, and they move \
                        with whatever else the machine is doing.";

impl Comparison<'_> {
    pub(super) fn cautions(&self) -> Vec<String> {
        let devices = || self.matches.iter().flat_map(|found| found.devices).flatten();
        let emulated = (devices().any(NumberedDevice::is_emulated)).then(|| EMULATED.into());
        let moved_alike = self.moved_alike().filter(|_| !self.is_paired);
        let cautions =
            [self.too_few_rounds(), emulated, moved_alike, self.other_setting(), self.uncompared()];
        let unfinished = self.files.into_iter().filter(|file| file.is_unfinished()).map(|file| {
            format!("{} is unfinished, or is one shard of several. Resume or merge it.", file.name)
        });
        unfinished
            .chain(cautions.into_iter().flatten())
            .chain(self.unchecked())
            .chain(self.disturbances())
            .collect()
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
            let remedy = match self.files.iter().all(|file| file.origin.is_ours) {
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
            let more = if self.is_paired { "A longer --max-time" } else { "More --rounds" };
            format!(
                "Most times are undecided, as a typical one must change by {} to stand out from \
                 the variation between its rounds. {more} or a quieter machine would tell more.",
                typical_margin(&several)
            )
        })
    }

    /// A faster or slower machine looks like this, and no interval can allow for it.
    fn moved_alike(&self) -> Option<String> {
        let judgements = || self.changes.iter().map(|change| change.judgement);
        let ratios = stats::sorted(&judgements().map(|it| it.ratio).collect::<Vec<_>>());
        if ratios.len() < 2 || judgements().all(|it| it.verdict >= Verdict::Undecided) {
            return None;
        }
        let [low, typical, high] = [0.1, 0.5, 0.9].map(|share| stats::quantile(&ratios, share));
        (low > 1.0 + self.threshold || high < 1.0 - self.threshold).then(|| {
            format!(
                "All or nearly all times moved the same way, typically by a ratio of {typical:.2}. \
                 A change in the machine's load or clock does that too, and rounds cannot see it. \
                 If the change to the program does not explain it, measure both again."
            )
        })
    }

    /// What differs between the runs, other than the program.
    fn other_setting(&self) -> Option<String> {
        type Fact = fn(&Run, &Origin) -> Option<String>;
        let facts: [(&str, Fact); 5] = [
            ("host", |_, origin| origin.host.clone()),
            ("driver", |_, origin| origin.driver.clone()),
            ("compiler", |_, origin| Some(origin.compilers.join(", "))),
            ("GPU", |file, _| {
                let uuids: BTreeSet<_> =
                    file.rows().filter_map(|it| Some(&*it.measured_on.as_ref()?.uuid)).collect();
                Some(Vec::from_iter(uuids).join(", "))
            }),
            ("flush_l2", |file, _| {
                let words: BTreeSet<_> = file
                    .rows()
                    .filter_map(|it| Some(it.measured.as_ref()?.flush_l2?.word()))
                    .collect();
                Some(Vec::from_iter(words).join(", "))
            }),
        ];
        let difference = |(name, fact): (&str, Fact)| {
            let [before, after] =
                self.files.map(|file| fact(file, &file.origin).filter(|fact| !fact.is_empty()));
            let (before, after) = before.zip(after).filter(|(before, after)| before != after)?;
            Some(format!("{name} ({before} → {after})"))
        };
        let differences: Vec<String> = facts.into_iter().filter_map(difference).collect();
        (!differences.is_empty()).then(|| format!("The runs differ in {}.", differences.join(", ")))
    }

    fn uncompared(&self) -> Option<String> {
        let kinds = |found: &Match, side: usize| {
            let timings = found.states[side].iter().flat_map(|state| state.times());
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

    /// NVBench checks nothing, so its files need no word.
    fn unchecked(&self) -> impl Iterator<Item = String> {
        self.files.into_iter().filter_map(|file| {
            let count = file.rows().filter(|row| file.origin.is_ours && row.is_unchecked()).count();
            let states = counted(count, "state");
            (count > 0).then(|| format!("In {states} of {}, the answer is unchecked.", file.name))
        })
    }

    fn disturbances(&self) -> impl Iterator<Item = String> {
        self.files.into_iter().flat_map(|file| {
            [Note::Throttled, Note::SharedGpu].into_iter().filter_map(|note| {
                let count = file.rows().filter(|state| state.notes.contains(&note)).count();
                let states = counted(count, "state");
                (count > 0).then(|| format!("In {states} of {}, {}.", file.name, note.advice()))
            })
        })
    }
}
