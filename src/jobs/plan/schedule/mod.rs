//! Which run starts next, and on which GPUs. It starts nothing itself.

mod room;

use std::collections::{BTreeSet, VecDeque};

use super::ledger::Ledger;
use super::pool::Pool;
use super::searching::{Searching, cost};
use super::validate::{self, Checked};
use crate::jobs::job::{Job, Plan};
use crate::jobs::ports;
use crate::jobs::worker::environment::Run;
use crate::model::space::Point;
use crate::model::{Error, Result, exit};
use crate::results::{JobRun, RunStatus};

#[derive(Default)]
pub struct Outcome {
    /// The runs in the order of the plan, whatever order they ran in.
    pub rows: Vec<JobRun>,
    /// The code of the first failure that was not allowed, or 0.
    pub exit_code: u8,
    /// What kept the plan from its end, such as Ctrl-C.
    pub cut_short: Option<Error>,
    /// Another node of the same srun tells how it went.
    pub is_silent: bool,
}

struct Entry<'a> {
    job: &'a Job,
    checked: &'a Checked,
    /// Those that come after it, or after each of its runs.
    dependents: Vec<usize>,
    /// The most GPUs that a run needs.
    claim: usize,
    rows: Vec<usize>,
    waiting: VecDeque<usize>,
    search: Option<Searching<'a>>,
    /// Its search or its leader may bring more runs.
    expects_more: bool,
    running: usize,
    /// How many of a server's running runs are ready.
    ready: usize,
    failed: bool,
}

impl Entry<'_> {
    fn is_server(&self) -> bool {
        self.job.ready.is_some()
    }

    fn has_started_all(&self) -> bool {
        self.waiting.is_empty() && !self.expects_more
    }

    fn has_ended(&self) -> bool {
        self.has_started_all() && self.running == 0
    }

    fn admits_dependents(&self) -> bool {
        self.has_started_all()
            && self.running == self.ready
            && (!self.failed || self.job.allow_failure)
    }
}

pub struct Schedule<'a> {
    jobs: Vec<Entry<'a>>,
    rows: Vec<JobRun>,
    /// The jobs that have runs waiting, followers first, and those that have runs going.
    waiting: BTreeSet<(bool, usize)>,
    active: BTreeSet<usize>,
    max_parallel: Option<usize>,
    pub pool: Pool,
    pub ledger: Ledger<'a>,
    exit_code: u8,
}

impl<'a> Schedule<'a> {
    pub fn new(
        plan: &'a Plan,
        checked: &'a [Checked],
        pool: Pool,
        ledger: Ledger<'a>,
    ) -> Result<Self> {
        let entry = |(job, checked): (&'a Job, &'a Checked)| Entry {
            job,
            checked,
            dependents: Vec::new(),
            claim: checked.shapes.iter().map(|it| it.claim(pool.size()).count()).max().unwrap_or(0),
            rows: Vec::new(),
            waiting: VecDeque::new(),
            search: checked
                .grid
                .as_ref()
                .zip(job.budget)
                .map(|(grid, it)| Searching::new(job, grid, it)),
            expects_more: checked.grid.is_some() || checked.leader.is_some(),
            running: 0,
            ready: 0,
            failed: false,
        };
        let mut jobs = Vec::from_iter(plan.jobs.iter().zip(checked).map(entry));
        for (place, own) in checked.iter().enumerate() {
            own.earlier().for_each(|earlier| jobs[earlier].dependents.push(place));
        }
        let ((rows, waiting, active), max_parallel) = (Default::default(), plan.max_parallel);
        let mut schedule =
            Self { jobs, rows, waiting, active, max_parallel, pool, ledger, exit_code: 0 };
        (0..plan.jobs.len()).try_for_each(|place| schedule.check_fits(place))?;
        // A server is not started again for dependents that have all succeeded.
        for place in validate::in_order(checked).into_iter().rev() {
            schedule.add_first_runs(place)?;
        }
        Ok(schedule)
    }

    fn add_first_runs(&mut self, place: usize) -> Result<()> {
        let Entry { job, checked, .. } = self.jobs[place];
        let may_recall = job.ready.is_none() || self.have_dependents_ended(place);
        for point in checked.grid.as_ref().map_or(Vec::new(), |_| self.ledger.points_of(job)) {
            let Some(search) = &mut self.jobs[place].search else { break };
            if search.admits(&point)?
                && let Some(row) = self.ledger.recall(place, &point)?
            {
                search.take_as_asked(&point)?;
                search.earlier_seconds += row.elapsed;
                let id = self.add_row(place, point);
                self.settle(place, id, row, true)?;
            }
        }
        for point in
            checked.points.iter().filter(|_| checked.grid.is_none() && checked.leader.is_none())
        {
            self.add(place, point.clone(), may_recall)?;
        }
        self.update(place);
        Ok(())
    }

