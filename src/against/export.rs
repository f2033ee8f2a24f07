//! Writing out the files of a commit, with no change to its repository, index or working tree.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::compile;
use crate::model::{Error, Result};
use crate::os::output_file::unwritable;
use crate::os::{hidden, reads};
use crate::sweep::revision::{ask, git};

/// The user's settings could leave files out, or write beside the real index.
const PLAINLY: [&str; 8] = [
    "-c",
    "core.sparseCheckout=false",
    "-c",
    "core.splitIndex=false",
    "-c",
    "core.fsmonitor=false",
    "-c",
    "core.hooksPath=/dev/null",
];

/// It is removed at exit or, after a kill, by the next export.
pub struct Export {
    pub root: PathBuf,
    /// The folder around `root`, which is locked while this process uses it.
    _lock: File,
}

impl Export {
    /// The same commit goes to the same path where it can, so that its kernels stay in the cache.
    pub fn of(repository: &Path, commit: &str) -> Result<Self> {
        let all = compile::cache::trees_folder()?;
        let failed = |cause| unwritable(&all, cause);
        let own = File::open(&all).map_err(failed)?;
        // Held while folders are removed and made, so that none is seen before its own lock.
        _ = own.lock();
        for entry in fs::read_dir(&all).map_err(failed)?.flatten() {
            if File::open(entry.path()).is_ok_and(|folder| folder.try_lock().is_ok()) {
                _ = fs::remove_dir_all(entry.path());
            }
        }
        let name = reads::digest(repository.as_os_str().as_bytes());
        let mut folders = (0..).map(|number| all.join(format!("{name}-{number}")));
        let folder = folders.find(|folder| !folder.exists()).unwrap_or_default();
        let lock = fs::create_dir(&folder).and_then(|()| File::open(&folder)).map_err(failed)?;
        _ = lock.try_lock();
        drop(own);
        let root = folder.canonicalize().map_err(failed)?.join("tree");
        hidden::remove_folder_at_exit(&folder);
        write_commit(repository, commit, &root, &folder.join("index"))?;
        // Headers and compile databases are looked for as far up as this mark.
        fs::create_dir(root.join(".git")).map_err(failed)?;
        Ok(Self { root, _lock: lock })
    }
}

/// With each submodule that the working tree has, at the commit that this one records for it.
fn write_commit(repository: &Path, commit: &str, target: &Path, index: &Path) -> Result<()> {
    fs::create_dir_all(target).map_err(|cause| unwritable(target, cause))?;
    let run = |words: &[&str], last: &OsStr| {
        let mut command = git(repository, &[&PLAINLY, words].concat());
        // Where the commit has no .gitattributes, git would take the working tree's.
        command.arg(last).env("GIT_INDEX_FILE", index).env("GIT_ATTR_SOURCE", commit);
        ask(command)
    };
    run(&["read-tree"], commit.as_ref())?;
    run(&["checkout-index", "--all", "--force", "--prefix"], target.join("").as_os_str())?;
    for entry in run(&["ls-files", "--stage"], "-z".as_ref())?.split(|byte| *byte == 0) {
        let Some(submodule) = entry.strip_prefix(b"160000 ") else { continue };
        let mut parts = submodule.splitn(2, |byte| *byte == b'\t');
        let commit = String::from_utf8_lossy(parts.next().unwrap_or_default());
        let commit = commit.split(' ').next().unwrap_or_default();
        let path = Path::new(OsStr::from_bytes(parts.next().unwrap_or_default()));
        if repository.join(path).join(".git").exists() {
            let advice = |error: Error| {
                error.context(format!(
                    "submodule {} lacks commit {commit:.12}; fetch it",
                    path.display()
                ))
            };
            write_commit(&repository.join(path), commit, &target.join(path), index)
                .map_err(advice)?;
        }
    }
    Ok(())
}
