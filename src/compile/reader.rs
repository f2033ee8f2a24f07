//! Reading a kernel's file, and finding and reading its local headers.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::SystemTime;

use super::digest::hash;
use super::options::{self, Options};
use super::prepare::lexer::{self, Token};
use super::project::{self, Repository};
use super::sources::{Include, MAIN, SourceFile, Sources};
use super::{KernelSpec, Origin, identity, shim_headers};
use crate::model::{Error, Result};
use crate::os::Stamp;
use crate::os::reads;

const LARGEST_FILE: u64 = 64 << 20;

fn read(origin: &Origin, options: &Options) -> Result<Sources> {
    let read_at = SystemTime::now();
    let (include, build_include) = (&options.include[..], &options.build_include[..]);
    let mut reader = Reader { include, build_include, ..Reader::default() };
    for (name, value) in &options.defines {
        reader.note_macro(name, value.starts_with(['"', '<']).then_some(value.as_str()));
    }
    let mut image = None;
    let main = match origin {
        Origin::Text { source, directory } => source_file("<source>", directory, source),
        Origin::File(path) if options::is_compiled(path) => {
            image = Some(reader.bytes(path)?);
            source_file(&path.to_string_lossy(), Path::new(""), "")
        }
        Origin::File(path) => {
            reader.indices.extend(fs::canonicalize(path).ok().map(|path| (path, MAIN)));
            reader.file(path)?
        }
    };
    reader.files = vec![source_file("<prelude>", &main.directory, &options.prelude), main];
    reader.follow_includes()?;
    let mut hasher = blake3::Hasher::new();
    for file in &reader.files {
        let links: Vec<_> = file.includes.iter().map(|include| include.file).collect();
        let _ = postcard::to_io(&(&file.text, links), &mut hasher);
    }
    hasher.update(image.as_deref().unwrap_or_default());
    let place = match origin {
        Origin::File(path) | Origin::Text { directory: path, .. } => path.canonicalize().ok(),
    };
    let contents = hash(&(hasher.finalize(), place));
    let names = Vec::from_iter(reader.files.iter().map(|file| &file.name));
    let digest = hash(&(hasher.finalize(), names));
    for (folder, names) in &reader.taken {
        let (file, names) = (&reader.files[MAIN].name, names.join(", "));
        let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
        project::say_once(format!("{file} gets {names} from {}", folder.display()));
    }
    let computed_in = reader.computed.iter().map(|(file, _)| reader.files[*file].directory.clone());
    Ok(Sources {
        image,
        digest,
        contents,
        is_complete: !reader.asks_the_system
            && reader.computed.iter().all(|it| reader.names(&it.1).is_some()),
        computed_in: computed_in.collect(),
        ambiguous: reader.ambiguous,
        stamps: reader.stamps,
        files: reader.files,
        read_at,
    })
}

fn source_file(name: &str, directory: &Path, text: &str) -> SourceFile {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
    SourceFile { name: name.into(), directory: directory.into(), text, includes: Vec::new() }
}

#[derive(Default)]
struct Reader<'a> {
    include: &'a [PathBuf],
    build_include: &'a [PathBuf],
    files: Vec<SourceFile>,
    /// Each file's index by canonical path, so that `#pragma once` holds however it is reached.
    indices: HashMap<PathBuf, usize>,
    stamps: HashMap<PathBuf, Option<Stamp>>,
    /// Each macro's definitions, if all of them are names in quotes or angle brackets.
    macros: HashMap<String, Option<Vec<String>>>,
    /// Each `#include MACRO`, as its file and its operand.
    computed: Vec<(usize, String)>,
    asks_the_system: bool,
    repository: OnceCell<Repository>,
    /// The headers that were found in the repository, by their folders.
    taken: BTreeMap<PathBuf, Vec<String>>,
    ambiguous: HashMap<String, Vec<PathBuf>>,
}

