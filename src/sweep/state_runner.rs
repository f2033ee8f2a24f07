//! Measuring one state once: from the journal if it is there, and else by the benchmark's function.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Instant;

use super::benchmark::Prepared;
use super::plan::Plan;
use super::progress::Progress;
use super::strategy::Pass;
use crate::compile;
use crate::device::{self, BufferScope, Device, Inputs};
use crate::measure::state::{Depth, Ended, State, apply_launch_timeout};
use crate::model::Result;
use crate::model::space::Point;
use crate::os::interrupt;
use crate::os::reads::{self, Read, Source};
use crate::results::{Machine, MeasuredOn, Row, Status, Times, Trial};
use crate::store::journal::{Journal, KernelVersion, Sources};

/// How far `prepare` runs ahead of the measuring. Enough to keep every core compiling.
const PREPARED_AHEAD: usize = 256;

/// How `setup` or `prepare` ended, and what it used.
type Staged<T> = (Result<T>, Inputs);

type WorkerCheck = Box<dyn Fn() -> bool>;

fn staged<T>(device: Option<&Device>, stage: u64, work: impl FnOnce() -> Result<T>) -> Staged<T> {
    let scope = BufferScope::keeping_buffers(device, stage);
    (work(), scope.take_inputs())
}

/// Runs the states of one benchmark on one device.
pub struct StateRunner<'a> {
    pub plan: &'a Plan,
    pub device: Option<&'a Device>,
    /// The number of each state's point. A search adds to them.
    pub(super) numbers: Cow<'a, [u128]>,
    /// For each state that a search added, its place in its group's search, from 1.
    pub(super) trial_numbers: HashMap<usize, usize>,
    /// When the last state ended.
    pub(super) lap: Instant,
    measured_on: Option<Arc<MeasuredOn>>,
    journal: Option<&'a mut Journal>,
    pub(super) progress: &'a mut Progress,
    /// A hash of a measurement's inputs, without its point, its pass and its kernels.
    fingerprint: String,
    prepared: HashMap<usize, Staged<Prepared>>,
    /// With a check for whether the worker that it ran on still runs.
    setup: Option<(Staged<()>, WorkerCheck)>,
    is_current: HashMap<Rc<KernelVersion>, bool>,
    /// For each earlier run, how many of its reads still hold, from the first on.
    current_reads: HashMap<usize, usize>,
    /// On a GPU, if there is a journal.
    driver: Option<String>,
    /// Rounds are pooled from their samples, and `--jsonbin` writes them.
    keeps_samples: bool,
    /// The states that have run with no failure.
    pub passed: HashSet<usize>,
    pub resumed: usize,
}

impl<'a> StateRunner<'a> {
    pub fn new(
        plan: &'a Plan,
        device: Option<&'a Device>,
        journal: Option<&'a mut Journal>,
        progress: &'a mut Progress,
        wants_samples: bool,
    ) -> Self {
        let benchmark = &plan.benchmark;
        let model = device.map(|device| (device.id(), &device.properties().name));
        let options = benchmark.options.given();
        let inputs = serde_json::json!([benchmark.name, benchmark.source_digest, options, model]);
        let inputs = format!("{inputs}{}", reads::digest_before_states().unwrap_or_default());
        // Another seed is another search, whose trials must not be taken for this one's.
        let seed = Some(plan.settings.seed).filter(|seed| *seed != 0 && plan.search.is_some());
        let inputs = inputs + &seed.map_or(String::new(), |seed| seed.to_string());
        let has_driver = journal.is_some() && device.is_some_and(|device| device.id().is_gpu());
        let place = || MeasuredOn::here(device.map(Device::properties)).into();
        Self {
            plan,
            device,
            numbers: Cow::Borrowed(&plan.numbers),
            trial_numbers: HashMap::new(),
            lap: Instant::now(),
            measured_on: plan.shard.map(|_| place()),
            driver: has_driver.then(|| Machine::here(true).driver_name()),
            current_reads: HashMap::new(),
            journal,
            progress,
            fingerprint: reads::digest(inputs.as_bytes()),
            prepared: HashMap::new(),
            setup: None,
            is_current: HashMap::new(),
            keeps_samples: wants_samples || plan.rounds() > 1,
            passed: HashSet::new(),
            resumed: 0,
        }
    }

