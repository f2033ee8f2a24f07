//! A kernel's file and its local headers, as they were when the kernel was asked for.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;
use std::time::SystemTime;

use crate::os::Stamp;

/// The file that holds the `prelude`, and the one that the spec names.
pub const PRELUDE: usize = 0;
pub const MAIN: usize = 1;

pub struct Sources {
    pub files: Vec<SourceFile>,
    /// The whole of a `.cubin` or `.ptx` file, which has no `files` to prepare.
    pub image: Option<Vec<u8>>,
    pub digest: blake3::Hash,
    /// A hash of the files that, unlike `digest`, is the same however their path is spelt.
    pub contents: blake3::Hash,
    /// False if a macro makes a header's name, or `__has_include` asks for one of the system's.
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
    /// The file's name as messages show it.
    pub name: String,
    pub directory: PathBuf,
    pub text: String,
    pub includes: Vec<Include>,
}

pub struct Include {
    /// The place of the name, with its quotes or angle brackets.
    pub range: Range<usize>,
    pub name: String,
    /// An index into `files`, or none for a system header.
    pub file: Option<usize>,
    /// The line is inside an `#if` other than the file's include guard.
    pub is_conditional: bool,
    /// The name is the operand of `__has_include`.
    pub is_only_asked: bool,
}

impl Sources {
    pub fn name(&self) -> &str {
        &self.files[MAIN].name
    }

    pub fn texts(&self) -> Vec<&str> {
        self.files.iter().map(|file| file.text.as_str()).collect()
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
}
