//! Talking to Slurm: sbatch, squeue and scancel.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsStr;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use super::script::Batch;
use crate::child;
use crate::jobs::nodes::token;
use crate::model::{Error, Kind, Result, exit};
use crate::os::{interrupt, output_file};

const FOLDER: &str = "moonwarp-slurm";
/// A short job is seen to end soon, and a long one asks little of the controller.
const POLL: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(10)];
/// These would override lines of our scripts, or hide jobs from us.
const HARMFUL_VARIABLES: [&str; 8] = [
    "SBATCH_ARRAY_INX",
    "SBATCH_WAIT",
    "SBATCH_OUTPUT",
    "SBATCH_ERROR",
    "SBATCH_OPEN_MODE",
    "SBATCH_JOB_NAME",
    "SQUEUE_",
    "SCANCEL_",
];
const ENDED: [&str; 9] = [
    "COMPLETED",
    "FAILED",
    "CANCELLED",
    "TIMEOUT",
    "NODE_FAIL",
    "PREEMPTED",
    "OUT_OF_MEMORY",
    "BOOT_FAIL",
    "DEADLINE",
];

thread_local! {
    /// The conditions that a script's later jobs wait for, so that `--detach` keeps their order.
    static DETACHED: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug, Clone, PartialEq)]
pub struct JobState {
    /// Slurm's word, such as RUNNING.
    pub name: String,
    /// Why it is pending.
    pub reason: String,
}

impl JobState {
    pub fn has_ended(&self) -> bool {
        ENDED.contains(&&*self.name)
    }

    pub fn is_pending(&self) -> bool {
        self.name == "PENDING"
    }
}

/// Jobs' states by id: `17`, or `17_3` in an array. A job that ended long ago is not listed.
pub type States = HashMap<String, JobState>;

/// A new folder for scripts and logs, in the working directory, which the nodes share.
pub fn new_folder(dry_run: bool) -> Result<PathBuf> {
    let failed = |cause| output_file::unwritable(Path::new(FOLDER), cause);
    let parent = std::path::absolute(FOLDER).map_err(failed)?;
    if dry_run {
        return Ok(parent.join("DATE"));
    }
    find("sbatch")?;
    std::fs::create_dir_all(&parent).map_err(failed)?;
    let date = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().replace(':', "");
    let folder = tempfile::Builder::new().prefix(&format!("{date}-")).tempdir_in(parent);
    Ok(folder.map_err(failed)?.keep())
}

/// Jobs that were submitted together. Dropping it cancels those that have not been left to run.
pub struct Queue {
    dry_run: bool,
    ids: Vec<String>,
}

impl Queue {
    pub fn new(dry_run: bool) -> Result<Self> {
        if !dry_run {
            ["sbatch", "squeue", "scancel"].into_iter().try_for_each(find)?;
        }
        Ok(Self { dry_run, ids: Vec::new() })
    }

    /// Keeps the script at `path`, and returns the job's id. A dry run only prints the script.
    pub fn submit(&mut self, mut batch: Batch, path: &Path) -> Result<String> {
        interrupt::check()?;
        DETACHED.with_borrow(|earlier| batch.wait_for(earlier.iter().cloned()));
        let id = if self.dry_run {
            let id = format!("JOB{}", self.ids.len() + 1);
            // A reader that has seen enough is no error.
            let _ = writeln!(std::io::stdout(), "{batch}# (this is {id})\n");
            id
        } else {
            let unwritable = |cause| output_file::unwritable(path, cause);
            output_file::replace(path, |file| write!(file, "{batch}").map_err(unwritable))?;
            sbatch(&batch, path)?
        };
        self.ids.push(id.clone());
        Ok(id)
    }

    pub fn ids(&self) -> &[String] {
        &self.ids
    }

    /// Leaves the jobs to run. Later ones will wait for `conditions`, such as `afterok:17`.
    pub fn detach(mut self, conditions: Vec<String>) {
        DETACHED.set(conditions);
        self.ids.clear();
    }

    /// Shows `watch` the jobs' states until all have ended. Ctrl-C cancels them, and still waits.
    pub fn wait(mut self, mut watch: impl FnMut(&States)) -> Result<()> {
        let outcome = self.poll(&mut watch);
        if let Some(signal) = interrupt::take() {
            if self.cancel() {
                let _ = self.poll(&mut watch);
            }
            interrupt::restore(signal);
        }
        self.ids.clear();
        outcome.and(interrupt::check())
    }

