//! Telling cheaply whether a file may have changed.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

/// What changes when a file does.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(path: &Path) -> Option<Self> {
        let meta = fs::metadata(path).ok().filter(|meta| !meta.is_dir())?;
        let changed = (meta.ctime(), meta.ctime_nsec());
        Some(Self { inode: meta.ino(), size: meta.size(), changed })
    }

    /// A file's clock is coarse, so a second edit soon after the first can leave the same stamp.
    pub fn is_settled_at(&self, time: SystemTime) -> bool {
        let now = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let tick = if self.changed.1 == 0 { 2.0 } else { 0.02 };
        now - (self.changed.0 as f64 + self.changed.1 as f64 * 1e-9) > tick
    }
}