    /// Runs the pass's states in its order, and gives each row to `keep`.
    pub fn run_pass(&mut self, pass: &Pass, keep: &mut dyn FnMut(Row)) -> Result<()> {
        self.progress.expect(pass.foreseen as u64);
        let indices = &pass.indices;
        let run = |(position, &index)| {
            // For `setup` and `prepare` too, and anew because a state may set its own.
            apply_launch_timeout(&self.plan.settings);
            if position % (PREPARED_AHEAD / 2) == 0 {
                self.prepare_ahead(&indices[position..], pass)?;
            }
            let (row, journalled) = self.run_one(index, pass)?;
            self.lap = Instant::now();
            self.progress.finished(&self.plan.benchmark.name, &row);
            keep(row);
            journalled
        };
        let outcome = reads::in_states(|| indices.iter().enumerate().try_for_each(run));
        device::set_launch_timeout(None);
        outcome
    }

    /// Has the kernels of these states compile side by side, for a caller whose passes are short.
    pub fn look_ahead(&mut self, pass: &Pass) -> Result<()> {
        apply_launch_timeout(&self.plan.settings);
        let outcome = reads::in_states(|| self.prepare_ahead(&pass.indices, pass));
        device::set_launch_timeout(None);
        outcome
    }

    pub(super) fn point(&self, index: usize) -> Point {
        self.plan.benchmark.space.point(self.numbers[index])
    }

    /// The trials that the journal has from earlier runs of this search.
    pub(super) fn earlier_trials(&self) -> Vec<(usize, Point)> {
        let rows = self.journal.iter().flat_map(|journal| journal.rows_under(&self.fingerprint));
        rows.filter_map(|row| Some((row.trial?.number, row.point.clone()))).collect()
    }

    /// Frees what `prepare` made for a state that will not run again.
    pub(super) fn forget(&mut self, index: usize) {
        self.prepared.remove(&index);
    }

    fn key(&self, index: usize, pass: &Pass) -> String {
        // These words are part of the journal's format.
        let depth = match pass.depth {
            Depth::Full => "Full",
            Depth::Trial { .. } => "Trial",
            Depth::Screen => "Screen",
            Depth::Block => "Block",
            Depth::VerifyOnly => "VerifyOnly",
        };
        format!("{} {depth} {} {}", self.fingerprint, pass.number, self.point(index))
    }

    fn prepare_ahead(&mut self, upcoming: &[usize], pass: &Pass) -> Result<()> {
        if self.plan.benchmark.prepare.is_none() {
            return Ok(());
        }
        self.set_up();
        for &index in upcoming.iter().take(PREPARED_AHEAD) {
            if !self
                .journal
                .as_ref()
                .is_some_and(|journal| journal.has_earlier(&self.key(index, pass)))
            {
                self.prepared(index);
            }
            interrupt::check()?;
        }
        Ok(())
    }

    fn prepared(&mut self, index: usize) -> Option<&Staged<Prepared>> {
        let prepare = self.plan.benchmark.prepare.as_ref()?;
        let point = || self.plan.benchmark.space.point(self.numbers[index]);
        let run = || staged(self.device, 2, || prepare(&point()));
        Some(self.prepared.entry(index).or_insert_with(run))
    }

    /// Runs `setup`, unless it has run on the worker that the device has now.
    fn set_up(&mut self) -> Option<&Staged<()>> {
        let setups = &self.plan.benchmark.setups;
        if !setups.is_empty()
            && !self.setup.as_ref().is_some_and(|(_, is_same_worker)| is_same_worker())
        {
            let mut is_same_worker: WorkerCheck = Box::new(|| true);
            let (outcome, inputs) = staged(self.device, 1, || {
                setups.iter().try_for_each(|setup| setup())?;
                if let Some(device) = self.device {
                    device.synchronize()?;
                    is_same_worker = Box::new(device.watch_worker()?);
                }
                Ok(())
            });
            self.setup =
                Some(((outcome.map_err(|error| error.context("setup")), inputs), is_same_worker));
        }
        self.setup.as_ref().map(|(staged, _)| staged)
    }

