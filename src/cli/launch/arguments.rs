//! The flags of `launch`, but for those that only torchrun has.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::time::Duration;

use clap::Arg;
use clap::builder::{OsStringValueParser, TypedValueParser};

use super::torchrun::TorchrunFlags;
use crate::cli::flags::outputs::OutputFlags;
use crate::cli::flags::run::SlurmFlags;
use crate::cli::flags::scoped::device_words;
use crate::cli::flags::time;
use crate::jobs::{Bind, Nodes};
use crate::model::Result;
use crate::model::axis::{Axis, AxisKind, AxisValue};
use crate::model::axis_syntax::parse_values;
use crate::model::budget::Budget;
use crate::model::sharing::Shard;

#[derive(clap::Args)]
// Python's argparse takes any start of a flag that is not ambiguous, as in `--nnode=2`.
#[command(infer_long_args = true, mut_args(with_underscores))]
#[command(mut_arg("jsonbin", |flag| flag.hide(true)), mut_arg("winners", |flag| flag.hide(true)))]
#[command(mut_arg("json", |flag| flag.help("Write the runs as JSON to a file, or to stdout or stderr")))]
#[command(mut_arg("html", |flag| flag.help("Write a page of the runs to a file, or to stdout or stderr")))]
pub struct Args {
    /// Workers on this node: a number, or one for each `gpu` or `cpu`; `auto` prefers GPUs
    #[arg(short = 'n', long, default_value = "1", value_name = "N|gpu|cpu|auto")]
    #[arg(visible_alias = "nproc-per-node")]
    pub workers: String,
    /// The job's name in messages and under --log-dir [default: the program's]
    #[arg(long)]
    pub name: Option<String>,
    /// Claim this many GPUs for each run, or a share of one such as 0.25
    #[arg(long, value_name = "N")]
    pub gpus: Option<String>,
    /// Use only these GPUs, as in 2,3
    #[arg(short, long, alias = "devices", value_name = "DEVICES", value_parser = device_words)]
    pub device: Vec<std::vec::Vec<String>>,
    /// Let each worker see only its own GPUs
    #[arg(long, visible_alias = "virtual-local-rank")]
    pub isolate_gpus: bool,
    /// Bind each worker to the CPUs near its GPU: numa (or node), socket, exclusive or core-complex
    #[arg(long, value_name = "HOW", visible_alias = "numa-binding")]
    pub bind: Option<Bind>,
    /// Set a variable for the workers
    #[arg(long, value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(variable))]
    pub env: Vec<(String, OsString)>,
    /// Start the workers in this directory
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// Stop the job after this long, and exit with 124
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub timeout: Option<Duration>,
    /// Count an attempt as failed when it has had no output and no report for this long
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub stall_timeout: Option<Duration>,
    /// The time between SIGTERM and SIGKILL [default: 10s, or 30s for a command in torchrun's form]
    #[arg(long, value_name = "TIME", value_parser = time)]
    #[arg(visible_alias = "shutdown-timeout")]
    pub grace: Option<Duration>,
    /// Start all workers again after a failure, up to this many times
    #[arg(long, default_value_t = 0, value_name = "N")]
    #[arg(visible_alias = "max-restarts")]
    pub restarts: u32,
    /// Exit with 0 even if the job fails
    #[arg(long)]
    pub allow_failure: bool,
    /// Keep each rank's stdout and stderr in files under this directory too
    #[arg(long, value_name = "DIR")]
    pub log_dir: Option<PathBuf>,
    /// Show only these local ranks' output
    #[arg(long, value_name = "0,1", value_parser = ranks)]
    pub local_ranks_filter: Option<Ranks>,
    /// How many nodes run this same command [default: 1, or those of a Slurm allocation]
    #[arg(long, visible_alias = "nnodes", value_name = "N|MIN:MAX")]
    pub nodes: Option<Nodes>,
    /// Which node this is, from 0 [default: 0, or as Slurm says]
    #[arg(long, value_name = "N")]
    pub node_rank: Option<usize>,
    /// The address of node 0 [default: 127.0.0.1, or Slurm's first node]
    #[arg(long, value_name = "HOST")]
    pub master_addr: Option<String>,
    /// The port on which rank 0 listens [default: a free one, or 29500 with several nodes]
    #[arg(long, value_name = "PORT")]
    pub master_port: Option<u16>,
    /// Print each worker's command and environment, and start nothing
    #[arg(long)]
    pub dry_run: bool,
    /// In our batch scripts: an axis and its value for this run
    #[arg(long, hide = true, num_args = 2, allow_hyphen_values = true)]
    pub at: Vec<String>,
    /// In our batch scripts: the file that has each worker's own command
    #[arg(long, hide = true)]
    pub commands: Option<PathBuf>,
    /// In our batch scripts: where to write how the run went
    #[arg(long, hide = true)]
    pub report: Option<PathBuf>,
    /// In our batch scripts: the sweep that this run belongs to
    #[arg(long = "sweep", hide = true)]
    pub sweep_id: Option<String>,
    /// A Python script as for torchrun, or any program; and then its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
    #[command(flatten)]
    pub torchrun: TorchrunFlags,
    #[command(flatten)]
    pub sweep: SweepFlags,
    #[command(flatten)]
    pub slurm: SlurmFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sweeps")]
pub struct SweepFlags {
    /// Run the job once for each value, which {{ NAME }} puts into its command
    #[arg(short, long, value_name = "NAME=A,B", value_parser = axis)]
    pub axis: Vec<Axis>,
    /// Keep only the runs that meet this condition on the axes
    #[arg(long = "where", value_name = "CONDITION")]
    pub r#where: Vec<String>,
    /// Axes that advance together
    #[arg(long, value_name = "A,B")]
    pub zip: Vec<String>,
    /// How many runs go at a time
    #[arg(long, value_name = "N")]
    pub max_parallel: Option<usize>,
    /// Take a metric from the output, by a regular expression's first group
    #[arg(long, alias = "metrics", value_name = "NAME=PATTERN", value_parser = pair)]
    pub metric: Vec<(String, String)>,
    /// Set up the timer that MOONWARP_REPORT drives, as in global_bs=256,example_type=token
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair, value_delimiter = ',')]
    pub timer: Vec<(String, String)>,
    /// The metric whose lowest value marks the best run
    #[arg(long, value_name = "METRIC")]
    pub minimize: Option<String>,
    /// The metric whose highest value marks the best run
    #[arg(long, value_name = "METRIC")]
    pub maximize: Option<String>,
    /// Search the axes, for this many runs or for this long
    #[arg(long, value_name = "N|TIME", value_parser = Budget::parse)]
    pub budget: Option<Budget>,
    /// Another seed gives another search
    #[arg(long, value_name = "N", default_value_t = 0, requires = "budget")]
    pub seed: u64,
    /// Start only the runs that have not succeeded, by the journal beside the output file
    #[arg(long)]
    pub resume: bool,
    /// Start share I of N of the runs, from 0
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// The title of the page that --html writes
    #[arg(long, value_name = "TEXT", help_heading = "Output")]
    pub title: Option<String>,
    /// Print no closing table
    #[arg(short, long, help_heading = "Output")]
    pub quiet: bool,
    #[command(flatten)]
    pub outputs: OutputFlags,
}