    fn add_row(&mut self, place: usize, point: Point) -> usize {
        self.jobs[place].rows.push(self.rows.len());
        self.rows.push(JobRun::planned(&self.jobs[place].job.name, point));
        self.rows.len() - 1
    }

    fn add(&mut self, place: usize, point: Point, may_recall: bool) -> Result<()> {
        let earlier = if may_recall { self.ledger.recall(place, &point)? } else { None };
        let id = self.add_row(place, point);
        match earlier {
            Some(row) => self.settle(place, id, row, true)?,
            None => self.jobs[place].waiting.push_back(id),
        }
        Ok(())
    }

    /// Brings up to date what follows from a change in a job's runs.
    fn update(&mut self, place: usize) {
        let mut changed = vec![place];
        while let Some(place) = changed.pop() {
            let entry = &self.jobs[place];
            let key = (entry.checked.leader.is_none(), place);
            match !entry.waiting.is_empty() || entry.expects_more && entry.search.is_some() {
                true => self.waiting.insert(key),
                false => self.waiting.remove(&key),
            };
            let has_ended = entry.has_ended();
            for follower in self.followers(place) {
                self.jobs[follower].expects_more &= !has_ended;
                changed.push(follower);
            }
        }
    }

    fn followers(&self, place: usize) -> Vec<usize> {
        let all = self.jobs[place].dependents.iter().copied();
        all.filter(|job| self.jobs[*job].checked.leader == Some(place)).collect()
    }

    /// Whether lines of output need to say which run they come from.
    pub fn has_several_runs(&self) -> bool {
        self.rows.len() > 1 || self.jobs.len() > 1 || self.jobs.iter().any(|it| it.search.is_some())
    }

