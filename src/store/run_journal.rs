//! The journal of a plan: one JSON line for each run that has succeeded.

use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::format::FORMAT_VERSION;
use super::journal::open_file;
use super::runs_file::StoredRun;
use crate::model::space::Point;
use crate::model::{Error, Result};
use crate::os::output_file::unwritable;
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
    },
    /// The result files hold everything above.
    Finished,
}

pub struct RunJournal {
    path: PathBuf,
    file: File,
    /// A script may launch the same run several times. Each has its line's number.
    earlier: HashMap<String, VecDeque<(usize, JobRun)>>,
    id: String,
    plans: usize,
}

impl RunJournal {
    pub fn beside(output: &Path, resume: bool, id: String) -> Result<Self> {
        let path = output.with_added_extension("runs-journal");
        // One that holds no run is not worth keeping under another name.
        let has_runs =
            std::fs::read(&path).is_ok_and(|it| memchr::memchr_iter(b'\n', &it).count() > 2);
        let file = open_file(&path, resume || !has_runs)?;
        let mut journal = Self { file, path, earlier: HashMap::new(), id, plans: 0 };
        let whole_bytes = if resume { journal.read_earlier()? } else { 0 };
        journal
            .file
            .set_len(whole_bytes as u64)
            .map_err(|cause| unwritable(&journal.path, cause))?;
        if whole_bytes == 0 {
            journal.write(&Line::Format(FORMAT_VERSION))?;
            journal.write(&Line::Id(journal.id.clone()))?;
        }
        Ok(journal)
    }

    /// Returns the length of the whole lines. What follows them was torn by a kill.
    fn read_earlier(&mut self) -> Result<usize> {
        let (path, mut bytes) = (self.path.display(), Vec::new());
        self.file
            .read_to_end(&mut bytes)
            .map_err(|cause| Error::io(format!("read {path}"), cause))?;
        bytes.truncate(memchr::memrchr(b'\n', &bytes).map_or(0, |at| at + 1));
        for (number, line) in (1..).zip(bytes.split_inclusive(|byte| *byte == b'\n')) {
            match (number, serde_json::from_slice(line)) {
                (1, Ok(Line::Format(..=FORMAT_VERSION))) | (2.., Ok(Line::Finished)) => {}
                (1, _) => {
                    return Err(error!(
                        Value,
                        "{path} is not a journal of this release or an earlier one; move it away"
                    )
                    .bad_input());
                }
                (_, Ok(Line::Id(id))) => self.id = id,
                (_, Ok(Line::Run { key, row })) => {
                    self.earlier.entry(key).or_default().push_back((number, (*row).into()))
                }
                _ => notice!("{path}:{number}: this line is damaged, so its run starts again"),
            }
        }
        Ok(bytes.len())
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
        self.earlier.get_mut(key)?.pop_front().map(|(_, row)| row)
    }

    pub fn points_of(&self, job: &str) -> Vec<Point> {
        let mut own = Vec::from_iter(self.earlier.values().flatten().filter(|it| it.1.job == job));
        own.sort_by_key(|(number, ..)| *number);
        own.into_iter().map(|(.., row)| row.point.clone()).collect()
    }

    /// A run may have taken days, so its line is to outlast a crash of the machine.
    pub fn append(&mut self, key: String, row: &JobRun) -> Result<()> {
        self.write(&Line::Run { key, row: Box::new(row.into()) })?;
        if row.elapsed > 1.0 {
            self.file.sync_data().map_err(|cause| unwritable(&self.path, cause))?;
        }
        Ok(())
    }

    pub fn mark_finished(&mut self) -> Result<()> {
        self.write(&Line::Finished)
    }

    fn write(&mut self, line: &Line) -> Result<()> {
        let text = serde_json::to_string(line).map_err(io::Error::from);
        text.and_then(|text| self.file.write_all((text + "\n").as_bytes()))
            .map_err(|cause| unwritable(&self.path, cause))
    }
}
