//! The results of a script's earlier runs, for when an output file has to be written afresh.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::rc::Rc;

use crate::results::BenchmarkResult;

#[derive(Default)]
pub struct Archive {
    runs: Vec<Run>,
    /// It has no name, so it goes with the process.
    file: Option<File>,
}

enum Run {
    InMemory(Vec<Rc<BenchmarkResult>>),
    InFile(Range<u64>),
}

impl Archive {
    /// Returns the run's number.
    pub fn add(&mut self, results: &[Rc<BenchmarkResult>]) -> usize {
        self.runs.push(Run::InMemory(results.into()));
        self.runs.len() - 1
    }

    /// Moves the latest run out of memory, to a file in `folder`. After a failure it stays.
    pub fn store_latest(&mut self, folder: &Path) -> io::Result<()> {
        let Some(run) = self.runs.last_mut() else { return Ok(()) };
        let Run::InMemory(results) = run else { return Ok(()) };
        if results.iter().any(|result| result.before.is_some()) {
            // No format holds the other side of a comparison.
            return Ok(());
        }
        let mut file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(folder)?),
        };
        let start = file.seek(SeekFrom::End(0))?;
        let mut out = BufWriter::new(file);
        serde_json::to_writer(&mut out, results)?;
        out.flush()?;
        *run = Run::InFile(start..file.stream_position()?);
        Ok(())
    }

    pub fn results(&self, run: usize) -> io::Result<Vec<Rc<BenchmarkResult>>> {
        match &self.runs[run] {
            Run::InMemory(results) => Ok(results.clone()),
            Run::InFile(bytes) => {
                let mut file = self.file.as_ref().ok_or(io::ErrorKind::NotFound)?;
                file.seek(SeekFrom::Start(bytes.start))?;
                Ok(serde_json::from_reader(BufReader::new(file.take(bytes.end - bytes.start)))?)
            }
        }
    }
}
