//! One output of a script that may run benchmarks many times. A file holds all that was meant for
//! it, and is added to where its format allows, so that the time stays linear.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::PathBuf;
use std::rc::Rc;

use super::sides::Sides;
use super::{csv, html, markdown, winners};
use crate::device::DeviceId;
use crate::model::Result;
use crate::os::growing_file::GrowingFile;
use crate::os::{Destination, output_file};
use crate::results::{BenchmarkResult, Run};
use crate::store::archive::Archive;
use crate::store::nvbench;

/// A run's journal lies beside the output whose format comes first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Format {
    Json,
    JsonWithSamples,
    Csv,
    Markdown,
    Html,
    Winners,
}

impl Format {
    pub const ALL: [Self; 6] =
        [Self::Json, Self::JsonWithSamples, Self::Csv, Self::Markdown, Self::Html, Self::Winners];

    /// The flag that asks for this format, and its help.
    pub fn flag(self) -> (&'static str, &'static str) {
        match self {
            Self::Json => ("json", "Write NVBench's JSON to a file, or to stdout or stderr"),
            Self::JsonWithSamples => {
                ("jsonbin", "As --json, with the raw samples in folders beside it")
            }
            Self::Csv => ("csv", "Write CSV to a file, or to stdout or stderr"),
            Self::Markdown => ("md", "Write Markdown to a file, or to stdout or stderr"),
            Self::Html => ("html", "Write a page of plots to a file, or to stdout or stderr"),
            Self::Winners => (
                "winners",
                "Write each tuned group's best configuration: JSON, or C macros for a .h file",
            ),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Output {
    pub format: Format,
    pub path: PathBuf,
}

/// What an output holds so far.
#[derive(Default)]
pub struct Contents {
    /// Of a page: the last that was given.
    pub title: Option<String>,
    /// Their numbers in the archive.
    runs: Vec<usize>,
    /// `None` while it can only be written afresh.
    open: Option<(Head, Writer, GrowingFile)>,
}

impl Contents {
    /// Only JSON is read back, so only it has the mark.
    pub fn mark_unfinished(&mut self, is_unfinished: bool) {
        if let Some((_, Writer::Json(_), file)) = &mut self.open {
            // The results themselves are safe, and a disk that refuses this refuses the next write too.
            _ = nvbench::mark_unfinished(file, is_unfinished);
        }
    }
}

/// What the start of a file lists. Results that bring more cannot just go at its end.
struct Head {
    devices: BTreeSet<DeviceId>,
    compilers: BTreeSet<String>,
}

impl Head {
    fn of(results: &[&BenchmarkResult]) -> Self {
        Self {
            devices: BenchmarkResult::devices_of(results)
                .iter()
                .map(|device| device.id())
                .collect(),
            compilers: BenchmarkResult::compilers_of(results).into_iter().cloned().collect(),
        }
    }

    fn covers(&self, more: &Self) -> bool {
        self.devices.is_superset(&more.devices) && self.compilers.is_superset(&more.compilers)
    }
}

/// What each format needs to go on where it stopped.
enum Writer {
    Json(nvbench::Writer),
    Csv(csv::Writer),
    Markdown,
    /// A page, a comparison or a list of winners is made again from all results, but its size is bounded.
    Redrawn(Vec<Rc<BenchmarkResult>>),
}

fn borrowed(results: &[Rc<BenchmarkResult>]) -> Vec<&BenchmarkResult> {
    results.iter().map(Rc::as_ref).collect()
}

impl Output {
    /// Winners are not replaced with none. This says so to the user too.
    pub fn has_nothing_in(&self, results: &[Rc<BenchmarkResult>]) -> bool {
        let is_empty = self.format == Format::Winners && !winners::are_any(results);
        if is_empty {
            notice!("no tuned group has a winner, so {} is left as it is", self.path.display());
        }
        is_empty
    }

    pub fn destination(&self) -> Destination<'_> {
        Destination(&self.path)
    }

    /// Adds `results`, which are `run` in the archive, to `contents`.
    pub fn add(
        &self,
        contents: &mut Contents,
        results: &[Rc<BenchmarkResult>],
        (archive, run): (&Archive, usize),
    ) -> Result<()> {
        contents.runs.push(run);
        if let Some((head, writer, file)) = &mut contents.open
            && head.covers(&Head::of(&borrowed(results)))
            && self.append(writer, file, results, contents.title.as_deref()).is_some()
        {
            return Ok(());
        }
        contents.open = None;
        let all: io::Result<Vec<_>> = contents.runs.iter().map(|&it| archive.results(it)).collect();
        let all = all.map_err(|cause| output_file::unwritable(&self.path, cause))?.concat();
        let mut writer = None;
        self.destination().write(|out| {
            self.write(&all, contents.title.as_deref(), out).map(|it| writer = Some(it))
        })?;
        contents.open = (writer.filter(|_| self.destination().is_plain_file()))
            .map(|writer| (Head::of(&borrowed(&all)), writer, GrowingFile::at(&self.path)));
        Ok(())
    }

    pub fn write_once(&self, results: &[Rc<BenchmarkResult>], title: Option<&str>) -> Result<()> {
        self.destination().write(|out| self.write(results, title, out).map(drop))
    }

    fn write(
        &self,
        shared: &[Rc<BenchmarkResult>],
        title: Option<&str>,
        out: &mut dyn Write,
    ) -> io::Result<Writer> {
        let results = &borrowed(shared);
        match self.format {
            Format::Json => nvbench::write(results, None, out).map(Writer::Json),
            Format::JsonWithSamples => {
                nvbench::write(results, Some(&self.path), out).map(Writer::Json)
            }
            Format::Csv => csv::write(results, out).map(Writer::Csv),
            Format::Markdown if let Some(sides) = Sides::of(shared) => {
                sides.write_markdown(out).map(|()| Writer::Redrawn(shared.into()))
            }
            Format::Html if let Some(sides) = Sides::of(shared) => {
                sides.write_page(title, out).map(|()| Writer::Redrawn(shared.into()))
            }
            Format::Markdown => markdown::write_document(results, out).map(|()| Writer::Markdown),
            Format::Html => {
                let run = Run::new(String::new(), nvbench::origin_of(results), shared.into());
                html::write(&[run], None, title, out).map(|()| Writer::Redrawn(shared.into()))
            }
            Format::Winners => {
                winners::write(results, &self.path, out).map(|()| Writer::Redrawn(shared.into()))
            }
        }
    }

    /// `None` if that cannot be done. Writing afresh then mends the fault, or reports it.
    fn append(
        &self,
        writer: &mut Writer,
        file: &mut GrowingFile,
        shared: &[Rc<BenchmarkResult>],
        title: Option<&str>,
    ) -> Option<()> {
        let more = &borrowed(shared);
        match writer {
            Writer::Redrawn(all) => {
                all.extend_from_slice(shared);
                self.write_once(all, title).ok()
            }
            _ if !file.is_untouched() => None,
            Writer::Json(json) if json.can_append(more) => {
                file.add(nvbench::END, |out| json.append(more, out)).ok()
            }
            Writer::Csv(csv) if csv.has_columns_for(more) => {
                file.add("", |out| csv.append(more, out)).ok()
            }
            Writer::Markdown => file
                .add("", |out| more.iter().try_for_each(|it| markdown::write_benchmark(it, out)))
                .ok(),
            Writer::Json(_) | Writer::Csv(_) => None,
        }
    }
}
