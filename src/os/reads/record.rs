//! The record of this process's reads.
//!
//! A resumed run repeats the reads that come before the states, so they are only compared. It skips
//! those that states made, so they are logged, and checked again from the journal. A script may keep
//! what it read in one state for the next, so each state depends on the whole log so far.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf, absolute};
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::source::{Read, Source, digest, short};

/// These tell a shard which one it is and where it runs, so they differ between shards by design.
const PLACEMENT: [&str; 6] =
    ["CUDA_VISIBLE_DEVICES", "HOSTNAME", "LOCAL_RANK", "RANK", "SLURM*", "TMPDIR"];
/// How far a file's clock may lag behind the system's.
const FILE_TICK: Duration = Duration::from_millis(20);
const COMMANDS_KEPT: usize = 256;

/// The digests that one source has had.
#[derive(Default)]
struct Versions {
    before_states: BTreeSet<String>,
    /// At most two. The second shows that it is something observed, such as a temperature.
    in_states: BTreeSet<String>,
    /// As a kernel's source or a buffer's contents, which each state keeps track of itself.
    loaded: BTreeSet<String>,
}

#[derive(Default)]
struct Record {
    is_in_states: bool,
    has_run_states: bool,
    versions: BTreeMap<Source, Versions>,
    /// The reads before the states, combined so that their order does not matter.
    before_states: u128,
    log: Vec<Read>,
    /// What has come from each stream since it was last noted.
    streams: BTreeMap<String, blake3::Hasher>,
    real_paths: BTreeSet<PathBuf>,
    /// While `files_read_by` runs.
    newly_read: Option<BTreeSet<PathBuf>>,
    /// What the script has written since its first state, which each shard writes in its own way.
    generated: BTreeSet<PathBuf>,
    /// When each of the latest commands since the first state began and ended.
    commands: VecDeque<(SystemTime, Option<SystemTime>)>,
}

fn record() -> MutexGuard<'static, Record> {
    static RECORD: LazyLock<Mutex<Record>> = LazyLock::new(Mutex::default);
    RECORD.lock().unwrap()
}

impl Record {
    fn versions_of(&mut self, source: &Source) -> &mut Versions {
        if let Source::File(path) = source
            && (self.newly_read.is_some() || !self.versions.contains_key(source))
            && let Ok(real) = path.canonicalize()
        {
            self.newly_read.iter_mut().for_each(|files| _ = files.insert(real.clone()));
            self.real_paths.insert(real);
        }
        self.versions.entry(source.clone()).or_default()
    }

    fn add(&mut self, read: Read) {
        let is_in_states = self.is_in_states;
        let versions = self.versions_of(&read.source);
        if is_in_states {
            if versions.in_states.len() < 2 && versions.in_states.insert(read.digest.clone()) {
                self.log.push(read);
            }
        } else if versions.before_states.insert(read.digest.clone()) {
            let hash = blake3::hash(&postcard::to_stdvec(&read).unwrap_or_default());
            self.before_states ^= u128::from_le_bytes(hash.as_bytes().as_chunks().0[0]);
        }
    }

    fn add_loaded(&mut self, path: &Path, digest: String) {
        let is_new = self.versions_of(&Source::File(path.into())).loaded.insert(digest);
        if is_new && self.was_changed_by_a_command(path) {
            self.generated.extend(absolute(path));
        }
    }

    fn was_changed_by_a_command(&self, path: &Path) -> bool {
        let is_during_one = |file: std::fs::Metadata| {
            let changed =
                UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
            self.commands.iter().any(|(start, end)| {
                (*start - FILE_TICK..=end.unwrap_or_else(SystemTime::now)).contains(&changed)
            })
        };
        !self.commands.is_empty()
            && [path.metadata(), path.symlink_metadata()].into_iter().flatten().any(is_during_one)
    }

    fn settle(&mut self, name: String, got: &blake3::Hasher) {
        self.add(Read { source: Source::Stream(name), digest: short(got.finalize()) });
    }

    fn settle_streams(&mut self) -> &mut Self {
        std::mem::take(&mut self.streams)
            .into_iter()
            .for_each(|(name, got)| self.settle(name, &got));
        self
    }
}

/// Notes that the script reads a file or a variable.
pub fn note(source: Source) {
    let read = Read::now(source);
    record().add(read);
}

/// Notes a read that an earlier run made for a measurement that this one takes over.
pub fn note_inherited(read: &Read) {
    record().add(read.clone());
}

/// Notes a kernel's file or header, as it is compiled.
pub fn note_compiled(path: &Path, text: &[u8]) {
    record().add_loaded(path, digest(text));
}

/// Notes a buffer's file. A state that loads one must keep the result with its measurement.
pub fn note_loaded(path: &Path) -> Read {
    let read = Read::now(Source::File(path.into()));
    let mut record = record();
    match record.is_in_states {
        true => record.add_loaded(path, read.digest.clone()),
        false => record.add(read.clone()),
    }
    read
}

