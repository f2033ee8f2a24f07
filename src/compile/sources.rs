//! A kernel's file and its local headers, as they were when the kernel was asked for.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};

use super::job::hash;
use super::options::Options;
use super::{KernelSpec, reader};
use crate::model::Result;

/// The file that holds the `prelude`, and the one that the spec names.
pub const PRELUDE: usize = 0;
pub const MAIN: usize = 1;

pub struct Sources {
    pub files: Vec<SourceFile>,
    /// The whole of a `.cubin` or `.ptx` file, which has no `files` to prepare.
    pub image: Option<Vec<u8>>,
    pub digest: blake3::Hash,
    /// Unlike the digest, this is the same however the file's path is spelt.
    pub contents: blake3::Hash,
    /// Not if a macro makes a header's name, or `__has_include` asks for one of the system's.
    pub is_complete: bool,
    /// The folders of the files that have `#include MACRO`.
    pub computed_in: Vec<PathBuf>,
    /// For a header that was not found, the several files of the repository that it may be.
    pub ambiguous: HashMap<String, Vec<PathBuf>>,
    /// Every path that was tried, since a new file can hide one that is found later.
    pub(super) stamps: HashMap<PathBuf, Option<Stamp>>,
    pub(super) read_at: SystemTime,
}

pub struct SourceFile {
    /// As messages show it.
    pub name: String,
    pub directory: PathBuf,
    pub text: String,
    pub includes: Vec<Include>,
}

pub struct Include {
    /// Of the name with its quotes or angle brackets.
    pub range: Range<usize>,
    pub name: String,
    /// An index into `files`, or none for a system header.
    pub file: Option<usize>,
    /// Inside an `#if` other than the file's include guard.
    pub is_conditional: bool,
    /// It is the operand of `__has_include`.
    pub is_only_asked: bool,
}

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

impl Sources {
    /// Reads the files, unless none has changed since the last time.
    pub fn current(spec: &KernelSpec, options: &Options) -> Result<Arc<Self>> {
        type Known = HashMap<blake3::Hash, Arc<Sources>>;
        static KNOWN: LazyLock<Mutex<Known>> = LazyLock::new(Mutex::default);
        let Options { prelude, include, build_include, defines, .. } = options;
        // Only these parts of a define bear on what is read.
        let macros = defines
            .iter()
            .map(|(name, value)| (name, value.starts_with(['"', '<']).then_some(value)));
        let key = hash(&(&spec.origin, prelude, include, build_include, Vec::from_iter(macros)));
        let mut known = KNOWN.lock().unwrap();
        if let Some(sources) = known.get(&key).filter(|sources| sources.is_current()) {
            return Ok(sources.clone());
        }
        let sources = Arc::new(reader::read(&spec.origin, options)?);
        known.insert(key, sources.clone());
        Ok(sources)
    }

    pub fn name(&self) -> &str {
        &self.files[MAIN].name
    }

    /// The system headers that are included whatever the macros are, in order.
    pub fn certain_includes(&self) -> Vec<&str> {
        let mut seen = HashSet::from([PRELUDE, MAIN]);
        let of = |file: usize| {
            self.files[file].includes.iter().rev().filter(|each| !each.is_conditional)
        };
        let mut pending: Vec<_> = of(MAIN).chain(of(PRELUDE)).collect();
        let mut names = Vec::new();
        while let Some(include) = pending.pop() {
            match include.file {
                Some(file) if seen.insert(file) => pending.extend(of(file)),
                Some(_) => {}
                None => names.push(include.name.as_str()),
            }
        }
        names
    }

    fn is_current(&self) -> bool {
        self.stamps.iter().all(|(path, stamp)| {
            Stamp::of(path) == *stamp && stamp.is_none_or(|stamp| stamp.is_settled_at(self.read_at))
        })
    }
}
