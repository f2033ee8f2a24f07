//! The executor under `--against`.
//!
//! It works in stages, and looks at the verdicts after each. Buffers that a script makes outside its
//! states cannot be shared by the sides. Where there are any, each stage runs both scripts anew, in
//! the other order, so that no place in memory stays with one side.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use rand::SeedableRng;
use rand::rngs::StdRng;

use super::matchup::{AFTER, BEFORE, Matchup};
use super::searches;
use super::side::{Loader, Side};
use super::tree::Tree;
use super::turns::Turns;
use crate::compare::Judgement;
use crate::jobs::{self, Launcher};
use crate::model::axis::AxisValue;
use crate::model::{Kind, Result};
use crate::os;
use crate::report::Sides;
use crate::results::{Before, BenchmarkResult, ColumnSource, Row, UserColumn};
use crate::sweep::config::RunConfig;
use crate::sweep::plan::Plan;
use crate::sweep::progress::Progress;
use crate::sweep::recorder::{self, Recorder, Results};
use crate::sweep::{Executor, Selected};
use std::cell::Cell;
use std::collections::HashSet;

/// How many pairs of blocks an open state has after each stage. Each order gets as many.
const STAGES: [usize; 12] = [3, 6, 9, 12, 18, 24, 36, 48, 72, 96, 144, 192];

pub struct Against {
    tree: Tree,
    script: PathBuf,
    loader: Loader,
    threshold: f64,
    /// What each side's earlier calls gave.
    history: [Vec<Results>; 2],
    /// The running script may since have lost its buffers, or have had its variables set again.
    has_reloaded: Cell<bool>,
}

impl Against {
    pub fn new(name: &str, script: &Path, threshold: f64, loader: Loader) -> Result<Self> {
        let tree = Tree::open(name, script).map_err(|error| match error.kind {
            Kind::Interrupted => error,
            _ => error.context(format!("--against {name}")).bad_input(),
        })?;
        Ok(Self {
            tree,
            script: script.into(),
            loader,
            threshold,
            history: Default::default(),
            has_reloaded: Cell::new(false),
        })
    }

    fn load(&self, side: usize) -> Result<Side<'_>> {
        let tree = (side == BEFORE).then_some(&self.tree);
        Side::load(
            &self.loader,
            tree.map_or(&self.script, |it| &it.script),
            tree,
            &self.history[side],
        )
    }

    /// Returns each side's results, also when it is cut short.
    fn measure(
        &self,
        selected: &Selected,
        quiet: bool,
    ) -> Result<([Vec<BenchmarkResult>; 2], Result<()>)> {
        let running = Side::running(selected)?;
        // A worker that started while a side loads would print to nowhere.
        running
            .plans
            .iter()
            .flat_map(|plan| &plan.devices)
            .flatten()
            .try_for_each(|it| it.synchronize())?;
        let mut sides = [self.load(BEFORE)?, running];
        searches::settle(&mut sides, quiet)?;
        let mut matchups = Matchup::all([&sides[BEFORE].plans, &sides[AFTER].plans]);
        let outcome = self.play(&mut sides, &mut matchups, quiet);
        let results = [BEFORE, AFTER].map(|side| {
            let mut results = Vec::from_iter(sides[side].plans.iter().map(Plan::empty_result));
            for (matchup, at) in matchups.iter().filter_map(|it| Some((it, it.plans[side]?))) {
                results[at].rows.extend(matchup.rows(side, &sides[side].plans[at]));
            }
            results.iter_mut().for_each(|result| result.is_unfinished = outcome.is_err());
            results
        });
        Ok((results, outcome))
    }

    fn play<'a>(
        &'a self,
        sides: &mut [Side<'a>; 2],
        matchups: &mut [Matchup],
        quiet: bool,
    ) -> Result<()> {
        let mut progress = Progress::new(quiet);
        progress.expect(matchups.iter().map(|it| it.contests.len() as u64).sum());
        let seed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        let mut random = StdRng::seed_from_u64(seed as u64);
        let labels = [format!(" in {}", self.tree.name), String::new()];
        // A CPU-only state's memory is Lua's, which is always its script's own.
        let holds_memory =
            |it: &Matchup| it.device.as_ref().is_none_or(|it| it.is_running() && !it.is_idle());
        let (mut order, mut keeps_memory) = ([AFTER, BEFORE], matchups.iter().any(holds_memory));
        if self.has_reloaded.get() {
            self.reload(sides, order, matchups)?;
        }
        for pairs in STAGES {
            for at in 0..matchups.len() {
                while !(Turns {
                    sides,
                    order,
                    labels: &labels,
                    progress: &mut progress,
                    random: &mut random,
                })
                .play(&mut matchups[at], pairs)?
                {
                    if keeps_memory {
                        self.reload(sides, order, matchups)?;
                    }
                }
            }
            let times = matchups.iter().map(Matchup::times).sum();
            matchups.iter_mut().for_each(|matchup| matchup.look(times, self.threshold));
            let contests = || matchups.iter().flat_map(|matchup| &matchup.contests);
            progress.set_finished(contests().filter(|contest| contest.is_over).count());
            if contests().all(|contest| contest.is_over) {
                break;
            }
            order.reverse();
            keeps_memory |= matchups.iter().any(holds_memory);
            if keeps_memory {
                self.reload(sides, order, matchups)?;
            }
        }
        Ok(())
    }

    /// Calls are paired in their order, so a new call in one version shifts all that follow it.
    fn check_in_step(&self) -> Result<()> {
        let names = |call: &Results| HashSet::<_>::from_iter(call.iter().map(|it| it.name.clone()));
        let calls =
            || self.history[BEFORE].iter().map(names).zip(self.history[AFTER].iter().map(names));
        let gone: HashSet<_> = calls().flat_map(|(old, new)| &old - &new).collect();
        let Some(name) = calls().flat_map(|(old, new)| &new - &old).find(|it| gone.contains(it))
        else {
            return Ok(());
        };
        let error = error!(
            Usage,
            "'{name}' was not compared, as {} runs it in another call of run_all_benchmarks; put new calls last",
            self.tree.name
        );
        Err(error.bad_input())
    }

    /// The time that it takes is shared among the open states.
    fn reload<'a>(
        &'a self,
        sides: &mut [Side<'a>; 2],
        order: [usize; 2],
        matchups: &mut [Matchup],
    ) -> Result<()> {
        let start = Instant::now();
        self.has_reloaded.set(true);
        sides.iter_mut().for_each(Side::unload);
        jobs::set_launcher(Launcher::Nowhere);
        let loaded = order.into_iter().try_for_each(|side| sides[side].replace(self.load(side)?));
        jobs::set_launcher(Launcher::Here);
        let open = Vec::from_iter(
            matchups.iter_mut().flat_map(|it| &mut it.contests).filter(|it| !it.is_over),
        );
        let share = start.elapsed() / open.len().max(1) as u32;
        open.into_iter().for_each(|contest| contest.spent += share);
        loaded
    }
}

