//! The share of a plan that `--shard` runs.

use std::path::Path;

use super::validate::{Checked, check, in_order};
use crate::jobs::job::Plan;
use crate::model::Result;
use crate::model::sharing::Shard;

/// Deals the runs around the shards, each with those that follow it. A job that others come after
/// runs in every shard, and so does one with no axes unless `deals_plain_jobs`.
pub fn keep_share(
    plan: &Plan,
    checked: &mut [Checked],
    shard: Shard,
    deals_plain_jobs: bool,
) -> Result<()> {
    let mut is_needed = vec![false; checked.len()];
    for place in in_order(checked).into_iter().rev() {
        checked[place].after.iter().for_each(|earlier| is_needed[*earlier] = true);
        if let Some(leader) = checked[place].leader {
            is_needed[leader] |= is_needed[place];
        }
    }
    let mut turns = (0..shard.count).cycle();
    for ((job, own), is_needed) in plan.jobs.iter().zip(checked).zip(is_needed) {
        let is_sweep = own.points.len() > 1 && job.ready.is_none();
        if job.budget.is_some() {
            return Err(job.blame(error!(
                Usage,
                "a search chooses its runs one by one, so --shard cannot share them out"
            )));
        } else if is_needed && is_sweep {
            return Err(job.blame(error!(
                Usage,
                "another job comes after all its runs, which --shard would part; choose it with -b, \
                 or use 'after_each'"
            )));
        } else if !is_needed && own.leader.is_none() && (is_sweep || deals_plain_jobs) {
            own.points.retain(|_| turns.next() == Some(shard.index));
        }
    }
    Ok(())
}

/// A digest of the whole plan, which all its shards must have in common. They may run
/// in different checkouts and environments, so those folders are left out.
pub fn fingerprint(plan: &Plan) -> Result<String> {
    let (mut hasher, here) = (blake3::Hasher::new(), std::env::current_dir().unwrap_or_default());
    for (job, own) in plan.jobs.iter().zip(check(plan)?) {
        hasher
            .update(format!("{:?} {:?} {:?}", job.name, job.goal, job.conduct.metrics).as_bytes());
        for point in &own.points {
            let worker = &job.end_workers(point, 1)?[0];
            let words = job.words(worker)?;
            let program = words.first().and_then(|it| Path::new(it).file_name());
            let rest = words.iter().skip(1).map(Path::new);
            let rest = Vec::from_iter(rest.map(|word| word.strip_prefix(&here).unwrap_or(word)));
            hasher.update(format!("{point} {program:?} {rest:?}").as_bytes());
        }
    }
    Ok(hasher.finalize().to_hex()[..16].into())
}
