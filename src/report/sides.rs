//! The two sides of a run under `--against`.

use std::io::{self, Write};
use std::rc::Rc;

use super::{comparison, html};
use crate::compare::{Comparison, Rules};
use crate::model::Result;
use crate::results::{Before, BenchmarkResult, Origin, Run};
use crate::store::nvbench;

pub struct Sides {
    runs: [Run; 2],
    threshold: f64,
}

impl Sides {
    /// `None` unless `results` were measured against another version.
    pub fn of(results: &[Rc<BenchmarkResult>]) -> Option<Self> {
        let calls = Vec::from_iter(results.iter().filter_map(|result| result.before.as_deref()));
        let Before { name, threshold, .. } = calls.first()?;
        let earlier =
            Vec::from_iter(calls.iter().flat_map(|it| &it.benchmarks).cloned().map(Rc::new));
        let origin = |all: &[Rc<_>]| -> Origin {
            nvbench::origin_of(&Vec::from_iter(all.iter().map(Rc::as_ref)))
        };
        let before = Run::new(name.clone(), origin(&earlier), earlier);
        let after = Run::new("the working tree".into(), origin(results), results.into());
        Some(Self { runs: [before, after], threshold: *threshold })
    }

    pub fn compare(&self) -> Result<Comparison<'_>> {
        let rules = Rules { threshold: self.threshold, ignore_devices: true, is_paired: true };
        Comparison::of(self.runs.each_ref(), rules)
    }

    pub fn write_markdown(&self, out: &mut dyn Write) -> io::Result<()> {
        comparison::write(&self.compare().map_err(io::Error::other)?, false, out)
    }

    pub fn write_page(&self, title: Option<&str>, out: &mut dyn Write) -> io::Result<()> {
        html::write(&self.runs, Some(self.compare()), title, out)
    }
}
