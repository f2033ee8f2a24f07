//! Digests of what a compilation depends on.

use std::hash::{BuildHasher, RandomState};

/// Hashes a value's `Debug` text, which unlike serde takes any path.
pub fn hash(value: &impl std::fmt::Debug) -> blake3::Hash {
    blake3::hash(format!("{value:?}").as_bytes())
}

pub fn unique_number() -> u64 {
    RandomState::new().hash_one(())
}
