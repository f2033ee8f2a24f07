//! `moonwarp merge`

use std::path::PathBuf;
use std::rc::Rc;

use super::flags::outputs::OutputFlags;
use crate::model::{Error, Result, exit};
use crate::os::{self, interrupt};
use crate::report::{Outputs, Sinks, runs};
use crate::shard::merge;
use crate::store::runs_file::Runs;
use crate::store::shard_file::ShardFile;
use crate::sweep;

const JSONBIN_HELP: &str =
    "As -o, with the raw samples in folders beside it; the shards must have had --jsonbin";

#[derive(clap::Args)]
#[command(mut_args(|flag| flag.help_heading(None)))]
#[command(mut_arg("json", |flag| flag.short('o').visible_alias("output")))]
#[command(mut_arg("jsonbin", |flag| flag.help(JSONBIN_HELP)))]
pub struct Args {
    /// The JSON file of each shard, in any order
    #[arg(required = true, value_name = "R.json")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    outputs: OutputFlags,
    /// The title of the page that --html writes
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    /// Print no table
    #[arg(short, long)]
    quiet: bool,
}

pub fn main(args: Args) -> Result<u8> {
    let (files, mut outputs) = (args.files, Outputs::new(args.outputs.0, args.quiet, false));
    outputs.title = args.title;
    outputs.check()?;
    outputs.check_spares(&files)?;
    if Runs::are_in(&files[0]) {
        let merged = Runs::merge(&files)?;
        runs::write(&merged, &runs::outputs_for(&outputs, false), outputs.title.as_deref())?;
        let table =
            runs::closing_table(&merged.rows).filter(|_| !outputs.quiet && !outputs.has_stdout());
        os::print(|out| table.iter().try_for_each(|table| writeln!(out, "{table}")))?;
        return Ok(u8::from(merged.has_failed || merged.is_unfinished));
    }
    let mut sinks = Sinks::default();
    sinks.claim(&outputs)?;
    let shards = read(&files).map_err(as_bad_input)?;
    let alike = merge::check_inputs(&shards, "".as_ref());
    let results = merge::merge(shards).and_then(|all| alike.map(|()| all)).map_err(as_bad_input)?;
    let mut timed = results.iter().flat_map(|result| &result.rows).filter_map(|row| row.cold());
    if outputs.wants_samples() && timed.any(|cold| cold.raw.is_empty()) {
        let error =
            error!(Value, "--jsonbin needs samples, which only shards run with --jsonbin keep");
        return Err(error.bad_input());
    }
    let results: Vec<_> = results.into_iter().map(Rc::new).collect();
    sinks.write(&outputs, &results)?;
    let mut has_failed = false;
    for result in &results {
        outputs.show(result)?;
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
