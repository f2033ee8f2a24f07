//! The benchmarks that a front end has registered, and which of them a call runs.

use std::collections::{HashMap, HashSet};

use super::benchmark::Benchmark;
use super::config::{RunConfig, ScopedFlags};
use crate::model::{Result, suggest};

#[derive(Default)]
pub struct Catalog {
    pub benchmarks: Vec<Benchmark>,
    waiting: Vec<usize>,
    /// In the REPL, a benchmark replaces the earlier ones of its name.
    pub replaces_namesakes: bool,
}

impl Catalog {
    pub fn add(&mut self, benchmark: Benchmark) {
        self.waiting.push(self.benchmarks.len());
        self.benchmarks.push(benchmark);
    }

    /// The positions of the benchmarks that have neither run nor been replaced.
    pub fn waiting(&self) -> Vec<usize> {
        let standing = self.standing();
        self.waiting.iter().copied().filter(|at| standing.binary_search(at).is_ok()).collect()
    }

    pub fn mark_run(&mut self, positions: impl IntoIterator<Item = usize>) {
        let positions: HashSet<usize> = positions.into_iter().collect();
        self.waiting.retain(|position| !positions.contains(position));
    }

    /// The positions that `-b` selects, or with no `-b` those that have not run, each with its flags.
    pub fn select(&self, config: &RunConfig) -> Result<Vec<(usize, ScopedFlags)>> {
        let global = &config.scopes.global;
        let mut selected = Vec::new();
        for (pattern, flags) in &config.scopes.selected {
            let matching = self.matching(pattern)?.into_iter();
            selected.extend(matching.map(|position| (position, flags.over(global))));
        }
        if config.scopes.selected.is_empty() {
            selected.extend(self.waiting().into_iter().map(|position| (position, global.clone())));
        }
        let positions: HashSet<usize> = selected.iter().map(|(position, _)| *position).collect();
        let mut seen = HashSet::new();
        let mut names = positions.iter().map(|&position| &self.benchmarks[position].name);
        if let Some(name) = names.find(|name| !seen.insert(*name)) {
            bail!(Value, "two benchmarks are called '{name}'; give each its own name");
        }
        Ok(selected)
    }

    /// The selected benchmarks are copied, as their functions may register or change benchmarks.
    pub fn copies(&self, selected: &[(usize, ScopedFlags)]) -> Vec<(Benchmark, ScopedFlags)> {
        selected.iter().map(|(at, flags)| (self.benchmarks[*at].clone(), flags.clone())).collect()
    }

    /// The positions of the benchmarks that have not been replaced. A method can still rename one,
    /// so this is not settled when they are registered.
    fn standing(&self) -> Vec<usize> {
        let all = 0..self.benchmarks.len();
        if !self.replaces_namesakes {
            return all.collect();
        }
        let latest: HashMap<_, _> = self.benchmarks.iter().map(|it| &it.name).zip(0..).collect();
        all.filter(|at| latest[&self.benchmarks[*at].name] == *at).collect()
    }

    /// Whether `-b` would find a benchmark by this pattern.
    pub fn has(&self, pattern: &str) -> bool {
        self.matching(pattern).is_ok()
    }

    fn matching(&self, pattern: &str) -> Result<Vec<usize>> {
        let standing = self.standing();
        let name = |position: usize| self.benchmarks[position].name.as_str();
        let with = |fits: &dyn Fn(&str) -> bool| {
            let positions = Vec::from_iter(standing.iter().copied().filter(|&at| fits(name(at))));
            Some(positions).filter(|positions| !positions.is_empty())
        };
        let glob = globset::Glob::new(pattern).map(|glob| glob.compile_matcher());
        (with(&|name| name == pattern))
            .or_else(|| Some(vec![*standing.get(pattern.parse::<usize>().ok()?)?]))
            .or_else(|| with(&|name| glob.as_ref().is_ok_and(|glob| glob.is_match(name))))
            .ok_or_else(|| {
                let names = standing.iter().map(|&position| name(position));
                suggest::unknown("benchmark", pattern, names)
                    .context("-b matches nothing")
                    .bad_input()
            })
    }
}
