//! The flags of `run`, which `bench.run_all_benchmarks` takes too.

use clap::{Args, Command, FromArgMatches};

use super::outputs::OutputFlags;
use crate::model::Result;
use crate::model::sharing::{SbatchOption, Shard, Sharing, SlurmConfig, shard_count};
use crate::report::Outputs;
use crate::sweep::config::{RunConfig, Scopes};

const HEADING: &str = "Many GPUs and Slurm";

#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    files: OutputFlags,
    /// The title of the page that --html writes
    #[arg(long, value_name = "TEXT", help_heading = "Output")]
    title: Option<String>,
    /// Print no table and no progress
    #[arg(short, long, help_heading = "Output")]
    quiet: bool,
    /// Colour the table even when it does not go to a terminal
    #[arg(long, help_heading = "Output")]
    color: bool,
    /// List the benchmarks and their axes, and measure nothing
    #[arg(short, long)]
    list: bool,
    /// As --list, in JSON
    #[arg(long)]
    jsonlist_benches: bool,
    /// Show what would be measured or started, and do neither
    #[arg(long)]
    dry_run: bool,
    /// Check the answers, and measure nothing
    #[arg(long)]
    verify_only: bool,
    /// Measure only what the journal beside the output file lacks, or whose source has changed
    #[arg(long)]
    resume: bool,
    /// Share the states among the selected devices, which must be of one model
    #[arg(long, help_heading = HEADING, conflicts_with_all = ["shard", "slurm"])]
    spread: bool,
    /// Measure share I of N, from 0; `moonwarp merge` joins the shares' JSON files
    #[arg(long, value_name = "I/N", help_heading = HEADING, conflicts_with = "slurm")]
    shard: Option<Shard>,
    /// With --slurm, how many tasks of a job array share the states [default: 1]
    #[arg(long, value_name = "N", help_heading = HEADING, value_parser = shard_count)]
    shards: Option<usize>,
    #[command(flatten)]
    slurm: SlurmFlags,
    #[command(flatten)]
    scopes: Scopes,
}

#[derive(Clone, Args)]
pub struct SlurmFlags {
    /// Submit the work through sbatch, and wait for it; Ctrl-C cancels it
    #[arg(long, help_heading = HEADING)]
    pub slurm: bool,
    /// With --slurm, return at once and leave the work running
    #[arg(long, help_heading = HEADING)]
    detach: bool,
    /// With --slurm, an option for sbatch, such as partition=gpu or exclusive
    #[arg(long = "sbatch", value_name = "NAME[=VALUE]", help_heading = HEADING)]
    #[arg(allow_hyphen_values = true)]
    options: Vec<SbatchOption>,
}

impl From<SlurmFlags> for SlurmConfig {
    fn from(SlurmFlags { slurm, detach, options }: SlurmFlags) -> Self {
        Self { slurm, detach, options }
    }
}

impl From<RunFlags> for RunConfig {
    fn from(flags: RunFlags) -> Self {
        let RunFlags { list, jsonlist_benches, dry_run, verify_only, resume, scopes, .. } = flags;
        let RunFlags { spread, shard, shards, .. } = flags;
        let sharing = Sharing { spread, shard, shards, slurm: flags.slurm.into() };
        let mut outputs = Outputs::new(flags.files.0, flags.quiet, flags.color);
        outputs.title = flags.title;
        let asked =
            Self { list, jsonlist_benches, dry_run, verify_only, resume, ..Self::default() };
        Self { outputs, sharing, scopes, ..asked }
    }
}

pub fn parse(words: &[String]) -> Result<RunConfig> {
    let command = Command::new("flags").no_binary_name(true).disable_help_flag(true);
    let parsed =
        RunFlags::augment_args(command).args_override_self(true).try_get_matches_from(words);
    let flags = parsed.and_then(|matches| RunFlags::from_arg_matches(&matches));
    flags.map(Into::into).map_err(|error| {
        // clap gives its wording only as a whole page, with the usage at the end.
        let text = error.to_string();
        let cause = text.split("\nUsage:").next().unwrap_or_default();
        error!(Value, "{}", cause.trim_start_matches("error: ").trim())
    })
}
