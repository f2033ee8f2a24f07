//! What a shard records so that `merge` can tell whether shards belong together.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::compile::{KernelSpec, Origin};

/// The kernel files that a benchmark used, each as it was when first used.
#[derive(Default)]
pub struct KernelFiles(RefCell<BTreeMap<PathBuf, String>>);

impl KernelFiles {
    pub fn note(&self, spec: &KernelSpec) {
        if let Origin::File(path) = &spec.origin
            && !self.0.borrow().contains_key(path)
        {
            let digest = digest(&std::fs::read(path).unwrap_or_default());
            self.0.borrow_mut().insert(path.clone(), digest);
        }
    }

    /// Named from the working directory, since shards may run in different checkouts.
    pub fn digests(&self) -> BTreeMap<String, String> {
        let here = std::env::current_dir().unwrap_or_default();
        let name = |path: &PathBuf| path.strip_prefix(&here).unwrap_or(path).display().to_string();
        self.0.borrow().iter().map(|(path, digest)| (name(path), digest.clone())).collect()
    }
}

pub fn digest(bytes: &[u8]) -> String {
    blake3::hash(bytes).to_hex()[..16].into()
}