/// Notes that these files are used again, as they were read before.
pub fn note_again<'a>(paths: impl Iterator<Item = &'a PathBuf>) {
    record()
        .newly_read
        .iter_mut()
        .zip([paths])
        .for_each(|(all, paths)| all.extend(paths.flat_map(|it| it.canonicalize())));
}

/// Notes a file that a shard has read.
pub fn note_elsewhere(path: &Path) {
    record().real_paths.extend(path.canonicalize());
}

pub fn note_written(path: &Path) {
    let mut record = record();
    if record.has_run_states {
        record.generated.extend(absolute(path));
    }
}

/// Notes that the stream of this name starts anew.
pub fn begin_stream(name: &str) {
    let mut record = record();
    if let Some(got) = record.streams.insert(name.into(), blake3::Hasher::new()) {
        record.settle(name.into(), &got);
    }
}

pub fn note_got(name: &str, bytes: &[u8]) {
    record()
        .streams
        .entry(name.into())
        .or_default()
        .update(&bytes.len().to_le_bytes())
        .update(bytes);
}

/// Notes that a command starts, which may write any file. Returns its stream's name.
pub fn begin_command(command: &[u8]) -> String {
    // Only the program is named, as the rest may hold a secret.
    let text = String::from_utf8_lossy(command);
    let program = text.split_whitespace().next().filter(|word| !word.contains('='));
    let name =
        format!("the output of {} (command {})", program.unwrap_or("sh"), &digest(command)[..6]);
    begin_stream(&name);
    let mut record = record();
    if record.has_run_states {
        record.commands.truncate(COMMANDS_KEPT);
        record.commands.push_front((SystemTime::now(), None));
    }
    name
}

/// Notes that the command which began last has ended.
pub fn end_command() {
    record().commands.iter_mut().take(1).for_each(|(_, end)| *end = Some(SystemTime::now()));
}

/// Runs `work`, whose reads are those of states.
pub fn in_states<T>(work: impl FnOnce() -> T) -> T {
    let switch = |is_in_states| {
        let mut record = record();
        record.settle_streams().has_run_states = true;
        std::mem::replace(&mut record.is_in_states, is_in_states)
    };
    let was_in_states = switch(true);
    let outcome = work();
    switch(was_in_states);
    outcome
}

/// A digest of what the script has read outside its states, if anything.
pub fn digest_before_states() -> Option<String> {
    Some(record().settle_streams().before_states)
        .filter(|all| *all != 0)
        .map(|all| format!("{all:x}"))
}

/// What states have read, from the entry with this number on.
pub fn log_from(start: usize) -> Vec<Read> {
    record().settle_streams().log[start..].to_vec()
}

/// The digest of each input that the shards of a sweep must agree on. Files are named from
/// `folder`, since shards may run in different checkouts and from different directories.
pub fn for_merging(folder: &Path, with_streams: bool) -> BTreeMap<String, String> {
    let mut record = record();
    let record = &*record.settle_streams();
    let is_placement = |name: &str| {
        PLACEMENT
            .iter()
            .any(|it| it.strip_suffix('*').map_or(name == *it, |it| name.starts_with(it)))
    };
    let entry = |(source, versions): (&Source, &Versions)| {
        let name = match source {
            Source::File(path) => {
                let path = absolute(path).ok().filter(|path| !record.generated.contains(path))?;
                path.strip_prefix(folder).unwrap_or(&path).display().to_string()
            }
            Source::Variable(name) => {
                (!is_placement(name)).then(|| format!("the variable {name}"))?
            }
            // The shards' environments may lie in different places.
            Source::Python => return None,
            Source::Stream(name) => {
                (with_streams && !is_of_the_machine(name.as_ref())).then(|| name.clone())?
            }
        };
        let steady = versions.in_states.iter().filter(|_| versions.in_states.len() == 1);
        let all = versions.before_states.iter().chain(&versions.loaded).chain(steady);
        let all = Vec::from_iter(BTreeSet::from_iter(all.map(String::as_str)));
        (!all.is_empty()).then(|| (name, all.join("+")))
    };
    record.versions.iter().filter_map(entry).collect()
}

/// Whether it is one of the kernel's files, which tell how this machine is doing at the moment.
pub fn is_of_the_machine(path: &Path) -> bool {
    path.starts_with("/proc") || path.starts_with("/sys")
}

/// `path` must be canonical.
pub fn has_read(path: &Path) -> bool {
    record().real_paths.contains(path)
}

/// The canonical path of each file that has been read.
pub fn files() -> BTreeSet<PathBuf> {
    record().real_paths.clone()
}

/// Runs `work`, and also returns the canonical path of each file that it read.
pub fn files_read_by<T>(work: impl FnOnce() -> T) -> (T, BTreeSet<PathBuf>) {
    record().newly_read = Some(BTreeSet::new());
    (work(), record().newly_read.take().unwrap_or_default())
}
