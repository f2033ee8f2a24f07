//! Repositories for a test's own use.

use std::process::Command;

use super::Scratch;

/// Runs git in the scratch folder, without this machine's settings, and returns what it printed.
#[track_caller]
pub fn git(scratch: &Scratch, words: &str) -> String {
    let mut command = Command::new("git");
    command.current_dir(scratch.path("")).env("GIT_CONFIG_GLOBAL", "/dev/null");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]);
    let output = command.args(words.split(' ')).output().unwrap();
    assert!(output.status.success(), "git {words}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().into()
}

/// Commits all that is in the folder, and returns the commit.
#[track_caller]
pub fn commit_all(scratch: &Scratch) -> String {
    git(scratch, "init -q -b main");
    git(scratch, "add .");
    git(scratch, "commit -qm all");
    git(scratch, "rev-parse HEAD")
}