impl Reader<'_> {
    fn bytes(&mut self, path: &Path) -> Result<Vec<u8>> {
        self.stamps.insert(path.into(), Stamp::of(path));
        let mut bytes = Vec::new();
        let read =
            fs::File::open(path).and_then(|f| f.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        let error = match read {
            Ok(size) if size as u64 <= LARGEST_FILE => {
                reads::note_compiled(path, &bytes);
                return Ok(bytes);
            }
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
            // Headers that a macro names are not prepared, but an edit to one must be noticed.
            for (file, operand) in self.computed.clone() {
                for name in self.names(&operand).cloned().unwrap_or_default() {
                    self.resolve(file, &name, false)?;
                }
            }
        }
        Ok(())
    }

    fn note_macro(&mut self, name: &str, header: Option<&str>) {
        let known = self.macros.entry(name.into()).or_insert(Some(Vec::new()));
        match known.as_mut().zip(header) {
            Some((headers, header)) => headers.push(header.into()),
            None => *known = None,
        }
    }

    /// What `#include` may mean by `operand`, if that can be told.
    fn names(&self, operand: &str) -> Option<&Vec<String>> {
        self.macros.get(operand)?.as_ref()
    }

    fn includes_of(&mut self, file: usize) -> Result<Vec<Include>> {
        let text = self.files[file].text.clone();
        let mut includes = Vec::new();
        let tokens = lexer::tokens(&text);
        let mut depth = if has_include_guard(&tokens) { -1 } else { 0 };
        for (directive, operands) in tokens.iter().filter_map(Token::directive) {
            depth += i64::from(directive.starts_with("if")) - i64::from(directive == "endif");
            let mut add = |reader: &mut Self, range: Range<usize>, is_only_asked: bool| {
                let spelled = &text[range.clone()];
                let name = spelled[1..spelled.len() - 1].into();
                let file = reader.resolve(file, spelled, !is_only_asked)?;
                let may_be_elsewhere =
                    || spelled.starts_with('<') || !identity::added_folders().is_empty();
                reader.asks_the_system |= is_only_asked && file.is_none() && may_be_elsewhere();
                let is_conditional = depth > 0 || is_only_asked;
                includes.push(Include { range, name, file, is_conditional, is_only_asked });
                Ok::<_, Error>(())
            };
            match (directive, header_name(&operands), &operands[..]) {
                ("include", Some(range), _) => add(self, range, false)?,
                ("include" | "include_next", ..) => {
                    self.computed.push((file, lexer::spell(&operands)))
                }
                ("define", _, [name, value @ ..]) => {
                    self.note_macro(name.text, header_name(value).map(|range| &text[range]));
                }
                _ => {}
            }
            for at in 0..operands.len() {
                let [asks, Token { text: "(", .. }, asked @ ..] = &operands[at..] else { continue };
                match header_name(asked).filter(|_| directive != "define") {
                    _ if !asks.text.starts_with("__has_include") => {}
                    Some(range) => add(self, range, true)?,
                    // Files define `__has_include` for compilers that lack it.
                    None => self.asks_the_system |= directive != "define" || at > 0,
                }
            }
        }
        Ok(includes)
    }

    /// Finds and reads the header that `spelled`, with its quotes or angle brackets, names.
    fn resolve(&mut self, from: usize, spelled: &str, may_search: bool) -> Result<Option<usize>> {
        let name = spelled.trim_matches(['"', '<', '>']);
        let beside = spelled.starts_with('"').then(|| self.files[from].directory.clone());
        let is_local = !shim_headers::is_system_header(name);
        let of_build = self
            .build_include
            .iter()
            .filter(|_| is_local || beside.is_some() && !name.contains('/'));
        let mut paths = beside.iter().chain(self.include).chain(of_build).map(|it| it.join(name));
        let mut found = paths.find(|path| {
            self.stamps.entry(path.clone()).or_insert_with(|| Stamp::of(path)).is_some()
        });
        if found.is_none() && may_search && is_local && !is_installed(name, beside.is_none()) {
            found = self.search_repository(name);
        }
        let Some(path) = found else { return Ok(None) };
        let canonical = fs::canonicalize(&path).unwrap_or_else(|_| path.clone());
        if !self.indices.contains_key(&canonical) {
            let file = self.file(&path)?;
            self.indices.insert(canonical.clone(), self.files.len());
            self.files.push(file);
        }
        Ok(Some(self.indices[&canonical]))
    }

    fn search_repository(&mut self, name: &str) -> Option<PathBuf> {
        let folder = &self.files[MAIN].directory;
        let found = self.repository.get_or_init(|| Repository::around(folder)).find(name);
        let found = Vec::from_iter(found.iter().map(|path| project::shown(path)));
        let [only] = &found[..] else {
            self.ambiguous.extend((!found.is_empty()).then(|| (name.into(), found)));
            return None;
        };
        if !self.indices.contains_key(&only.canonicalize().ok()?) {
            let file_name = only.file_name()?.to_string_lossy().into();
            self.taken.entry(only.parent()?.into()).or_default().push(file_name);
        }
        Some(only.clone())
    }
}

/// Whether the compiler has a header of this name. A project's own, in quotes, may be called
/// `error.h` or `search.h` like one of the system's.
fn is_installed(name: &str, in_brackets: bool) -> bool {
    let system = ["/usr/include", "/usr/local/include"].map(PathBuf::from);
    let mut folders =
        identity::added_folders().into_iter().chain(system.into_iter().filter(|_| in_brackets));
    folders.any(|folder| folder.join(name).is_file())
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
            reads::note_again(sources.stamps.keys());
            return Ok(sources.clone());
        }
        let sources = Arc::new(read(&spec.origin, options)?);
        known.insert(key, sources.clone());
        Ok(sources)
    }

    fn is_current(&self) -> bool {
        self.stamps.iter().all(|(path, stamp)| {
            Stamp::of(path) == *stamp && stamp.is_none_or(|stamp| stamp.is_settled_at(self.read_at))
        })
    }
}
