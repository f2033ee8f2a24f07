//! The journal: one JSON line for each finished measurement, written at once, so that a killed run
//! can be resumed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::format::FORMAT_VERSION;
use super::line_file::LineFile;
use crate::compile::KernelSpec;
use crate::device::{Inputs, KernelUse};
use crate::model::Result;
use crate::os::FileStamp;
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
    file: LineFile,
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

impl Journal {
    pub fn path_beside(output: &Path) -> PathBuf {
        output.with_added_extension("journal")
    }

    pub fn open(path: &Path, resume: bool) -> Result<Self> {
        let (mut earlier, mut earlier_reads) = (HashMap::<String, _>::new(), vec![Vec::new()]);
        let mut versions = HashMap::new();
        let read_line = |number, text: &[u8]| {
            let path = path.display();
            let run = earlier_reads.len() - 1;
            match (number, serde_json::from_slice::<Line<Row>>(text)) {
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
                    let reads = (run, earlier_reads[run].len());
                    let sources = kernels.map(|kernels| Sources { kernels, loaded, driver, reads });
                    earlier.extend(sources.map(|sources| (key, (sources, row))));
                }
                (_, Ok(Line::Read(read))) => earlier_reads[run].push(read),
                (_, Ok(Line::Resumed)) => earlier_reads.push(Vec::new()),
                (_, Ok(Line::Forget(prefix))) => earlier.retain(|key, _| !key.starts_with(&prefix)),
                _ if text.starts_with(b"{\"read\":") => {
                    notice!(
                        "{path}:{number}: this line is damaged, so later states are measured again"
                    );
                    earlier_reads[run].push(unknown());
                }
                _ => {
                    notice!("{path}:{number}: this line is damaged, so its state is measured again")
                }
            }
            Ok(())
        };
        let mut file =
            if resume { LineFile::resume(path, read_line)? } else { LineFile::create(path)? };
        if file.is_empty() {
            file.write(&Line::<Row>::Format(FORMAT_VERSION))?;
        } else if earlier_reads.last().is_some_and(|reads| !reads.is_empty()) {
            file.write(&Line::<Row>::Resumed)?;
        }
        Ok(Self { file, kernel_ids: HashMap::new(), reads_written: 0, earlier_reads, earlier })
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
        self.file.write(line)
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
