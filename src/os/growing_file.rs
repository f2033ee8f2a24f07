//! A file that is added to many times, and is whole at every moment.
//!
//! An addition in place could be torn by a kill, and a fresh copy each time would take quadratic
//! time. So two files take turns: the hidden one catches up, gets the addition, and is renamed over
//! the other, which is hidden in its turn.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::hidden::Hidden;
use super::{FileStamp, output_file};

/// A shorter file is copied in no time, and needs no spare.
const LONG: u64 = 256 << 10;

pub struct GrowingFile {
    path: PathBuf,
    stamp: FileStamp,
    /// Empty, or an earlier version.
    spare: Option<Hidden>,
}

impl GrowingFile {
    /// `path` has just been written.
    pub fn at(path: &Path) -> Self {
        Self { path: path.into(), stamp: FileStamp::of(path), spare: None }
    }

    /// A script may move, remove or edit its results between two runs.
    pub fn is_untouched(&self) -> bool {
        self.stamp.is_current()
    }

    /// Overwrites, in place, the start of what follows the first `key` that begins a line. A file
    /// that is no longer ours alone is left as it is.
    pub fn set(&mut self, key: &str, value: &str) -> io::Result<()> {
        if !self.is_untouched() || self.path.metadata()?.nlink() > 1 {
            return Ok(());
        }
        let (file, mut offset) = (File::options().read(true).write(true).open(&self.path)?, 0);
        for line in BufReader::new(&file).split(b'\n') {
            let line = line?;
            if let Some(rest) = line.trim_ascii_start().strip_prefix(key.as_bytes()) {
                file.write_all_at(value.as_bytes(), (offset + line.len() - rest.len()) as u64)?;
                break;
            }
            offset += line.len() + 1;
        }
        self.stamp = FileStamp::of(&self.path);
        Ok(())
    }

    /// Puts what `write` gives before `end`, which the file must end with.
    pub fn add(
        &mut self,
        end: &str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        let target = output_file::target(&self.path);
        let mut current = File::open(&target)?;
        let found = current.metadata()?;
        let create = |path: &Path| File::create_new(path);
        let spare = self.spare.take().map_or_else(|| Hidden::beside(&target, create), Ok)?;
        let mut next = File::options().write(true).open(&spare.path)?;
        next.set_permissions(found.permissions())?;

        let before_end = |length: u64| length.saturating_sub(end.len() as u64);
        let shared = before_end(next.metadata()?.len());
        next.seek(SeekFrom::Start(shared))?;
        current.seek(SeekFrom::Start(shared))?;
        io::copy(&mut current.take(before_end(found.len()).saturating_sub(shared)), &mut next)?;
        let mut out = BufWriter::new(next);
        write(&mut out)?;
        out.write_all(end.as_bytes())?;
        out.flush()?;

        // A file with a second name is somebody's copy. With no hard links, each turn copies all.
        if found.len() >= LONG && found.nlink() == 1 {
            let link = |path: &Path| {
                let file = File::options().append(true).open(&target)?;
                file.try_lock()?;
                fs::hard_link(&target, path).map(|()| file)
            };
            self.spare = Hidden::beside(&target, link).ok();
        }
        fs::rename(&spare.path, &target)?;
        self.stamp = FileStamp::of(&self.path);
        Ok(())
    }
}
