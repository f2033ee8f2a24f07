//! What can be refused from the plan alone.

use std::collections::HashMap;

use super::gpus;
use super::job::{Job, Plan, Ready, Variables, Workers};
use crate::model::Error;
use crate::model::space::Point;
use crate::model::{Result, suggest};
use std::sync::Arc;

pub const MAX_WORKERS: usize = 4096;
const MAX_NODES: usize = 100_000;
const MAX_RUNS: usize = 100_000;

pub struct Checked {
    /// The places in the plan of the jobs that this one comes after.
    pub after: Vec<usize>,
    pub points: Vec<Point>,
}

pub fn check(plan: &Plan) -> Result<Vec<Checked>> {
    if plan.max_parallel == Some(0) {
        bail!(Value, "max_parallel is 0; give at least 1");
    }
    let mut places = HashMap::new();
    for (place, job) in plan.jobs.iter().enumerate() {
        if places.insert(job.name.as_str(), place).is_some() {
            bail!(Value, "two jobs are called '{}'; give each its own name", job.name);
        }
    }
    let place_of = |name: &String| {
        let known = plan.jobs.iter().map(|job| job.name.as_str());
        let place = places.get(name.as_str()).copied();
        place.ok_or_else(|| suggest::unknown("job", name, known).context("after"))
    };
    let check_job = |job: &Job| {
        check_workers(job)?;
        check_nodes(job)?;
        job.env.iter().try_for_each(|(name, _)| check_variable(name))?;
        let after = job.after.iter().map(place_of).collect::<Result<_>>()?;
        Ok(Checked { after, points: points(job)? })
    };
    let checked = plan.jobs.iter().map(|job| check_job(job).map_err(|error| job.blame(error)));
    let checked = checked.collect::<Result<Vec<_>>>()?;
    if let Some(cycle) = find_cycle(&checked) {
        let names: Vec<_> = cycle.iter().map(|&place| plan.jobs[place].name.as_str()).collect();
        let path = names.join(" after ");
        let error = error!(Value, "'after' makes a cycle: {path}; remove one of its links");
        return Err(Error { cause: Some(Arc::new(cycle)), ..error });
    }
    Ok(checked)
}

pub fn check_variable(name: &str) -> Result<()> {
    if name.is_empty() || name.contains(['=', '\0']) {
        bail!(Value, "{name:?} cannot be the name of an environment variable");
    }
    Ok(())
}

fn check_workers(job: &Job) -> Result<()> {
    if job.name.is_empty() {
        bail!(Value, "its name is empty");
    }
    if let Workers::Count(count) = job.workers {
        if !(1..=MAX_WORKERS).contains(&count) {
            bail!(Value, "{count} workers is out of range; give from 1 to {MAX_WORKERS}");
        }
        if let Some(rank) = job.local_ranks_filter.iter().find(|&&rank| rank >= count) {
            bail!(Value, "the filter names local rank {rank}, but the last is {}", count - 1);
        }
    }
    if job.gpus == Some(0) && (job.workers == Workers::PerGpu || job.isolate_gpus) {
        bail!(Value, "its workers need GPUs, but 'gpus' is 0");
    }
    if gpus::is_managed(job) && job.env.iter().any(|(name, _)| name == gpus::VISIBLE) {
        bail!(Value, "it is given its GPUs, so set {} for moonwarp, not in 'env'", gpus::VISIBLE);
    }
    if job.ready == Some(Ready::Log(String::new())) {
        bail!(Value, "'ready' waits for an empty text; give what the server prints");
    }
    Ok(())
}

fn check_nodes(job: &Job) -> Result<()> {
    if job.master_port == Some(0) || job.ready == Some(Ready::Port(0)) {
        bail!(Value, "port 0 cannot be reached; give one from 1 to 65535");
    }
    match (job.nodes, job.node_rank) {
        (nodes, _) if !(1..=MAX_NODES).contains(&nodes) => {
            bail!(Value, "{nodes} nodes is out of range; give from 1 to {MAX_NODES}")
        }
        (nodes, Some(rank)) if rank >= nodes => {
            bail!(Value, "node rank {rank} is out of range; the last node is {}", nodes - 1)
        }
        _ => Ok(()),
    }
}

fn points(job: &Job) -> Result<Vec<Point>> {
    if let Some(axis) = job.axes.axes().iter().find(|axis| Variables::NAMES.contains(&&*axis.name))
    {
        bail!(Value, "axis '{}' hides the worker's variable of that name; rename it", axis.name);
    }
    let points = job.axes.points()?;
    if points.len() > MAX_RUNS {
        bail!(Value, "its axes make {} runs; the limit is {MAX_RUNS}", points.len());
    }
    let has_fixed_port = job.master_port.is_some() || matches!(job.ready, Some(Ready::Port(_)));
    if job.ready.is_some() && has_fixed_port && points.len() > 1 {
        bail!(Value, "a server's runs all go at once, so they cannot share a fixed port");
    }
    Ok(points.collect())
}

/// A path through `after` that ends where it began. The walk keeps its own stack, since a chain
/// of jobs may be long.
fn find_cycle(jobs: &[Checked]) -> Option<Vec<usize>> {
    let mut links: Vec<_> = jobs.iter().map(|job| job.after.iter()).collect();
    let mut on_path = vec![false; jobs.len()];
    for first in 0..jobs.len() {
        let mut path = vec![first];
        while let Some(&job) = path.last() {
            on_path[job] = true;
            match links[job].next() {
                Some(&next) if on_path[next] => {
                    return Some(
                        path.into_iter().skip_while(|&job| job != next).chain([next]).collect(),
                    );
                }
                Some(&next) => path.push(next),
                None => {
                    on_path[job] = false;
                    path.pop();
                }
            }
        }
    }
    None
}
