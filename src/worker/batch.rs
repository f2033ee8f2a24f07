//! Hot measurements: recorded calls many times between two events, launch by launch or as a graph.

use super::backend::Backend;
use super::fork::Fork;
use super::sampler::MAX_GATED_COMMANDS;
use crate::device::protocol::{Batch, BatchPlan};
use crate::model::Result;

/// Enough that launching the graph is a small part of its time, yet quick to build.
const COMMANDS_IN_A_GRAPH: u64 = 256;

pub fn run(backend: &mut dyn Backend, plan: &BatchPlan) -> Result<Batch> {
    let all = || plan.calls.iter().flatten();
    all().try_for_each(|command| backend.prepare(command))?;
    backend.reserve_events(2)?;
    let commands = all().count().max(1) as u64;
    if !plan.as_graph || backend.graphs().is_none() {
        let may_wait = all().any(|command| backend.may_wait(command) || command.call().is_some());
        let gated = if may_wait { 0 } else { (MAX_GATED_COMMANDS as u64 / commands).min(2) };
        let device_seconds =
            time(backend, plan, plan.repeats, gated, |backend| replay(backend, plan))?;
        return Ok(Batch { repeats: plan.repeats, device_seconds });
    }

    let launches = plan.repeats.div_ceil((COMMANDS_IN_A_GRAPH / commands).max(1));
    let in_graph = plan.repeats.div_ceil(launches);
    match all().any(|command| command.call().is_some()) {
        true => capture_calls(backend, plan, in_graph)?,
        false => capture(backend, plan, in_graph)?,
    }
    let launch = |backend: &mut dyn Backend| {
        backend.graphs().map_or(Ok(()), |graphs| graphs.launch_graph(plan.stream))
    };
    // A graph's first launch is slower, and may load what must not be loaded behind a gate.
    launch(backend)?;
    backend.synchronize()?;
    // A driver may queue a graph node by node, so a larger one could fill the queue.
    let gated = u64::from(commands <= COMMANDS_IN_A_GRAPH);
    Ok(Batch {
        repeats: launches * in_graph,
        device_seconds: time(backend, plan, launches, gated, launch)?,
    })
}

/// Times `count` calls of `once`, of which the first `gated` are queued before the clock starts.
fn time(
    backend: &mut dyn Backend,
    plan: &BatchPlan,
    count: u64,
    gated: u64,
    once: impl Fn(&mut dyn Backend) -> Result<()>,
) -> Result<f64> {
    if let Some(timeout) = plan.gate.filter(|_| gated > 0) {
        backend.close_gate(plan.stream, timeout)?;
    }
    let queued = backend.record(0, plan.stream).and_then(|()| {
        for done in 0..count {
            if done == gated {
                backend.open_gate();
            }
            once(backend)?;
        }
        backend.record(1, plan.stream)
    });
    backend.open_gate();
    queued?;
    backend.synchronize()?;
    backend.check_gate()?;
    backend.collect(plan.stream)?;
    backend.seconds_between(0, 1)
}

fn replay(backend: &mut dyn Backend, plan: &BatchPlan) -> Result<()> {
    plan.calls.iter().try_for_each(|call| {
        let mut fork = Fork::new(plan.stream);
        if call.iter().any(|command| command.stream != plan.stream) {
            fork.order(backend)?;
        }
        call.iter().try_for_each(|command| fork.run(backend, command))?;
        fork.join(backend)
    })
}

fn capture(backend: &mut dyn Backend, plan: &BatchPlan, repeats: u64) -> Result<()> {
    backend.graphs().map_or(Ok(()), |graphs| graphs.begin_capture(plan.stream))?;
    let captured = (0..repeats).try_for_each(|_| replay(backend, plan));
    // The capture is ended even after an error, or the stream would stay in it.
    let ended = backend.graphs().map_or(Ok(()), |graphs| graphs.end_capture(plan.stream));
    captured.and(ended)
}

/// A call's work on the default stream would run at once, and be missing from the graph. The capture
/// of a blocking stream makes that an error.
fn capture_calls(backend: &mut dyn Backend, plan: &BatchPlan, repeats: u64) -> Result<()> {
    let swap = |backend: &mut dyn Backend| {
        backend.graphs().map_or(Ok(()), |graphs| graphs.swap_blocking_stream(plan.stream))
    };
    backend.synchronize()?;
    swap(backend)?;
    // A library may allocate for a stream that is new to it, which a capture would refuse.
    let warm_up = if plan.is_warm { Ok(()) } else { replay(backend, plan) };
    let captured =
        warm_up.and_then(|()| backend.synchronize()).and_then(|()| capture(backend, plan, repeats));
    swap(backend)?;
    captured.and_then(|()| backend.synchronize())
}
