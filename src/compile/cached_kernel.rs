//! Compiled kernels in the cache.

use std::fs;
use std::path::PathBuf;

use super::CompiledKernel;
use super::cache::{self, discard, mark_used, publish, read, work_folder, write};
use super::digest::{hash, unique_number};
use crate::model::{Error, Result};

pub fn load(digest: &blake3::Hash) -> Option<CompiledKernel> {
    let entry = cache::entry(digest).ok()?;
    let record = fs::read(entry.join("record")).ok()?;
    let (checksum, record) = record.split_at_checked(blake3::OUT_LEN)?;
    let (mut kernel, dependencies): (CompiledKernel, _) = postcard::from_bytes(record).ok()?;
    kernel.dependencies = dependencies;
    kernel.image = entry.join(&kernel.image);
    // A machine that loses power can leave a file with its name but not its bytes.
    let is_whole = checksum_of(record, &fs::read(&kernel.image).ok()?) == *checksum;
    let _ = mark_used(&entry);
    (is_whole && kernel.dependencies.are_current()).then_some(kernel)
}

fn checksum_of(record: &[u8], image: &[u8]) -> blake3::Hash {
    blake3::Hasher::new().update(record).update(image).finalize()
}

/// Moves the kernel's image into the cache.
pub fn store(digest: &blake3::Hash, mut kernel: CompiledKernel) -> Result<CompiledKernel> {
    let read_too = kernel.dependencies.digest();
    let whole = hash(&(digest, read_too.ok_or_else(unique_number)));
    // A kernel whose headers are not known gets a unique key, so that no lookup finds it.
    let digest = if read_too.is_some() { digest } else { &whole };
    let (entry, staging) = (cache::entry(digest)?, work_folder()?);
    let image = read(&kernel.image)?;
    kernel.digest = whole.to_hex().to_string();
    // The system's loader knows a library by its path, so each build needs another.
    let name = PathBuf::from(format!("image-{}", &kernel.digest[..16]));
    kernel.image = name.with_extension(kernel.image.extension().unwrap_or_default());
    write(&staging.path().join(&kernel.image), &image)?;
    let record = postcard::to_stdvec(&(&kernel, &kernel.dependencies));
    let record = record.map_err(|cause| Error::io("cache a kernel", cause))?;
    write(
        &staging.path().join("record"),
        [checksum_of(&record, &image).as_bytes(), &record[..]].concat(),
    )?;
    if publish(staging.path(), &entry).is_err() {
        if let Some(theirs) = load(digest) {
            return Ok(theirs);
        }
        discard(&entry);
        publish(staging.path(), &entry)?;
    }
    cache::make_room_beside(&entry)?;
    kernel.image = entry.join(&kernel.image);
    Ok(kernel)
}
