//! The project's own examples and pages, for tests that go through all of a kind.

use std::path::PathBuf;

use super::project;

/// The files in one of the project's folders, in order of name.
pub fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(project(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.filter(|path| path.extension().is_some_and(|found| found == extension)).collect();
    files.sort();
    assert!(!files.is_empty(), "{folder} has no .{extension} file");
    files
}
