//! The headers that a compiler found by itself, in its own or the system's folders.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::SystemTime;

use regex::bytes::Regex;
use serde::{Deserialize, Serialize};

use super::{cache, identity};
use crate::os::Stamp;

/// The headers that a compiler read, or `None` if they are not known.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Dependencies(Option<Vec<Dependency>>);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Dependency {
    path: OsString,
    stamp: Stamp,
    content: [u8; 32],
}

/// What is known of a header. Most kernels of a run read the same ones.
struct Header {
    dependency: Dependency,
    /// The names that the header may include, each with its opening quote or bracket.
    includes: Vec<Vec<u8>>,
    asks_for_others: bool,
}

impl Header {
    fn read(path: &Path) -> Option<Arc<Self>> {
        static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Arc<Header>>>> =
            LazyLock::new(Mutex::default);
        static INCLUDE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r#"(?-u)^(?:_next)?[ \t]*([<"][^>"\n]+)"#).unwrap());
        let (stamp, now) = (Stamp::of(path)?, SystemTime::now());
        let known = KNOWN.lock().unwrap().get(path).cloned();
        if let Some(known) = known.filter(|known| known.dependency.stamp == stamp) {
            return Some(known);
        }
        let text = std::fs::read(path).ok()?;
        let operands = memchr::memmem::find_iter(&text, "include").map(|at| &text[at + 7..]);
        let includes = operands.filter_map(|rest| Some(INCLUDE.captures(rest)?[1].to_vec()));
        let asks_for_others = memchr::memmem::find(&text, b"__has_include").is_some();
        let content = *blake3::hash(&text).as_bytes();
        let dependency = Dependency { path: path.into(), stamp, content };
        let header = Arc::new(Self { dependency, includes: includes.collect(), asks_for_others });
        if stamp.is_settled_at(now) && !cache::holds(path) {
            KNOWN.lock().unwrap().insert(path.into(), header.clone());
        }
        Some(header)
    }
}

impl Dependencies {
    pub fn none() -> Self {
        Self(Some(Vec::new()))
    }

    /// Reads the make rule that `-MD` wrote to `file`, in a compilation that started at `began`.
    pub fn of_rule(file: &Path, began: SystemTime) -> Self {
        let Ok(rule) = std::fs::read(file) else { return Self(None) };
        Self::of(prerequisites(&rule), file, began)
    }

    /// NVRTC does not say what it read, so this takes all that `source` can reach in `folders`,
    /// whatever the conditions around each `#include`.
    pub fn of_scan(source: &Path, folders: &[PathBuf], began: SystemTime) -> Self {
        let (mut found, mut pending) = (BTreeSet::new(), vec![source.to_owned()]);
        let mut searched = BTreeSet::new();
        while let Some(file) = pending.pop() {
            for include in Header::read(&file).iter().flat_map(|header| &header.includes) {
                let name = PathBuf::from(OsString::from_vec(include[1..].to_vec()));
                let beside = (include[0] == b'"').then(|| file.with_file_name(&name));
                let beside = beside.filter(|path| path.is_file());
                let search = || folders.iter().map(|it| it.join(&name)).find(|it| it.is_file());
                let path = beside.or_else(|| searched.insert(name.clone()).then(search)?);
                // Headers that include each other through `..` would get ever longer paths.
                let path = path.and_then(|it| {
                    if name.starts_with("..") { it.canonicalize().ok() } else { Some(it) }
                });
                pending.extend(path.filter(|path| found.insert(path.clone())));
            }
        }
        Self::of(found, source, began)
    }

    /// Records `paths`, less moonwarp's own files: those in the cache and those beside `own`.
    fn of(paths: impl IntoIterator<Item = PathBuf>, own: &Path, began: SystemTime) -> Self {
        let paths: BTreeSet<_> = paths
            .into_iter()
            .filter(|path| path.parent() != own.parent() && !cache::holds(path))
            .collect();
        let added = identity::added_folders();
        let read = |path: &PathBuf| {
            let path = std::path::absolute(path).ok()?;
            let header = Header::read(&path)?;
            // No compiler lists what it did not find, and in these folders that may well appear.
            let is_open = header.asks_for_others && added.iter().any(|it| path.starts_with(it));
            // The compiler may have read a fresh header before its last change, or after.
            let is_known = !is_open && header.dependency.stamp.is_settled_at(began);
            is_known.then(|| header.dependency.clone())
        };
        Self(paths.iter().map(read).collect())
    }

    /// A hash of the files' contents, if they are known.
    pub fn digest(&self) -> Option<blake3::Hash> {
        let contents = self.0.as_ref()?.iter().flat_map(|each| each.content);
        Some(blake3::hash(&Vec::from_iter(contents)))
    }

    /// Machines that share a cache have the same headers under other stamps.
    pub fn are_current(&self) -> bool {
        let is_current = |each: &Dependency| {
            let path = Path::new(&each.path);
            Stamp::of(path) == Some(each.stamp)
                || Header::read(path).is_some_and(|now| now.dependency.content == each.content)
        };
        self.0.as_ref().is_some_and(|all| all.iter().all(is_current))
    }
}

/// The files after the colon, with make's escapes undone.
fn prerequisites(rule: &[u8]) -> Vec<PathBuf> {
    let (mut words, mut word, mut rest) = (Vec::new(), Vec::new(), rule);
    loop {
        rest = match rest {
            [b'\\', byte @ (b' ' | b'#'), after @ ..] | [b'$', byte @ b'$', after @ ..] => {
                word.push(*byte);
                after
            }
            [b'\\', b'\n', after @ ..] | [b' ' | b'\t' | b'\n', after @ ..] => {
                words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
                after
            }
            [byte, after @ ..] => {
                word.push(*byte);
                after
            }
            [] => break,
        };
    }
    let files = words.into_iter().chain([word]).skip_while(|word| !word.ends_with(b":")).skip(1);
    files.filter(|word| !word.is_empty()).map(|word| OsString::from_vec(word).into()).collect()
}