/// torchrun takes `--nproc_per_node` for `--nproc-per-node`.
fn with_underscores(flag: Arg) -> Arg {
    let names = flag.get_long_and_visible_aliases().into_iter().flatten();
    let spelt = Vec::from_iter(names.filter(|it| it.contains('-')).map(|it| it.replace('-', "_")));
    flag.aliases(spelt)
}

#[derive(Clone)]
pub struct Ranks(pub Vec<usize>);

fn ranks(text: &str) -> Result<Ranks> {
    let each = text.split(',').filter(|_| !text.is_empty()).map(|rank| rank.trim().parse());
    each.collect::<Result<_, _>>().map(Ranks).map_err(|_| error!(Value, "write it as 0,1"))
}

pub fn variable(text: OsString) -> Result<(String, OsString)> {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    match (parts.next().and_then(OsStr::to_str), parts.next()) {
        (Some(name), Some(value)) => Ok((name.into(), value.into())),
        _ => bail!(Value, "write it as NAME=VALUE"),
    }
}

fn pair(text: &str) -> Result<(String, String)> {
    variable(text.into()).map(|(name, value)| (name, value.to_string_lossy().into()))
}

/// Values stay as they were written, so that a version 3.10 is not 3.1.
fn axis(text: &str) -> Result<Axis> {
    let Some((name, values)) = text.split_once('=') else { bail!(Value, "write it as NAME=A,B") };
    let is_range = values.starts_with('[') && values.contains(':') && !values.contains(',');
    let texts: Vec<String> = if is_range {
        let kind = if values.contains(['.', 'e']) { AxisKind::Float64 } else { AxisKind::Int64 };
        parse_values(values, kind)?.iter().map(ToString::to_string).collect()
    } else {
        let listed = values.trim_start_matches('[').trim_end_matches(']').split(',');
        listed.map(|value| value.trim().into()).collect()
    };
    Axis::new(
        name,
        AxisKind::String,
        texts.into_iter().map(|it| AxisValue::Text(it.into())).collect(),
    )
}
