//! Which runs of a plan an earlier launch has finished, and noting those that this one does.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::OsString;
use std::rc::Rc;

use super::inputs::{Inputs, Watcher, changed_file};
use super::validate::{Checked, in_order};
use crate::jobs::job::{Job, Plan};
use crate::jobs::settings::Conduct;
use crate::model::Result;
use crate::model::space::Point;
use crate::results::{JobRun, RunStatus};
use crate::store::run_journal::{Noted, RunJournal};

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
    /// The jobs with a run that has ended and is not settled. What comes after it is not either.
    provisional: HashSet<usize>,
    /// The inputs of the runs that are going on, by their keys.
    started: HashMap<String, Inputs>,
    watcher: Watcher,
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
        let (settled, provisional, started, repeats_plain_jobs, recalled) = Default::default();
        let order = if journal.is_some() { in_order(checked) } else { Vec::new() };
        let mut ledger = Self {
            plan,
            checked,
            journal,
            gpus,
            upstream,
            settled,
            provisional,
            started,
            watcher: Watcher::default(),
            repeats_plain_jobs,
            sweep,
            recalled,
        };
        let mut digests = vec![None; checked.len()];
        for &place in &order {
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
        if let Some(journal) = ledger.journal.as_ref().filter(|it| it.borrow().has_earlier()) {
            ledger.forget_stale(&mut journal.borrow_mut(), &order);
        }
        Ok(ledger)
    }

    /// Forgets the earlier runs whose files have changed, and those that built on them.
    fn forget_stale(&self, journal: &mut RunJournal, order: &[usize]) {
        // For a job and for a run: what came after it counts only from this line of the journal on.
        let (mut job_floors, mut run_floors) = (vec![0; order.len()], HashMap::new());
        let (mut changes, mut culprits, mut lost) = (HashMap::new(), BTreeSet::new(), 0);
        let mut is_searched = vec![false; order.len()];
        for &place in order {
            let Checked { after, leader, points, grid, .. } = &self.checked[place];
            let inherited = after.iter().map(|earlier| job_floors[*earlier]).max().unwrap_or(0);
            if self.plan.jobs[place].ready.is_some() {
                // A server ends after its dependents, which watch its files themselves.
                job_floors[place] = inherited;
                continue;
            }
            is_searched[place] = grid.is_some() || leader.is_some_and(|it| is_searched[it]);
            let tried = is_searched[place].then(|| journal.points_of(&self.plan.jobs[place].name));
            let fits = |it: &&Point| points.first().is_some_and(|own| own.0.len() == it.0.len());
            for point in tried.as_ref().unwrap_or(points).iter().filter(fits) {
                let (Ok(key), Ok(lead)) = (self.key(place, point), self.key_of_lead(place, point))
                else {
                    continue;
                };
                let of_lead = lead.and_then(|lead| run_floors.get(&lead).copied());
                let (floor, mut culprit) = (inherited.max(of_lead.unwrap_or(0)), None);
                let is_stale = |Noted { line, inputs, .. }: &Noted| {
                    culprit = inputs.iter().find_map(|set| {
                        changes.entry(set.id.clone()).or_insert_with(|| changed_file(set)).clone()
                    });
                    culprit.is_some() || *line < floor
                };
                let floor = floor.max(match journal.forget(&key, is_stale) {
                    Some(usize::MAX) => {
                        lost += 1;
                        culprits.extend(culprit);
                        usize::MAX
                    }
                    line => line.unwrap_or(0),
                });
                job_floors[place] = floor.max(job_floors[place]);
                run_floors.insert(key, floor);
            }
        }
        if let Some(first) = culprits.first() {
            let first = first.display();
            notice!("runs that start again, as a file such as {first} has changed: {lost}");
        }
    }

    /// Call this just before a run starts.
    pub fn begin(&mut self, place: usize, point: &Point) -> Result<()> {
        let Some(journal) = self.journal.clone() else { return Ok(()) };
        let (jobs, checked) = (&self.plan.jobs, self.checked);
        let (own, mut inputs) = (&checked[place], self.inputs(place, point)?);
        if own.leader.is_some() {
            // Its leader's runs may each write the same file for it.
            inputs.data.clear();
        }
        for &server in own.after.iter().filter(|earlier| jobs[**earlier].ready.is_some()) {
            for point in &checked[server].points {
                let Inputs { sources, data } = self.inputs(server, point)?;
                inputs.sources.extend(sources);
                inputs.data.extend(data);
            }
        }
        let key = self.key(place, point)?;
        journal.borrow_mut().begin(&key)?;
        self.started.insert(key, inputs);
        Ok(())
    }

    fn inputs(&mut self, place: usize, point: &Point) -> Result<Inputs> {
        let job = &self.plan.jobs[place];
        self.watcher.inputs_of(job, &job.end_workers(point, self.gpus)?[0])
    }

    /// A digest of what the run is started with, and of what it follows.
    fn key(&self, place: usize, point: &Point) -> Result<String> {
        let (job, lead) = (&self.plan.jobs[place], self.key_of_lead(place, point)?);
        let workers = job.end_workers(point, self.gpus)?;
        let world_size = workers[0].world_size;
        // A run whose metrics would now be read otherwise cannot be ranked beside new ones.
        let (gpus, Conduct { metrics, timer, .. }) = (job.shape(point)?.gpus, &job.conduct);
        let setting = format!("{world_size} {gpus:?} {metrics:?} {timer:?}");
        let mut words = vec![format!("{:?} {point} {lead:?} {setting}", job.name).into()];
        for worker in &workers {
            words.extend(job.words(worker)?);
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
        let Some(journal) = &self.journal else { return Ok(()) };
        let key = self.key(place, &row.point)?;
        let inputs = self.started.remove(&key).unwrap_or_default();
        if row.status != RunStatus::Ok
            || row.was_warned
            || self.checked[place].after.iter().any(|earlier| self.provisional.contains(earlier))
            || self
                .key_of_lead(place, &row.point)?
                .is_some_and(|lead| !self.settled.contains(&lead))
        {
            self.provisional.insert(place);
            return Ok(());
        }
        self.settled.insert(key.clone());
        journal.borrow_mut().append(key, row, inputs.into_sets())
    }
}
