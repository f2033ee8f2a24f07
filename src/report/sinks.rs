//! Where results go: the files and streams that the flags name.

use std::collections::HashMap;
use std::collections::HashSet;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::earlier::Earlier;
use super::result_file::{Contents, Format, Output};
use super::{columns, markdown, terminal};
use crate::model::{Error, Result};
use crate::os::destination::holds_results;
use crate::os::{output_file, print};
use crate::results::BenchmarkResult;
use crate::store::archive::Archive;
use crate::store::nvbench;

/// A script may run benchmarks several times, and a file then holds all that was meant for it.
#[derive(Default)]
pub struct Sinks {
    files: HashMap<Output, Contents>,
    archive: Archive,
    earlier: HashMap<Output, Earlier>,
}

/// The outputs that a run was asked for.
#[derive(Debug, Clone, Default)]
pub struct Outputs {
    files: Vec<Output>,
    /// No table and no progress.
    pub quiet: bool,
    /// Though quiet, it tells how a search stands.
    pub only_progress: bool,
    color: bool,
    pub title: Option<String>,
}

fn print_table(result: &BenchmarkResult, wants_color: bool) -> Result<()> {
    let wants_color = wants_color || std::env::var_os("NVBENCH_COLOR").is_some_and(|it| it == "1");
    if !wants_color && !io::stdout().is_terminal() {
        return print(|out| markdown::write_benchmark(result, out));
    }
    let width = comfy_table::Table::new().width().filter(|width| *width > 0);
    let color = wants_color || std::env::var_os("NO_COLOR").is_none();
    print(|out| out.write_all(terminal::render(result, width, color).as_bytes()))
}

impl Outputs {
    pub fn new(mut files: Vec<Output>, quiet: bool, color: bool) -> Self {
        let mut seen = HashSet::new();
        files.retain(|output| seen.insert(output.clone()));
        files.sort_by_key(|output| output.format);
        Self { files, quiet, color, ..Self::default() }
    }

    pub fn over(self, lower: &Self) -> Self {
        let files = [&lower.files[..], &self.files].concat();
        let title = self.title.or(lower.title.clone());
        Self { title, ..Self::new(files, self.quiet || lower.quiet, self.color || lower.color) }
    }

    pub fn files(&self) -> &[Output] {
        &self.files
    }

    /// Fails now for what would fail after the measuring.
    pub fn check(&self) -> Result<()> {
        let mut targets = HashSet::new();
        let check = |output: &Output| {
            let (Output { format, path }, place) = (output, output.destination());
            if *format == Format::JsonWithSamples && place.is_stream() {
                bail!(Value, "--jsonbin needs a file, beside which it puts the samples");
            } else if !place.is_plain_file() {
                return Ok(());
            } else if !targets.insert(output_file::target(path)) {
                bail!(Value, "{} is named for two kinds of output", path.display());
            }
            if *format == Format::Winners && holds_results(path) {
                bail!(Value, "{} holds results; name another file for --winners", path.display());
            }
            output_file::check_writable(path)?;
            match format {
                Format::JsonWithSamples => {
                    output_file::check_writable(&nvbench::sample_path(path, "bin", 0))
                }
                _ => Ok(()),
            }
        };
        self.files.iter().try_for_each(check).map_err(Error::bad_input)
    }

    /// Refuses an output that would replace one of `inputs`.
    pub fn check_spares(&self, inputs: &[PathBuf]) -> Result<()> {
        self.files.iter().try_for_each(|output| output.destination().check_spares(inputs))
    }

    pub fn has_stdout(&self) -> bool {
        self.files.iter().any(|output| output.destination().is_stdout())
    }

    pub fn has_data_on_stdout(&self) -> bool {
        self.files.iter().any(|it| it.destination().is_stdout() && it.format != Format::Markdown)
    }

    pub fn wants_samples(&self) -> bool {
        self.files.iter().any(|output| output.format == Format::JsonWithSamples)
    }

