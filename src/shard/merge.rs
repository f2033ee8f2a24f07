//! Joining shards into the results of an unsharded run.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;

use crate::device::Properties;
use crate::model::Result;
use crate::model::axis::Axis;
use crate::os::reads;
use crate::results::wording::listed;
use crate::results::{BenchmarkResult, Machine, Row};
use crate::store::shard_file::ShardFile;

/// Refuses shards that are not all the shards of one sweep, each once and finished.
pub fn merge(mut files: Vec<ShardFile>) -> Result<Vec<BenchmarkResult>> {
    files.sort_by_key(|file| file.shard.index);
    check_finished(&files)?;
    check_alike(&files)?;
    if let Some(pair) =
        files.windows(2).find(|pair| pair[0].benchmarks.len() != pair[1].benchmarks.len())
    {
        let [first, second] = [&pair[0], &pair[1]].map(|file| {
            let names = listed(file.benchmarks.iter().map(|result| &result.name));
            format!("{} has {names}", file.path.display())
        });
        bail!(Value, "the shards hold different benchmarks: {first}, and {second}");
    }
    check_each_shard_once(&files)?;
    let results = join(files);
    results.iter().try_for_each(check_each_state_once)?;
    Ok(results)
}

/// Whatever there is, as after Ctrl-C.
pub fn merge_unfinished(mut files: Vec<ShardFile>) -> Result<Vec<BenchmarkResult>> {
    files.sort_by_key(|file| file.shard.index);
    check_alike(&files).map(|()| join(files))
}

fn check_finished(files: &[ShardFile]) -> Result<()> {
    match files.iter().find(|file| !file.is_finished()) {
        Some(ShardFile { path, shard, .. }) => bail!(
            Value,
            "{} was interrupted, so states of shard {shard} are missing; finish it with --resume",
            path.display()
        ),
        None => Ok(()),
    }
}

fn check_alike(files: &[ShardFile]) -> Result<()> {
    let Some(first) = files.iter().rev().max_by_key(|file| file.benchmarks.len()) else {
        return Ok(());
    };
    for file in files {
        let unlike = |other: &ShardFile, how: String| {
            let (other, path) = (other.path.display(), file.path.display());
            Err(error!(Value, "{other} and {path} are not shards of one sweep: {how}"))
        };
        if file.shard.count != first.shard.count {
            return unlike(first, format!("they are shards {} and {}", first.shard, file.shard));
        }
        for (expected, result) in first.benchmarks.iter().zip(&file.benchmarks) {
            if let Some(how) = difference(expected, result) {
                return unlike(first, how);
            }
        }
    }
    Ok(())
}

/// Refuses shards that read different inputs. It also notes their files, which are named from
/// `folder`, so that no output replaces one.
pub fn check_inputs(files: &[ShardFile], folder: &Path) -> Result<()> {
    let (mut first_readers, mut outcome) = (HashMap::new(), Ok(()));
    for file in files {
        let parts = file.benchmarks.iter().flat_map(|result| &result.part);
        for (name, digest) in BTreeMap::from_iter(parts.flat_map(|part| &part.inputs)) {
            let (known, other) = *first_readers.entry(name).or_insert_with(|| {
                reads::note_elsewhere(&folder.join(name));
                (digest, file)
            });
            if known != digest && outcome.is_ok() {
                let (other, path) = (other.path.display(), file.path.display());
                outcome = Err(error!(
                    Value,
                    "{other} and {path} are not shards of one sweep: {name} differs between them; \
                     read what may differ only after the benchmarks have run"
                ));
            }
        }
    }
    outcome
}

fn difference(a: &BenchmarkResult, b: &BenchmarkResult) -> Option<String> {
    let name = &a.name;
    let options = |result: &BenchmarkResult| Some(result.part.as_ref()?.options_digest.clone());
    let kept = |result: &BenchmarkResult| Some(result.part.as_ref()?.states_digest.clone());
    let [models, other_models] =
        [a, b].map(|result| result.devices.iter().map(model).collect::<Vec<_>>());
    Some(if a.name != b.name {
        format!("one has benchmark '{name}' where the other has '{}'", b.name)
    } else if a.source_digest != b.source_digest {
        format!("'{name}' comes from different sources, or the scripts had different arguments")
    } else if models != other_models {
        let [models, others] = [models, other_models].map(listed);
        format!("'{name}' ran on different device models: {models} and {others}")
    } else if let [Some(driver), Some(other)] =
        [a, b].map(|it| it.machine.as_ref().map(Machine::driver_name))
        && driver != other
    {
        format!("'{name}' ran under different drivers: {driver} and {other}")
    } else if a.axes != b.axes {
        format!("'{name}' has different axes; give every shard the same -a")
    } else if a.search != b.search {
        format!("'{name}' ran with different budgets or seeds; give every shard the same flags")
    } else if a.state_count != b.state_count || kept(a) != kept(b) {
        format!("'{name}' has different states; its 'where' must answer alike in every shard")
    } else if options(a) != options(b) {
        format!("'{name}' ran with different options; give every shard the same flags")
    } else {
        return None;
    })
}

