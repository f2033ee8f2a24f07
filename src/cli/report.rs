//! `moonwarp report`

use std::path::{Path, PathBuf};

use super::flags::rules::RuleFlags;
use crate::compare::Comparison;
use crate::model::{Result, exit};
use crate::os::Destination;
use crate::report::{self, Format, Output, Outputs, html};
use crate::results::Run;
use crate::store::nvbench;
use crate::store::runs_file::Runs;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("wanted").required(true).multiple(true))]
pub struct Args {
    /// JSON from moonwarp or NVBench. A page of two files also compares the second with the first
    files: Vec<PathBuf>,
    /// The page to write, or stdout. Beside a bare --md or --csv, where that goes
    #[arg(short, long, value_name = "PATH", visible_alias = "html", group = "wanted")]
    output: Option<PathBuf>,
    /// Print the run's table in Markdown, or write it to a file
    #[arg(long, value_name = "PATH", visible_alias = "markdown", group = "wanted")]
    md: Option<Option<PathBuf>>,
    /// Print the run's table in CSV, or write it to a file
    #[arg(long, value_name = "PATH", group = "wanted")]
    csv: Option<Option<PathBuf>>,
    /// Write each tuned group's best configuration: JSON, or C macros for a .h file
    #[arg(long, value_name = "PATH", group = "wanted")]
    winners: Option<PathBuf>,
    /// The page's title
    #[arg(long, value_name = "TEXT")]
    title: Option<String>,
    #[command(flatten)]
    rules: RuleFlags,
}

pub fn main(mut args: Args) -> Result<u8> {
    let mut outputs = Vec::new();
    for (format, path) in [(Format::Markdown, args.md.take()), (Format::Csv, args.csv.take())] {
        let Some(mut path) = path else { continue };
        // In `report --md r.json` the file is to be read, not replaced.
        args.files.splice(..0, path.take_if(|it| is_json(it)));
        let path = path.or_else(|| args.output.take()).unwrap_or("stdout".into());
        outputs.push(Output { format, path });
    }
    outputs.extend(args.output.take().map(|path| Output { format: Format::Html, path }));
    outputs.extend(args.winners.take().map(|path| Output { format: Format::Winners, path }));
    if args.files.is_empty() {
        return Err(error!(Usage, "name the JSON files to report on").bad_input());
    }
    let all = Outputs::new(outputs.clone(), true, false);
    all.check_spares(&args.files)?;
    outputs.iter().try_for_each(|output| output.destination().claim())?;
    all.check()?;
    if Runs::are_in(&args.files[0]) {
        outputs.retain(|output| !output.has_nothing_in(&[]));
        return report::runs::write(&Runs::merge(&args.files)?, &outputs, args.title.as_deref())
            .map(|()| exit::SUCCESS);
    }
    let runs = nvbench::open_all(&args.files)?;
    let results = Vec::from_iter(runs.iter().flat_map(|run| &run.benchmarks).cloned());
    for output in outputs.iter().filter(|output| !output.has_nothing_in(&results)) {
        match output.format {
            Format::Html => write_page(&runs, output.destination(), &args)?,
            _ => output.write_once(&results, None)?,
        }
    }
    Ok(exit::SUCCESS)
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"))
}

fn write_page(runs: &[Run], page: Destination, args: &Args) -> Result<()> {
    let comparison = match runs {
        [before, after] => Some(Comparison::of([before, after], args.rules.into())),
        _ => None,
    };
    if let Some(Err(refusal)) = &comparison {
        notice!("the page has no comparison, as {refusal}");
    }
    page.write(|out| html::write(runs, comparison, args.title.as_deref(), out))
}
