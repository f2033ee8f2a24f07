//! A kernel's file and its local headers, as they were when the kernel was asked for.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use super::options::Options;
use super::prepare::lexer::{self, Token};
use super::{KernelSpec, Origin};
use crate::model::{Error, Result};

const LARGEST_FILE: u64 = 64 << 20;
/// The file that holds the `prelude`, and the one that the spec names.
pub const PRELUDE: usize = 0;
pub const MAIN: usize = 1;

pub struct Sources {
    pub files: Vec<SourceFile>,
    /// The whole of a `.cubin` or `.ptx` file, which has no `files` to prepare.
    pub image: Option<Vec<u8>>,
    pub digest: blake3::Hash,
    /// Every path that was tried, since a new file can hide one that is found later.
    stamps: HashMap<PathBuf, Option<Stamp>>,
    read_at: SystemTime,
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
}

/// What changes when a file does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
    fn is_settled_at(&self, time: SystemTime) -> bool {
        let now = time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        let tick = if self.changed.1 == 0 { 2.0 } else { 0.02 };
        now - (self.changed.0 as f64 + self.changed.1 as f64 * 1e-9) > tick
    }
}

impl Sources {
    /// Reads the files, unless none has changed since the last time.
    pub fn current(spec: &KernelSpec, options: &Options) -> Result<Arc<Self>> {
        type Key = (Origin, String, Vec<PathBuf>, Vec<String>);
        static KNOWN: LazyLock<Mutex<HashMap<Key, Arc<Sources>>>> = LazyLock::new(Mutex::default);
        let header_names = options.defines.values().filter(|value| value.starts_with(['"', '<']));
        let key = (
            spec.origin.clone(),
            options.prelude.clone(),
            options.include.clone(),
            header_names.cloned().collect(),
        );
        let mut known = KNOWN.lock().unwrap();
        if let Some(sources) = known.get(&key).filter(|sources| sources.is_current()) {
            return Ok(sources.clone());
        }
        let sources = Arc::new(Self::read(&key.0, &key.1, &key.2, key.3.clone())?);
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

    fn read(
        origin: &Origin,
        prelude: &str,
        include: &[PathBuf],
        named: Vec<String>,
    ) -> Result<Self> {
        let read_at = SystemTime::now();
        let mut reader = Reader { include, named_by_macros: named, ..Reader::default() };
        let mut image = None;
        let main = match origin {
            Origin::Text { source, directory } => source_file("<source>", directory, source),
            Origin::File(path) if path.extension().is_some_and(|e| e == "ptx" || e == "cubin") => {
                image = Some(reader.bytes(path)?);
                source_file(&path.to_string_lossy(), Path::new(""), "")
            }
            Origin::File(path) => {
                reader.indices.extend(fs::canonicalize(path).ok().map(|path| (path, MAIN)));
                reader.file(path)?
            }
        };
        reader.files = vec![source_file("<prelude>", &main.directory, prelude), main];
        reader.follow_includes()?;
        let mut hasher = blake3::Hasher::new();
        for file in &reader.files {
            let links: Vec<_> = file.includes.iter().map(|include| include.file).collect();
            let _ = postcard::to_io(&(&file.name, &file.text, links), &mut hasher);
        }
        hasher.update(image.as_deref().unwrap_or_default());
        let Reader { files, stamps, .. } = reader;
        Ok(Self { files, image, digest: hasher.finalize(), stamps, read_at })
    }
}

fn source_file(name: &str, directory: &Path, text: &str) -> SourceFile {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    SourceFile { name: name.into(), directory: directory.into(), text, includes: Vec::new() }
}

#[derive(Default)]
struct Reader<'a> {
    include: &'a [PathBuf],
    files: Vec<SourceFile>,
    /// By canonical path, so that `#pragma once` holds however a header is reached.
    indices: HashMap<PathBuf, usize>,
    stamps: HashMap<PathBuf, Option<Stamp>>,
    /// What `#include MACRO` may mean: each macro that is a name in quotes or angle brackets.
    named_by_macros: Vec<String>,
    /// The files that have such a line.
    computed_in: Vec<usize>,
}

