//! The runs of jobs, as `--json` writes them. A change here is a change of format.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::format::FORMAT_VERSION;
use crate::model::sharing::Shard;
use crate::model::space::{Coordinate, Point};
use crate::model::{Error, Result};
use crate::os::file_start;
use crate::results::{JobRun, MetricValues, RunStatus};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct StoredRun {
    job: String,
    axes: Map<String, Value>,
    status: RunStatus,
    code: Option<u8>,
    elapsed: f64,
    metrics: MetricValues,
    best: bool,
    attempts: u32,
    gpus: Vec<String>,
    log_dir: Option<String>,
    reason: Option<String>,
    rank: Option<usize>,
    stderr: Vec<String>,
}

impl From<&JobRun> for StoredRun {
    fn from(row: &JobRun) -> Self {
        let JobRun {
            job,
            status,
            code,
            elapsed,
            metrics,
            attempts,
            gpus,
            log_dir,
            reason,
            rank,
            stderr,
            ..
        } = row.clone();
        let axes = row.point.0.iter().map(|it| (it.name.to_string(), json!(it.value))).collect();
        Self {
            job,
            axes,
            status,
            code,
            elapsed,
            metrics,
            best: row.is_best,
            attempts,
            gpus,
            log_dir,
            reason,
            rank,
            stderr,
        }
    }
}

impl From<StoredRun> for JobRun {
    fn from(stored: StoredRun) -> Self {
        let StoredRun {
            job,
            axes,
            status,
            code,
            elapsed,
            metrics,
            attempts,
            gpus,
            log_dir,
            reason,
            rank,
            stderr,
            ..
        } = stored;
        let coordinate = |(name, value): (String, _)| {
            Some(Coordinate {
                name: name.into(),
                value: serde_json::from_value(value).ok()?,
                pow2: false,
            })
        };
        let point = Point(axes.into_iter().filter_map(coordinate).collect());
        Self {
            job,
            point,
            status,
            code,
            elapsed,
            metrics,
            attempts,
            gpus,
            log_dir,
            reason,
            rank,
            stderr,
            ..Self::default()
        }
    }
}

#[derive(Serialize, Deserialize)]
struct Document {
    moonwarp_runs: u32,
    unfinished: bool,
    shard: Option<Shard>,
    runs: Vec<StoredRun>,
}

#[derive(Default)]
pub struct Runs {
    pub rows: Vec<JobRun>,
    pub is_unfinished: bool,
    pub shard: Option<Shard>,
}

impl Runs {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let runs = self.rows.iter().map(Into::into).collect();
        let document = Document {
            moonwarp_runs: FORMAT_VERSION,
            unfinished: self.is_unfinished,
            shard: self.shard,
            runs,
        };
        serde_json::to_writer_pretty(&mut *out, &document)?;
        writeln!(out)
    }

    pub fn are_in(path: &Path) -> bool {
        path.is_file()
            && memchr::memmem::find(&file_start(path, 64), b"\"moonwarp_runs\"").is_some()
    }

    /// The runs of all the files. If they are shards, each must be there once, and be finished.
    pub fn merge(paths: &[PathBuf]) -> Result<Self> {
        let (mut merged, mut shards) = (Self::default(), Vec::new());
        for path in paths {
            let unreadable = |cause: &dyn std::fmt::Display| {
                Error::io(format!("read the runs in {}", path.display()), cause).bad_input()
            };
            let bytes = std::fs::read(path).map_err(|cause| unreadable(&cause))?;
            let document: Document =
                serde_json::from_slice(&bytes).map_err(|cause| unreadable(&cause))?;
            if document.moonwarp_runs > FORMAT_VERSION {
                return Err(unreadable(&"they are from a later moonwarp"));
            }
            merged.is_unfinished |= document.unfinished;
            shards.extend(document.shard);
            let row = |stored: StoredRun| JobRun {
                is_best: stored.best && paths.len() == 1,
                ..stored.into()
            };
            merged.rows.extend(document.runs.into_iter().map(row));
        }
        shards.sort_by_key(|shard| shard.index);
        let is_whole = shards
            .iter()
            .copied()
            .eq((0..paths.len()).map(|index| Shard { index, count: paths.len() }));
        if !shards.is_empty() && (!is_whole || merged.is_unfinished) {
            return Err(error!(
                Value,
                "give each shard once, and --resume those that were cut short"
            )
            .bad_input());
        }
        Ok(merged)
    }
}
