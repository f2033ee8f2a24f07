//! Writing a file so that an older one is never left truncated.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use super::hidden::Hidden;
use crate::model::{Error, Result};

pub fn unwritable(path: &Path, cause: io::Error) -> Error {
    Error::io(format!("write {}", path.display()), cause)
}

/// A pipe or a device, such as /dev/null, which is written as it is and never replaced.
pub fn is_special(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// Fails now if `replace` would fail later for want of a folder or of permission.
pub fn check_writable(path: &Path) -> Result<()> {
    if is_special(path) {
        Ok(())
    } else {
        beside(path).map(drop).map_err(|cause| unwritable(path, cause))
    }
}

/// Makes the folders, has `write` fill a file beside `path`, and renames that to `path`.
pub fn replace(path: &Path, write: impl FnOnce(&mut BufWriter<&File>) -> Result<()>) -> Result<()> {
    let failed = |cause| unwritable(path, cause);
    let fill = |file: &File| {
        let mut writer = BufWriter::new(file);
        write(&mut writer)?;
        writer.flush().map_err(failed)
    };
    if is_special(path) {
        return fill(&File::create(path).map_err(failed)?);
    }
    let (target, next) = beside(path).map_err(failed)?;
    fill(&next.file)?;
    fs::rename(&next.path, target).map_err(failed)
}

/// The file that `path` leads to, through any links.
pub fn target(path: &Path) -> PathBuf {
    path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}

/// The `target`, and a new file in its folder.
fn beside(path: &Path) -> io::Result<(PathBuf, Hidden)> {
    let target = target(path);
    let folder =
        target.parent().filter(|_| !target.is_dir() && !path.to_string_lossy().ends_with('/'));
    let folder = folder.ok_or(io::ErrorKind::IsADirectory)?;
    fs::create_dir_all(folder)?;
    let mode = fs::metadata(&target).map_or(0o666, |old| old.mode());
    let create = |path: &Path| File::options().write(true).create_new(true).mode(mode).open(path);
    let next = Hidden::beside(&target, create)?;
    Ok((target, next))
}
