//! Where results go: the files and streams that the flags name.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::row::BenchmarkResult;
use super::{columns, csv, html, json, markdown, terminal};
use crate::model::flags::RunFlags;
use crate::model::{Error, Result, output_file};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Json,
    JsonWithSamples,
    Csv,
    Markdown,
    Html,
}

#[derive(Clone, PartialEq)]
struct Output {
    format: Format,
    path: PathBuf,
}

/// A script may run benchmarks several times, and a file then holds all that was meant for it.
#[derive(Default)]
pub struct Outputs {
    written: Vec<(Output, Vec<Rc<BenchmarkResult>>)>,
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

/// A file, or `stdout`, `-` or `stderr`.
#[derive(Clone, Copy)]
pub struct Destination<'a>(pub &'a Path);

impl Destination<'_> {
    pub fn is_stdout(self) -> bool {
        ["stdout", "-", "/dev/stdout"].iter().any(|name| self.0 == *name)
    }

    fn is_stream(self) -> bool {
        self.is_stdout() || self.0 == "stderr" || self.0 == "/dev/stderr"
    }

    /// Fails now if writing would fail later, or would replace one of `inputs`.
    pub fn check(self, inputs: &[impl AsRef<Path>]) -> Result<()> {
        if self.is_stream() || output_file::is_special(self.0) {
            return Ok(());
        }
        let real = |path: &Path| path.canonicalize().ok();
        if real(self.0).is_some() && inputs.iter().any(|input| real(input.as_ref()) == real(self.0))
        {
            let name = self.0.display();
            return Err(
                error!(Value, "{name} is an input too; name another file to write").bad_input()
            );
        }
        output_file::check_writable(self.0).map_err(Error::bad_input)
    }

    pub fn write(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let failed = |cause| output_file::unwritable(self.0, cause);
        match (self.is_stdout(), self.is_stream()) {
            (true, _) => print(write),
            (_, true) => write(&mut BufWriter::new(io::stderr().lock())).map_err(failed),
            _ => output_file::replace(self.0, |file| write(file).map_err(failed)),
        }
    }
}

impl Output {
    fn is_stdout(&self) -> bool {
        Destination(&self.path).is_stdout()
    }

    fn is_stream(&self) -> bool {
        Destination(&self.path).is_stream()
    }

    fn write(&self, results: &[&BenchmarkResult]) -> Result<()> {
        Destination(&self.path).write(|out| match self.format {
            Format::Json => json::write(results, None, out),
            Format::JsonWithSamples => json::write(results, Some(&self.path), out),
            Format::Csv => csv::write(results, out),
            Format::Markdown => markdown::write_document(results, out),
            Format::Html => html::write_run(results, out),
        })
    }
}

/// Writes to stdout. A reader that has gone, as `head` does, is not an error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    // Lua writes through C's buffer, and its text came first.
    // SAFETY: a null stream asks for all open streams to be flushed.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write to stdout", cause))
        }
        _ => Ok(()),
    }
}

impl Outputs {
    /// Fails now for what would fail after the measuring.
    pub fn check(flags: &RunFlags) -> Result<()> {
        let mut files: Vec<PathBuf> = Vec::new();
        for output in outputs(flags) {
            if output.is_stream() && output.format == Format::JsonWithSamples {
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
            } else if !output.is_stream() && !output_file::is_special(&output.path) {
                output_file::check_writable(&output.path).map_err(Error::bad_input)?;
                if output.format == Format::JsonWithSamples {
                    let sample = json::sample_path(&output.path, "bin", 0);
                    output_file::check_writable(&sample).map_err(Error::bad_input)?;
                }
                files.push(output_file::target(&output.path));
            }
        }
        Ok(())
    }

    pub fn check_spares(flags: &RunFlags, input: &Path) -> Result<()> {
        let mut outputs = outputs(flags).filter(|_| !flags.only_lists());
        outputs.try_for_each(|output| Destination(&output.path).check(&[input]))
    }

    /// The file that the journal is kept beside: the first, and JSON if there is one.
    pub fn journal_anchor(flags: &RunFlags) -> Option<PathBuf> {
        outputs(flags)
            .find(|output| !output.is_stream() && !output_file::is_special(&output.path))
            .map(|output| output.path)
    }

    /// Prints a benchmark's table, unless an output has taken stdout.
    pub fn show(flags: &RunFlags, result: &BenchmarkResult) -> Result<()> {
        let is_terminal = io::stdout().is_terminal();
        let color =
            flags.color || std::env::var_os("NVBENCH_COLOR").is_some_and(|value| value == "1");
        if flags.quiet || result.rows.is_empty() {
            return Ok(());
        } else if outputs(flags).any(|output| output.is_stdout()) {
            // Only the advice is left to give.
        } else if is_terminal || color {
            let width = comfy_table::Table::new().width().filter(|width| *width > 0);
            let color = color || std::env::var_os("NO_COLOR").is_none();
            print(|out| out.write_all(terminal::render(result, width, color).as_bytes()))?;
        } else {
            print(|out| markdown::write_benchmark(result, out))?;
        }
        columns::advice(&result.rows)
            .iter()
            .for_each(|advice| notice!("{}: {advice}", result.name));
        Ok(())
    }

    /// Tries every output, so that one full disk does not lose the others.
    pub fn write(&mut self, flags: &RunFlags, results: &[Rc<BenchmarkResult>]) -> Result<()> {
        let mut outcome = Ok(());
        for output in outputs(flags) {
            let earlier = self
                .written
                .extract_if(.., |(known, _)| *known == output)
                .flat_map(|(_, results)| results);
            let all: Vec<_> = earlier.chain(results.iter().cloned()).collect();
            outcome = outcome.and(output.write(&all.iter().map(Rc::as_ref).collect::<Vec<_>>()));
            if !output.is_stream() {
                self.written.push((output, all));
            }
        }
        outcome
    }
}
