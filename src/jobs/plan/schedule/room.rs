//! Whether a job fits on the GPUs, beside the servers that it relies on.

use std::collections::BTreeSet;

use super::{Entry, Schedule};
use crate::model::Result;

impl Schedule<'_> {
    pub(super) fn check_fits(&self, place: usize) -> Result<()> {
        let Entry { job, claim, .. } = self.jobs[place];
        if job.spans_nodes() && job.node_rank.is_none() && job.master_addr.is_none() {
            let nodes = job.nodes.max;
            return Err(job.blame(error!(
                Value,
                "it spans {nodes} nodes, so it needs 'node_rank', 'master_addr' or --slurm"
            )));
        }
        let needed = self.gpus_with_servers([place]);
        if needed <= self.pool.size() {
            return Ok(());
        }
        let plural = if needed == 1 { "" } else { "s" };
        let servers = if needed > claim { ", counting those that servers hold" } else { "" };
        let seen = self.pool.describe();
        Err(job.blame(error!(Value, "it needs {needed} GPU{plural}{servers}, but {seen}")))
    }

    /// The GPUs in use when these jobs and the servers that they rely on all run at once.
    fn gpus_with_servers(&self, jobs: impl IntoIterator<Item = usize>) -> usize {
        let (mut unseen, mut seen) = (Vec::from_iter(jobs), BTreeSet::new());
        while let Some(place) = unseen.pop() {
            if seen.insert(place) {
                let after = self.jobs[place].checked.after.iter();
                unseen.extend(after.filter(|&&job| self.jobs[job].is_server()));
            }
        }
        let held = seen.iter().map(|&place| &self.jobs[place]).map(|entry| {
            let each = entry.checked.shapes.iter().map(|it| it.claim(self.pool.size()).amount());
            if entry.is_server() { each.sum() } else { each.fold(0.0, f64::max) }
        });
        (held.sum::<f64>() - 1e-9).ceil() as usize
    }

    /// A server keeps its GPUs until its dependents have run, so it must leave enough for them.
    pub(super) fn would_starve_dependents(&self, place: usize) -> bool {
        if !self.jobs[place].is_server() || self.jobs[place].claim == 0 {
            return false;
        }
        let running = self.active.iter().copied().filter(|&job| self.jobs[job].is_server());
        let servers: Vec<_> = running.chain([place]).collect();
        let dependents = servers.iter().flat_map(|&server| &self.jobs[server].dependents);
        dependents.filter(|&&job| !self.jobs[job].has_started_all()).any(|&job| {
            self.gpus_with_servers(servers.iter().copied().chain([job])) > self.pool.size()
        })
    }

    pub(super) fn reserve_for_dependents(&mut self, place: usize) -> bool {
        let Entry { claim, dependents, .. } = &self.jobs[place];
        let clients = dependents.iter().filter(|job| self.jobs[**job].claim > 0);
        let needed = clients.map(|job| self.gpus_with_servers([*job])).max();
        needed
            .filter(|_| self.jobs[place].is_server() && *claim > 0)
            .is_none_or(|it| self.pool.reserve(it))
    }
}
