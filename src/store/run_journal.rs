//! The journal of a plan: one JSON line for each run that has succeeded.

use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};
use std::path::Path;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::format::FORMAT_VERSION;
use super::line_file::LineFile;
use super::runs_file::StoredRun;
use crate::model::Result;
use crate::model::space::Point;
use crate::os::reads::{Read, digest};
use crate::results::JobRun;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Format(u32),
    /// Tells the logs of this journal's plans from others'.
    Id(String),
    /// Written once, as many runs may have the same.
    Files(Rc<FileSet>),
    Run {
        key: String,
        row: Box<StoredRun>,
        /// The ids of its sets of files.
        #[serde(default)]
        inputs: Vec<String>,
    },
    /// A run with this key has begun to replace what the stale ones above it made.
    Replacing(String),
    /// The result files hold everything above.
    Finished,
}

#[derive(Serialize, Deserialize)]
pub struct FileSet {
    pub id: String,
    pub files: Vec<Read>,
    /// Code and settings are the same for all shards, where data and programs may be made by each.
    is_source: bool,
}

impl FileSet {
    pub fn new(files: Vec<Read>, is_source: bool) -> Self {
        Self { id: digest(format!("{files:?}").as_bytes()), files, is_source }
    }
}

/// A run that an earlier launch has noted.
pub struct Noted {
    pub line: usize,
    pub inputs: Vec<Rc<FileSet>>,
    is_replaced: bool,
    row: JobRun,
}

pub struct RunJournal {
    file: LineFile,
    /// A script may launch the same run several times.
    earlier: HashMap<String, VecDeque<Noted>>,
    forgotten: HashSet<String>,
    /// By their ids: all sets in the file, and those of this launch's runs.
    sets: HashMap<String, Rc<FileSet>>,
    used: BTreeSet<String>,
    id: String,
    plans: usize,
}

impl RunJournal {
    pub fn beside(output: &Path, resume: bool, mut id: String) -> Result<Self> {
        let path = output.with_added_extension("runs-journal");
        let mut earlier = HashMap::<_, VecDeque<_>>::new();
        let mut sets = HashMap::new();
        let read_line = |line, text: &[u8]| {
            let path = path.display();
            match (line, serde_json::from_slice(text)) {
                (1, Ok(Line::Format(..=FORMAT_VERSION))) | (2.., Ok(Line::Finished)) => {}
                (1, _) => {
                    return Err(error!(
                        Value,
                        "{path} is not a journal of this release or an earlier one; move it away"
                    )
                    .bad_input());
                }
                (_, Ok(Line::Id(own))) => id = own,
                (_, Ok(Line::Files(set))) => drop(sets.insert(set.id.clone(), set)),
                (_, Ok(Line::Run { key, row, inputs }))
                    if let Some(inputs) =
                        inputs.iter().map(|id| sets.get(id).cloned()).collect() =>
                {
                    let noted = Noted { line, inputs, is_replaced: false, row: row.0 };
                    earlier.entry(key).or_default().push_back(noted)
                }
                (_, Ok(Line::Replacing(key))) => {
                    let noted = earlier.get_mut(&key).into_iter().flatten();
                    noted.for_each(|noted: &mut Noted| noted.is_replaced = true)
                }
                _ => notice!("{path}:{line}: this line is damaged, so its run starts again"),
            }
            Ok(())
        };
        let mut file =
            if resume { LineFile::resume(&path, read_line)? } else { LineFile::create(&path)? };
        if file.is_empty() {
            file.write(&Line::Format(FORMAT_VERSION))?;
            file.write(&Line::Id(id.clone()))?;
        }
        let (forgotten, used) = Default::default();
        Ok(Self { file, earlier, forgotten, sets, used, id, plans: 0 })
    }

    /// A name for the next plan, which is the same when that is resumed.
    pub fn next_sweep(&mut self) -> String {
        self.plans += 1;
        format!("{}-{}", self.id, self.plans)
    }

    pub fn has_earlier(&self) -> bool {
        !self.earlier.is_empty()
    }

    pub fn take_earlier(&mut self, key: &str) -> Option<JobRun> {
        let Noted { inputs, row, .. } = self.earlier.get_mut(key)?.pop_front()?;
        self.used.extend(inputs.iter().map(|set| set.id.clone()));
        Some(row)
    }

    /// Forgets the last stale run with this key, and those before it, whose outputs it replaced.
    /// If there was one, returns the line of the run that took its place, or else `usize::MAX`.
    pub fn forget(&mut self, key: &str, mut is_stale: impl FnMut(&Noted) -> bool) -> Option<usize> {
        let noted = self.earlier.get_mut(key)?;
        let last = noted.iter().rposition(|it| is_stale(it) || it.is_replaced)?;
        self.forgotten.insert(key.into());
        noted.drain(..=last);
        Some(noted.front().map_or(usize::MAX, |next| next.line))
    }

    pub fn points_of(&self, job: &str) -> Vec<Point> {
        let all = self.earlier.values().flatten();
        let mut own = Vec::from_iter(all.filter(|noted| noted.row.job == job));
        own.sort_by_key(|noted| noted.line);
        own.into_iter().map(|noted| noted.row.point.clone()).collect()
    }

    /// Until a stale run starts again, undoing the edit brings it back.
    pub fn begin(&mut self, key: &str) -> Result<()> {
        self.forgotten.take(key).map_or(Ok(()), |key| self.file.write(&Line::Replacing(key)))
    }

    /// The code and settings of this launch's runs, each version once.
    pub fn sources(&self) -> BTreeSet<Read> {
        let sets = self.used.iter().map(|id| &self.sets[id]).filter(|set| set.is_source);
        sets.flat_map(|set| &set.files).cloned().collect()
    }

    /// A run may have taken days, so its line is to outlast a crash of the machine.
    pub fn append(&mut self, key: String, row: &JobRun, sets: Vec<Rc<FileSet>>) -> Result<()> {
        let inputs = Vec::from_iter(sets.iter().map(|set| set.id.clone()));
        for set in sets {
            if !self.sets.contains_key(&set.id) {
                self.file.write(&Line::Files(set.clone()))?;
                self.sets.insert(set.id.clone(), set);
            }
        }
        self.used.extend(inputs.iter().cloned());
        self.file.write(&Line::Run { key, row: Box::new(StoredRun(row.clone())), inputs })?;
        if row.elapsed > 1.0 { self.file.sync() } else { Ok(()) }
    }

    pub fn mark_finished(&mut self) -> Result<()> {
        self.file.write(&Line::Finished)
    }
}
