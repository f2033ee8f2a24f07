//! From benchmarks and flags to what will be measured. All bad input is refused here, before anything runs.

use std::collections::BTreeSet;

use super::baseline::Coverage;
use super::benchmark::Benchmark;
use super::config::ScopedFlags;
use super::groups::Groups;
use crate::device::{self, Device};
use crate::model::axis::AxisValue;
use crate::model::budget::Budget;
use crate::model::options::Settings;
use crate::model::sharing::Shard;
use crate::model::space::{Point, first_unmet};
use crate::model::{Kind, Result};
use crate::os::{interrupt, reads};
use crate::results::{BenchmarkResult, Machine, SearchInfo, ShardInfo};

/// Enough for an interval that is not much wider than the variation itself.
const COMPARISON_ROUNDS: f64 = 5.0;

pub struct Plan {
    /// With the flags applied.
    pub benchmark: Benchmark,
    /// One `None` for a CPU-only benchmark.
    pub devices: Vec<Option<Device>>,
    /// For each state that this process measures, its point's number in the benchmark's space.
    pub numbers: Vec<u128>,
    /// The place of each of them among all `state_count`.
    pub places: Vec<usize>,
    pub state_count: usize,
    /// Set if a search chooses the states as it goes. Then none is listed.
    pub search: Option<SearchPlan>,
    /// Set if the other states are other shards'.
    pub shard: Option<Shard>,
    /// The benchmark's, on these devices. A state may set its own.
    pub settings: Settings,
    /// Whether it is meant for a GPU, also where the devices are not yet known.
    pub wants_gpu: bool,
    states_digest: String,
}

pub struct SearchPlan {
    pub budget: Budget,
    /// Those that this process searches.
    pub(super) groups: Groups,
    /// How many groups there are in all shards.
    group_count: usize,
}

impl SearchPlan {
    /// How many trials to expect in all shards, as far as that can be told.
    pub fn trials(&self) -> u64 {
        let Budget::Trials(each) = self.budget else { return 0 };
        (self.groups.grid.size().min(each.into()) as u64).saturating_mul(self.group_count as u64)
    }
}

pub enum Devices {
    Selected,
    Only(Device),
    /// They are on other machines.
    Unknown,
}

impl Devices {
    fn resolve(&self, scope: &ScopedFlags) -> Result<Vec<Option<Device>>> {
        let devices = match (self, &scope.devices[..]) {
            (Self::Unknown, _) => Vec::new(),
            (Self::Only(device), _) => vec![device.clone()],
            (Self::Selected, []) => device::default_selection()?,
            (Self::Selected, words) => device::select(words)?,
        };
        Ok(devices.into_iter().map(Some).collect())
    }
}

impl Plan {
    /// `takes` is asked about each state in turn, and says whether this process measures it. Of
    /// a search it is asked about one state of each group.
    pub fn new(
        benchmark: &Benchmark,
        scope: &ScopedFlags,
        devices: &Devices,
        takes: impl FnMut(&Benchmark, &Point) -> bool,
    ) -> Result<Self> {
        Self::build(benchmark.clone(), scope, devices, takes).map_err(|error| match error.kind {
            Kind::Interrupted => error,
            Kind::Script | Kind::Device => error.context(format!("benchmark '{}'", benchmark.name)),
            _ => error.context(format!("benchmark '{}'", benchmark.name)).bad_input(),
        })
    }

    fn build(
        mut benchmark: Benchmark,
        scope: &ScopedFlags,
        devices: &Devices,
        mut takes: impl FnMut(&Benchmark, &Point) -> bool,
    ) -> Result<Self> {
        apply_flags(&mut benchmark, scope)?;
        let Settings { is_cpu_only, budget, .. } = benchmark.options.resolve(false)?;
        let (mut numbers, mut places, mut state_count) = (Vec::new(), Vec::new(), 0);
        let (mut kept, mut search) = (Vec::new(), None);
        if let Some(budget) = budget.filter(|_| benchmark.is_searched()) {
            let mut groups = Groups::of(&benchmark)?;
            let group_count = groups.all.len();
            kept.extend(groups.all.iter().flat_map(|group| group.example.to_le_bytes()));
            groups.all.retain(|group| takes(&benchmark, &benchmark.space.point(group.example)));
            search = Some(SearchPlan { budget, groups, group_count });
        } else {
            if budget.is_some() {
                notice!("{}: it tunes no axis, so the budget does not apply", benchmark.name);
            }
            let mut coverage = Coverage::of(&benchmark);
            for (number, point) in (0..).zip(benchmark.space.points()?) {
                let is_kept = is_kept(&benchmark, &point)?;
                kept.push(u8::from(is_kept));
                if is_kept {
                    coverage.iter_mut().for_each(|coverage| coverage.add(&point));
                    if takes(&benchmark, &point) {
                        numbers.push(number);
                        places.push(state_count);
                    }
                    state_count += 1;
                }
            }
            if let Some(gap) = coverage.and_then(Coverage::gap) {
                notice!("{}: {gap}", benchmark.name);
            }
        }
        let devices = if is_cpu_only { vec![None] } else { devices.resolve(scope)? };
        let is_emulated = |it: &Option<Device>| it.as_ref().is_some_and(|it| !it.id().is_gpu());
        let names_cpus = !scope.devices.is_empty()
            && scope.devices.iter().all(|word| word.to_lowercase().contains("cpu"));
        Ok(Self {
            settings: benchmark.options.resolve(devices.iter().all(is_emulated))?,
            benchmark,
            devices,
            numbers,
            places,
            state_count,
            search,
            shard: None,
            wants_gpu: !is_cpu_only && !names_cpus,
            states_digest: reads::digest(&kept),
        })
    }