    /// The first run in the plan's order that may start now. It counts as running from here on.
    pub fn start_next(&mut self) -> Result<Option<Run<'a>>> {
        self.pool.is_blocked = false;
        let mut from = (false, 0);
        while let Some(&(rank, place)) = self.waiting.range(from..).next() {
            from = (rank, place + 1);
            if !self.may_start(place) {
                continue;
            }
            let Some(id) = self.next_of(place)? else {
                // The end of a search may let any job start.
                from = (false, 0);
                continue;
            };
            let (job, point) = (self.jobs[place].job, self.rows[id].point.clone());
            let shape = validate::shape(job, &point).map_err(|error| job.blame(error))?;
            // Nodes on one machine would wait for each other's GPUs.
            let is_rehearsal =
                job.spans_nodes() && job.master_addr.as_deref().is_none_or(ports::is_loopback);
            if !is_rehearsal && !self.reserve_for_dependents(place) {
                continue;
            }
            let Some(grant) = self.pool.take(shape, !is_rehearsal, job.ready.is_some()) else {
                continue;
            };
            self.ledger.begin(place, &point)?;
            self.jobs[place].waiting.pop_front();
            self.jobs[place].running += 1;
            self.active.insert(place);
            self.update(place);
            let workers = shape.workers_with(grant.gpus.len());
            return Ok(Some(Run { id, place, job, point, workers, grant, attempt: 0 }));
        }
        Ok(None)
    }

    fn next_of(&mut self, place: usize) -> Result<Option<usize>> {
        let entry = &mut self.jobs[place];
        if let Some(search) = entry.search.as_mut().filter(|_| entry.waiting.is_empty()) {
            match search.next()? {
                Some(point) => self.add(place, point, false)?,
                None => {
                    entry.expects_more = false;
                    self.judge_search(place);
                }
            }
            self.update(place);
        }
        Ok(self.jobs[place].waiting.front().copied())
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
        // A search is asked only when its run can start, so that it knows as much as can be.
        let may_ask = || entry.checked.shapes.first().is_some_and(|it| self.pool.has_room(*it));
        has_room
            && (entry.search.is_none() || !entry.waiting.is_empty() || may_ask())
            && entry.checked.after.iter().all(|&earlier| self.jobs[earlier].admits_dependents())
            && !ports::fixed(entry.job).any(is_taken)
            && !self.would_starve_dependents(place)
    }

    pub fn set_ready(&mut self, run: &Run<'_>, is_ready: bool) {
        let ready = &mut self.jobs[run.place].ready;
        *ready = if is_ready { *ready + 1 } else { *ready - 1 };
    }

    pub fn have_dependents_ended(&self, place: usize) -> bool {
        self.jobs[place].dependents.iter().all(|&job| self.jobs[job].has_ended())
    }

    /// Call this when all the run's processes are gone, since its GPUs are handed out again.
    pub fn finish(&mut self, Run { id, place, grant, .. }: Run<'_>, row: JobRun) -> Result<()> {
        self.jobs[place].running -= 1;
        if self.jobs[place].running == 0 {
            self.active.remove(&place);
        }
        self.pool.give_back(grant);
        if !self.active.iter().any(|job| self.jobs[*job].is_server()) {
            self.pool.release();
        }
        if row.status == RunStatus::Stopped {
            self.rows[id] = row;
            return Ok(());
        }
        let noted = self.ledger.note(place, &row);
        self.settle(place, id, row, false)?;
        self.judge_search(place);
        self.update(place);
        noted
    }

    /// Takes in a run's row, and adds the runs that follow it.
    fn settle(&mut self, place: usize, id: usize, row: JobRun, is_recalled: bool) -> Result<()> {
        let entry = &mut self.jobs[place];
        entry.search.iter_mut().for_each(|search| search.tell(&row));
        let is_failure = row.code.is_some_and(|code| code != 0) || row.status == RunStatus::Skipped;
        let is_allowed = entry.job.allow_failure && row.status != RunStatus::Skipped;
        if let (Some(code @ 1..), None) = (row.code, &entry.search) {
            self.fail(place, code);
        }
        let (lead, name) = (row.point.clone(), row.name());
        self.rows[id] = row;
        for follower in self.followers(place) {
            let Entry { job, checked, expects_more, .. } = self.jobs[follower];
            for point in validate::points_after(job, &checked.own_points, &lead)? {
                if expects_more && (!is_failure || is_allowed) {
                    self.add(follower, point, is_recalled)?;
                } else {
                    let id = self.add_row(follower, point);
                    self.skip(follower, id, &format!("job '{name}' did not succeed"))?;
                }
            }
        }
        Ok(())
    }

    fn skip(&mut self, place: usize, id: usize, reason: &str) -> Result<()> {
        let reason = Some(reason.into());
        self.settle(
            place,
            id,
            JobRun { status: RunStatus::Skipped, reason, ..self.rows[id].clone() },
            false,
        )
    }

    /// A search may lose runs, and fails only if it ends with no value at all.
    fn judge_search(&mut self, place: usize) {
        let entry = &self.jobs[place];
        let rows = || entry.rows.iter().map(|id| &self.rows[*id]);
        if entry.search.is_some()
            && entry.has_ended()
            && rows().all(|row| row.status != RunStatus::Planned && cost(entry.job, row).is_none())
        {
            self.fail(
                place,
                rows().find_map(|row| row.code.filter(|it| *it != 0)).unwrap_or(exit::FAILURE),
            );
        }
    }

    fn fail(&mut self, place: usize, code: u8) {
        self.jobs[place].failed = true;
        if self.jobs[place].job.allow_failure {
            return;
        }
        self.exit_code = if self.exit_code == 0 { code } else { self.exit_code };
        let reason = format!("job '{}' failed", self.jobs[place].job.name);
        let (mut doomed, mut seen) = (Vec::new(), BTreeSet::new());
        // Followers go on with the other runs, but never have all of theirs.
        let mut incomplete = vec![place];
        while let Some(place) = incomplete.pop() {
            for &job in &self.jobs[place].dependents {
                let is_doomed = self.jobs[job].checked.after.contains(&place);
                doomed.extend(is_doomed.then_some(job));
                incomplete.extend(seen.insert(job).then_some(job));
            }
        }
        for place in doomed {
            self.jobs[place].expects_more = false;
            for id in std::mem::take(&mut self.jobs[place].waiting) {
                // Only a `where` can fail here, and it has passed for these runs before.
                _ = self.skip(place, id, &reason);
            }
            self.update(place);
        }
    }

    /// Fails if a run still waits. Call it when none can start and none will end by itself.
    pub fn check_not_stuck(&self) -> Result<()> {
        let Some(&(_, place)) = self.waiting.first() else { return Ok(()) };
        Err(self.jobs[place].job.blame(error!(
            Usage,
            "it cannot start, because it or its dependents need more GPUs than are left, or a port \
             that a server holds; order the servers with 'after'"
        )))
    }

    pub fn into_outcome(mut self) -> Outcome {
        let mut rows = Vec::new();
        for Entry { job, rows: ids, .. } in &self.jobs {
            let first = rows.len();
            rows.extend(ids.iter().map(|id| std::mem::take(&mut self.rows[*id])));
            mark_best(job, &mut rows[first..]);
        }
        Outcome { rows, exit_code: self.exit_code, ..Outcome::default() }
    }
}

pub fn mark_best(job: &Job, rows: &mut [JobRun]) {
    let has_succeeded = rows.iter().any(|row| row.status == RunStatus::Ok);
    if let Some(goal) = &job.goal
        && !goal.mark_best(rows)
        && has_succeeded
    {
        notice!(
            "job '{}': no run gave a value for '{}'; write it to $MOONWARP_REPORT, or give a pattern in 'metrics'",
            job.name,
            goal.metric
        );
    }
}