impl Reader<'_> {
    fn bytes(&mut self, path: &Path) -> Result<Vec<u8>> {
        self.stamps.insert(path.into(), Stamp::of(path));
        let mut bytes = Vec::new();
        let read =
            fs::File::open(path).and_then(|f| f.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        let error = match read {
            Ok(size) if size as u64 <= LARGEST_FILE => return Ok(bytes),
            Ok(_) => error!(Io, "{} is larger than {} MiB", path.display(), LARGEST_FILE >> 20),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                error!(NotFound, "cannot read {}: no such file", path.display())
            }
            Err(cause) => Error::io(format!("read {}", path.display()), cause),
        };
        Err(error.bad_input())
    }

    fn file(&mut self, path: &Path) -> Result<SourceFile> {
        let bytes = self.bytes(path)?;
        if bytes.contains(&0) {
            let advice = "save it as UTF-8, or name a compiled file .cubin";
            return Err(error!(Io, "{} is not C++ text; {advice}", path.display()).bad_input());
        }
        let directory = path.parent().unwrap_or(Path::new(""));
        Ok(source_file(&path.to_string_lossy(), directory, &String::from_utf8_lossy(&bytes)))
    }

    fn follow_includes(&mut self) -> Result<()> {
        let mut next = 0;
        while next < self.files.len() {
            while next < self.files.len() {
                self.files[next].includes = self.includes_of(next)?;
                next += 1;
            }
            // These are compiled as they are on disk, but an edit to one must still be noticed.
            for file in self.computed_in.clone() {
                for name in self.named_by_macros.clone() {
                    // A macro may as well name a data file, which is no reason to fail.
                    let _ = self.resolve(file, &name);
                }
            }
        }
        Ok(())
    }

    fn includes_of(&mut self, file: usize) -> Result<Vec<Include>> {
        let text = self.files[file].text.clone();
        let mut includes = Vec::new();
        let tokens = lexer::tokens(&text);
        let mut depth = if has_include_guard(&tokens) { -1 } else { 0 };
        for (directive, operands) in tokens.iter().filter_map(Token::directive) {
            depth += i64::from(directive.starts_with("if")) - i64::from(directive == "endif");
            match (directive, header_name(&operands)) {
                ("include", Some(range)) => {
                    let spelled = &text[range.clone()];
                    let name = spelled[1..spelled.len() - 1].into();
                    let file = self.resolve(file, spelled)?;
                    includes.push(Include { range, name, file, is_conditional: depth > 0 });
                }
                ("include", None) if !self.computed_in.contains(&file) => {
                    self.computed_in.push(file)
                }
                ("define", _) => {
                    let range = operands.get(1..).and_then(header_name);
                    self.named_by_macros.extend(range.map(|range| text[range].to_owned()));
                }
                _ => {}
            }
        }
        Ok(includes)
    }

    /// Finds and reads the header that `spelled`, with its quotes or angle brackets, names.
    fn resolve(&mut self, from: usize, spelled: &str) -> Result<Option<usize>> {
        let name = spelled.trim_matches(['"', '<', '>']);
        let beside = spelled.starts_with('"').then(|| self.files[from].directory.clone());
        for directory in beside.iter().chain(self.include) {
            let path = directory.join(name);
            if self.stamps.entry(path.clone()).or_insert_with(|| Stamp::of(&path)).is_none() {
                continue;
            }
            let canonical = fs::canonicalize(&path).unwrap_or_else(|_| path.clone());
            if !self.indices.contains_key(&canonical) {
                let file = self.file(&path)?;
                self.indices.insert(canonical.clone(), self.files.len());
                self.files.push(file);
            }
            return Ok(Some(self.indices[&canonical]));
        }
        Ok(None)
    }
}

fn has_include_guard(tokens: &[Token<'_>]) -> bool {
    let subject = |token: &Token<'_>, wanted| {
        let (_, operands) = token.directive().filter(|(name, _)| *name == wanted)?;
        Some(operands.first()?.text.to_owned())
    };
    let [first, second, .., last] = tokens else { return false };
    subject(first, "ifndef").is_some_and(|guard| Some(guard) == subject(second, "define"))
        && last.directive().is_some_and(|(name, _)| name == "endif")
}

fn header_name(operands: &[Token<'_>]) -> Option<Range<usize>> {
    let first = operands.first()?;
    if first.text == "<" {
        return Some(first.start..operands.iter().find(|token| token.text == ">")?.end());
    }
    let is_quoted =
        first.text.len() > 1 && first.text.starts_with('"') && first.text.ends_with('"');
    is_quoted.then(|| first.start..first.end())
}
