//! What a shard records so that `merge` can tell whether shards belong together.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf, absolute};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::compile::{self, KernelSpec, Origin};
use crate::model::sharing::Shard;

/// Which script or spec a run is of, and when the run began.
#[derive(Clone)]
pub struct Start {
    /// Files are named from its folder, since shards may run in different checkouts and from
    /// different directories.
    script: PathBuf,
    time: SystemTime,
}

impl Start {
    pub fn now(script: Option<&Path>) -> Self {
        Self { script: script.map(Path::to_owned).unwrap_or_default(), time: SystemTime::now() }
    }

    /// A script may write, move or link one header anew for each state, so that each shard sees another.
    fn predates(&self, header: &Path) -> bool {
        let changed = |file: Metadata| {
            UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
        };
        let times = [header.metadata(), header.symlink_metadata()].into_iter().flatten();
        times.map(changed).any(|time| time > self.time)
    }
}

/// One shard's share of a benchmark.
pub struct Share {
    pub shard: Shard,
    start: Start,
    /// The kernel files and headers that it used, each as it was when first used.
    digests: RefCell<BTreeMap<PathBuf, String>>,
    /// Most states use a kernel that was noted before, whose headers need not be found again.
    noted: RefCell<HashSet<u64>>,
    hasher: RandomState,
}

impl Share {
    pub fn new(shard: Shard, start: Start) -> Self {
        let (digests, noted, hasher) = Default::default();
        Self { shard, start, digests, noted, hasher }
    }

    pub fn note(&self, spec: &KernelSpec) {
        if !self.noted.borrow_mut().insert(self.hasher.hash_one(spec)) {
            return;
        }
        let own = if let Origin::File(path) = &spec.origin { Some(path.clone()) } else { None };
        let headers =
            compile::headers_of(spec).into_iter().filter(|header| !self.start.predates(header));
        for path in own.into_iter().chain(headers) {
            let read = |path: &PathBuf| digest(&std::fs::read(path).unwrap_or_default());
            self.digests.borrow_mut().entry(path).or_insert_with_key(read);
        }
    }

    pub fn digests(&self) -> BTreeMap<String, String> {
        let script = absolute(&self.start.script);
        let folder = script.map(|script| script.with_file_name("")).or_else(|_| absolute("."));
        let folder = folder.unwrap_or_default();
        let name = |path: &Path| {
            let path = absolute(path).unwrap_or_default();
            path.strip_prefix(&folder).unwrap_or(&path).display().to_string()
        };
        self.digests.borrow().iter().map(|(path, digest)| (name(path), digest.clone())).collect()
    }
}

pub fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..16].into()
}
