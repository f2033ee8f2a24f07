//! Which GPUs a plan may share out, and which of them each worker uses.

use std::collections::HashSet;
use std::ops::Range;

use super::job::Shape;
use super::settings::Workers;
use crate::device::{self, driver};
use crate::model::Result;

pub const VISIBLE: &str = "CUDA_VISIBLE_DEVICES";

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Gpu {
    /// The host's own CUDA ordinal for it.
    pub index: usize,
    /// Its entry in CUDA_VISIBLE_DEVICES: a number, a UUID or a MIG name, which we never read.
    pub entry: String,
}

/// The driver is slow to start, so ask only if a run is given GPUs.
pub fn visible(shapes: &[Shape]) -> Result<Vec<Gpu>> {
    let entries = match listed() {
        Some(entries) => existing(entries, shapes),
        None => (0..device::inventory()?.gpus.len()).map(|index| index.to_string()).collect(),
    };
    Ok(entries.into_iter().enumerate().map(|(index, entry)| Gpu { index, entry }).collect())
}

/// The inherited list, as far as it looks valid with no driver to ask.
pub fn inherited() -> Option<Vec<String>> {
    listed().map(plausible)
}

fn listed() -> Option<Vec<String>> {
    let list = std::env::var_os(VISIBLE)?;
    Some(list.to_string_lossy().split(',').map(|entry| entry.trim().into()).collect())
}

/// CUDA takes the entries up to the first that is no GPU, so its count says where that is.
fn existing(mut entries: Vec<String>, shapes: &[Shape]) -> Vec<String> {
    // A process sees only one MIG instance of a GPU, though each works when it is given alone.
    let needs_all_at_once = |shape: &Shape| {
        matches!(shape.workers, Workers::PerGpu | Workers::Auto) && !shape.isolate_gpus
    };
    let hands_out_instances = entries.iter().any(|entry| entry.starts_with("MIG-"))
        && !shapes.iter().any(needs_all_at_once);
    match (!hands_out_instances).then(driver::count_visible_gpus).flatten() {
        Some(count) => {
            entries.truncate(count);
            entries
        }
        None => plausible(entries),
    }
}

/// CUDA stops at an entry such as -1 or Slurm's `NoDevFiles`, and takes none if one is repeated.
fn plausible(entries: Vec<String>) -> Vec<String> {
    let is_valid =
        |entry: &String| !entry.is_empty() && !entry.starts_with('-') && entry != "NoDevFiles";
    let valid = Vec::from_iter(entries.into_iter().take_while(is_valid));
    if HashSet::<&String>::from_iter(&valid).len() < valid.len() { Vec::new() } else { valid }
}

/// Why a plan has only `visible` GPUs.
pub fn describe_visible(visible: usize) -> String {
    let Some(list) = std::env::var_os(VISIBLE) else {
        return format!("this machine has {visible}");
    };
    let has_more = listed().is_some_and(|all| all.iter().skip(visible).any(|it| !it.is_empty()));
    let rule =
        "; CUDA stops at the first entry that is no GPU here, and takes none if one is repeated";
    format!("{VISIBLE}={list:?} names {visible}{}", if has_more { rule } else { "" })
}

/// A worker's places among a run's `gpus`: an equal share, or one in turn if there are too few.
pub fn share(gpus: usize, workers: usize, local_rank: usize) -> Range<usize> {
    if gpus < workers {
        let place = local_rank % gpus.max(1);
        return place..place + gpus.min(1);
    }
    local_rank * gpus / workers..(local_rank + 1) * gpus / workers
}