    /// The row, and whether the journal took it: on a full disk it must still reach the table.
    fn run_one(&mut self, index: usize, pass: &Pass) -> Result<(Row, Result<()>)> {
        let key = self.key(index, pass);
        if let Some(row) = self.resume(&key)? {
            self.resumed += 1;
            let number = self.trial_numbers.remove(&index);
            let trial = number.map(|number| Trial { number, ..row.trial.unwrap_or_default() });
            return Ok((Row { index, trial, ..row }, Ok(())));
        }
        let benchmark = &self.plan.benchmark;
        let row = Row {
            device: self.device.map(Device::id),
            index,
            point: self.point(index),
            measured_on: self.measured_on.clone(),
            ..Row::default()
        };
        self.progress.starting(&benchmark.name, &row);
        let (set_up, setup_inputs) = self.set_up().cloned().unwrap_or((Ok(()), Inputs::default()));
        let (prepared, prepare_inputs) = self.prepared(index).cloned().unzip();
        if self.plan.rounds() == 1 && matches!(pass.depth, Depth::Full | Depth::VerifyOnly) {
            self.prepared.remove(&index);
        }

        let state = Rc::new(State::begin(
            &benchmark.name,
            row,
            self.device,
            &benchmark.options,
            pass.depth,
            self.passed.contains(&index),
        ));
        let outcome = set_up.and(prepared.transpose());
        let was_ready = outcome.is_ok();
        let Ended { mut row, mut inputs, lost_worker, is_deterministic } =
            state.end(outcome.and_then(|prepared| (benchmark.body)(&state, prepared.as_ref())))?;
        [setup_inputs].iter().chain(&prepare_inputs).for_each(|earlier| inputs.add(earlier));
        if row.status == Status::Ok {
            self.passed.insert(index);
        }
        if lost_worker {
            // What was prepared may hold that worker's buffers.
            self.prepared.clear();
        }
        row.trial = self.trial_numbers.remove(&index).map(|number| Trial {
            number,
            seconds: self.lap.elapsed().as_secs_f64(),
            time: row.cold().map(Times::centre),
        });
        if !self.keeps_samples && !pass.depth.is_screening() {
            row.drop_raw_samples();
        }
        // `--resume` tries again what is not in the journal.
        let journal = self.journal.as_mut().filter(|_| was_ready && is_deterministic);
        let journalled = journal
            .map_or(Ok(()), |journal| journal.append(key, &row, &inputs, self.driver.clone()));
        Ok((row, journalled))
    }

    fn resume(&mut self, key: &str) -> Result<Option<Row>> {
        let Some((sources, row)) =
            self.journal.as_mut().and_then(|journal| journal.take_earlier(key))
        else {
            return Ok(None);
        };
        let has_samples = !self.keeps_samples || row.cold().is_none_or(|cold| !cold.raw.is_empty());
        let is_unchanged = has_samples && self.are_current(sources);
        interrupt::check().map(|()| is_unchanged.then_some(row))
    }

    /// Times from different runs differ by more than a run's own rounds show. So where states are
    /// compared with each other, a change to one makes all of them stale.
    pub fn forget_all_if_any_changed(&mut self) -> Result<()> {
        let all = self.journal.as_ref().map(|journal| journal.sources_under(&self.fingerprint));
        let mut all = all.into_iter().flatten();
        let is_unchanged = reads::in_states(|| all.all(|sources| self.are_current(sources)));
        interrupt::check()?;
        let stale = self.journal.as_mut().filter(|_| !is_unchanged);
        stale.map_or(Ok(()), |journal| journal.forget(&self.fingerprint))
    }

    /// What is found current is noted as this run's own read, which a shard must declare.
    fn are_current(&mut self, sources: Sources) -> bool {
        let Sources { kernels, loaded, driver, reads: (run, count) } = sources;
        let log = self.journal.as_ref().map_or(&[][..], |journal| journal.reads_of(run));
        let current =
            || log.iter().take_while(|it| it.is_current()).map(reads::note_inherited).count();
        let is_loaded_alike = |read: &Read| match &read.source {
            Source::File(path) => reads::note_loaded(path) == *read,
            _ => false,
        };
        count <= *self.current_reads.entry(run).or_insert_with(current)
            && (driver.is_none() || driver == self.driver)
            && loaded.iter().all(is_loaded_alike)
            && kernels.into_iter().all(|kernel| self.is_current(kernel))
    }

    fn is_current(&mut self, kernel: Rc<KernelVersion>) -> bool {
        let device = self.device;
        *self.is_current.entry(kernel).or_insert_with_key(|kernel| {
            let target =
                device.cloned().map_or_else(device::current, Ok).and_then(|device| device.target());
            let compiled = target.and_then(|target| compile::start(&kernel.spec, target)?.wait());
            compiled.ok().map(|compiled| compiled.digest.clone()) == kernel.digest
        })
    }
}
