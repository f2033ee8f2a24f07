//! Running a spec: every state is worked out first, then the jobs run, then the benchmarks.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::state::StatePlan;
use super::{Spec, refusal};
use crate::jobs::{self, Company, Plans};
use crate::model::space::Point;
use crate::model::{Error, Kind, Result, exit};
use crate::os::{self, interrupt};
use crate::sweep::config::RunConfig;
use crate::sweep::{Runner, validate};

impl Spec {
    /// Returns the exit code.
    pub fn run(mut self, config: &RunConfig, mut runner: Runner) -> Result<u8> {
        let (has_jobs, has_benchmarks) =
            (!self.plan.jobs.is_empty(), !self.catalog.benchmarks.is_empty());
        let (plans, company) =
            (Plans::default(), if has_benchmarks { Company::Benchmarks } else { Company::Alone });
        plans.select(&mut self.plan, config, &self.catalog, company)?;
        let rest = plans.rest_of(config, &self.catalog).filter(|_| has_benchmarks);
        if let Some(rest) = rest.as_ref().filter(|_| has_jobs) {
            self.rehearse(rest, true, |_, _, _| {})?;
        }
        let code = if has_jobs { self.run_jobs(&plans, config, company)? } else { exit::SUCCESS };
        let Some(config) = rest.as_ref().filter(|_| code == exit::SUCCESS) else { return Ok(code) };
        let mut files = vec![BTreeSet::new(); self.catalog.benchmarks.len()];
        let has_run_jobs = !config.only_lists() && !config.sharing.slurm.detach;
        self.rehearse(config, has_jobs && !has_run_jobs, |position, _, state| {
            files[position].extend(state.buffers.iter().flat_map(|each| each.files()).cloned());
        })?;
        for ((benchmark, entry), files) in
            self.catalog.benchmarks.iter_mut().zip(&self.entries).zip(files)
        {
            benchmark.source_digest = digest(entry.digest.clone(), &files)?;
        }
        runner.run(&self.catalog.copies(&self.catalog.select(config)?), config)?;
        runner.finish(config)
    }

    fn run_jobs(&self, plans: &Plans, config: &RunConfig, company: Company) -> Result<u8> {
        if config.list {
            let runs = jobs::check(&self.plan)?.rows;
            os::print(|out| runs.iter().try_for_each(|run| writeln!(out, "{run}")))?;
        }
        if config.list || config.jsonlist_benches {
            return Ok(exit::SUCCESS);
        }
        let outcome = plans
            .run(&self.plan, config, company, None)
            .map_err(|error| self.source.quote(error))?;
        let written = plans.write(config, company == Company::Benchmarks, true);
        outcome.cut_short.map_or(written, Err).map(|()| outcome.exit_code)
    }

    /// Works out each state that the flags select, and gives it to `each` with its benchmark's
    /// position. While `awaits_jobs`, a missing file is no fault: a job may be about to write it.
    /// Returns the first such file of each benchmark.
    pub(super) fn rehearse(
        &self,
        config: &RunConfig,
        awaits_jobs: bool,
        mut each: impl FnMut(usize, &Point, StatePlan),
    ) -> Result<BTreeMap<usize, Error>> {
        let mut awaited = BTreeMap::new();
        let refuse = |error| refusal(&self.source, error);
        for (position, points) in validate::states(&self.catalog, config).map_err(refuse)? {
            for point in points {
                interrupt::check()?;
                match self.entries[position].plan(&point) {
                    Ok(state) => each(position, &point, state),
                    Err(error) if error.kind == Kind::Io && awaits_jobs => {
                        awaited.entry(position).or_insert(error);
                    }
                    Err(error) => return Err(refuse(in_state(&point, error))),
                }
            }
        }
        Ok(awaited)
    }
}

pub(super) fn in_state(point: &Point, error: Error) -> Error {
    if point.0.is_empty() { error } else { error.context(format!("with {point}")) }
}

fn digest(mut hasher: blake3::Hasher, files: &BTreeSet<PathBuf>) -> Result<String> {
    for path in files {
        std::fs::File::open(path)
            .and_then(|file| hasher.update_reader(file))
            .map_err(|cause| Error::io(format!("read {}", path.display()), cause))?;
    }
    Ok(hasher.finalize().to_hex()[..32].into())
}
