//! `moonwarp report`

use std::path::PathBuf;

use super::flags::rules::RuleFlags;
use crate::compare::Comparison;
use crate::model::{Result, exit};
use crate::os::Destination;
use crate::report::html;
use crate::store::nvbench;

#[derive(clap::Args)]
pub struct Args {
    /// JSON from moonwarp or NVBench. Two files are also compared, the second against the first
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// The page to write, or stdout
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    #[command(flatten)]
    rules: RuleFlags,
}

pub fn main(args: &Args) -> Result<u8> {
    let page = Destination(&args.output);
    page.claim(&args.files)?;
    let files = nvbench::open_all(&args.files)?;
    let comparison = match &files[..] {
        [before, after] => Some(Comparison::of([before, after], args.rules.into())),
        _ => None,
    };
    if let Some(Err(refusal)) = &comparison {
        notice!("the page has no comparison, as {refusal}");
    }
    page.write(|out| html::write(&files, comparison, out)).map(|()| exit::SUCCESS)
}
