//! The start of a file that may be missing, or too large to read whole.

use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Up to `most` bytes, and none if the file cannot be read.
pub fn file_start(path: &Path, most: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    _ = File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes));
    bytes
}
