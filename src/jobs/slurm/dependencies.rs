//! A plan's `after` and `max_parallel` as Slurm's conditions, such as `afterok:17`.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::jobs::job::{Job, Plan};
use crate::jobs::plan::validate::Checked;

/// The condition for what follows this job's run, which is Slurm's job `id`.
pub fn after(job: &Job, id: &str) -> String {
    format!("{}:{id}", if job.allow_failure { "afterany" } else { "afterok" })
}

/// Gives each run its conditions. Runs are added as they are submitted, their jobs `in_order`.
pub struct Dependencies<'a> {
    plan: &'a Plan,
    checked: &'a [Checked],
    /// For each job, what those that come after it must wait for.
    gates: Vec<BTreeSet<String>>,
    /// Up to `max_parallel` chains of runs, the next to be extended first. Each has the runs that
    /// may be its last to end, by their job's place.
    lanes: VecDeque<BTreeMap<usize, String>>,
}

impl<'a> Dependencies<'a> {
    pub fn new(plan: &'a Plan, checked: &'a [Checked]) -> Self {
        Self { plan, checked, gates: vec![BTreeSet::new(); checked.len()], lanes: VecDeque::new() }
    }

    /// The conditions for the next run, which is of the job at `place`.
    pub fn of_next(&self, place: usize) -> Vec<String> {
        let lane = self.lanes.front().filter(|_| self.are_lanes_full());
        let in_lane = lane.into_iter().flatten().map(|(_, id)| format!("afterany:{id}"));
        self.gate_before(place).into_iter().chain(in_lane).collect()
    }

    pub fn add(&mut self, place: usize, id: &str) {
        let may_fail = self.plan.jobs[place].allow_failure;
        // A failure that is allowed lets dependents run, but being skipped does not.
        if may_fail && self.gates[place].is_empty() {
            self.gates[place] = self.gate_before(place);
        }
        self.gates[place].insert(after(&self.plan.jobs[place], id));
        if self.plan.max_parallel.is_some() {
            let lane = self.are_lanes_full().then(|| self.lanes.pop_front()).flatten();
            // A run that is skipped ends at once, while the one before it may still be going.
            let may_be_skipped = self.checked[place].earlier().next().is_some();
            let mut lane = lane.filter(|_| may_be_skipped).unwrap_or_default();
            lane.insert(place, id.into());
            self.lanes.push_back(lane);
        }
    }

    /// The conditions for what the script submits after this plan, without having waited for it.
    pub fn of_later_plans(self) -> Vec<String> {
        BTreeSet::from_iter(self.gates.into_iter().flatten()).into_iter().collect()
    }

    fn gate_before(&self, place: usize) -> BTreeSet<String> {
        self.checked[place].after.iter().flat_map(|&earlier| self.gates[earlier].clone()).collect()
    }

    fn are_lanes_full(&self) -> bool {
        self.plan.max_parallel == Some(self.lanes.len())
    }
}
