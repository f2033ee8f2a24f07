//! The folder through which a leader and its followers share a sweep.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::fs::{self};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::delegation::Delegation;
use super::{exchange, merge};
use crate::device::DeviceId;
use crate::jobs::{Relay, slurm};
use crate::model::{Error, Result};
use crate::os::arguments;
use crate::os::{interrupt, output_file};
use crate::results::BenchmarkResult;
use crate::results::Revision;
use crate::results::wording::listed;
use crate::store::shard_file::ShardFile;
use crate::sweep::recorder::Results;
use crate::sweep::revision;
use std::os::unix::fs::PermissionsExt;

const MANIFEST: &str = "orders";
/// The ids of the Slurm jobs that write to the folder, a line each.
const JOBS: &str = "jobs";
/// An empty file, made once the shards have been merged.
pub const MERGED: &str = "merged";

/// What a leader tells its followers.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub count: usize,
    pub devices: Vec<DeviceId>,
    /// What each earlier call of the runner gave.
    pub earlier: VecDeque<Results>,
    pub revision: Option<Revision>,
    #[serde(default)]
    pub argument_count: usize,
}

/// A script's arguments reach its followers in their environment, which unlike a command line or a
/// batch script no other user can read. Such a name gets past sbatch's `--export=NONE`.
fn argument_variable(number: usize) -> String {
    format!("SLURM_MOONWARP_ARGUMENT_{number}")
}

pub fn follower_environment() -> Vec<(String, OsString)> {
    (1..).map(argument_variable).zip(arguments::split().1).collect()
}

/// The script's arguments, as `follower_environment` gave them.
pub fn arguments(count: usize) -> Result<Vec<OsString>> {
    let read = |name: String| {
        std::env::var_os(&name).ok_or_else(|| {
            error!(Usage, "the script's arguments did not reach this shard, as {name} is not set; submit it through moonwarp")
        })
    };
    (1..=count).map(argument_variable).map(read).collect()
}

impl Manifest {
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(MANIFEST);
        let read = || -> io::Result<_> { Ok(serde_json::from_slice(&fs::read(&path)?)?) };
        read().map_err(|cause| Error::io(format!("read {}", path.display()), cause))
    }
}

/// For each shard I, it holds `I.json`, its journal, `I.out`, `I.err` and what `exchange` needs.
pub struct Folder {
    pub path: PathBuf,
    pub count: usize,
    /// Whether `--resume` will find it again.
    pub is_kept: bool,
}

impl Folder {
    /// `R.json.shards/1` for a script's first sweep, if the run has an output file.
    pub fn beside_output(call: &Delegation<'_>, count: usize) -> Result<Option<Self>> {
        let Some(output) = call.config.outputs.journal_anchor() else { return Ok(None) };
        // Checking answers must not cost the measurements that the journals hold.
        let purpose = if call.config.verify_only { "verify-" } else { "" };
        let name = format!("{purpose}{}", call.earlier.len() + 1);
        let path = output.with_added_extension("shards").join(name);
        let path =
            std::path::absolute(&path).map_err(|cause| output_file::unwritable(&path, cause))?;
        Ok(Some(Self { path, count, is_kept: true }))
    }

    /// Clears away an earlier run, except under `--resume` its journals, and writes the manifest.
    pub fn prepare(&self, call: &Delegation<'_>) -> Result<()> {
        self.check_not_in_use()?;
        let failed = |cause| output_file::unwritable(&self.path, cause);
        if !call.config.resume && self.path.join(MANIFEST).exists() {
            self.discard().map_err(failed)?;
        }
        let stems = (0..self.count).map(|index| self.stem(index));
        let stale = stems
            .flat_map(|stem| Relay::paths(&stem).into_iter().chain([stem.with_extension("json")]));
        let stale = stale.chain((0..self.count).flat_map(|it| exchange::paths(&self.path, it)));
        for path in stale.chain([self.path.join(MERGED)]).filter(|path| path.exists()) {
            fs::remove_file(path).map_err(failed)?;
        }
        let manifest = Manifest {
            count: self.count,
            devices: call.devices.clone(),
            earlier: call.earlier.iter().cloned().collect(),
            revision: revision::at_start(call.config),
            argument_count: arguments::split().1.len(),
        };
        // It will hold all that the result does, which its owner may keep private.
        fs::create_dir_all(&self.path).map_err(failed)?;
        _ = fs::set_permissions(&self.path, fs::Permissions::from_mode(0o700));
        output_file::replace(&self.path.join(MANIFEST), |file| {
            serde_json::to_writer(file, &manifest).map_err(|cause| failed(cause.into()))
        })
    }