/// Devices of one model may share a sweep. The slices of a MIG differ only in their SMs.
pub fn model(device: &Properties) -> String {
    match device.id().is_gpu() {
        true => format!("{} with {} SMs", device.name, device.multi_processor_count),
        false => device.name.clone(),
    }
}

/// `files` are in order, and agree on the count.
fn check_each_shard_once(files: &[ShardFile]) -> Result<()> {
    let count = files.first().map_or(0, |file| file.shard.count);
    let present: HashSet<usize> = files.iter().map(|file| file.shard.index).collect();
    let missing = (0..count).filter(|index| !present.contains(index));
    let missing = listed(missing.map(|index| format!("{index}/{count}")));
    let doubled = files.chunk_by(|a, b| a.shard == b.shard).filter(|same| same.len() > 1);
    let doubled = listed(doubled.map(|same| {
        format!("{} ({})", same[0].shard, listed(same.iter().map(|file| file.path.display())))
    }));
    let faults: Vec<_> = [("missing", missing), ("doubled", doubled)]
        .into_iter()
        .filter(|(_, shards)| !shards.is_empty())
        .map(|(fault, shards)| format!("{fault}: shard {shards}"))
        .collect();
    if !faults.is_empty() {
        bail!(Value, "give each of the {count} shards once; {}", faults.join("; "));
    }
    Ok(())
}

/// The devices of the first shard stand for those of the others.
fn join(files: Vec<ShardFile>) -> Vec<BenchmarkResult> {
    let mut merged: Vec<BenchmarkResult> = Vec::new();
    for (position, mut result) in files.into_iter().flat_map(|file| (0..).zip(file.benchmarks)) {
        let Some(whole) = merged.get_mut::<usize>(position) else {
            merged.push(BenchmarkResult { part: None, ..result });
            continue;
        };
        for row in &mut result.rows {
            let place = result.devices.iter().position(|device| Some(device.id()) == row.device);
            row.device = place.map(|place| whole.devices[place].id());
        }
        whole.revision.take_if(|known| Some(&*known) != result.revision.as_ref());
        whole.rows.append(&mut result.rows);
    }
    for BenchmarkResult { rows, devices, axes, tuned_axes, search, .. } in &mut merged {
        let place = |row: &Row| devices.iter().position(|device| Some(device.id()) == row.device);
        if search.is_none() {
            rows.sort_by_cached_key(|row| (place(row), row.index));
            continue;
        }
        // No shard knows how many states the others' searches tried.
        let others =
            || axes.iter().rev().filter(|axis| !tuned_axes.iter().any(|it| **it == *axis.name));
        let step = |row: &Row, axis: &Axis| axis.step_of(row.point.get(&axis.name).ok()?).ok();
        let group = |row: &Row| Vec::from_iter(others().map(|axis| step(row, axis)));
        rows.sort_by_cached_key(|row| (place(row), group(row), row.index));
        for of_device in rows.chunk_by_mut(|a, b| a.device == b.device) {
            of_device.iter_mut().zip(0..).for_each(|(row, index)| row.index = index);
        }
    }
    merged
}

/// Shards that agree can still have been edited, or have lost rows.
fn check_each_state_once(result: &BenchmarkResult) -> Result<()> {
    let mut seen = HashSet::new();
    let doubled =
        result.rows.iter().filter(|row| !seen.insert((row.device, row.point.to_string())));
    let doubled = listed(doubled.map(|row| format!("[{}]", row.point)));
    let (name, wanted) =
        (&result.name, result.state_count.saturating_mul(result.devices.len().max(1)));
    if !doubled.is_empty() {
        bail!(Value, "'{name}': more than one shard has {doubled}; its 'where' must not vary");
    }
    if seen.len() != wanted && result.search.is_none() {
        bail!(Value, "'{name}': the shards have {} of its {wanted} states", seen.len());
    }
    Ok(())
}
