//! One thing that a run can read, and the digest of what it holds.

use std::collections::HashMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::model::path_text;
use crate::os::python::default_interpreter;
use crate::os::stamp::Stamp;
use std::io::Read as _;

/// A larger file goes by its size and time, as a script may open it only to read its start.
const LARGEST_HASHED: u64 = 256 << 20;
const ABSENT: &str = "absent";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    File(#[serde(with = "path_text")] PathBuf),
    Variable(String),
    /// Which interpreter is the default.
    Python,
    /// A command, a pipe or a device, which cannot be asked again. This is its name in messages.
    Stream(String),
}

/// What was read is kept only as a digest, as it may be a secret.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Read {
    pub source: Source,
    pub digest: String,
}

impl Read {
    pub fn now(source: Source) -> Self {
        let digest = match &source {
            Source::File(path) => of_file(path),
            Source::Variable(name) => {
                std::env::var_os(name).map(|it| digest(it.as_encoded_bytes()))
            }
            Source::Python => {
                default_interpreter().map(|it| digest(it.as_os_str().as_encoded_bytes()))
            }
            Source::Stream(_) => None,
        };
        Self { source, digest: digest.unwrap_or(ABSENT.into()) }
    }

    /// Whether reading it again is known to give the same.
    pub fn is_current(&self) -> bool {
        !matches!(self.source, Source::Stream(_)) && *self == Self::now(self.source.clone())
    }
}

pub fn digest(bytes: &[u8]) -> String {
    short(blake3::hash(bytes))
}

pub(super) fn short(hash: blake3::Hash) -> String {
    hash.to_hex()[..16].into()
}

fn of_file(path: &Path) -> Option<String> {
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, (Stamp, String)>>> =
        LazyLock::new(Mutex::default);
    let (found, now) = (path.metadata().ok()?, SystemTime::now());
    let Some(stamp) = Stamp::of(path).filter(|_| found.is_file()) else {
        return Some("not a file".into());
    };
    let mut known = KNOWN.lock().unwrap();
    if let Some((_, digest)) = known.get(path).filter(|(known, _)| *known == stamp) {
        return Some(digest.clone());
    }
    let digest = match found.len() > LARGEST_HASHED {
        true => digest(format!("{} {:?}", found.len(), found.modified().ok()).as_bytes()),
        false => short(
            blake3::Hasher::new()
                .update_reader(File::open(path).ok()?.take(found.len()))
                .ok()?
                .finalize(),
        ),
    };
    if stamp.is_settled_at(now) {
        known.insert(path.into(), (stamp, digest.clone()));
    }
    Some(digest)
}
