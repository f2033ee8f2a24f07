//! What `moonwarp check` can tell of a spec's states with no device.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::Spec;
use super::run::in_state;
use super::state::StatePlan;
use crate::compile::{CompiledKernel, KernelSpec};
use crate::jobs;
use crate::model::space::Point;
use crate::model::{Error, Result};
use crate::sweep::config::RunConfig;
use crate::sweep::validate;

/// How each kernel's compilation went.
pub type Outcomes = HashMap<KernelSpec, Result<Arc<CompiledKernel>>>;

/// What checking found for one benchmark.
#[derive(Clone, Default)]
struct Tally {
    states: usize,
    /// The states that a run would skip or, when it tunes, pass over.
    left_out: usize,
    first_left_out: Option<Error>,
}

impl Spec {
    /// The kernels of all states, references included, each once.
    pub fn kernels(&self) -> Result<Vec<KernelSpec>> {
        let (mut kernels, mut seen) = (Vec::new(), HashSet::new());
        let awaited = self.each_state(|_, _, state| {
            let named = state.references.into_iter().chain(state.launches);
            let named = named.filter_map(|launch| launch.compiled_spec().cloned());
            kernels.extend(named.filter(|kernel| seen.insert(kernel.clone())));
        })?;
        for missing in awaited.into_values() {
            let remark = "the states that need this file are not checked, as a job may write it";
            notice!("{}", self.source.quote(missing.context(remark)));
        }
        Ok(kernels)
    }

    /// Gives `fault` what would fail a run. States that a run can do without get a notice.
    pub fn check(&self, outcomes: &Outcomes, mut fault: impl FnMut(Error)) -> Result<()> {
        let mut fault = |error| fault(self.source.quote(error));
        let mut tallies = vec![Tally::default(); self.catalog.benchmarks.len()];
        let awaited = self.each_state(|position, point, state| {
            let tally = &mut tallies[position];
            tally.states += 1;
            let Err(error) = check_state(&state, outcomes, &mut fault) else { return };
            if error.unsupported || self.entries[position].is_tuned() {
                tally.left_out += 1;
                tally.first_left_out.get_or_insert_with(|| in_state(point, error));
            } else {
                fault(in_state(point, error));
            }
        })?;
        for (position, Tally { states, left_out, first_left_out }) in (0..).zip(tallies) {
            let name = &self.catalog.benchmarks[position].name;
            let is_whole = !awaited.contains_key(&position);
            match first_left_out {
                Some(first) if left_out == states && is_whole => {
                    fault(first.context(format!("no state of '{name}' can run")))
                }
                Some(first) => {
                    let share = format!("a run leaves out {left_out} of the {states} states");
                    notice!("{}", self.source.quote(first.context(format!("{share} of '{name}'"))));
                }
                None if states == 0 && is_whole => {
                    notice!("{name}: its where conditions leave no state")
                }
                None => {}
            }
        }
        Ok(())
    }

    /// Says how much the spec holds.
    pub fn summary(&self) -> Result<String> {
        let states = validate::states(&self.catalog, &RunConfig::default())?;
        let states: usize = states.iter().map(|(_, points)| points.len()).sum();
        let runs = jobs::check(&self.plan)?.rows.len();
        Ok(format!("benchmark states: {states}, job runs: {runs}"))
    }

    fn each_state(
        &self,
        each: impl FnMut(usize, &Point, StatePlan),
    ) -> Result<BTreeMap<usize, Error>> {
        self.rehearse(&RunConfig::default(), !self.plan.jobs.is_empty(), each)
    }
}

/// A kernel that does not compile, or does not take its arguments, is always a `fault`.
/// Returns the first of the state's other troubles, in the order in which a run meets them.
fn check_state(state: &StatePlan, outcomes: &Outcomes, mut fault: impl FnMut(Error)) -> Result<()> {
    let mut verdict = state.buffers.iter().try_for_each(|buffer| buffer.check_fill());
    for launch in state.references.iter().chain(&state.launches) {
        let Some(compiled) = launch.compiled_spec().and_then(|spec| outcomes.get(spec)) else {
            continue;
        };
        match launch.check(compiled.as_deref()) {
            Ok(kernel) => verdict = verdict.and_then(|()| launch.check_values(kernel)),
            Err(error) if error.unsupported => verdict = verdict.and(Err(error)),
            Err(error) => fault(error),
        }
    }
    verdict
}
