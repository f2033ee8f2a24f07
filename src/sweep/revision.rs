//! Asking git which commit a run measures.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::config::RunConfig;
use crate::child;
use crate::model::{Error, Result};
use crate::os::reads;
use crate::results::Revision;

/// More paths than this might not fit on a command line.
const MAX_PATHS: usize = 2000;

/// Set in a git hook, where they would make every command mean the hook's repository and index.
const HOOK_VARIABLES: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"];

/// git in `folder`. It does not refresh the index, as `status` otherwise would.
pub fn git(folder: &Path, words: &[&str]) -> Command {
    let mut command = Command::new("git");
    command.args(["--no-optional-locks", "--literal-pathspecs", "-C"]).arg(folder).args(words);
    HOOK_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
    command
}

/// Returns what git printed, or fails with its own words.
pub fn ask(command: Command) -> Result<Vec<u8>> {
    let output = child::output(command)?;
    match output.status.success() {
        true => Ok(output.stdout),
        false => Err(Error::io("use git", String::from_utf8_lossy(&output.stderr).trim())),
    }
}

/// The top of the working tree that `folder` is in.
pub fn root_of(folder: &Path) -> Option<PathBuf> {
    folder.canonicalize().ok()?.ancestors().find(|it| it.join(".git").exists()).map(Into::into)
}

/// The revision of the script's repository when it was first asked for, as the user may commit
/// while a long run goes on.
pub fn at_start(config: &RunConfig) -> Option<Revision> {
    static FIRST: OnceLock<Option<Revision>> = OnceLock::new();
    FIRST.get_or_init(|| of(&config.script_folder())).clone()
}

pub fn of(folder: &Path) -> Option<Revision> {
    let words =
        ["status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=no"];
    let status = ask(git(&root_of(folder)?, &words)).ok()?;
    let status = String::from_utf8_lossy(&status);
    let commit = status.lines().find_map(|line| line.strip_prefix("# branch.oid "))?;
    let dirty = status.lines().any(|line| !line.starts_with('#'));
    (commit != "(initial)").then(|| Revision { commit: commit.into(), dirty })
}

/// Whether the run has read a file in its repository that git neither tracks nor ignores.
pub fn has_untracked_input(config: &RunConfig) -> bool {
    let Some(root) = root_of(&config.script_folder()) else { return false };
    let script = config.script.as_ref().and_then(|script| script.canonicalize().ok());
    let inputs = script.into_iter().chain(reads::files());
    let inputs =
        Vec::from_iter(inputs.filter(|it| it.starts_with(&root) && it.is_file()).take(MAX_PATHS));
    let mut command = git(&root, &["ls-files", "--others", "--exclude-standard", "--"]);
    command.args(&inputs);
    !inputs.is_empty() && ask(command).is_ok_and(|listed| !listed.is_empty())
}
