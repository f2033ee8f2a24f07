//! What a shard records so that `merge` can tell whether shards belong together.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, HashSet};
use std::fs::Metadata;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf, absolute};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::compile::{self, KernelSpec, Origin};

thread_local! {
    static SCRIPT: RefCell<PathBuf> = RefCell::default();
    static BEGAN: Cell<Option<SystemTime>> = const { Cell::new(None) };
}

/// Files are named from the script's or spec's folder, since shards may run in different checkouts
/// and from different directories.
pub fn begin(script: Option<&Path>) {
    SCRIPT.set(script.map(Path::to_owned).unwrap_or_default());
    BEGAN.set(Some(SystemTime::now()));
}

/// A script may write, move or link one header anew for each state, so that each shard sees another.
fn is_generated(header: &Path) -> bool {
    let changed = |file: Metadata| {
        UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
    };
    let mut times =
        [header.metadata(), header.symlink_metadata()].into_iter().flatten().map(changed);
    BEGAN.get().is_some_and(|began| times.any(|time| time > began))
}

/// The kernel files and headers that a benchmark used, each as it was when first used.
#[derive(Default)]
pub struct KernelFiles {
    digests: RefCell<BTreeMap<PathBuf, String>>,
    /// Most states use a kernel that was noted before, whose headers need not be found again.
    noted: RefCell<HashSet<u64>>,
    hasher: RandomState,
}

impl KernelFiles {
    pub fn note(&self, spec: &KernelSpec) {
        if !self.noted.borrow_mut().insert(self.hasher.hash_one(spec)) {
            return;
        }
        let own = if let Origin::File(path) = &spec.origin { Some(path.clone()) } else { None };
        let headers = compile::headers_of(spec).into_iter().filter(|header| !is_generated(header));
        for path in own.into_iter().chain(headers) {
            let read = |path: &PathBuf| digest(&std::fs::read(path).unwrap_or_default());
            self.digests.borrow_mut().entry(path).or_insert_with_key(read);
        }
    }

    pub fn digests(&self) -> BTreeMap<String, String> {
        let script = SCRIPT.with_borrow(|script| absolute(script));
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
