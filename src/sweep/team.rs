//! A sweep that several processes share. The leader runs the script as usual, but hands each call
//! of the runner to followers. Each runs the same script as far as that call, measures one shard
//! there and exits. Calls before it give a follower the leader's results, so it takes the same path.

use std::cell::{Cell, RefCell};
use std::collections::{HashSet, VecDeque};
use std::path::PathBuf;
use std::rc::Rc;

use super::plan::Plan;
use crate::device::{self, Device, DeviceId};
use crate::model::Result;
use crate::model::flags::RunFlags;
use crate::model::sharing::Shard;
use crate::results::BenchmarkResult;
use crate::shard::merge::{listed, model};

/// What one call of the runner gave.
pub type Results = Vec<Rc<BenchmarkResult>>;

/// One call of the runner, for followers to measure.
pub struct Sweep<'a> {
    pub flags: &'a RunFlags,
    pub earlier: &'a [Results],
    /// One for each shard under `--spread`. Under Slurm, followers find their own.
    pub devices: Vec<DeviceId>,
    pub needs_gpu: bool,
    /// None if the script has looked at this machine's devices and its shards will find others, so
    /// that only they can tell which states there are.
    pub states: Option<usize>,
    /// How many measurements to expect. The tuner decides as it goes, so this is a guess.
    pub visits: u64,
}

impl<'a> Sweep<'a> {
    /// None if this process does the measuring itself.
    pub(super) fn of(
        plans: &[Plan],
        flags: &'a RunFlags,
        earlier: &'a [Results],
    ) -> Result<Option<(Lead, Self)>> {
        if !flags.sharing.is_delegated() {
            return Ok(None);
        }
        let Some(lead) = lead() else {
            let error = error!(
                Usage,
                "with --spread or --slurm, other processes run the script again; save it in a file"
            );
            return Err(error.bad_input());
        };
        let devices = if flags.sharing.spread { spread_over(plans)? } else { Vec::new() };
        if flags.sharing.spread && devices.len() < 2 {
            notice!("--spread has no second device to use, so this is an ordinary run");
            return Ok(None);
        }
        let needs_gpu = plans.iter().any(|plan| plan.wants_gpu);
        let is_foreseen = flags.sharing.spread || !device::has_looked_for_gpus();
        let states = is_foreseen.then(|| plans.iter().map(|plan| plan.state_count).sum());
        let visits = plans.iter().map(|plan| plan.rounds().saturating_mul(plan.state_count as u64));
        let visits = visits.fold(0, u64::saturating_add);
        Ok(Some((lead, Self { flags, earlier, devices, needs_gpu, states, visits })))
    }

    /// A script may take another path when it runs again, or have been edited meanwhile. There are
    /// no `results` after a dry run or `--detach`.
    pub(super) fn check_same(&self, plans: &[Plan], results: &[BenchmarkResult]) -> Result<()> {
        if results.is_empty() {
            return Ok(());
        }
        if self.states.is_none() {
            let measured: HashSet<_> = results.iter().map(|result| &result.name).collect();
            let names = plans.iter().map(|plan| &plan.benchmark.name);
            for name in names.filter(|name| !measured.contains(name)) {
                notice!("'{name}' was not measured: the script does not register it on the nodes");
            }
            return Ok(());
        }
        for (position, plan) in plans.iter().enumerate() {
            let (name, states) = (&plan.benchmark.name, plan.state_count);
            let measured = match results.get(position) {
                Some(result) if result.name == *name && result.state_count == states => continue,
                Some(result) => format!("measured '{}' with {}", result.name, result.state_count),
                None => "did not have it".into(),
            };
            bail!(
                Usage,
                "'{name}' has {states} states here, but the shards {measured}; the script must \
                 register the same benchmarks each time that it runs"
            );
        }
        Ok(())
    }
}

fn spread_over(plans: &[Plan]) -> Result<Vec<DeviceId>> {
    let mut selections =
        plans.iter().map(|plan| &plan.devices).filter(|devices| devices[0].is_some());
    let Some(first) = selections.next() else { return Ok(Vec::new()) };
    if selections.any(|other| other != first) {
        let error =
            error!(Usage, "--spread needs the same devices for every benchmark; put -d before -b");
        return Err(error.bad_input());
    }
    let devices: Vec<_> = first.iter().flatten().map(Device::properties).collect();
    if devices.iter().any(|device| model(device) != model(devices[0])) {
        let each =
            listed(devices.iter().map(|device| format!("{} is {}", device.id(), model(device))));
        let error =
            error!(Usage, "--spread needs devices of one model, but {each}; choose some with -d");
        return Err(error.bad_input());
    }
    Ok(devices.iter().map(|device| device.id()).collect())
}

/// Has followers measure, and adds what they finished to the list, also when it fails.
pub type Lead = fn(&Sweep<'_>, &mut Vec<BenchmarkResult>) -> Result<()>;

pub struct Follower {
    pub earlier: VecDeque<Results>,
    pub shard: Shard,
    pub device: Option<Device>,
    pub output: PathBuf,
    /// Called when the script has reached the call that this follower is for.
    pub arrive: Box<dyn FnOnce()>,
}

pub(super) enum Turn {
    Replay(Results),
    Measure(Follower),
}

thread_local! {
    static LEAD: Cell<Option<Lead>> = const { Cell::new(None) };
    static FOLLOWER: RefCell<Option<Follower>> = const { RefCell::new(None) };
}

/// For a front end whose input other processes can read again.
pub fn lead_with(lead: Lead) {
    LEAD.set(Some(lead));
}

pub fn follow(follower: Follower) {
    FOLLOWER.set(Some(follower));
}

pub(super) fn lead() -> Option<Lead> {
    LEAD.get()
}

/// What a follower does at this call of the runner. None in any other process.
pub(super) fn next_turn() -> Option<Turn> {
    FOLLOWER.with_borrow_mut(|follower| match follower.as_mut()?.earlier.pop_front() {
        Some(results) => Some(Turn::Replay(results)),
        None => follower.take().map(Turn::Measure),
    })
}
