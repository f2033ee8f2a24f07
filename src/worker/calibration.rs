//! Measuring the harness itself: the time of an empty kernel, and the timer's step.

use super::backend::Backend;
use super::sampler::Sampler;
use crate::device::protocol::{Calibration, Command, Launch, SamplePlan, Step, Work};
use crate::model::Result;
use crate::model::options::Flush;
use crate::model::stats::{self, Timer};

const FLOOR_SAMPLES: usize = 21;
/// The stairs rise by 4 us in all at 3 GHz, which is two steps of the coarsest timer.
const STAIRS: u64 = 256;
const CYCLES_PER_STAIR: u64 = 48;

/// Warms the device, and then measures the harness on it.
pub fn run(backend: &mut dyn Backend, plan: &SamplePlan) -> Result<Calibration> {
    let Some(kernels) = backend.warm_up(plan.stream)? else { return Ok(Calibration::default()) };
    let empties = vec![Launch::one_thread(kernels.empty, Vec::new()); FLOOR_SAMPLES];
    let floor = stats::quantile(&stats::sorted(&time_each(backend, plan, empties)?), 0.5);

    let stair = |number: u64| {
        Launch::one_thread(kernels.spin, vec![(number * CYCLES_PER_STAIR).to_le_bytes().into()])
    };
    let unflushed = SamplePlan { flush_l2: Flush::Off, ..plan.clone() };
    let readings = time_each(backend, &unflushed, (0..STAIRS).map(stair).collect())?;
    Ok(Calibration { floor, timer: Timer::of_staircase(&readings) })
}

fn time_each(backend: &mut dyn Backend, plan: &SamplePlan, all: Vec<Launch>) -> Result<Vec<f64>> {
    let time = |launch| {
        let command = Command { stream: plan.stream, work: Work::Launch(launch) };
        let steps = vec![Step::Start, Step::Run(command), Step::Stop];
        Ok(Sampler::default().run_group(backend, plan, &[steps])?[0].device_seconds)
    };
    all.into_iter().map(time).collect()
}
