//! The journal of a plan: one JSON line for each run that has succeeded.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::format::FORMAT_VERSION;
use super::line_file::LineFile;
use super::runs_file::StoredRun;
use crate::model::Result;
use crate::model::space::Point;
use crate::os::reads::Read;
use crate::results::JobRun;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Format(u32),
    /// Tells the logs of this journal's plans from others'.
    Id(String),
    Run {
        key: String,
        row: Box<StoredRun>,
        #[serde(default)]
        inputs: Vec<Read>,
    },
    /// The result files hold everything above.
    Finished,
}

/// A run that an earlier launch has noted.
pub struct Noted {
    pub line: usize,
    pub inputs: Vec<Read>,
    row: JobRun,
}

pub struct RunJournal {
    file: LineFile,
    /// A script may launch the same run several times.
    earlier: HashMap<String, VecDeque<Noted>>,
    id: String,
    plans: usize,
}

impl RunJournal {
    pub fn beside(output: &Path, resume: bool, mut id: String) -> Result<Self> {
        let path = output.with_added_extension("runs-journal");
        let mut earlier = HashMap::<_, VecDeque<_>>::new();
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
                (_, Ok(Line::Run { key, row, inputs })) => {
                    earlier.entry(key).or_default().push_back(Noted { line, inputs, row: row.0 })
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
        Ok(Self { file, earlier, id, plans: 0 })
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
        self.earlier.get_mut(key)?.pop_front().map(|noted| noted.row)
    }

    /// Forgets the last stale run with this key, and those before it, whose outputs it replaced.
    /// If there was one, returns the line of the run that took its place, or else `usize::MAX`.
    pub fn forget(&mut self, key: &str, is_stale: impl FnMut(&Noted) -> bool) -> Option<usize> {
        let noted = self.earlier.get_mut(key)?;
        let last = noted.iter().rposition(is_stale)?;
        noted.drain(..=last);
        Some(noted.front().map_or(usize::MAX, |next| next.line))
    }

    pub fn points_of(&self, job: &str) -> Vec<Point> {
        let all = self.earlier.values().flatten();
        let mut own = Vec::from_iter(all.filter(|noted| noted.row.job == job));
        own.sort_by_key(|noted| noted.line);
        own.into_iter().map(|noted| noted.row.point.clone()).collect()
    }

    /// A run may have taken days, so its line is to outlast a crash of the machine.
    pub fn append(&mut self, key: String, row: &JobRun, inputs: Vec<Read>) -> Result<()> {
        self.file.write(&Line::Run { key, row: Box::new(StoredRun(row.clone())), inputs })?;
        if row.elapsed > 1.0 { self.file.sync() } else { Ok(()) }
    }

    pub fn mark_finished(&mut self) -> Result<()> {
        self.file.write(&Line::Finished)
    }
}
