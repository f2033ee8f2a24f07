//! The private folder in which an attempt's workers leave their reports, errors and stacks.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::environment::Worker;
use crate::model::{Error, Result};
use crate::os::file_start;

const MAX_READ: u64 = 1 << 20;
const MAX_STACK_LINES: usize = 40;

pub struct Scratch(TempDir);

impl Scratch {
    pub fn new(asks_for_stacks: bool) -> Result<Self> {
        let make = || -> io::Result<_> {
            // Slurm hands on the login node's TMPDIR, which other nodes may lack.
            let mut private = tempfile::Builder::new();
            private.prefix("moonwarp-job-").permissions(Permissions::from_mode(0o700));
            let folder = private.tempdir().or_else(|_| private.tempdir_in("/tmp"))?;
            if asks_for_stacks {
                std::fs::write(
                    folder.path().join("sitecustomize.py"),
                    include_str!("sitecustomize.py"),
                )?;
            }
            Ok(Self(folder))
        };
        make().map_err(|cause| Error::io("make a folder for the workers' reports in TMPDIR", cause))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn report(&self, rank: usize) -> PathBuf {
        self.path().join(rank.to_string())
    }

    /// Tells the worker of its files. Returns the path of its error file.
    pub fn introduce(&self, worker: &mut Worker, asks_for_stacks: bool) -> PathBuf {
        let folder = worker.log_dir.as_ref().and_then(|dir| std::path::absolute(dir).ok());
        let errors =
            folder.unwrap_or(self.path().into()).join(format!("rank{}.error.json", worker.rank));
        // A resumed sweep starts its attempts from 0 again.
        _ = std::fs::remove_file(&errors);
        let env = &mut worker.program.env;
        // The job's own `env` comes later, and so prevails.
        let files = [
            ("MOONWARP_REPORT", self.report(worker.rank)),
            ("TORCHELASTIC_ERROR_FILE", errors.clone()),
        ];
        env.splice(..0, files.map(|(name, path)| (name.into(), Some(path.into()))));
        if asks_for_stacks {
            let own = env.iter().rfind(|(name, _)| name == "PYTHONPATH").map(|it| it.1.clone());
            let rest =
                own.unwrap_or_else(|| std::env::var_os("PYTHONPATH")).filter(|it| !it.is_empty());
            let path = Vec::from_iter([OsString::from(self.path())].into_iter().chain(rest));
            env.push(("PYTHONPATH".into(), Some(path.join(":".as_ref()))));
        }
        errors
    }

    /// The main thread's first, which Python writes last.
    pub fn stacks(&self, rank: usize) -> Vec<String> {
        let text = read(&self.report(rank).with_extension("stacks"));
        let threads = Vec::from_iter(text.split("\n\n"));
        threads
            .iter()
            .rev()
            .flat_map(|it| it.lines())
            .take(MAX_STACK_LINES)
            .map(Into::into)
            .collect()
    }
}

fn read(path: &Path) -> String {
    String::from_utf8_lossy(&file_start(path, MAX_READ)).into()
}

/// The traceback that PyTorch's `@record` has left in an error file, and that file's age in seconds.
pub fn recorded_error(path: &Path) -> Option<(String, f64)> {
    let age = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
    let file: serde_json::Value = serde_json::from_str(&read(path)).ok()?;
    let message = &file["message"];
    let texts = [&message["extraInfo"]["py_callstack"], &message["message"], message];
    Some((texts.into_iter().find_map(|text| text.as_str())?.into(), age.as_secs_f64()))
}
