//! `moonwarp compare`

use std::io::Write;
use std::path::PathBuf;

use super::flags::rules::RuleFlags;
use crate::compare::Comparison;
use crate::model::{Result, exit};
use crate::os::{self, Destination};
use crate::report;
use crate::store::nvbench;

#[derive(clap::Args)]
pub struct Args {
    /// The JSON of the run to compare against, from moonwarp or NVBench
    before: PathBuf,
    /// The JSON of the run to judge
    after: PathBuf,
    #[command(flatten)]
    rules: RuleFlags,
    /// Write the Markdown to this file too
    #[arg(long = "md", visible_alias = "markdown", value_name = "PATH")]
    markdown: Option<PathBuf>,
    /// List every time and state, however long the list
    #[arg(long)]
    all: bool,
}

pub fn main(args: &Args) -> Result<u8> {
    let copy = args.markdown.as_deref().map(Destination).filter(|copy| !copy.is_stdout());
    let inputs = [args.before.clone(), args.after.clone()];
    copy.map_or(Ok(()), |copy| copy.check_spares(&inputs).and_then(|()| copy.claim()))?;
    let files = nvbench::open_all(&inputs)?;
    let comparison = Comparison::of([&files[0], &files[1]], args.rules.into())?;

    let write = |out: &mut dyn Write| report::comparison::write(&comparison, args.all, out);
    os::print(write)?;
    copy.map_or(Ok(()), |copy| copy.write(write))?;
    if comparison.has_regression() {
        Ok(exit::REGRESSION)
    } else if comparison.changes.is_empty() {
        let [before, after] = inputs.each_ref().map(|path| path.display());
        let cause = "no state with the same benchmark and axis values has a time in both";
        Err(error!(Value, "nothing to compare in {before} and {after}: {cause}").bad_input())
    } else {
        Ok(exit::SUCCESS)
    }
}
