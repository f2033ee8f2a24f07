//! Which run starts next, and on which GPUs. It starts nothing itself.

use std::collections::BTreeSet;
use std::ops::Range;

use super::environment::Run;
use super::gpus::{self, Gpu};
use super::job::{Job, Plan};
use super::outcome::{JobRun, Outcome, Status};
use super::ports;
use super::validate::Checked;
use crate::model::Result;

struct Entry<'a> {
    job: &'a Job,
    after: Vec<usize>,
    dependents: Vec<usize>,
    /// GPUs for each run.
    claim: usize,
    rows: Range<usize>,
    waiting: Range<usize>,
    running: usize,
    /// How many of a server's running runs are ready.
    ready: usize,
    failed: bool,
}

impl Entry<'_> {
    fn is_server(&self) -> bool {
        self.job.ready.is_some()
    }

    fn has_ended(&self) -> bool {
        self.waiting.is_empty() && self.running == 0
    }

    fn blocks_dependents(&self) -> bool {
        self.failed && !self.job.allow_failure
    }

    fn admits_dependents(&self) -> bool {
        self.waiting.is_empty() && self.running == self.ready && !self.blocks_dependents()
    }
}

pub struct Schedule<'a> {
    jobs: Vec<Entry<'a>>,
    rows: Vec<JobRun>,
    /// The jobs that have runs waiting, and those that have runs going.
    waiting: BTreeSet<usize>,
    active: BTreeSet<usize>,
    max_parallel: Option<usize>,
    visible: usize,
    free: BTreeSet<Gpu>,
    exit_code: u8,
}

impl<'a> Schedule<'a> {
    pub fn new(plan: &'a Plan, checked: Vec<Checked>, pool: Vec<Gpu>) -> Result<Self> {
        let (mut jobs, mut rows) = (Vec::new(), Vec::new());
        for (job, Checked { after, points }) in plan.jobs.iter().zip(checked) {
            let own = rows.len()..rows.len() + points.len();
            rows.extend(points.into_iter().map(|point| JobRun::planned(job, point)));
            jobs.push(Entry {
                job,
                after,
                dependents: Vec::new(),
                claim: gpus::claim(job, pool.len()),
                rows: own.clone(),
                waiting: own,
                running: 0,
                ready: 0,
                failed: false,
            });
        }
        for place in 0..jobs.len() {
            for earlier in jobs[place].after.clone() {
                jobs[earlier].dependents.push(place);
            }
        }
        let schedule = Self {
            waiting: (0..jobs.len()).collect(),
            active: BTreeSet::new(),
            jobs,
            rows,
            max_parallel: plan.max_parallel,
            visible: pool.len(),
            free: pool.into_iter().collect(),
            exit_code: 0,
        };
        (0..plan.jobs.len()).try_for_each(|place| schedule.check_fits(place))?;
        Ok(schedule)
    }

    fn check_fits(&self, place: usize) -> Result<()> {
        let Entry { job, claim, .. } = self.jobs[place];
        if job.nodes > 1 && job.node_rank.is_none() {
            let nodes = job.nodes;
            let error = error!(Value, "it spans {nodes} nodes, so it needs 'node_rank' or --slurm");
            return Err(job.blame(error));
        }
        let (needed, visible) = (self.gpus_with_servers([place]), self.visible);
        if needed <= visible {
            return Ok(());
        }
        let plural = if needed == 1 { "" } else { "s" };
        let servers = if needed > claim { ", counting those that servers hold" } else { "" };
        let seen = gpus::describe_visible(visible);
        Err(job.blame(error!(Value, "it needs {needed} GPU{plural}{servers}, but {seen}")))
    }

    /// The GPUs in use when these jobs and the servers that they rely on all run at once.
    fn gpus_with_servers(&self, jobs: impl IntoIterator<Item = usize>) -> usize {
        let (mut unseen, mut seen) = (Vec::from_iter(jobs), BTreeSet::new());
        while let Some(place) = unseen.pop() {
            if seen.insert(place) {
                unseen.extend(
                    self.jobs[place].after.iter().filter(|&&job| self.jobs[job].is_server()),
                );
            }
        }
        let held = seen.iter().map(|&place| &self.jobs[place]).map(|entry| {
            entry.claim.saturating_mul(if entry.is_server() { entry.rows.len() } else { 1 })
        });
        held.fold(0, usize::saturating_add)
    }

    /// Whether lines of output need to say which run they come from.
    pub fn has_several_runs(&self) -> bool {
        self.rows.len() > 1
    }

