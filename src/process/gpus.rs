//! Which GPUs a plan may share out, and which of them each worker uses.

use std::ops::Range;

use super::job::{Job, Plan, Workers};
use crate::device;
use crate::model::Result;

pub const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gpu {
    /// The host's own CUDA ordinal for it.
    pub index: usize,
    /// Its entry in CUDA_VISIBLE_DEVICES: a number, a UUID or a MIG name, which we never read.
    pub entry: String,
}

/// Whether the job is given GPUs, and does not just inherit the host's.
pub fn is_managed(job: &Job) -> bool {
    job.gpus.is_some() || job.workers == Workers::PerGpu || job.isolate_gpus
}

/// How many GPUs each run has to itself, when there are `visible` in all.
pub fn claim(job: &Job, visible: usize) -> usize {
    job.gpus.unwrap_or(match job.workers {
        Workers::PerGpu => visible.max(1),
        Workers::Count(workers) if job.isolate_gpus => workers,
        Workers::Count(_) => 0,
    })
}

/// The driver is slow to start, so it is asked only when nothing else tells.
pub fn visible_if_needed(plan: &Plan) -> Result<Vec<Gpu>> {
    let entries = match inherited() {
        Some(entries) => entries,
        None if plan.jobs.iter().all(|job| claim(job, 1) == 0) => Vec::new(),
        None => (0..device::inventory()?.gpus.len()).map(|index| index.to_string()).collect(),
    };
    Ok(entries.into_iter().enumerate().map(|(index, entry)| Gpu { index, entry }).collect())
}

/// CUDA ignores an invalid entry, such as -1, and all that follow it. Slurm writes `NoDevFiles`.
pub fn inherited() -> Option<Vec<String>> {
    let list = std::env::var_os(VISIBLE)?.to_string_lossy().into_owned();
    let is_valid =
        |entry: &&str| !entry.is_empty() && !entry.starts_with('-') && *entry != "NoDevFiles";
    let mut entries = Vec::new();
    for entry in list.split(',').map(str::trim).take_while(is_valid).map(String::from) {
        if !entries.contains(&entry) {
            entries.push(entry);
        }
    }
    Some(entries)
}

/// A worker's places among a run's `gpus`: an equal share, or one in turn if there are too few.
pub fn share(gpus: usize, workers: usize, local_rank: usize) -> Range<usize> {
    if gpus < workers {
        let place = local_rank % gpus.max(1);
        return place..place + gpus.min(1);
    }
    local_rank * gpus / workers..(local_rank + 1) * gpus / workers
}

/// The CPUs near the GPU that the host calls `index`.
pub fn near_cpus(index: usize) -> Result<Vec<usize>> {
    let gpus = &device::inventory()?.gpus;
    if gpus.is_empty() {
        bail!(Usage, "NUMA binding follows each worker's GPU, and the driver shows none");
    }
    Ok(device::locality(&gpus[index % gpus.len()])?.cpus)
}
