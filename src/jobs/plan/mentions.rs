//! The files that a script leads to, found by reading it: the modules of its project that it
//! imports, and the scripts and settings that it names.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;

use crate::os::file_start;

const CODE: [&str; 12] =
    ["py", "sh", "bash", "lua", "jl", "c", "cc", "cpp", "cu", "cuh", "h", "hpp"];
const SETTINGS: [&str; 6] = ["yaml", "yml", "toml", "gin", "cfg", "json"];
const MAX_SCANNED: u64 = 1 << 20;
/// Of a project whose imports cannot be read, as it may be a whole home.
const MAX_LISTED: usize = 100_000;

/// Where a command runs.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Surroundings {
    pub cwd: PathBuf,
    pub python_path: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Mentions {
    pub code: BTreeSet<PathBuf>,
    pub settings: BTreeSet<PathBuf>,
}

pub fn is_code(path: &Path) -> bool {
    path.extension().is_some_and(|ending| CODE.iter().any(|it| ending == *it))
}

pub fn is_settings(path: &Path) -> bool {
    path.extension().is_some_and(|ending| SETTINGS.iter().any(|it| ending == *it))
}

pub fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending == "json")
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"_-+./".contains(c)).filter(|it| !it.is_empty())
}

/// The files that a module `a.b` and the packages on the way to it may be.
fn files_of_module(name: &str, root: &Path) -> Vec<PathBuf> {
    let mut path = root.to_owned();
    let files = name.split('.').flat_map(|part| {
        path.push(part);
        [path.with_extension("py"), path.join("__init__.py")]
    });
    files.collect()
}

/// The paths that the words of a line may stand for. `folders` gains those that it changes to.
pub fn paths_in(line: &str, folders: &mut Vec<PathBuf>, wanted: fn(&Path) -> bool) -> Vec<PathBuf> {
    let (mut paths, mut previous) = (Vec::new(), "");
    for word in words(line) {
        let within = |word: &str| Vec::from_iter(folders.iter().map(|folder| folder.join(word)));
        match previous {
            "cd" | "pushd" => folders.extend(within(word).into_iter().find(|it| it.is_dir())),
            "-m" => {
                let (main, roots) =
                    (format!("{word}.__main__"), [within(""), within("src")].concat());
                paths.extend(roots.iter().flat_map(|root| files_of_module(&main, root)));
            }
            // The second is for `$(dirname "$0")/train.py`.
            _ if wanted(word.as_ref()) => {
                paths.extend([within(word), within(word.trim_start_matches('/'))].concat())
            }
            _ => {}
        }
        previous = word;
    }
    paths
}

impl Mentions {
    /// A script, or a file of settings, with all that it leads to.
    pub fn of(script: &Path, around: &Surroundings) -> Self {
        let own = [around.cwd.clone(), around.cwd.join("src")];
        let roots = own.into_iter().chain(around.python_path.iter().cloned()).collect();
        let (found, seen, pending, has_listed) = Default::default();
        let mut finder = Finder { cwd: &around.cwd, roots, found, seen, pending, has_listed };
        finder.add(script, None);
        while let Some((path, home)) = finder.pending.pop() {
            finder.scan(&path, &home);
        }
        finder.found
    }
}

struct Finder<'a> {
    cwd: &'a Path,
    /// Where Python looks for modules, besides the script's folder and installed packages.
    roots: BTreeSet<PathBuf>,
    found: Mentions,
    seen: HashSet<PathBuf>,
    /// Real paths, each with the folder of the script that imports it.
    pending: Vec<(PathBuf, PathBuf)>,
    has_listed: bool,
}