    /// Slurm jobs outlive a leader that detached or was killed, and would write over this run's.
    fn check_not_in_use(&self) -> Result<()> {
        let ids = fs::read_to_string(self.path.join(JOBS)).unwrap_or_default();
        let ids = slurm::still_queued(ids.lines().collect()).join(" ");
        if ids.is_empty() {
            return Ok(());
        }
        let error = error!(
            Usage,
            "an earlier run's Slurm jobs still write to {}; wait for them, end them with \
             `scancel {ids}`, or name another output file",
            self.path.display()
        );
        Err(error.bad_input())
    }

    pub fn note_jobs(&self, ids: &[String]) -> Result<()> {
        let path = self.path.join(JOBS);
        fs::write(&path, ids.join("\n")).map_err(|cause| output_file::unwritable(&path, cause))
    }

    fn discard(&self) -> io::Result<()> {
        if self.path.join(MERGED).exists() {
            return fs::remove_dir_all(&self.path);
        }
        let kept = self.path.with_added_extension("old");
        if kept.join(MANIFEST).exists() {
            fs::remove_dir_all(&kept)?;
        }
        fs::rename(&self.path, &kept)?;
        notice!(
            "the shards of an unfinished run are now in {}; --resume would have gone on from them",
            kept.display()
        );
        Ok(())
    }

    pub fn stem(&self, index: usize) -> PathBuf {
        self.path.join(index.to_string())
    }

    /// A follower's words after the program: these, its index, and those of this run.
    pub fn follower_words(&self) -> [Vec<OsString>; 2] {
        let mut own = arguments::split().0.into_iter().skip(1).peekable();
        own.next_if(|word| word == "run");
        [vec!["run".into(), "--follow".into(), self.path.clone().into()], own.collect()]
    }

    /// Merges the shards. `fate` says how a follower ended. After a failure, `results` has what
    /// was measured all the same.
    pub fn gather(
        &self,
        call: &Delegation<'_>,
        results: &mut Vec<BenchmarkResult>,
        fate: impl Fn(usize) -> String,
    ) -> Result<()> {
        let (mut files, mut unfinished) = (Vec::new(), Vec::new());
        for index in 0..self.count {
            let path = self.stem(index).with_extension("json");
            let file = path.exists().then(|| ShardFile::read(&path)).transpose()?;
            if !file.as_ref().is_some_and(ShardFile::is_finished) {
                unfinished.push(format!("shard {index}/{} ({})", self.count, fate(index)));
            }
            files.extend(file);
        }
        let alike = merge::check_inputs(&files, &call.config.script_folder());
        if unfinished.is_empty() {
            *results = merge::merge(files)?;
            results.iter_mut().for_each(|result| result.is_unfinished = alike.is_err());
            alike?;
            let marker = self.path.join(MERGED);
            fs::write(&marker, "").map_err(|cause| output_file::unwritable(&marker, cause))?;
            return interrupt::check();
        }
        *results = merge::merge_unfinished(files)?;
        results.iter_mut().for_each(|result| result.is_unfinished = true);
        interrupt::check()?;
        let advice = if self.is_kept { "; --resume measures what is missing" } else { "" };
        bail!(Io, "{} did not finish{advice}", listed(unfinished))
    }
}
