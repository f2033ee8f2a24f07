//! Under `--against`, two searches try different states, and only the same states can be compared.

use std::collections::HashMap;

use super::side::Side;
use crate::model::Result;
use crate::model::space::Point;
use crate::results::Status;
use crate::sweep::local;
use crate::sweep::progress::Progress;
use crate::sweep::state_runner::StateRunner;

/// Has each side search by itself, and then leaves both with the finalists of either.
pub fn settle(sides: &mut [Side; 2], quiet: bool) -> Result<()> {
    let mut finalists: HashMap<String, Vec<Point>> = HashMap::new();
    for side in &*sides {
        for plan in side.plans.iter().filter(|plan| plan.search.is_some()) {
            for device in &plan.devices {
                let mut progress = Progress::new(quiet);
                let mut runner =
                    StateRunner::new(plan, device.as_ref(), None, &mut progress, false);
                let mut rows = side.enter(|| {
                    let (rows, outcome) = local::measure_on_device(&mut runner, false);
                    outcome.map(|()| rows)
                })?;
                // Where nothing works, a failure must still reach the comparison.
                if rows.iter().any(|row| row.status == Status::Ok) {
                    rows.retain(|row| row.status == Status::Ok);
                }
                let points = rows.into_iter().map(|row| row.point);
                finalists.entry(plan.benchmark.name.clone()).or_default().extend(points);
            }
        }
    }
    let plans = sides.iter_mut().flat_map(|side| &mut side.plans);
    plans.filter(|plan| plan.search.is_some()).try_for_each(|plan| {
        plan.narrow(finalists.get(&plan.benchmark.name).map_or(&[], Vec::as_slice))
    })
}
