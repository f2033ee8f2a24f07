//! The processes that a test has started, known by their working directory.

use procfs::process::{Process, all_processes};

use super::Scratch;

pub fn inhabitants(scratch: &Scratch) -> Vec<Process> {
    let home = scratch.path("").canonicalize().unwrap();
    all_processes().unwrap().flatten().filter(|p| p.cwd().is_ok_and(|cwd| cwd == home)).collect()
}

#[track_caller]
pub fn assert_deserted(scratch: &Scratch, case: &str) {
    let left: Vec<_> = inhabitants(scratch).iter().map(Process::cmdline).collect();
    assert!(left.is_empty(), "{case}: {left:?} survived");
}
