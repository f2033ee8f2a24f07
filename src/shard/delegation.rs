//! One call of the runner, as a leader hands it to followers.

use std::collections::HashSet;

use super::merge::model;
use crate::device::{self, Device, DeviceId};
use crate::model::Result;
use crate::results::BenchmarkResult;
use crate::results::wording::listed;
use crate::sweep::config::RunConfig;
use crate::sweep::plan::Plan;
use crate::sweep::recorder::Results;

pub struct Delegation<'a> {
    pub config: &'a RunConfig,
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

impl<'a> Delegation<'a> {
    /// None if there is nothing to share out, so that this process had best do the measuring.
    pub(super) fn of(
        plans: &[Plan],
        config: &'a RunConfig,
        earlier: &'a [Results],
    ) -> Result<Option<Self>> {
        let devices = if config.sharing.spread { spread_over(plans)? } else { Vec::new() };
        if config.sharing.spread && devices.len() < 2 {
            notice!(
                "--spread has no second device to use, so this is an ordinary run; -d names devices, as in -d 0,1 or -d cpu:0,cpu:1"
            );
            return Ok(None);
        }
        let needs_gpu = plans.iter().any(|plan| plan.wants_gpu);
        let is_foreseen = config.sharing.spread || !device::has_looked_for_gpus();
        let states = is_foreseen.then(|| plans.iter().map(Plan::parts).sum());
        let visits = plans.iter().map(|plan| match &plan.search {
            Some(search) => search.trials(),
            None => plan.rounds().saturating_mul(plan.state_count as u64),
        });
        let visits = visits.fold(0, u64::saturating_add);
        Ok(Some(Self { config, earlier, devices, needs_gpu, states, visits }))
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
