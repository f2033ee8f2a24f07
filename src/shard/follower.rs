//! The executor of a process that measures one shard of one call of the runner. Until that call it
//! repeats what the leader has done, so it shows nothing and starts no job.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::assign;
use super::exchange::Exchange;
use super::folder::{self, Manifest};
use crate::device;
use crate::jobs::{self, Launcher};
use crate::model::Result;
use crate::model::sharing::Shard;
use crate::os::{self, Silence};
use crate::results::Revision;
use crate::store::journal::Journal;
use crate::store::shard_file::ShardFile;
use crate::sweep::config::RunConfig;
use crate::sweep::peers::{Alone, Peers};
use crate::sweep::plan::{Devices, Plan};
use crate::sweep::recorder::{Recorder, Results};
use crate::sweep::{Executor, Selected, local};

pub struct Follower {
    earlier: VecDeque<Results>,
    shard: Shard,
    devices: Devices,
    output: PathBuf,
    /// Under `--spread`, where all followers run at once.
    exchange: Option<Exchange>,
    /// Set aside until the follower's own call.
    silence: Option<Silence>,
    revision: Option<Revision>,
    /// The script's arguments.
    pub arguments: Vec<OsString>,
    /// Ends the process. An error could not, as the script might catch it and do the leader's work.
    end: fn(Result<()>) -> !,
}

impl Follower {
    pub fn new(folder: &Path, index: &str, end: fn(Result<()>) -> !) -> Result<Self> {
        let Manifest { count, devices, earlier, revision, argument_count } =
            Manifest::read(folder)?;
        let shard: Shard = format!("{index}/{count}").parse()?;
        let device = devices.get(shard.index).map(|id| device::by_index(id.kind, id.index as i128));
        let device = device.transpose()?;
        if device.is_some() {
            device::choose(device.clone());
        }
        let (silence, arguments) =
            (Some(os::without_stdout()?), folder::arguments(argument_count)?);
        jobs::set_launcher(Launcher::Nowhere);
        let exchange = device.is_some().then(|| Exchange::new(folder, shard));
        let devices = device.map_or(Devices::Selected, Devices::Only);
        let output = folder.join(format!("{}.json", shard.index));
        Ok(Self { earlier, shard, devices, output, exchange, silence, revision, arguments, end })
    }

    fn measure(&mut self, plans: &[Plan], mut config: RunConfig) -> Result<()> {
        self.silence = None;
        // A worker that started during the silence would go on printing to nowhere.
        device::print_to_stderr()?;
        jobs::set_launcher(Launcher::Here);
        // Under `--spread` every follower knows how a search stands, so the first can tell.
        let tells = self.exchange.is_some() && self.shard.index == 0;
        config.outputs.only_progress = tells && !config.outputs.quiet;
        config.outputs.quiet = true;
        let mut journal = Journal::open(&Journal::path_beside(&self.output), true)?;
        let mut results = Vec::new();
        let peers: &mut dyn Peers = match &mut self.exchange {
            Some(exchange) => exchange,
            None => &mut Alone,
        };
        let outcome = local::measure_each(plans, &config, Some(&mut journal), peers, &mut results);
        results.iter_mut().for_each(|result| result.revision.clone_from(&self.revision));
        ShardFile::write(&self.output, &Vec::from_iter(&results))?;
        outcome.and_then(|()| journal.mark_finished())
    }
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
        let plans =
            assign::plans(selected, Some(self.shard), self.exchange.is_some(), &self.devices)?;
        (self.end)(self.measure(&plans, config.clone()))
    }
}
