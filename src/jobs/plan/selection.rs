//! What `-b`, `-a`, `--budget` and `--seed` make of a plan.

use std::collections::HashSet;

use crate::jobs::job::{Job, Plan};
use crate::model::{Result, suggest};
use crate::report::Format;
use crate::sweep::catalog::Catalog;
use crate::sweep::config::{RunConfig, ScopedFlags};

/// The flags that jobs have taken. A script's benchmarks, which may come later, get the rest.
#[derive(Default)]
pub struct Taken {
    patterns: HashSet<String>,
    axes: HashSet<String>,
    has_searched: bool,
}

fn matches(pattern: &str, job: &Job) -> bool {
    job.name == pattern
        || globset::Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(&job.name))
}

fn scopes(config: &RunConfig) -> impl Iterator<Item = &ScopedFlags> {
    [&config.scopes.global].into_iter().chain(config.scopes.selected.iter().map(|it| &it.1))
}

impl Taken {
    /// With `is_alone`, no benchmark will come, so `-b` may give a job's index.
    pub fn select(
        &mut self,
        plan: &mut Plan,
        config: &RunConfig,
        catalog: &Catalog,
        is_alone: bool,
    ) -> Result<()> {
        let mut chosen = HashSet::new();
        for (place, job) in plan.jobs.iter_mut().enumerate() {
            let mut flags = config.scopes.global.clone();
            for (pattern, scope) in &config.scopes.selected {
                if matches(pattern, job) || is_alone && pattern.parse() == Ok(place) {
                    self.patterns.insert(pattern.clone());
                    chosen.insert(job.name.clone());
                    flags = scope.over(&flags);
                }
            }
            self.apply(&flags, job).map_err(|error| job.blame(error).bad_input())?;
        }
        // A benchmark may need any job's output.
        let is_for_benchmarks =
            config.scopes.selected.iter().any(|(pattern, _)| catalog.has(pattern));
        if !chosen.is_empty() && !is_for_benchmarks {
            keep_with_needs(plan, chosen);
        }
        Ok(())
    }

    fn apply(&mut self, flags: &ScopedFlags, job: &mut Job) -> Result<()> {
        for axis in &flags.axes {
            if job.axes.position(&axis.name).is_ok() {
                axis.apply(&mut job.axes)?;
                self.axes.insert(axis.name.clone());
            }
        }
        if job.goal.is_some() {
            self.has_searched = true;
            let settings = flags.options.resolve(false)?;
            let is_given = |name| flags.options.get(name).is_some();
            job.budget = if is_given("budget") { settings.budget } else { job.budget };
            job.seed = if is_given("seed") { settings.seed } else { job.seed };
        }
        Ok(())
    }

    /// The flags that are left for the benchmarks, or `None` if `-b` has named only jobs.
    pub fn rest_of(&self, config: &RunConfig, catalog: &Catalog) -> Option<RunConfig> {
        let mut rest = config.clone();
        let (global, selected) = (&mut rest.scopes.global, &mut rest.scopes.selected);
        selected.retain(|(pattern, _)| !self.patterns.contains(pattern) || catalog.has(pattern));
        let has_axis =
            |name: &str| catalog.benchmarks.iter().any(|it| it.space.position(name).is_ok());
        for scope in [global].into_iter().chain(selected.iter_mut().map(|it| &mut it.1)) {
            scope.axes.retain(|axis| !self.axes.contains(&axis.name) || has_axis(&axis.name));
        }
        (config.scopes.selected.is_empty() || !rest.scopes.selected.is_empty()).then_some(rest)
    }

    /// For a run with no benchmark: refuses the flags that no job has taken.
    pub fn check_all_taken(
        &self,
        config: &RunConfig,
        jobs: &[(String, Vec<String>)],
    ) -> Result<()> {
        let mut patterns = config.scopes.selected.iter().map(|(pattern, _)| pattern);
        let mut axes = scopes(config).flat_map(|scope| &scope.axes);
        let has = |name| scopes(config).any(|scope| scope.options.get(name).is_some());
        let error = if let Some(pattern) = patterns.find(|it| !self.patterns.contains(*it)) {
            suggest::unknown("job", pattern, jobs.iter().map(|it| &*it.0))
                .context("-b matches nothing")
        } else if let Some(axis) = axes.find(|axis| !self.axes.contains(&axis.name)) {
            suggest::unknown(
                "axis",
                &axis.name,
                jobs.iter().flat_map(|it| &it.1).map(String::as_str),
            )
            .context("-a")
        } else if (has("budget") || has("seed")) && !self.has_searched {
            error!(Usage, "--budget and --seed are for a job that has 'minimize' or 'maximize'")
        } else {
            return Ok(());
        };
        Err(error.bad_input())
    }
}

/// Keeps the chosen jobs, those that follow each of their runs, and all that these come after.
fn keep_with_needs(plan: &mut Plan, mut kept: HashSet<String>) {
    let mut grow = |more: fn(&Job, &HashSet<String>) -> Vec<String>| loop {
        let count = kept.len();
        plan.jobs.iter().for_each(|job| kept.extend(more(job, &kept)));
        if kept.len() == count {
            break;
        }
    };
    grow(|job, kept| {
        job.after_each.iter().filter(|it| kept.contains(*it)).map(|_| job.name.clone()).collect()
    });
    grow(|job, kept| {
        job.after
            .iter()
            .chain(&job.after_each)
            .filter(|_| kept.contains(&job.name))
            .cloned()
            .collect()
    });
    plan.jobs.retain(|job| kept.contains(&job.name));
}

/// A flag that was given and means nothing to a job.
pub fn benchmark_flag(config: &RunConfig) -> Option<String> {
    let has = |format| config.outputs.files().iter().any(|output| output.format == format);
    let flags = [
        ("--verify-only", config.verify_only),
        ("--spread", config.sharing.spread),
        ("--shards", config.sharing.shards.is_some()),
        ("--against", config.against.is_some()),
        ("--winners", has(Format::Winners)),
        ("--jsonbin", has(Format::JsonWithSamples)),
    ];
    let option = scopes(config).map(|scope| scope.options.given()).find(|given| !given.is_empty());
    let flag = flags.iter().find(|(_, is_given)| *is_given).map(|(flag, _)| flag.to_string());
    flag.or(option.map(|given| format!("the option {given}")))
}
