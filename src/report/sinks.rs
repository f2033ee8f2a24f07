//! Where results go: the files and streams that the flags name.

use std::collections::HashMap;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::result_file::{Contents, Format, Output};
use super::{columns, markdown, terminal};
use crate::model::flags::RunFlags;
use crate::model::{Error, Result};
use crate::os::{output_file, print};
use crate::results::BenchmarkResult;
use crate::store::archive::Archive;
use crate::store::nvbench;

/// A script may run benchmarks several times, and a file then holds all that was meant for it.
#[derive(Default)]
pub struct Sinks {
    files: HashMap<Output, Contents>,
    archive: Archive,
}

fn outputs(flags: &RunFlags) -> impl Iterator<Item = Output> {
    let lists = [
        (Format::Json, &flags.json),
        (Format::JsonWithSamples, &flags.jsonbin),
        (Format::Csv, &flags.csv),
        (Format::Markdown, &flags.markdown),
        (Format::Html, &flags.html),
    ];
    let mut all = Vec::new();
    for output in lists.into_iter().flat_map(|(format, paths)| {
        paths.iter().map(move |path| Output { format, path: path.clone() })
    }) {
        if !all.contains(&output) {
            all.push(output);
        }
    }
    all.into_iter()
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

impl Sinks {
    /// Fails now for what would fail after the measuring.
    pub fn check(flags: &RunFlags) -> Result<()> {
        let mut files: Vec<PathBuf> = Vec::new();
        for output in outputs(flags) {
            if output.destination().is_stream() && output.format == Format::JsonWithSamples {
                return Err(error!(
                    Value,
                    "--jsonbin needs a file, beside which it puts the samples"
                )
                .bad_input());
            } else if files.contains(&output_file::target(&output.path)) {
                return Err(error!(
                    Value,
                    "{} is named for two kinds of output",
                    output.path.display()
                )
                .bad_input());
            } else if output.destination().is_plain_file() {
                output_file::check_writable(&output.path).map_err(Error::bad_input)?;
                if output.format == Format::JsonWithSamples {
                    let sample = nvbench::sample_path(&output.path, "bin", 0);
                    output_file::check_writable(&sample).map_err(Error::bad_input)?;
                }
                files.push(output_file::target(&output.path));
            }
        }
        Ok(())
    }

    pub fn check_spares(flags: &RunFlags, input: &Path) -> Result<()> {
        let mut outputs = outputs(flags).filter(|_| !flags.only_lists());
        outputs.try_for_each(|output| output.destination().check(&[input]))
    }

    /// The file that the journal is kept beside: the first, and JSON if there is one.
    pub fn journal_anchor(flags: &RunFlags) -> Option<PathBuf> {
        outputs(flags).find(|output| output.destination().is_plain_file()).map(|output| output.path)
    }

    /// Prints a benchmark's table, unless an output has taken stdout.
    pub fn show(flags: &RunFlags, result: &BenchmarkResult) -> Result<()> {
        if flags.quiet || result.rows.is_empty() {
            return Ok(());
        }
        if !outputs(flags).any(|output| output.destination().is_stdout()) {
            print_table(result, flags.color)?;
        }
        columns::advice(&result.rows)
            .iter()
            .for_each(|advice| notice!("{}: {advice}", result.name));
        Ok(())
    }

    /// Tries every output, so that one full disk does not lose the others.
    pub fn write(&mut self, flags: &RunFlags, results: &[Rc<BenchmarkResult>]) -> Result<()> {
        let new: Vec<&BenchmarkResult> = results.iter().map(Rc::as_ref).collect();
        let (mut outcome, mut run) = (Ok(()), None);
        for output in outputs(flags) {
            outcome = outcome.and(if output.destination().is_stream() {
                output.write_once(&new)
            } else {
                let run = *run.get_or_insert_with(|| self.archive.add(results));
                let contents = self.files.entry(output.clone()).or_default();
                output.add(contents, &new, (&self.archive, run))
            });
        }
        outcome
    }

    /// For a caller that is about to copy the results just written, and has no room for both.
    pub fn release_rows(&mut self, flags: &RunFlags) {
        let anchor = Self::journal_anchor(flags).map(|path| output_file::target(&path));
        if let Some(folder) = anchor.as_deref().and_then(Path::parent) {
            // With no room on the disk either, they stay.
            _ = self.archive.store_latest(folder);
        }
    }
}