impl Executor for Against {
    fn execute(
        &mut self,
        selected: &Selected,
        config: &RunConfig,
        recorder: &mut Recorder,
    ) -> Result<Results> {
        config.check()?;
        config.reserve_stdout()?;
        if config.only_lists() {
            return recorder::list(&Side::running(selected)?.plans, config).map(|()| Vec::new());
        }
        let mut earlier = Vec::new();
        let results = recorder.record(config, |_, results| {
            let outcome;
            ([earlier, *results], outcome) = self.measure(selected, config.outputs.quiet)?;
            earlier.iter_mut().for_each(|result| result.revision.clone_from(&self.tree.revision));
            if !config.outputs.wants_samples() {
                let all = earlier.iter_mut().chain(results.iter_mut());
                all.flat_map(|result| &mut result.rows).for_each(Row::drop_raw_samples);
            }
            let before = Before {
                name: self.tree.name.clone(),
                threshold: self.threshold,
                benchmarks: earlier.clone(),
            };
            results
                .iter_mut()
                .take(1)
                .zip([before])
                .for_each(|(first, it)| first.before = Some(Arc::new(it)));
            add_verdicts(results).and(outcome)
        })?;
        self.history[BEFORE].push(earlier.into_iter().map(Rc::new).collect());
        self.history[AFTER].push(results.clone());
        let Some(sides) = Sides::of(&results) else { return Ok(results) };
        if !config.outputs.quiet && !config.outputs.has_stdout() {
            os::print(|out| sides.write_markdown(out))?;
        }
        let comparison = sides.compare()?;
        recorder.has_regression |= comparison.has_regression();
        recorder.has_compared |= !comparison.changes.is_empty();
        self.check_in_step()?;
        Ok(results)
    }
}

/// Gives each row its first time's verdict, as columns that JSON, CSV and Lua's rows then have.
fn add_verdicts(results: &mut [BenchmarkResult]) -> Result<()> {
    let Some(sides) = Sides::of(&Vec::from_iter(results.iter().cloned().map(Rc::new))) else {
        return Ok(());
    };
    let mut rows = Vec::from_iter(results.iter_mut().flat_map(|result| &mut result.rows));
    for (position, Judgement { seconds, ratio, verdict, .. }) in sides.compare()?.first_judgements()
    {
        let columns = [
            ("Before (sec)", AxisValue::Float(seconds[0])),
            ("Ratio to Before", AxisValue::Float(ratio)),
            ("Verdict", AxisValue::Text(verdict.name().into())),
        ];
        let column = |(name, value): (&str, _)| UserColumn {
            source: ColumnSource::Summary,
            name: name.into(),
            value,
        };
        rows[position].columns.extend(columns.map(column));
    }
    Ok(())
}
