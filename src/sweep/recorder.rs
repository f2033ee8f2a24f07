//! What outlasts one call of the runner: journals, output files and whether anything failed.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::PathBuf;
use std::rc::Rc;

use super::config::RunConfig;
use super::plan::Plan;
use super::revision;
use super::verdict::has_failed;
use crate::model::Result;
use crate::report::{Sinks, markdown};
use crate::results::BenchmarkResult;
use crate::store::journal::Journal;
use crate::store::nvbench;
use crate::{child, os};

/// What one call of the runner gave.
pub type Results = Vec<Rc<BenchmarkResult>>;

#[derive(Default)]
pub struct Recorder {
    pub sinks: Sinks,
    journals: HashMap<PathBuf, Journal>,
    /// A state failed, a benchmark could not run at all, or a tuned group has no winner.
    has_failed: bool,
    /// Under `--against`.
    pub has_compared: bool,
    pub has_regression: bool,
    /// Asked once, as a script may run its benchmarks thousands of times.
    has_untracked_input: Option<bool>,
}

impl Recorder {
    /// Writes the results that `measure` adds to its list, also when it then fails.
    pub fn record(
        &mut self,
        config: &RunConfig,
        measure: impl FnOnce(Option<&mut Journal>, &mut Vec<BenchmarkResult>) -> Result<()>,
    ) -> Result<Results> {
        // Each output keeps a lock and a journal open, and a script may name thousands.
        let _ = child::raise_file_limit();
        if !config.dry_run {
            self.sinks.claim(&config.outputs)?;
        }
        let has_outputs = !config.outputs.files().is_empty();
        let mut revision = has_outputs.then(|| revision::at_start(config)).flatten();
        let mut journal = open_journal(&mut self.journals, config)?;
        let mut results = Vec::new();
        let outcome = measure(journal.as_deref_mut(), &mut results);
        if let Some(revision) = revision.as_mut().filter(|revision| !revision.dirty) {
            let ask = || revision::has_untracked_input(config);
            revision.dirty = *self.has_untracked_input.get_or_insert_with(ask);
        }
        let shared = |result| Rc::new(BenchmarkResult { revision: revision.clone(), ..result });
        let results: Results = results.into_iter().map(shared).collect();
        // After Ctrl-C too, unless that would replace an older file with nothing.
        if results.iter().any(|result| outcome.is_ok() || !result.rows.is_empty()) {
            let written = self.sinks.write(&config.outputs, &results);
            if written.is_err() || outcome.is_err() || config.verify_only {
                self.sinks.keep_earlier_files();
            }
            written?;
        }
        outcome?;
        results.iter().for_each(|result| self.has_failed |= has_failed(result));
        journal.map_or(Ok(()), Journal::mark_finished).map(|()| results)
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed
    }
}

fn open_journal<'a>(
    journals: &'a mut HashMap<PathBuf, Journal>,
    config: &RunConfig,
) -> Result<Option<&'a mut Journal>> {
    // Checking answers must not cost the measurements that the journal holds.
    let is_measuring = !config.verify_only && !config.dry_run && config.against.is_none();
    let Some(output) = config.outputs.journal_anchor().filter(|_| is_measuring) else {
        return Ok(None);
    };
    Ok(Some(match journals.entry(Journal::path_beside(&output)) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => {
            let journal = Journal::open(entry.key(), config.resume)?;
            entry.insert(journal)
        }
    }))
}

pub fn list(plans: &[Plan], config: &RunConfig) -> Result<()> {
    let results: Vec<BenchmarkResult> = plans.iter().map(Plan::empty_result).collect();
    let places = plans.iter().map(|plan| match &plan.devices[..] {
        [] => "under Slurm".into(),
        [None] => "CPU only".into(),
        all => {
            let ids = Vec::from_iter(all.iter().flatten().map(|device| device.id().to_string()));
            format!("on {}", ids.join(", "))
        }
    });
    os::Destination("stdout".as_ref()).write(|out| match config.jsonlist_benches {
        true => nvbench::write(&Vec::from_iter(&results), None, out).map(drop),
        false if results.is_empty() && !config.list => Ok(()),
        false => markdown::write_listing(results.iter().zip(places), out),
    })
}
