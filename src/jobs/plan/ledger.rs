//! Which runs of a plan an earlier launch has finished, and noting those that this one does.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::rc::Rc;

use super::validate::{Checked, in_order};
use crate::jobs::job::{Job, Plan, Variables};
use crate::model::Result;
use crate::model::space::Point;
use crate::results::{JobRun, RunStatus};
use crate::store::run_journal::RunJournal;

pub struct Ledger<'a> {
    plan: &'a Plan,
    checked: &'a [Checked],
    journal: Option<Rc<RefCell<RunJournal>>>,
    /// How many GPUs the plan has, on which the number of workers may depend.
    gpus: usize,
    /// For each job, a digest of the jobs that it comes after.
    upstream: Vec<blake3::Hasher>,
    /// The keys of the runs that a later launch will not start again.
    settled: HashSet<String>,
    /// The jobs with a run that succeeded and is not settled. What comes after it is not either.
    provisional: HashSet<usize>,
    /// Jobs with no axes may build what benchmarks measure, which must not go stale.
    pub repeats_plain_jobs: bool,
    /// Tells this sweep's logs from another's. A resumed sweep keeps its own.
    pub sweep: String,
    recalled: usize,
}

impl<'a> Ledger<'a> {
    pub fn new(
        plan: &'a Plan,
        checked: &'a [Checked],
        journal: Option<Rc<RefCell<RunJournal>>>,
        gpus: usize,
        sweep: String,
    ) -> Result<Self> {
        let upstream = vec![blake3::Hasher::new(); checked.len()];
        let (settled, provisional, repeats_plain_jobs, recalled) = Default::default();
        let order = if journal.is_some() { in_order(checked) } else { Vec::new() };
        let mut ledger = Self {
            plan,
            checked,
            journal,
            gpus,
            upstream,
            settled,
            provisional,
            repeats_plain_jobs,
            sweep,
            recalled,
        };
        let mut digests = vec![None; checked.len()];
        for place in order {
            for &earlier in &checked[place].after {
                if digests[earlier].is_none() {
                    let keys =
                        checked[earlier].points.iter().map(|point| ledger.key(earlier, point));
                    let (keys, budget) =
                        (keys.collect::<Result<String>>()?, plan.jobs[earlier].budget);
                    digests[earlier] = Some(blake3::hash(format!("{keys}{budget:?}").as_bytes()));
                }
                ledger.upstream[place].update(format!("{:?}", digests[earlier]).as_bytes());
            }
        }
        Ok(ledger)
    }

    /// A digest of what the run's first and last workers are started with, and of what it follows.
    fn key(&self, place: usize, point: &Point) -> Result<String> {
        let (job, lead) = (&self.plan.jobs[place], self.key_of_lead(place, point)?);
        let shape = job.shape(point)?;
        let workers = shape.workers_with(shape.claim(self.gpus).count());
        let world_size = workers * job.nodes.max;
        // A search has no use for runs whose value it would now read otherwise.
        let patterns = job.budget.map(|_| &job.conduct.metrics);
        let mut words =
            vec![format!("{:?} {point} {world_size} {lead:?} {patterns:?}", job.name).into()];
        for rank in BTreeSet::from([0, world_size - 1]) {
            let worker =
                Variables { rank, local_rank: rank % workers, world_size, attempt: 0, point };
            words.extend(job.command.render(&worker)?);
            words.extend(
                job.cwd.as_ref().map(|cwd| cwd.render(&worker)).transpose()?.map(Into::into),
            );
            for (name, value) in &job.env {
                words.extend([name.into(), value.render(&worker)?]);
            }
        }
        let mut hasher = self.upstream[place].clone();
        words
            .iter()
            .for_each(|word: &OsString| _ = hasher.update(word.as_encoded_bytes()).update(&[0]));
        Ok(hasher.finalize().to_hex()[..32].into())
    }

    fn key_of_lead(&self, place: usize, point: &Point) -> Result<Option<String>> {
        let lead = || self.plan.jobs[place].lead_of(point);
        self.checked[place].leader.map(|leader| self.key(leader, &lead())).transpose()
    }

    pub fn recall(&mut self, place: usize, point: &Point) -> Result<Option<JobRun>> {
        let is_repeated = self.repeats_plain_jobs && point.0.is_empty();
        let journal = self.journal.as_ref().filter(|it| !is_repeated && it.borrow().has_earlier());
        let Some(journal) = journal else { return Ok(None) };
        let key = self.key(place, point)?;
        let Some(row) = journal.borrow_mut().take_earlier(&key) else { return Ok(None) };
        self.recalled += 1;
        self.settled.insert(key);
        Ok(Some(JobRun { point: point.clone(), ..row }))
    }

    pub fn announce(&self) {
        if self.recalled > 0 {
            notice!("runs that have succeeded before, from the journal: {}", self.recalled);
        }
    }

    /// The points at which runs of a job of this name have succeeded, in their order.
    pub fn points_of(&self, job: &Job) -> Vec<Point> {
        self.journal.as_ref().map_or(Vec::new(), |journal| journal.borrow().points_of(&job.name))
    }

    pub fn note(&mut self, place: usize, row: &JobRun) -> Result<()> {
        let Some(journal) = self.journal.as_ref().filter(|_| row.status == RunStatus::Ok) else {
            return Ok(());
        };
        if row.was_warned
            || self.checked[place].after.iter().any(|earlier| self.provisional.contains(earlier))
            || self
                .key_of_lead(place, &row.point)?
                .is_some_and(|lead| !self.settled.contains(&lead))
        {
            self.provisional.insert(place);
            return Ok(());
        }
        let key = self.key(place, &row.point)?;
        self.settled.insert(key.clone());
        journal.borrow_mut().append(key, row)
    }
}
