//! How the followers of `--spread` tell each other what they have measured: a file of lines each.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::model::sharing::Shard;
use crate::model::{Error, Result};
use crate::os::{interrupt, output_file};
use crate::sweep::peers::Peers;

const POLL: Duration = Duration::from_millis(1);

/// The file of a shard's lines, and an empty one that the leader makes when that shard has ended.
pub fn paths(folder: &Path, index: usize) -> [PathBuf; 2] {
    ["trials", "ended"].map(|ending| folder.join(format!("{index}.{ending}")))
}

pub struct Exchange {
    folder: PathBuf,
    shard: Shard,
    /// Each shard's file, once it is there.
    readers: Vec<Option<BufReader<File>>>,
}

impl Exchange {
    pub fn new(folder: &Path, shard: Shard) -> Self {
        Self { folder: folder.into(), shard, readers: (0..shard.count).map(|_| None).collect() }
    }

    fn next_line(&mut self, index: usize) -> Result<String> {
        let ([lines, ended], mut line) = (paths(&self.folder, index), Vec::new());
        let reader = &mut self.readers[index];
        loop {
            let has_ended = ended.exists();
            *reader = reader.take().or_else(|| File::open(&lines).ok().map(BufReader::new));
            let read = reader.as_mut().map(|reader| reader.read_until(b'\n', &mut line));
            read.transpose()
                .map_err(|cause| Error::io(format!("read {}", lines.display()), cause))?;
            if line.ends_with(b"\n") {
                return Ok(String::from_utf8_lossy(&line).into());
            } else if has_ended {
                interrupt::check()?;
                bail!(Io, "the search cannot go on, as shard {index} has ended");
            }
            interrupt::sleep(POLL)?;
        }
    }
}

impl Peers for Exchange {
    fn own(&self) -> Shard {
        self.shard
    }

    fn exchange(&mut self, line: String) -> Result<Vec<String>> {
        let [path, _] = paths(&self.folder, self.shard.index);
        let file = File::options().append(true).create(true).open(&path);
        let written = file.and_then(|mut file| file.write_all((line + "\n").as_bytes()));
        written.map_err(|cause| output_file::unwritable(&path, cause))?;
        (0..self.shard.count).map(|index| self.next_line(index)).collect()
    }
}