    /// The first run in the plan's order that may start now. It counts as running from here on.
    pub fn start_next(&mut self) -> Option<Run<'a>> {
        let place = self.waiting.iter().copied().find(|&place| self.may_start(place))?;
        let entry = &mut self.jobs[place];
        let id = entry.waiting.next()?;
        entry.running += 1;
        self.active.insert(place);
        if entry.waiting.is_empty() {
            self.waiting.remove(&place);
        }
        let gpus = (0..entry.claim).filter_map(|_| self.free.pop_first()).collect();
        let attempt = entry.job.only_attempt.unwrap_or(0);
        Some(Run { id, job: entry.job, point: self.rows[id].point.clone(), gpus, attempt })
    }

    fn may_start(&self, place: usize) -> bool {
        let entry = &self.jobs[place];
        let active = || self.active.iter().map(|&place| &self.jobs[place]);
        let counted = || active().filter(|other| !other.is_server());
        let has_room = entry.is_server()
            || match self.max_parallel {
                Some(most) => counted().map(|other| other.running).sum::<usize>() < most,
                None => entry.claim > 0 || counted().all(|other| other.claim > 0),
            };
        let is_taken =
            |port| active().any(|other| ports::fixed(other.job).any(|used| used == port));
        has_room
            && entry.claim <= self.free.len()
            && entry.after.iter().all(|&earlier| self.jobs[earlier].admits_dependents())
            && !ports::fixed(entry.job).any(is_taken)
            && !self.would_starve_dependents(place)
    }

    /// A server keeps its GPUs until its dependents have run, so it must leave enough for them.
    fn would_starve_dependents(&self, place: usize) -> bool {
        if !self.jobs[place].is_server() || self.jobs[place].claim == 0 {
            return false;
        }
        let running = self.active.iter().copied().filter(|&job| self.jobs[job].is_server());
        let servers: Vec<_> = running.chain([place]).collect();
        let dependents = servers.iter().flat_map(|&server| &self.jobs[server].dependents);
        dependents
            .filter(|&job| self.waiting.contains(job))
            .any(|&job| self.gpus_with_servers(servers.iter().copied().chain([job])) > self.visible)
    }

    fn job_of(&self, id: usize) -> usize {
        self.jobs.partition_point(|entry| entry.rows.end <= id)
    }

    pub fn set_ready(&mut self, run: &Run<'_>, is_ready: bool) {
        let place = self.job_of(run.id);
        let ready = &mut self.jobs[place].ready;
        *ready = if is_ready { *ready + 1 } else { *ready - 1 };
    }

    /// Whether all that come after this run's job have ended.
    pub fn is_unneeded(&self, run: &Run<'_>) -> bool {
        self.jobs[self.job_of(run.id)].dependents.iter().all(|&job| self.jobs[job].has_ended())
    }

    /// Call this when all the run's processes are gone, since its GPUs are handed out again.
    pub fn finish(&mut self, run: Run<'_>, row: JobRun) {
        let place = self.job_of(run.id);
        let entry = &mut self.jobs[place];
        entry.running -= 1;
        if entry.running == 0 {
            self.active.remove(&place);
        }
        if let Some(code @ 1..) = row.code {
            entry.failed = true;
            if entry.blocks_dependents() {
                self.exit_code = if self.exit_code == 0 { code } else { self.exit_code };
                self.skip_dependents(place);
            }
        }
        self.free.extend(run.gpus);
        self.rows[run.id] = row;
    }

    fn skip_dependents(&mut self, failed: usize) {
        let reason = format!("job '{}' failed", self.jobs[failed].job.name);
        let mut doomed = self.jobs[failed].dependents.clone();
        while let Some(place) = doomed.pop() {
            if self.waiting.remove(&place) {
                for id in &mut self.jobs[place].waiting {
                    (self.rows[id].status, self.rows[id].reason) =
                        (Status::Skipped, Some(reason.clone()));
                }
                doomed.extend(&self.jobs[place].dependents);
            }
        }
    }

    /// Fails if a run still waits. Call it when none can start and none will end by itself.
    pub fn check_not_stuck(&self) -> Result<()> {
        let Some(&place) = self.waiting.first() else { return Ok(()) };
        Err(self.jobs[place].job.blame(error!(
            Usage,
            "it cannot start, because servers hold the GPUs or the port that it or its dependents \
             need; order the servers with 'after'"
        )))
    }

    pub fn into_outcome(self) -> Outcome {
        Outcome { rows: self.rows, exit_code: self.exit_code }
    }
}