impl Finder<'_> {
    /// A file is watched by the name that it was given, as that may be a link which moves.
    fn add(&mut self, path: &Path, home: Option<&Path>) {
        let Some(Ok(real)) = path.is_file().then(|| path.canonicalize()) else { return };
        let found = if is_settings(path) { &mut self.found.settings } else { &mut self.found.code };
        found.insert(path.into());
        if self.seen.insert(real.clone()) {
            let home = home.or(real.parent()).unwrap_or(self.cwd).into();
            self.pending.push((real, home));
        }
    }

    fn add_module(&mut self, name: &str, folder: &Path, home: &Path) {
        let own = name.trim_start_matches('.');
        let files = |root| files_of_module(own, root);
        let files: Vec<_> = match name.len() - own.len() {
            0 => self.roots.iter().map(PathBuf::as_path).chain([home]).flat_map(files).collect(),
            dots => folder.ancestors().skip(dots - 1).take(1).flat_map(files).collect(),
        };
        files.iter().for_each(|file| self.add(file, Some(home)));
    }

    /// Any module of the project may be the one that is imported.
    fn add_all_modules(&mut self, home: &Path) {
        let top = self.cwd.canonicalize().ok().filter(|cwd| home.starts_with(cwd));
        let (mut folders, mut room) = (vec![top.unwrap_or(home.into())], MAX_LISTED);
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir().into_iter().flatten().flatten().take(room) {
                let (path, name) = (entry.path(), entry.file_name());
                room -= 1;
                if path.extension().is_some_and(|ending| ending == "py") {
                    self.add(&path, Some(home));
                } else if entry.file_type().is_ok_and(|kind| kind.is_dir())
                    && !name.as_encoded_bytes().starts_with(b".")
                    && !["pyvenv.cfg", "conda-meta"].iter().any(|mark| path.join(mark).exists())
                {
                    folders.push(path);
                }
            }
        }
    }

    fn scan(&mut self, path: &Path, home: &Path) {
        static COMMENT: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?m)(?:^|[ \t])#[ \t].*|\\\r?\n").unwrap());
        static IMPORT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)(?:^|[;:])[ \t]*(?:from +([\w.]+) +)?import +(\([^)]*|[^\r\n#;]*)")
                .unwrap()
        });
        static LATE_IMPORT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?:import_module|__import__)\(\s*(?:["']([\w.]+)["']\s*[,)])?"#).unwrap()
        });
        let (bytes, folder) = (file_start(path, MAX_SCANNED), path.parent().unwrap_or(path));
        if bytes.contains(&0) || is_json(path) {
            return;
        }
        let text = String::from_utf8_lossy(&bytes);
        let text = COMMENT.replace_all(text.trim_start_matches('\u{feff}'), " ");
        let mut folders = vec![self.cwd.into(), folder.into()];
        for line in text.lines() {
            let named = paths_in(line, &mut folders, |it| is_code(it) || is_settings(it));
            named.iter().for_each(|path| self.add(path, None));
            if line.contains("sys.path") || line.contains("PYTHONPATH") {
                let bases =
                    Vec::from_iter(folders.iter().cloned().chain(folder.parent().map(Into::into)));
                let names = words(line).map(|word| word.trim_start_matches('/')).chain([""]);
                let roots = names.flat_map(|name| bases.iter().map(move |base| base.join(name)));
                self.roots.extend(roots.filter(|it| it.is_dir()).flat_map(|it| it.canonicalize()));
            } else if is_settings(path) {
                // As in Hydra's `_target_: models.net.Net`.
                let names = words(line).filter(|word| word.contains('.') && !word.contains('/'));
                names.for_each(|name| self.add_module(name, folder, self.cwd));
            }
        }
        for import in IMPORT.captures_iter(&text) {
            let package = import.get(1).map_or("", |it| it.as_str());
            let dot = if package.is_empty() || package.ends_with('.') { "" } else { "." };
            for name in words(&import[2]).chain((!package.is_empty()).then_some("__init__")) {
                self.add_module(&format!("{package}{dot}{name}"), folder, home);
            }
        }
        for import in LATE_IMPORT.captures_iter(&text) {
            match import.get(1) {
                Some(name) => self.add_module(name.as_str(), folder, home),
                None if !std::mem::replace(&mut self.has_listed, true) => {
                    self.add_all_modules(home)
                }
                None => {}
            }
        }
    }
}
