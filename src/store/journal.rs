//! The journal: one JSON line for each finished measurement, written at once, so that a killed run
//! can be resumed.

use std::collections::HashMap;
use std::fs::{File, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::format::FORMAT_VERSION;
use crate::compile::KernelSpec;
use crate::device::{Inputs, KernelUse};
use crate::model::{Error, Result};
use crate::os::FileStamp;
use crate::os::output_file::unwritable;
use crate::os::reads::{self, Read, Source};
use crate::results::Row;

/// A kernel that a measurement used, with its digest if it compiled.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KernelVersion {
    pub spec: Rc<KernelSpec>,
    pub digest: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line<R> {
    Format(u32),
    /// Written once, as its source text may be long. Measurements refer to it by `id`.
    Kernel {
        id: String,
        version: KernelVersion,
    },
    Measurement {
        key: String,
        kernels: Vec<String>,
        /// Only the first release wrote these.
        #[serde(default, skip_serializing)]
        files: Vec<FileStamp>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        loaded: Vec<Read>,
        #[serde(skip_serializing_if = "Option::is_none")]
        driver: Option<String>,
        row: R,
    },
    /// Something that a state read. Every later measurement of its run depends on it.
    Read(Read),
    /// A resumed run begins here, and has read nothing yet.
    Resumed,
    /// Voids the measurements above whose keys start with this.
    Forget(String),
    /// The result files hold everything above.
    Finished,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    kernel_ids: HashMap<KernelVersion, String>,
    /// How much of this process's log of reads has been written.
    reads_written: usize,
    /// The log of each earlier run.
    earlier_reads: Vec<Vec<Read>>,
    earlier: HashMap<String, (Sources, Row)>,
}

/// What an earlier measurement depended on.
#[derive(Clone, Default)]
pub struct Sources {
    pub kernels: Vec<Rc<KernelVersion>>,
    pub loaded: Vec<Read>,
    pub driver: Option<String>,
    /// Which earlier run made it, and how long that run's log of reads was by then.
    pub reads: (usize, usize),
}

const PRIVATE: u32 = 0o600;
const FINISHED: &[u8] = b"\"finished\"\n";

impl Journal {
    pub fn path_beside(output: &Path) -> PathBuf {
        output.with_added_extension("journal")
    }

    pub fn open(path: &Path, resume: bool) -> Result<Self> {
        let failed = |cause| unwritable(path, cause);
        let file = open_file(path, resume)?;
        let (kernel_ids, earlier, earlier_reads) =
            (HashMap::new(), HashMap::new(), vec![Vec::new()]);
        let mut journal =
            Self { path: path.into(), file, kernel_ids, reads_written: 0, earlier_reads, earlier };
        let whole_bytes = if resume { journal.read_earlier()? } else { 0 };
        journal.file.set_len(whole_bytes).map_err(failed)?;
        if whole_bytes == 0 {
            journal.write(&Line::Format(FORMAT_VERSION))?;
        } else if journal.earlier_reads.last().is_some_and(|reads| !reads.is_empty()) {
            journal.write(&Line::Resumed)?;
        }
        Ok(journal)
    }

    /// Returns the length of the whole lines. What follows them was torn by a kill.
    fn read_earlier(&mut self) -> Result<u64> {
        let path = self.path.display();
        let (mut reader, mut text, mut whole_bytes) = (BufReader::new(&self.file), Vec::new(), 0);
        let mut versions = HashMap::new();
        for number in 1.. {
            text.clear();
            reader
                .read_until(b'\n', &mut text)
                .map_err(|cause| Error::io(format!("read {path}"), cause))?;
            if !text.ends_with(b"\n") {
                break;
            }
            whole_bytes += text.len() as u64;
            let run = self.earlier_reads.len() - 1;
            match (number, serde_json::from_slice::<Line<Row>>(&text)) {
                (_, Ok(Line::Format(version))) if version > FORMAT_VERSION => {
                    let error = error!(
                        Value,
                        "{path} is of format {version}, from a later moonwarp; resume with that one"
                    );
                    return Err(error.bad_input());
                }
                (_, Ok(Line::Format(_))) | (2.., Ok(Line::Finished)) => {}
                (1, _) => {
                    return Err(
                        error!(Value, "{path} is not a moonwarp journal; move it away").bad_input()
                    );
                }
                (_, Ok(Line::Kernel { id, version })) => {
                    drop(versions.insert(id, Rc::new(version)))
                }
                (_, Ok(Line::Measurement { key, kernels, files, mut loaded, driver, row })) => {
                    let kernels: Option<_> =
                        kernels.iter().map(|id| versions.get(id).cloned()).collect();
                    loaded.extend(files.iter().map(migrated));
                    let reads = (run, self.earlier_reads[run].len());
                    let sources = kernels.map(|kernels| Sources { kernels, loaded, driver, reads });
                    self.earlier.extend(sources.map(|sources| (key, (sources, row))));
                }
                (_, Ok(Line::Read(read))) => self.earlier_reads[run].push(read),
                (_, Ok(Line::Resumed)) => self.earlier_reads.push(Vec::new()),
                (_, Ok(Line::Forget(prefix))) => {
                    self.earlier.retain(|key, _| !key.starts_with(&prefix))
                }
                _ if text.starts_with(b"{\"read\":") => {
                    notice!(
                        "{path}:{number}: this line is damaged, so later states are measured again"
                    );
                    self.earlier_reads[run].push(unknown());
                }
                _ => {
                    notice!("{path}:{number}: this line is damaged, so its state is measured again")
                }
            }
        }
        Ok(whole_bytes)
    }

    /// The measurement that an earlier run made under `key`.
    pub fn take_earlier(&mut self, key: &str) -> Option<(Sources, Row)> {
        self.earlier.remove(key)
    }

    pub fn sources_under(&self, prefix: &str) -> Vec<Sources> {
        self.earlier
            .iter()
            .filter(|(key, _)| key.starts_with(prefix))
            .map(|(_, (sources, _))| sources.clone())
            .collect()
    }

    pub fn rows_under(&self, prefix: &str) -> impl Iterator<Item = &Row> {
        self.earlier.iter().filter(move |(key, _)| key.starts_with(prefix)).map(|(_, (_, row))| row)
    }

    pub fn forget(&mut self, prefix: &str) -> Result<()> {
        self.earlier.retain(|key, _| !key.starts_with(prefix));
        self.write(&Line::Forget(prefix.into()))
    }

    pub fn has_earlier(&self, key: &str) -> bool {
        self.earlier.contains_key(key)
    }

    pub fn reads_of(&self, run: usize) -> &[Read] {
        &self.earlier_reads[run]
    }

    pub fn append(
        &mut self,
        key: String,
        row: &Row,
        inputs: &Inputs,
        driver: Option<String>,
    ) -> Result<()> {
        for read in reads::log_from(self.reads_written) {
            self.write(&Line::Read(read))?;
            self.reads_written += 1;
        }
        let kernels =
            inputs.kernels.iter().map(|used| self.kernel_id(used)).collect::<Result<_>>()?;
        let (files, loaded) = (Vec::new(), inputs.files.clone());
        self.write(&Line::Measurement { key, kernels, files, loaded, driver, row })
    }

    fn kernel_id(&mut self, used: &KernelUse) -> Result<String> {
        let digest = used.compiled.as_ref().map(|compiled| compiled.digest.clone());
        let version = KernelVersion { spec: used.spec.clone(), digest };
        if let Some(id) = self.kernel_ids.get(&version) {
            return Ok(id.clone());
        }
        let id = blake3::hash(format!("{version:?}").as_bytes()).to_hex()[..16].to_owned();
        self.write(&Line::Kernel { id: id.clone(), version: version.clone() })?;
        self.kernel_ids.insert(version, id.clone());
        Ok(id)
    }

    pub fn mark_finished(&mut self) -> Result<()> {
        self.write(&Line::Finished)
    }

    fn write(&mut self, line: &Line<&Row>) -> Result<()> {
        let failed = |cause| unwritable(&self.path, cause);
        let mut text = serde_json::to_vec(line).map_err(io::Error::from).map_err(failed)?;
        text.push(b'\n');
        self.file.write_all(&text).map_err(failed)
    }
}

/// A read that never counts as current.
fn unknown() -> Read {
    Read::now(Source::Stream(String::new()))
}

/// The first release knew a file by its size and time.
fn migrated(stamp: &FileStamp) -> Read {
    if stamp.is_current() { Read::now(Source::File(stamp.path.clone())) } else { unknown() }
}

/// Without `resume`, an unfinished journal that is there is kept under another name.
pub(super) fn open_file(path: &Path, resume: bool) -> Result<File> {
    let failed = |cause| unwritable(path, cause);
    let mut file = open_locked(path)?;
    if !resume && !is_empty_or_finished(&file).map_err(failed)? {
        let names = (1..).map(|number| path.with_added_extension(format!("{number}.old")));
        let kept = names.into_iter().find(|name| !name.exists()).unwrap_or_default();
        std::fs::rename(path, &kept).map_err(failed)?;
        notice!(
            "the journal of an unfinished run is now {}; to go on from it, rename it back and \
             add --resume",
            kept.display()
        );
        file = open_locked(path)?;
    }
    // A journal holds all that the result does, and its owner may make that private at any time.
    _ = file.set_permissions(Permissions::from_mode(PRIVATE));
    Ok(file)
}

fn open_locked(path: &Path) -> Result<File> {
    let file = File::options()
        .read(true)
        .append(true)
        .create(true)
        .mode(PRIVATE)
        .open(path)
        .map_err(|cause| unwritable(path, cause))?;
    // Some network file systems have no locks, which is no reason not to measure.
    if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
        return Err(error!(
            Io,
            "another run is writing {}; give this one its own output file",
            path.display()
        )
        .bad_input());
    }
    Ok(file)
}