    /// The file that the journal is kept beside: the first, and JSON if there is one.
    pub fn journal_anchor(&self) -> Option<PathBuf> {
        self.files
            .iter()
            .find(|output| output.destination().is_plain_file())
            .map(|output| output.path.clone())
    }

    /// Prints a benchmark's table, unless an output has taken stdout.
    pub fn show(&self, result: &BenchmarkResult) -> Result<()> {
        if self.quiet || result.rows.is_empty() {
            return Ok(());
        }
        if !self.has_stdout() {
            print_table(result, self.color)?;
        }
        columns::advice(&result.rows)
            .iter()
            .for_each(|advice| notice!("{}: {advice}", result.name));
        Ok(())
    }
}

impl Sinks {
    /// Takes the outputs that are new to this run, so that no other run can. Those that it has
    /// written before count as unfinished until `write` adds to them, in case it is killed.
    pub fn claim(&mut self, outputs: &Outputs) -> Result<()> {
        for output in &outputs.files {
            match self.files.get_mut(output) {
                Some(contents) => contents.mark_unfinished(true),
                None => output.destination().claim()?,
            }
            self.earlier.get(output).iter().for_each(|earlier| earlier.stays(true));
        }
        Ok(())
    }

    /// Tries every output, so that one full disk does not lose the others.
    pub fn write(&mut self, outputs: &Outputs, results: &[Rc<BenchmarkResult>]) -> Result<()> {
        let (mut outcome, mut run) = (Ok(()), None);
        for output in &outputs.files {
            if output.has_nothing_in(results) {
                continue;
            }
            outcome = outcome.and(if output.destination().is_stream() {
                output.write_once(results, outputs.title.as_deref())
            } else {
                let run = *run.get_or_insert_with(|| self.archive.add(results));
                self.begin(output, results).and_then(|()| {
                    let contents = self.files.entry(output.clone()).or_default();
                    contents.title = outputs.title.clone().or(contents.title.take());
                    output.add(contents, results, (&self.archive, run))?;
                    contents.mark_unfinished(false);
                    self.earlier.get(output).iter().for_each(|earlier| earlier.stays(false));
                    Ok(())
                })
            });
        }
        outcome
    }

    /// Looks after what a file holds, before this run first replaces it.
    fn begin(&mut self, output: &Output, results: &[Rc<BenchmarkResult>]) -> Result<()> {
        if self.files.contains_key(output) || !output.destination().is_plain_file() {
            return Ok(());
        }
        // A state may have read it since it was claimed.
        if let Err(mut error) = output.destination().check_spares(&[]) {
            let path = output.path.with_added_extension("results");
            error.message += &format!(" next time; these results are in {}", path.display());
            return Output { format: output.format, path }
                .write_once(results, None)
                .and(Err(error));
        }
        let earlier = Earlier::set_aside(&output.path, output.format == Format::JsonWithSamples);
        let earlier = earlier.map_err(|cause| output_file::unwritable(&output.path, cause))?;
        self.earlier.extend(earlier.map(|earlier| (output.clone(), earlier)));
        Ok(())
    }

    /// What has been written is less than what it replaced may have been.
    pub fn keep_earlier_files(&mut self) {
        self.earlier.drain().for_each(|(_, earlier)| earlier.keep());
    }

    /// The run ends before its script does, so the files that it wrote are marked as unfinished.
    pub fn abandon(&mut self) {
        self.keep_earlier_files();
        self.files.values_mut().for_each(|contents| contents.mark_unfinished(true));
    }

    /// For a caller that is about to copy the results just written, and has no room for both.
    pub fn release_rows(&mut self, outputs: &Outputs) {
        let anchor = outputs.journal_anchor().map(|path| output_file::target(&path));
        if let Some(folder) = anchor.as_deref().and_then(Path::parent) {
            // With no room on the disk either, they stay.
            _ = self.archive.store_latest(folder);
        }
    }
}
