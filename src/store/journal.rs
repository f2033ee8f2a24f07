//! The journal: one JSON line for each finished measurement, written at once, so that a killed run
//! can be resumed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::format::FORMAT_VERSION;
use crate::compile::KernelSpec;
use crate::device::{Inputs, KernelUse};
use crate::model::{Error, Result};
use crate::os::FileStamp;
use crate::os::output_file::unwritable;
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
        files: Vec<FileStamp>,
        row: R,
    },
    /// Voids the measurements above whose keys start with this.
    Forget(String),
    /// The result files hold everything above.
    Finished,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    kernel_ids: HashMap<KernelVersion, String>,

    earlier: HashMap<String, (Sources, Row)>,
}

/// What an earlier measurement depended on.
#[derive(Clone, Default)]
pub struct Sources {
    pub kernels: Vec<Rc<KernelVersion>>,
    pub files: Vec<FileStamp>,
}

const FINISHED: &[u8] = b"\"finished\"\n";

impl Journal {
    pub fn path_beside(output: &Path) -> PathBuf {
        output.with_added_extension("journal")
    }

    pub fn open(path: &Path, resume: bool) -> Result<Self> {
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
        let mut journal =
            Self { path: path.into(), file, kernel_ids: HashMap::new(), earlier: HashMap::new() };
        let whole_bytes = if resume { journal.read_earlier()? } else { 0 };
        journal.file.set_len(whole_bytes).map_err(failed)?;
        if whole_bytes == 0 {
            journal.write(&Line::Format(FORMAT_VERSION))?;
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
                (_, Ok(Line::Measurement { key, kernels, files, row })) => {
                    let kernels: Option<_> =
                        kernels.iter().map(|id| versions.get(id).cloned()).collect();
                    self.earlier
                        .extend(kernels.map(|kernels| (key, (Sources { kernels, files }, row))));
                }
                (_, Ok(Line::Forget(prefix))) => {
                    self.earlier.retain(|key, _| !key.starts_with(&prefix))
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

    pub fn forget(&mut self, prefix: &str) -> Result<()> {
        self.earlier.retain(|key, _| !key.starts_with(prefix));
        self.write(&Line::Forget(prefix.into()))
    }

    pub fn has_earlier(&self, key: &str) -> bool {
        self.earlier.contains_key(key)
    }

    pub fn append(&mut self, key: String, row: &Row, inputs: &Inputs) -> Result<()> {
        let kernels =
            inputs.kernels.iter().map(|used| self.kernel_id(used)).collect::<Result<_>>()?;
        self.write(&Line::Measurement { key, kernels, files: inputs.files.clone(), row })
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

fn open_locked(path: &Path) -> Result<File> {
    let file = File::options()
        .read(true)
        .append(true)
        .create(true)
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
            journal.append(key.into(), &Row::default(), &Inputs::default()).unwrap();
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
            Journal::open(&path, true).unwrap().append("new".into(), &Row::default(), &Inputs::default()).unwrap();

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