fn is_empty_or_finished(file: &File) -> io::Result<bool> {
    let length = file.metadata()?.len();
    let mut end = vec![0; length.min(32) as usize];
    file.read_exact_at(&mut end, length - length.min(32))?;
    // No measurement's line is as short as that.
    Ok(length < 32 || end.ends_with(FINISHED))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const KEYS: [&str; 3] = ["a", "b", "c"];

    /// A journal of three measurements, and where the line of each ends.
    fn written(path: &Path) -> (Vec<u8>, Vec<usize>) {
        let mut journal = Journal::open(path, false).unwrap();
        let mut append = |key: &str| {
            journal.append(key.into(), &Row::default(), &Inputs::default(), None).unwrap();
            std::fs::read(path).unwrap().len()
        };
        let ends = KEYS.map(&mut append).into();
        (std::fs::read(path).unwrap(), ends)
    }

    proptest! {
        #![proptest_config(crate::model::seeded_proptest())]

        #[test]
        fn a_cut_anywhere_keeps_the_whole_lines_and_takes_new_ones(cut: prop::sample::Index) {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("journal");
            let (bytes, ends) = written(&path);
            let length = cut.index(bytes.len() + 1);
            std::fs::write(&path, &bytes[..length]).unwrap();
            Journal::open(&path, true).unwrap().append("new".into(), &Row::default(), &Inputs::default(), None).unwrap();

            let journal = Journal::open(&path, true).unwrap();
            prop_assert!(journal.has_earlier("new"));
            for (key, end) in KEYS.iter().zip(ends) {
                prop_assert_eq!(journal.has_earlier(key), end <= length);
            }
        }

        #[test]
        fn damage_to_one_line_spares_the_others(at: prop::sample::Index, byte: u8) {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("journal");
            let (mut bytes, ends) = written(&path);
            bytes[ends[0] + at.index(ends[1] - ends[0] - 1)] = byte;
            std::fs::write(&path, bytes).unwrap();
            let journal = Journal::open(&path, true).unwrap();
            prop_assert!(journal.has_earlier("a") && journal.has_earlier("c"));
        }
    }
}
