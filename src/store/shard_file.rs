//! What a shard's JSON holds for `merge`: its results whole, under the key `shard`.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytes;
use serde::{Deserialize, Serialize};

use super::format::FORMAT_VERSION;
use crate::model::sharing::Shard;
use crate::model::{Error, Result};
use crate::os::output_file;
use crate::results::BenchmarkResult;

const KEY: &str = "shard";

#[derive(Serialize, Deserialize)]
pub struct Contents<R> {
    format: u32,
    benchmarks: Vec<R>,
}

impl<'a> Contents<&'a BenchmarkResult> {
    /// None unless one of `results` is a shard's.
    pub fn of(results: &[&'a BenchmarkResult]) -> Option<Self> {
        let is_sharded = results.iter().any(|result| result.part.is_some());
        is_sharded.then(|| Self { format: FORMAT_VERSION, benchmarks: results.to_vec() })
    }
}

pub struct ShardFile {
    pub path: PathBuf,
    pub shard: Shard,
    /// Each has its `part`.
    pub benchmarks: Vec<BenchmarkResult>,
}

impl ShardFile {
    pub fn is_finished(&self) -> bool {
        self.benchmarks.iter().flat_map(|result| &result.part).all(|part| part.is_finished)
    }

    /// Writes only what `merge` reads, for a shard whose file no other tool will see.
    pub fn write(path: &Path, results: &[&BenchmarkResult]) -> Result<()> {
        let file = BTreeMap::from([(KEY, Contents::of(results))]);
        output_file::replace(path, |out| {
            let written = serde_json::to_writer(&mut *out, &file).map_err(io::Error::from);
            written.and_then(|()| writeln!(out)).map_err(|e| output_file::unwritable(path, e))
        })
    }

    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct File {
            shard: Option<Contents<BenchmarkResult>>,
        }
        let name = path.display();
        let mut text = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|it| DecodeReaderBytes::new(it).read_to_end(&mut text));
        read.map_err(|cause| Error::io(format!("read {name}"), cause))?;
        let file: File = serde_json::from_slice(&text).map_err(|cause| {
            error!(Value, "{name} is not a shard's JSON, as this moonwarp writes it: {cause}")
        })?;
        let Some(Contents { format, benchmarks }) = file.shard else {
            bail!(Value, "{name} is not a shard; give files from `run --shard I/N --json PATH`");
        };
        if format > FORMAT_VERSION {
            bail!(
                Value,
                "{name} is of format {format}, from a later moonwarp; merge with that one"
            );
        }
        let mut shards = benchmarks.iter().map(|result| Some(result.part.as_ref()?.shard));
        match shards.next().flatten() {
            Some(shard) if shard.is_valid() && shards.all(|other| other == Some(shard)) => {
                Ok(Self { path: path.into(), shard, benchmarks })
            }
            _ => bail!(Value, "{name} mixes shards; run all its benchmarks with the same --shard"),
        }
    }
}
