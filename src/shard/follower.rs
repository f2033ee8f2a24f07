//! The executor of a process that measures one shard of one call of the runner. Until that call it
//! repeats what the leader has done, so it shows nothing and starts no job.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::{Path, PathBuf};

use super::assign;
use super::folder::Manifest;
use crate::device;
use crate::jobs::{self, Launcher};
use crate::model::sharing::Shard;
use crate::model::{Error, Result};
use crate::os;
use crate::store::journal::Journal;
use crate::store::shard_file::ShardFile;
use crate::sweep::config::RunConfig;
use crate::sweep::plan::{Devices, Plan};
use crate::sweep::provenance::Start;
use crate::sweep::recorder::{Recorder, Results};
use crate::sweep::{Executor, Selected, local};

pub struct Follower {
    start: Start,
    earlier: VecDeque<Results>,
    shard: Shard,
    devices: Devices,
    output: PathBuf,
    /// Set aside until the follower's own call.
    stdout: OwnedFd,
    /// Ends the process. An error could not, as the script might catch it and do the leader's work.
    end: fn(Result<()>) -> !,
}

impl Follower {
    pub fn new(
        script: Option<&Path>,
        folder: &Path,
        index: &str,
        end: fn(Result<()>) -> !,
    ) -> Result<Self> {
        let Manifest { count, devices, earlier } = Manifest::read(folder)?;
        let shard: Shard = format!("{index}/{count}").parse()?;
        let device = devices.get(shard.index).map(|id| device::by_index(id.kind, id.index as i128));
        let device = device.transpose()?;
        if device.is_some() {
            device::choose(device.clone());
        }
        let stdout = silence().map_err(|cause| Error::io("set stdout aside", cause))?;
        jobs::set_launcher(Launcher::Nowhere);
        let devices = device.map_or(Devices::Selected, Devices::Only);
        let output = folder.join(format!("{}.json", shard.index));
        Ok(Self { start: Start::now(script), earlier, shard, devices, output, stdout, end })
    }

    fn measure(&self, plans: &[Plan], mut config: RunConfig) -> Result<()> {
        let _ = os::print(|_| Ok(()));
        let _ = nix::unistd::dup2_stdout(&self.stdout);
        jobs::set_launcher(Launcher::Here);
        config.outputs.quiet = true;
        let mut journal = Journal::open(&Journal::path_beside(&self.output), true)?;
        let mut results = Vec::new();
        let outcome = local::measure_each(plans, &config, Some(&mut journal), &mut results);
        ShardFile::write(&self.output, &Vec::from_iter(&results))?;
        outcome.and_then(|()| journal.mark_finished())
    }
}

fn silence() -> io::Result<OwnedFd> {
    let stdout = io::stdout().as_fd().try_clone_to_owned()?;
    nix::unistd::dup2_stdout(File::create("/dev/null")?)?;
    Ok(stdout)
}

impl Executor for Follower {
    fn execute(
        &mut self,
        selected: &Selected,
        config: &RunConfig,
        _: &mut Recorder,
    ) -> Result<Results> {
        if let Some(results) = self.earlier.pop_front() {
            return Ok(results);
        }
        let plans = assign::plans(selected, Some(self.shard), &self.devices, &self.start)?;
        (self.end)(self.measure(&plans, config.clone()))
    }
}
