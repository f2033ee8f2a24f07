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
    Run {
        key: String,
        sweep: String,
        row: Box<StoredRun>,
    },
    /// The result files hold everything above.
    Finished,
}

pub struct RunJournal {
    path: PathBuf,
    file: File,
    /// A script may launch the same run several times. Each has its line's number and its sweep.
    earlier: HashMap<String, VecDeque<(usize, String, JobRun)>>,
}

impl RunJournal {
    pub fn beside(output: &Path, resume: bool) -> Result<Self> {
        let path = output.with_added_extension("runs-journal");
        let mut journal = Self { file: open_file(&path, resume)?, path, earlier: HashMap::new() };
        let whole_bytes = if resume { journal.read_earlier()? } else { 0 };
        journal
            .file
            .set_len(whole_bytes as u64)
            .map_err(|cause| unwritable(&journal.path, cause))?;
        if whole_bytes == 0 {
            journal.write(&Line::Format(FORMAT_VERSION))?;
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
                (_, Ok(Line::Run { key, sweep, row })) => {
                    self.earlier.entry(key).or_default().push_back((number, sweep, (*row).into()))
                }
                _ => notice!("{path}:{number}: this line is damaged, so its run starts again"),
            }
        }
        Ok(bytes.len())
    }

    pub fn has_earlier(&self) -> bool {
        !self.earlier.is_empty()
    }

    pub fn take_earlier(&mut self, key: &str) -> Option<(String, JobRun)> {
        self.earlier.get_mut(key)?.pop_front().map(|(_, sweep, row)| (sweep, row))
    }

    pub fn points_of(&self, job: &str) -> Vec<Point> {
        let mut own = Vec::from_iter(self.earlier.values().flatten().filter(|it| it.2.job == job));
        own.sort_by_key(|(number, ..)| *number);
        own.into_iter().map(|(.., row)| row.point.clone()).collect()
    }

    /// A run may have taken days, so its line is to outlast a crash of the machine.
    pub fn append(&mut self, key: String, sweep: &str, row: &JobRun) -> Result<()> {
        self.write(&Line::Run { key, sweep: sweep.into(), row: Box::new(row.into()) })?;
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
