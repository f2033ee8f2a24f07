//! Batch and graph times: the launches back to back, in several batches so that there is a noise.

use std::time::Instant;

use crate::device::Device;
use crate::device::protocol::BatchPlan;
use crate::model::criterion::Criterion;
use crate::model::options::Settings;
use crate::model::stats::Timer;
use crate::model::{Result, seconds};
use crate::results::{TimeKind, Times};

/// The fewest that give a noise figure.
pub const BATCHES: usize = 5;
const MAX_REPEATS: f64 = 1e6;

pub fn measure(
    device: &Device,
    mut plan: BatchPlan,
    batches: usize,
    cold: &Times,
    timer: Timer,
    settings: &Settings,
) -> Result<Times> {
    let least_launches = match settings.criterion {
        Criterion::Precision { .. } => settings.min_samples,
        _ if batches == 1 => 1,
        _ => settings.min_samples.max(cold.samples),
    };
    let (start, calls) = (Instant::now(), plan.calls.len() as u64);
    let (mut each, mut launches, mut total) = (Vec::new(), 0, 0.0);
    // The first guesses. A batch is usually faster, and later ones are sized by its own times.
    let (mut device_each, mut wall_each) = (cold.centre(), cold.centre());
    loop {
        let time_left = (settings.timeout - start.elapsed().as_secs_f64()).max(0.0);
        let missing = (least_launches.saturating_sub(launches) as f64)
            .max((settings.batch_target_time - total) / device_each);
        let batches_left = batches.saturating_sub(each.len()).max(1) as f64;
        // No smaller than the batches before, whose times it is to be compared with.
        let wanted = (missing / batches_left).max(launches as f64 / each.len().max(1) as f64);
        let wanted = wanted.min(time_left / wall_each).clamp(1.0, MAX_REPEATS);
        plan.repeats = (wanted / calls as f64).ceil().max(1.0) as u64;

        let batch_start = Instant::now();
        let expected = seconds::duration((plan.repeats * calls) as f64 * wall_each);
        let batch = device.batch(&plan, expected)?;
        let count = (batch.repeats * calls) as f64;
        device_each = batch.device_seconds / count;
        wall_each = device_each.max(batch_start.elapsed().as_secs_f64() / count);
        each.push(device_each);
        launches += batch.repeats * calls;
        total += batch.device_seconds;

        let walltime = start.elapsed().as_secs_f64();
        let is_enough = each.len() >= batches
            && launches >= least_launches
            && total >= settings.batch_target_time;
        if is_enough || walltime > settings.timeout {
            // A batch's launches share one reading. Only outside a graph can each end late.
            let bias = if plan.as_graph { timer.bias / count } else { timer.bias };
            let timer = Timer { step: timer.step / count, bias };
            let kind = if plan.as_graph { TimeKind::Graph } else { TimeKind::Batch };
            let times = Times::of(kind, &each, walltime, timer, f64::INFINITY);
            return Ok(Times { samples: launches, mean: total / launches as f64, ..times });
        }
    }
}
