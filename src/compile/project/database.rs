//! `compile_commands.json`, in which a build system lists how it compiles each file.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use serde::Deserialize;

use super::{repository, say_once, shown};
use crate::compile::word_list::lists;
use crate::os::Stamp;

const NAME: &str = "compile_commands.json";

/// The flags that change a kernel's code. Any of them may have its value in the next argument.
const WITH_A_VALUE: &str = "-D --define-macro -U --undefine-macro -std --std -maxrregcount \
    --maxrregcount -Xptxas --ptxas-options -ftz --ftz -prec-div --prec-div -prec-sqrt --prec-sqrt \
    -fmad --fmad";
const WITHOUT: &str = "-use_fast_math --use_fast_math -restrict --restrict \
    -extra-device-vectorization --extra-device-vectorization";
const FOLDERS: &str = "-I --include-path -isystem --system-include -iquote";

#[derive(Default)]
pub struct BuildSettings {
    pub flags: Vec<String>,
    pub folders: Vec<PathBuf>,
}

#[derive(Deserialize)]
struct Entry {
    directory: PathBuf,
    file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// What the nearest database that lists `file` says of it.
pub fn build_settings(file: &Path) -> Arc<BuildSettings> {
    type Known = (Vec<(PathBuf, Option<Stamp>)>, Arc<BuildSettings>);
    static KNOWN: LazyLock<Mutex<HashMap<PathBuf, Known>>> = LazyLock::new(Mutex::default);
    let mut known = KNOWN.lock().unwrap();
    let is_current = |(read, _): &&Known| read.iter().all(|(path, was)| Stamp::of(path) == *was);
    if let Some((_, settings)) = known.get(file).filter(is_current) {
        return settings.clone();
    }
    let (real, mut read) = (file.canonicalize().unwrap_or_default(), Vec::new());
    let found = databases(&real).into_iter().find_map(|database| {
        read.push((database.clone(), Stamp::of(&database)));
        let entry = entry_for(&real, &database)?;
        let database = shown(&database);
        say_once(format!("{} gets its flags from {}", file.display(), database.display()));
        Some(settings(&entry))
    });
    let settings = Arc::new(found.unwrap_or_default());
    known.insert(file.into(), (read, settings.clone()));
    settings
}

/// The databases in each folder above `file` in its repository, and in the build folders there.
/// Nearer folders come first, and newer builds.
pub fn databases(file: &Path) -> Vec<PathBuf> {
    let top = file.parent().and_then(repository::root).unwrap_or_default();
    let mut found = Vec::new();
    for folder in file.ancestors().skip(1).take_while(|folder| folder.starts_with(&top)) {
        let folder_pattern = glob::Pattern::escape(&folder.to_string_lossy());
        let builds = ["*build*", "*build*/*", "out", "out/build/*"].into_iter();
        let builds = builds.filter(|_| folder.parent().is_some_and(|it| it.parent().is_some()));
        let builds =
            builds.filter_map(|it| glob::glob(&format!("{folder_pattern}/{it}/{NAME}")).ok());
        let mut builds: Vec<_> = builds.flatten().flatten().collect();
        builds.sort_by_key(|it| std::cmp::Reverse(it.metadata().and_then(|it| it.modified()).ok()));
        found.extend(Some(folder.join(NAME)).filter(|path| path.is_file()));
        found.extend(builds);
    }
    found
}

/// No database lists a header, which gets the entry of the nearest `.cu` file of its repository.
fn entry_for(file: &Path, database: &Path) -> Option<Entry> {
    let entries = match serde_json::from_slice::<Vec<Entry>>(&fs::read(database).ok()?) {
        Ok(entries) => entries,
        Err(cause) => {
            let database = shown(database);
            say_once(format!("{} is passed over: {cause}; make it anew", database.display()));
            return None;
        }
    };
    let is_cuda = |path: &Path| path.extension().is_some_and(|ending| ending == "cu");
    let top = file.parent().and_then(repository::root).filter(|_| !is_cuda(file));
    let rank = |entry: &Entry| {
        let may_serve =
            entry.file.file_name() == file.file_name() || top.is_some() && is_cuda(&entry.file);
        let listed = may_serve.then(|| entry.directory.join(&entry.file).canonicalize().ok())??;
        let shared = listed.components().zip(file.components()).take_while(|(a, b)| a == b).count();
        (listed == file || top.as_ref().is_some_and(|top| listed.starts_with(top)))
            .then_some(shared)
    };
    let ranked = entries.into_iter().filter_map(|entry| Some((rank(&entry)?, entry)));
    ranked.min_by_key(|(shared, _)| std::cmp::Reverse(*shared)).map(|(_, entry)| entry)
}

fn settings(entry: &Entry) -> BuildSettings {
    /// An options file could name itself.
    const MAX_OPTION_FILES: usize = 16;
    let split = |text: &str| shlex::split(text).unwrap_or_default();
    let arguments = entry.arguments.clone().or_else(|| entry.command.as_deref().map(split));
    let mut pending: Vec<String> =
        arguments.unwrap_or_default().into_iter().skip(1).rev().collect();
    let (mut settings, mut option_files) = (BuildSettings::default(), 0);
    while let Some(argument) = pending.pop() {
        let mut joined = ["-isystem", "-iquote", "-D", "-U", "-I", "@"].into_iter();
        let (name, value) = match joined.find(|name| argument.starts_with(name)) {
            Some(name) => (name, argument[name.len()..].trim_start_matches('=')),
            None => argument.split_once('=').unwrap_or((&argument, "")),
        };
        let mut value =
            || if value.is_empty() { pending.pop().unwrap_or_default() } else { value.into() };
        match name {
            "@" | "-optf" | "--options-file" if option_files < MAX_OPTION_FILES => {
                option_files += 1;
                let text = fs::read_to_string(entry.directory.join(value())).unwrap_or_default();
                pending.extend(split(&text).into_iter().rev());
            }
            "-include" | "--pre-include" => {
                let (name, mut header) = (name.to_owned(), value());
                if entry.directory.join(&header).is_file() {
                    header = entry.directory.join(header).to_string_lossy().into();
                }
                settings.flags.push(format!("{name}={header}"));
            }
            // The host's compiler preprocesses the device code too.
            "-Xcompiler" | "--compiler-options" => {
                let passed = value();
                let is_wanted = |it: &&str| {
                    ["-D", "-U", "-I"].iter().any(|flag| it.len() > 2 && it.starts_with(flag))
                };
                pending.extend(passed.rsplit([',', ' ']).filter(is_wanted).map(String::from));
            }
            "-D" | "-U" => {
                let all = value();
                // nvcc takes a list, where a comma is not within a value.
                let is_list = !all.contains(['(', '<', '{', '"', '\\']);
                let each = all.split(|letter| letter == ',' && is_list);
                settings.flags.extend(each.map(|one| format!("{name}{one}")));
            }
            "-std" | "--std" => {
                settings.flags.push(format!("-std={}", value().replace("gnu", "c")))
            }
            _ if lists(WITH_A_VALUE, name) => settings.flags.push(format!("{name}={}", value())),
            _ if lists(WITHOUT, name) => settings.flags.push(name.into()),
            _ if lists(FOLDERS, name) => {
                settings.folders.extend(value().split(',').map(|it| entry.directory.join(it)));
            }
            _ => {}
        }
    }
    // moonwarp finds a toolkit itself, and the `cpu` device has its own of those headers.
    let is_toolkit = |folder: &PathBuf| {
        folder.ancestors().take(2).any(|above| above.join("cuda_runtime.h").exists())
    };
    settings.folders.retain(|folder| !is_toolkit(folder));
    settings
}
