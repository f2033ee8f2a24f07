//! Which runs of a plan an earlier launch has finished, and noting those that this one does.

use std::cell::RefCell;
use std::rc::Rc;

use super::validate::{Checked, in_order};
use crate::jobs::job::{Job, Plan, Variables};
use crate::model::Result;
use crate::model::space::Point;
use crate::results::{JobRun, RunStatus};
use crate::store::run_journal::RunJournal;

pub struct Ledger<'a> {
    plan: &'a Plan,
    journal: Option<Rc<RefCell<RunJournal>>>,
    /// For each job, a digest of the jobs that it comes after.
    upstream: Vec<blake3::Hasher>,
    /// Jobs with no axes may build what benchmarks measure, which must not go stale.
    pub repeats_plain_jobs: bool,
    /// Tells this sweep's logs from another's. A resumed sweep keeps its own.
    pub sweep: String,
    recalled: usize,
}

impl<'a> Ledger<'a> {
    pub fn new(
        plan: &'a Plan,
        checked: &[Checked],
        journal: Option<Rc<RefCell<RunJournal>>>,
        sweep: String,
    ) -> Result<Self> {
        let upstream = vec![blake3::Hasher::new(); checked.len()];
        let mut ledger =
            Self { plan, journal, upstream, repeats_plain_jobs: false, sweep, recalled: 0 };
        let mut digests = vec![None; checked.len()];
        for place in
            in_order(checked).into_iter().filter(|_| ledger.journal.is_some()).collect::<Vec<_>>()
        {
            for &earlier in &checked[place].after {
                if digests[earlier].is_none() {
                    let keys =
                        checked[earlier].points.iter().map(|point| ledger.key(earlier, point));
                    let keys = keys.collect::<Result<String>>()?;
                    digests[earlier] = Some(blake3::hash(
                        format!("{keys}{:?}", plan.jobs[earlier].budget).as_bytes(),
                    ));
                }
                ledger.upstream[place].update(format!("{:?}", digests[earlier]).as_bytes());
            }
        }
        Ok(ledger)
    }

    /// A digest of what the run's first worker is started with.
    fn key(&self, place: usize, point: &Point) -> Result<String> {
        let job = &self.plan.jobs[place];
        let shape = job.shape(point)?;
        let first = Variables { rank: 0, local_rank: 0, world_size: 1, attempt: 0, point };
        let mut words = vec![job.name.clone().into(), point.to_string().into()];
        words.push(format!("{:?} {}", shape.workers, job.nodes.max).into());
        words.extend(job.cwd.as_ref().map(|cwd| cwd.render(&first)).transpose()?.map(Into::into));
        for (name, value) in &job.env {
            words.extend([name.into(), value.render(&first)?]);
        }
        let mut hasher = self.upstream[place].clone();
        for word in job.command.render(&first)?.iter().chain(&words) {
            hasher.update(word.as_encoded_bytes()).update(&[0]);
        }
        Ok(hasher.finalize().to_hex()[..32].into())
    }

    pub fn recall(&mut self, place: usize, point: &Point) -> Result<Option<JobRun>> {
        let is_repeated = self.repeats_plain_jobs && point.0.is_empty();
        let journal = self.journal.as_ref().filter(|it| !is_repeated && it.borrow().has_earlier());
        let Some(journal) = journal else { return Ok(None) };
        let key = self.key(place, point)?;
        let Some((sweep, row)) = journal.borrow_mut().take_earlier(&key) else { return Ok(None) };
        (self.sweep, self.recalled) = (sweep, self.recalled + 1);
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

    pub fn note(&self, place: usize, row: &JobRun) -> Result<()> {
        let journal =
            self.journal.as_ref().filter(|_| row.status == RunStatus::Ok && !row.was_warned);
        let Some(journal) = journal else { return Ok(()) };
        let key = self.key(place, &row.point)?;
        journal.borrow_mut().append(key, &self.sweep, row)
    }
}