    pub fn point(&self, index: usize) -> Point {
        self.benchmark.space.point(self.numbers[index])
    }

    /// Turns a search into a tuning of those of these points that are its states.
    pub fn narrow(&mut self, points: &[Point]) -> Result<()> {
        let space = &self.benchmark.space;
        let numbers = BTreeSet::from_iter(points.iter().filter_map(|it| space.number_of(it)));
        (self.search, self.numbers) = (None, Vec::new());
        for number in numbers {
            self.numbers.extend(is_kept(&self.benchmark, &space.point(number))?.then_some(number));
        }
        self.state_count = self.numbers.len();
        self.places = (0..self.state_count).collect();
        Ok(())
    }

    /// How many shares the work can be split into at most.
    pub fn parts(&self) -> usize {
        self.search.as_ref().map_or(self.state_count, |search| search.group_count)
    }

    pub fn runs_once(&self) -> bool {
        self.settings.run_once || self.settings.profile
    }

    pub fn rounds(&self) -> u64 {
        if self.runs_once() { 1 } else { self.settings.rounds }
    }

    /// The result, before any row is in it.
    pub fn empty_result(&self) -> BenchmarkResult {
        let benchmark = &self.benchmark;
        BenchmarkResult {
            name: benchmark.name.clone(),
            source_digest: benchmark.source_digest.clone(),
            axes: benchmark.space.axes().to_vec(),
            options: (&self.settings).into(),
            devices: self.devices.iter().flatten().map(|it| it.properties().clone()).collect(),
            state_count: self.state_count,
            tuned_axes: benchmark.tuned_axes.clone(),
            baseline: benchmark.baseline.clone(),
            search: self.search.as_ref().map(|search| SearchInfo {
                budget: search.budget,
                seed: self.settings.seed,
                groups: search.group_count,
                configurations: search.groups.grid.size() as f64,
            }),
            ..BenchmarkResult::default()
        }
    }

    /// Marks a result that is cut short, and adds what `merge` needs to a shard's.
    pub fn sign(&self, result: &mut BenchmarkResult, verify_only: bool, is_finished: bool) {
        result.is_unfinished = !is_finished;
        let Some(shard) = self.shard else { return };
        let options = format!("{} {verify_only}", self.benchmark.options.given());
        result.part = Some(ShardInfo {
            shard,
            is_finished,
            options_digest: reads::digest(options.as_bytes()),
            inputs: Default::default(),
            states_digest: self.states_digest.clone(),
        });
        result.machine = Some(Machine::here(result.devices.iter().any(|it| it.id().is_gpu())));
    }
}

/// Also settles which axes are tuned, and which value is the baseline.
fn apply_flags(benchmark: &mut Benchmark, scope: &ScopedFlags) -> Result<()> {
    // Found first, as 4 could mean a value before -a and an exponent after it.
    let own_baseline = baseline_of(benchmark).ok().flatten();
    benchmark.override_axes(&scope.axes)?;
    if let Some((name, value)) = own_baseline {
        let axis = &benchmark.space.axes()[benchmark.space.position(&name)?];
        benchmark.baseline = axis.values.contains(&value).then_some((name, value));
        if benchmark.baseline.is_none() {
            notice!("{}: -a leaves out the baseline, so there are no speed-ups", benchmark.name);
        }
    }
    benchmark.options = scope.options.over(&benchmark.options);
    if benchmark.baseline.is_some() || !benchmark.tuned_axes.is_empty() {
        benchmark.options.default_to("rounds", COMPARISON_ROUNDS);
    }
    let tuned_axes = benchmark.space.with_zipped(&benchmark.tuned_axes);
    benchmark.tuned_axes = tuned_axes.map_err(|error| error.context("tune"))?;
    benchmark.baseline = baseline_of(benchmark).map_err(|error| error.context("baseline"))?;
    Ok(())
}

pub(super) fn is_kept(benchmark: &Benchmark, point: &Point) -> Result<bool> {
    interrupt::check()?;
    Ok(first_unmet(&benchmark.filters, point)?.is_none())
}

/// The baseline with its value as the axis holds it.
pub(super) fn baseline_of(benchmark: &Benchmark) -> Result<Option<(String, AxisValue)>> {
    let Some((name, wanted)) = &benchmark.baseline else { return Ok(None) };
    let axis = &benchmark.space.axes()[benchmark.space.position(name)?];
    Ok(Some((name.clone(), axis.values[axis.step_of(wanted)?].clone())))
}
