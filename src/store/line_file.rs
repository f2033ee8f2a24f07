//! The file under a journal: JSON lines, each written at once, by one run at a time.

use std::fs::{File, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::model::{Error, Result};
use crate::os::output_file::unwritable;

const PRIVATE: u32 = 0o600;
const FINISHED: &[u8] = b"\"finished\"\n";
/// A journal's heading is shorter than this, and the line of a measurement or a run is longer.
const HEADING_BYTES: u64 = 96;

pub struct LineFile {
    path: PathBuf,
    file: File,
    /// Of the whole lines.
    length: u64,
}

impl LineFile {
    /// An empty file. An unfinished one that is there is kept under another name.
    pub fn create(path: &Path) -> Result<Self> {
        let failed = |cause| unwritable(path, cause);
        let mut file = open_locked(path)?;
        if !is_empty_or_finished(&file).map_err(failed)? {
            let names = (1..).map(|number| path.with_added_extension(format!("{number}.old")));
            let kept = names.into_iter().find(|name| !name.exists()).unwrap_or_default();
            std::fs::rename(path, &kept).map_err(failed)?;
            notice!(
                "the journal of an unfinished run is now {}; to go on from it, rename it back and \
                 add --resume",
                kept.display()
            );
            file = open_locked(path)?;
        }
        Self::cut(path, file, 0)
    }

    /// Gives `read` each whole line with its number. What follows them was torn by a kill.
    pub fn resume(path: &Path, mut read: impl FnMut(usize, &[u8]) -> Result<()>) -> Result<Self> {
        let file = open_locked(path)?;
        let (mut reader, mut line, mut length) = (BufReader::new(&file), Vec::new(), 0);
        for number in 1.. {
            line.clear();
            reader
                .read_until(b'\n', &mut line)
                .map_err(|cause| Error::io(format!("read {}", path.display()), cause))?;
            if !line.ends_with(b"\n") {
                break;
            }
            length += line.len() as u64;
            read(number, &line)?;
        }
        Self::cut(path, file, length)
    }

    fn cut(path: &Path, file: File, length: u64) -> Result<Self> {
        // A journal holds all that the result does, and its owner may make that private at any time.
        _ = file.set_permissions(Permissions::from_mode(PRIVATE));
        file.set_len(length).map_err(|cause| unwritable(path, cause))?;
        Ok(Self { path: path.into(), file, length })
    }

    pub fn is_empty(&self) -> bool {
        self.length == 0
    }

    pub fn write(&mut self, line: &impl Serialize) -> Result<()> {
        let failed = |cause| unwritable(&self.path, cause);
        let mut text = serde_json::to_vec(line).map_err(io::Error::from).map_err(failed)?;
        text.push(b'\n');
        // What a full disk has taken of a line would spoil the next one.
        self.file
            .write_all(&text)
            .inspect_err(|_| _ = self.file.set_len(self.length))
            .map_err(failed)?;
        self.length += text.len() as u64;
        Ok(())
    }

    pub fn sync(&self) -> Result<()> {
        self.file.sync_data().map_err(|cause| unwritable(&self.path, cause))
    }
}

fn open_locked(path: &Path) -> Result<File> {
    let file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .mode(PRIVATE)
        .open(path)
        .map_err(|cause| unwritable(path, cause))?;
    // Some network file systems have no locks, which is no reason not to measure.
    if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
        return Err(error!(
            Io,
            "another run is writing {}; give this one its own output file",
            path.display()
        )
        .bad_input());
    }
    Ok(file)
}

fn is_empty_or_finished(file: &File) -> io::Result<bool> {
    let Some(start) = file.metadata()?.len().checked_sub(HEADING_BYTES) else { return Ok(true) };
    let mut end = [0; HEADING_BYTES as usize];
    file.read_exact_at(&mut end, start)?;
    Ok(end.ends_with(FINISHED))
}
