//! Telling whether a file has changed.

use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::path::PathBuf;

use serde::Deserialize;
use serde::Serialize;

use crate::model::path_text;

/// Enough to tell that a data file has changed, without reading it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileStamp {
    #[serde(with = "path_text")]
    pub path: PathBuf,
    size_and_time: Option<(u64, i64, i64)>,
}

impl FileStamp {
    pub fn of(path: &Path) -> Self {
        let found = path.metadata().ok();
        Self {
            path: path.into(),
            size_and_time: found.map(|file| (file.len(), file.mtime(), file.mtime_nsec())),
        }
    }

    pub fn is_current(&self) -> bool {
        *self == Self::of(&self.path)
    }
}
