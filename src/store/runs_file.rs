//! The runs of jobs, as `--json` writes them. A change here is a change of format.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

use super::format::FORMAT_VERSION;
use crate::model::grouping::grouped;
use crate::model::sharing::Shard;
use crate::model::space::{Coordinate, Point};
use crate::model::{Error, Result};
use crate::os::file_start;
use crate::os::reads::{Read, Source};
use crate::results::{Goal, JobRun, MetricValues, RunStatus};

#[derive(Serialize, Deserialize)]
pub struct StoredRun(#[serde(with = "RunKeys")] pub JobRun);

#[derive(Serialize, Deserialize)]
#[serde(remote = "JobRun", default = "JobRun::default")]
struct RunKeys {
    job: String,
    #[serde(rename = "axes", serialize_with = "write_axes", deserialize_with = "read_axes")]
    point: Point,
    status: RunStatus,
    code: Option<u8>,
    elapsed: f64,
    metrics: MetricValues,
    #[serde(rename = "best")]
    is_best: bool,
    attempts: u32,
    gpus: Vec<String>,
    log_dir: Option<String>,
    reason: Option<String>,
    rank: Option<usize>,
    stderr: Vec<String>,
    #[serde(skip)]
    signal: Option<i32>,
    #[serde(skip)]
    details: Vec<String>,
    #[serde(skip)]
    was_warned: bool,
}

fn write_axes<S: Serializer>(point: &Point, out: S) -> Result<S::Ok, S::Error> {
    out.collect_map(point.0.iter().map(|it| (&it.name, &it.value)))
}

fn read_axes<'de, D: Deserializer<'de>>(input: D) -> Result<Point, D::Error> {
    let coordinate = |(name, value): (String, Value)| {
        let value = serde_json::from_value(value).map_err(serde::de::Error::custom)?;
        Ok(Coordinate { name: name.into(), value, pow2: false })
    };
    Map::deserialize(input)?.into_iter().map(coordinate).collect::<Result<_, _>>().map(Point)
}

#[derive(Serialize, Deserialize)]
struct Document {
    moonwarp_runs: u32,
    unfinished: bool,
    #[serde(default)]
    failed: bool,
    shard: Option<Shard>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    sweep: String,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    sources: BTreeSet<Read>,
    #[serde(default)]
    goals: BTreeMap<String, Goal>,
    runs: Vec<StoredRun>,
}

#[derive(Default)]
pub struct Runs {
    pub rows: Vec<JobRun>,
    pub is_unfinished: bool,
    /// A failure was not allowed.
    pub has_failed: bool,
    pub shard: Option<Shard>,
    /// For a shard, the fingerprints of its whole plans.
    pub sweep: String,
    /// For a shard, the code and settings that its runs had.
    pub sources: BTreeSet<Read>,
    /// By the job's name.
    pub goals: BTreeMap<String, Goal>,
}

impl Runs {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let document = Document {
            moonwarp_runs: FORMAT_VERSION,
            unfinished: self.is_unfinished,
            failed: self.has_failed,
            shard: self.shard,
            sweep: self.sweep.clone(),
            sources: self.sources.clone(),
            goals: self.goals.clone(),
            runs: self.rows.iter().cloned().map(StoredRun).collect(),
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
        let (mut merged, mut shards, mut sweep) = (Self::default(), Vec::new(), None);
        let mut sources = BTreeSet::new();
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
            if document.shard.is_some()
                && *sweep.get_or_insert(document.sweep.clone()) != document.sweep
            {
                let (first, other) = (paths[0].display(), path.display());
                let error = error!(
                    Value,
                    "{first} and {other} are not shards of one sweep: their jobs, axes or \
                     commands differ; run the odd one again"
                );
                return Err(error.bad_input());
            }
            merged.is_unfinished |= document.unfinished;
            merged.has_failed |= document.failed;
            merged.goals.extend(document.goals);
            sources.extend(document.sources);
            shards.extend(document.shard.map(|shard| (shard, path.as_path(), document.unfinished)));
            merged.rows.extend(document.runs.into_iter().map(|stored| stored.0));
        }
        if paths.len() > 1 {
            merged.mark_best_anew();
        }
        check_shards(&shards).and_then(|()| check_sources(&sources)).map_err(Error::bad_input)?;
        Ok(merged)
    }

    fn mark_best_anew(&mut self) {
        self.rows.iter_mut().for_each(|row| row.is_best = false);
        for (job, rows) in grouped(&mut self.rows, |row| row.job.clone()) {
            self.goals.get(&job).map(|goal| goal.mark_best(rows));
        }
    }
}

/// Each comes with its file, and with whether it is unfinished.
fn check_shards(shards: &[(Shard, &Path, bool)]) -> Result<()> {
    let Some((Shard { count, .. }, ..)) = shards.first() else { return Ok(()) };
    let mut seen = BTreeSet::new();
    for (Shard { index, count: own }, path, is_unfinished) in shards {
        let fault = match () {
            () if own != count => format!("is one of {own} shards, not of {count}"),
            () if !seen.insert(*index) => format!("repeats shard {index}/{count}"),
            () if *is_unfinished => "was cut short, and needs --resume".into(),
            () => continue,
        };
        bail!(Value, "{} {fault}; give each shard once", path.display());
    }
    match (0..*count).find(|index| !seen.contains(index)) {
        Some(index) => bail!(Value, "shard {index}/{count} is missing; give each shard once"),
        None => Ok(()),
    }
}

fn check_sources(sources: &BTreeSet<Read>) -> Result<()> {
    match sources.iter().zip(sources.iter().skip(1)).find(|(a, b)| a.source == b.source) {
        Some((Read { source: Source::File(path), .. }, _)) => bail!(
            Value,
            "the runs had different versions of {}; give each shard the same, and --resume it",
            path.display()
        ),
        _ => Ok(()),
    }
}