    fn poll(&self, watch: &mut impl FnMut(&States)) -> Result<()> {
        let (start, mut complaint) = (Instant::now(), String::new());
        loop {
            match states(&self.ids.iter().map(String::as_str).collect()) {
                Ok(states) => {
                    watch(&states);
                    if states.values().all(JobState::has_ended) {
                        return Ok(());
                    }
                }
                // A controller that restarts keeps its jobs.
                Err(error) if error.message != complaint => {
                    notice!("{error}; still trying");
                    complaint = error.message;
                }
                Err(_) => {}
            }
            interrupt::sleep((start.elapsed() / 20).clamp(POLL[0], POLL[1]))?;
        }
    }

    fn cancel(&self) -> bool {
        let ids = crate::results::wording::listed(&self.ids);
        notice!("cancelling Slurm job {ids}");
        let cancelled =
            ask(tool("scancel", ["--quiet"].into_iter().chain(self.ids.iter().map(|id| &**id))));
        cancelled.inspect_err(|error| notice!("{error}; job {ids} may still run")).is_ok()
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        if !self.dry_run && !self.ids.is_empty() {
            self.cancel();
        }
    }
}

/// Asks by user, since squeue fails for an id that it has forgotten.
fn states(ids: &HashSet<&str>) -> Result<States> {
    let user = format!("--user={}", nix::unistd::getuid());
    let flags = ["--noheader", "--all", "--array", "--states=all", "--format=%i %T %r", &user];
    let parse = |line: &str| {
        let mut words = line.splitn(3, ' ');
        let (id, name, reason) = (words.next()?, words.next()?.into(), words.next()?.into());
        ids.contains(id.split('_').next()?).then(|| (id.into(), JobState { name, reason }))
    };
    Ok(ask(tool("squeue", flags))?.lines().filter_map(parse).collect())
}

/// Those of the jobs that have not ended, as far as a Slurm on this machine tells.
pub fn still_queued(ids: HashSet<&str>) -> Vec<String> {
    let states = if ids.is_empty() { States::new() } else { states(&ids).unwrap_or_default() };
    let going = states.iter().filter(|(_, state)| !state.has_ended());
    let ids = BTreeSet::from_iter(going.filter_map(|(id, _)| id.split('_').next()));
    ids.into_iter().map(Into::into).collect()
}

fn sbatch(batch: &Batch, script: &Path) -> Result<String> {
    let mut command = tool("sbatch", batch.users_flags());
    command.envs(batch.environment.iter().cloned());
    command.arg("--parsable").arg(script).env(token::FOR_SLURM, token::random()?);
    let printed = ask(command)
        .map_err(|error| error.context(format!("Slurm did not take {}", script.display())))?;
    // A site's wrapper may print more, and a federation adds `;cluster`.
    let id =
        printed.lines().rev().find_map(|line| line.split(';').next()?.trim().parse::<u64>().ok());
    id.map(|id| id.to_string())
        .ok_or_else(|| error!(Io, "sbatch gave no job id, but said: {}", printed.trim()))
}

fn find(tool: &str) -> Result<()> {
    which::which(tool).map(drop).map_err(|_| {
        error!(NotFound, "{tool} is not in PATH; run this on a Slurm cluster, or leave out --slurm")
            .exit_with(exit::NO_SUCH_PROGRAM)
    })
}

fn tool(name: &str, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(name);
    command.args(args);
    for (name, _) in std::env::vars_os() {
        let is_harmful = |harmful: &&str| match harmful.ends_with('_') {
            true => name.to_string_lossy().starts_with(harmful),
            false => name == **harmful,
        };
        if HARMFUL_VARIABLES.iter().any(is_harmful) {
            command.env_remove(name);
        }
    }
    command
}

/// Returns what the tool printed, or fails with its own words.
fn ask(command: Command) -> Result<String> {
    let tool = command.get_program().display().to_string();
    let output = child::output(command)?;
    let words = String::from_utf8_lossy(&output.stderr).trim().to_owned();
    match (output.status.success(), words.is_empty()) {
        (true, false) if tool == "sbatch" => notice!("{words}"),
        (true, _) => {}
        (false, true) => bail!(Io, "{tool} ended with {}", output.status),
        (false, false) => return Err(Error::new(Kind::Io, words)),
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
