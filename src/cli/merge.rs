//! `moonwarp merge`

use std::path::PathBuf;
use std::rc::Rc;

use crate::model::flags::RunFlags;
use crate::model::{Error, Result, exit};
use crate::os::interrupt;
use crate::report::Sinks;
use crate::shard::merge;
use crate::store::shard_file::ShardFile;
use crate::sweep;

#[derive(clap::Args)]
pub struct Args {
    /// The JSON file of each shard, in any order
    #[arg(required = true, value_name = "R.json")]
    files: Vec<PathBuf>,
    /// Write NVBench's JSON to a file, or to stdout or stderr
    #[arg(short = 'o', long, visible_alias = "output", value_name = "PATH")]
    json: Vec<PathBuf>,
    /// As -o, with the raw samples in folders beside it; the shards must have had --jsonbin
    #[arg(long, value_name = "PATH")]
    jsonbin: Vec<PathBuf>,
    /// Write CSV to a file, or to stdout or stderr
    #[arg(long, value_name = "PATH")]
    csv: Vec<PathBuf>,
    /// Write Markdown to a file, or to stdout or stderr
    #[arg(long = "md", visible_alias = "markdown", value_name = "PATH")]
    markdown: Vec<PathBuf>,
    /// Write one self-contained page of plots
    #[arg(long, value_name = "PATH")]
    html: Vec<PathBuf>,
    /// Print no table
    #[arg(short, long)]
    quiet: bool,
}

pub fn main(args: Args) -> Result<u8> {
    let Args { files, json, jsonbin, csv, markdown, html, quiet } = args;
    let flags = RunFlags { json, jsonbin, csv, markdown, html, quiet, ..RunFlags::default() };
    Sinks::check(&flags)?;
    check_not_overwritten(&files, &flags)?;
    let results = read(&files).and_then(merge::merge).map_err(as_bad_input)?;
    let mut timed = results.iter().flat_map(|result| &result.rows).filter_map(|row| row.cold());
    if !flags.jsonbin.is_empty() && timed.any(|cold| cold.raw.is_empty()) {
        let error =
            error!(Value, "--jsonbin needs samples, which only shards run with --jsonbin keep");
        return Err(error.bad_input());
    }
    let results: Vec<_> = results.into_iter().map(Rc::new).collect();
    Sinks::default().write(&flags, &results)?;
    let mut has_failed = false;
    for result in &results {
        Sinks::show(&flags, result)?;
        has_failed |= sweep::has_failed(result);
    }
    Ok(if has_failed { exit::FAILURE } else { exit::SUCCESS })
}

fn read(paths: &[PathBuf]) -> Result<Vec<ShardFile>> {
    paths.iter().map(|path| interrupt::check().and_then(|()| ShardFile::read(path))).collect()
}

fn as_bad_input(error: Error) -> Error {
    interrupt::check().err().unwrap_or(error.bad_input())
}

/// Each output of `flags`, as the flag of `merge` that writes it.
pub fn outputs(flags: &RunFlags) -> impl Iterator<Item = (&'static str, &PathBuf)> {
    let lists = [
        ("--json", &flags.json),
        ("--jsonbin", &flags.jsonbin),
        ("--csv", &flags.csv),
        ("--md", &flags.markdown),
        ("--html", &flags.html),
    ];
    lists.into_iter().flat_map(|(flag, paths)| paths.iter().map(move |path| (flag, path)))
}

fn check_not_overwritten(files: &[PathBuf], flags: &RunFlags) -> Result<()> {
    for output in outputs(flags).filter_map(|(_, path)| path.canonicalize().ok()) {
        if let Some(file) =
            files.iter().find(|file| file.canonicalize().is_ok_and(|it| it == output))
        {
            let error =
                error!(Value, "{} is both a shard and an output; name another", file.display());
            return Err(error.bad_input());
        }
    }
    Ok(())
}
