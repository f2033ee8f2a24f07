//! `--spread`: a follower for each device, all at once.

use std::ffi::OsString;
use std::fs::File;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::delegation::Delegation;
use super::exchange;
use super::folder::{Folder, follower_environment};
use super::progress::ShardProgress;
use crate::child::{self, Group, Program, Role, Rules, Streams};
use crate::device;
use crate::jobs::Relay;
use crate::model::{Error, Result};
use crate::os::{interrupt, output_file};
use crate::results::BenchmarkResult;

const REFRESH: Duration = Duration::from_millis(100);
/// For a follower to write what it has, after Ctrl-C.
const GRACE: Duration = Duration::from_secs(30);

pub fn lead(call: &Delegation<'_>, results: &mut Vec<BenchmarkResult>) -> Result<()> {
    let count = call.devices.len();
    let scratch;
    let folder = match Folder::beside_output(call, count)? {
        Some(folder) => folder,
        None => {
            scratch = tempfile::tempdir()
                .map_err(|cause| Error::io("make a folder for shards", cause))?;
            Folder { path: scratch.path().into(), count, is_kept: false }
        }
    };
    folder.prepare(call)?;
    device::stop_idle_workers()?;
    let mut progress = ShardProgress::new(&folder, call);
    progress.set_message(format!("on {count} devices"));
    let mut followers = Followers(Vec::new());
    for index in 0..count {
        followers.0.push(start(&folder, index)?);
    }
    let _ = followers.wait(&folder, &mut progress, None);
    if let Some(signal) = interrupt::take() {
        // Not the keeper's ladder, which would end their workers too, and so fail a state.
        followers.0.iter().for_each(|group| group.signal(Signal::SIGTERM));
        let _ = followers.wait(&folder, &mut progress, Some(Instant::now() + GRACE));
        interrupt::restore(signal);
    }
    followers.kill();
    progress.update(&Vec::from_iter((0..count).map(|index| (index, true))));
    drop(progress);
    folder.gather(call, results, |index| {
        let status = followers.0[index].ending().map(|ending| ending.status(0));
        let how = match status {
            Some(status) if !status.success() => status.to_string(),
            _ => "its script ended before it ran these benchmarks".into(),
        };
        format!("on {}, {how}", call.devices[index])
    })
}

/// Each has a group of its own, so that the others go on when one fails.
fn start(folder: &Folder, index: usize) -> Result<Group> {
    let [before, after] = folder.follower_words();
    let binary = child::own_binary("").get_program().to_owned();
    let argv = [vec![binary], before, vec![OsString::from(index.to_string())], after].concat();
    let [stdout, stderr] = Relay::paths(&folder.stem(index)).map(|path| {
        File::create(&path)
            .map(|file| Some(file.into()))
            .map_err(|cause| output_file::unwritable(&path, cause))
    });
    let streams = Streams { stdin: None, stdout: stdout?, stderr: stderr? };
    // With no grace, a follower dies with its leader before it can blame a state for its worker.
    let rules = Rules { role: Role::Job, ..Rules::default() };
    let env = follower_environment().into_iter().map(|(name, value)| (name.into(), Some(value)));
    Group::start(rules, vec![(Program { argv, env: env.collect(), ..Program::default() }, streams)])
}

struct Followers(Vec<Group>);

impl Followers {
    fn wait(
        &mut self,
        folder: &Folder,
        progress: &mut ShardProgress,
        deadline: Option<Instant>,
    ) -> Result<()> {
        let all: Vec<_> = (0..self.0.len()).map(|index| (index, false)).collect();
        while let Some(group) = self.0.iter_mut().find(|group| !group.is_gone())
            && deadline.is_none_or(|deadline| Instant::now() < deadline)
        {
            group.wait_until(Group::is_gone, Some(Instant::now() + REFRESH))?;
            for (index, group) in self.0.iter_mut().enumerate() {
                group.wait_until(Group::is_gone, Some(Instant::now()))?;
                if group.is_gone() {
                    // The others may be waiting for its share of a search.
                    _ = File::create(&exchange::paths(&folder.path, index)[1]);
                }
            }
            progress.update(&all);
        }
        Ok(())
    }

    fn kill(&mut self) {
        self.0.iter().for_each(|group| group.stop(Duration::ZERO));
        self.0.iter_mut().for_each(Group::finish);
    }
}

impl Drop for Followers {
    fn drop(&mut self) {
        self.kill();
    }
}
