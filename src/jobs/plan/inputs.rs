//! The files that a run depends on: those that its command names, and the code that they lead to.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::jobs::job::{Job, Variables};
use crate::model::Result;
use crate::os::file_start;
use crate::os::reads::{Read, Source, is_of_the_machine};

/// Code and settings. Any other file may be the run's own output.
const SOURCE_ENDINGS: [&str; 17] = [
    "py", "sh", "bash", "lua", "jl", "c", "cc", "cpp", "cu", "cuh", "h", "hpp", "yaml", "yml",
    "toml", "gin", "cfg",
];
const MAX_SCANNED: u64 = 1 << 20;

/// Each file as it was when the run started.
#[derive(Default)]
pub struct Inputs {
    pub sources: Vec<Read>,
    /// The other files that the command names.
    pub data: Vec<Read>,
}

impl Inputs {
    pub fn of_worker(job: &Job, worker: &Variables<'_>) -> Result<Self> {
        let cwd = job.cwd.as_ref().map(|cwd| cwd.render(worker)).transpose()?;
        let own = job.env.iter().rfind(|(name, _)| name == "PYTHONPATH");
        let python_path = own.map(|(_, value)| value.render(worker)).transpose()?;
        let python_path = python_path.or_else(|| std::env::var_os("PYTHONPATH"));
        Ok(Self::of(&job.command.render(worker)?, &cwd.unwrap_or_default(), python_path.as_deref()))
    }

    pub fn of(command: &[OsString], cwd: &Path, python_path: Option<&OsStr>) -> Self {
        let folders = [cwd.into(), cwd.join("src")].into_iter();
        let more = python_path.into_iter().flat_map(std::env::split_paths).map(|it| cwd.join(it));
        let (found, pending) = Default::default();
        let mut finder = Finder { cwd, roots: folders.chain(more).collect(), found, pending };
        command.iter().take(1).for_each(|program| finder.add_script(&cwd.join(program)));
        // One word may be a whole line for a shell, or `--config=a.yaml`.
        let line = command.join(" ".as_ref()).to_string_lossy().into_owned();
        finder.scan_words(&line, cwd);
        let whole = command.iter().map(|word| cwd.join(word));
        let named = BTreeSet::from_iter(whole.chain(words(&line).map(|word| cwd.join(word))));
        named.iter().filter(|path| is_source(path)).for_each(|path| finder.add_script(path));
        while let Some(path) = finder.pending.pop() {
            finder.scan(&path);
        }
        let named = BTreeSet::from_iter(named.iter().filter_map(|path| real_file(path)));
        Self { data: read_all(named.difference(&finder.found)), sources: read_all(&finder.found) }
    }

    /// For a run that has ended. Data that changed meanwhile was its output.
    pub fn into_reads(mut self) -> Vec<Read> {
        self.sources.extend(self.data.into_iter().filter(Read::is_current));
        self.sources
    }
}

/// The file, if it now holds something else. One that is gone has been cleaned up, not edited.
pub fn changed_file(read: &Read) -> Option<&Path> {
    let Source::File(path) = &read.source else { return None };
    (path.exists() && !read.is_current()).then_some(path)
}

/// Paths are kept relative where they can be, so that a project may be moved.
fn read_all<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<Read> {
    let here = std::env::current_dir().unwrap_or_default();
    let read = |path: &PathBuf| Source::File(path.strip_prefix(&here).unwrap_or(path).into());
    paths.into_iter().map(read).map(Read::now).collect()
}

fn real_file(path: &Path) -> Option<PathBuf> {
    let real = path.is_file().then(|| path.canonicalize().ok())??;
    (!is_of_the_machine(&real)).then_some(real)
}

fn is_source(path: &Path) -> bool {
    path.extension().is_some_and(|ending| SOURCE_ENDINGS.iter().any(|it| ending == *it))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_-+./".contains(c)).filter(|it| !it.is_empty())
}

struct Finder<'a> {
    cwd: &'a Path,
    /// Where Python looks for modules, installed packages aside.
    roots: BTreeSet<PathBuf>,
    found: BTreeSet<PathBuf>,
    pending: Vec<PathBuf>,
}

impl Finder<'_> {
    fn add(&mut self, path: &Path) {
        self.pending.extend(real_file(path).filter(|real| self.found.insert(real.clone())));
    }

    fn add_script(&mut self, path: &Path) {
        self.roots.extend(real_file(path).as_deref().and_then(Path::parent).map(Into::into));
        self.add(path);
    }

    /// The module `a.b`, and each package on the way to it.
    fn add_module(&mut self, name: &str, folder: &Path) {
        let own = name.trim_start_matches('.');
        let roots = match name.len() - own.len() {
            0 => self.roots.clone(),
            dots => folder.ancestors().skip(dots - 1).take(1).map(Into::into).collect(),
        };
        for mut path in roots {
            for part in own.split('.') {
                path.push(part);
                self.add(&path.with_extension("py"));
                self.add(&path.join("__init__.py"));
            }
        }
    }

    fn scan_words(&mut self, line: &str, folder: &Path) {
        let mut previous = "";
        for word in words(line) {
            if previous == "-m" {
                self.add_module(&format!("{word}.__main__"), folder);
            } else if is_source(word.as_ref()) {
                [self.cwd, folder].iter().for_each(|it| self.add_script(&it.join(word)));
                // As in `$(dirname "$0")/train.py`.
                self.add_script(&folder.join(word.trim_start_matches('/')));
            }
            previous = word;
        }
    }

    fn scan(&mut self, path: &Path) {
        static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)(?:^|[;:])[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*|[^\r\n#;]*)")
                .unwrap()
        });
        let (bytes, folder) = (file_start(path, MAX_SCANNED), path.parent().unwrap_or(path));
        if bytes.contains(&0) {
            return;
        }
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}');
        let is_code = |line: &&str| !line.trim_start().starts_with("# ");
        text.lines().filter(is_code).for_each(|line| self.scan_words(line, folder));
        for import in IMPORT.captures_iter(text) {
            let package = import.get(1).map_or("", |it| it.as_str());
            let dot = if package.is_empty() || package.ends_with('.') { "" } else { "." };
            for name in words(&import[2]).chain((!package.is_empty()).then_some("__init__")) {
                self.add_module(&format!("{package}{dot}{name}"), folder);
            }
        }
    }
}
