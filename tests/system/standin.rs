//! The stand-in driver, which tests/standin/README.md describes.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Run, project};

/// The folder for LD_LIBRARY_PATH.
pub fn libraries() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("standin");
    Run::of(Command::new(project("tests/standin/build")).arg(&folder)).succeeds();
    folder
}
