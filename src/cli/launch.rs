//! `moonwarp launch`

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{OsStringValueParser, TypedValueParser};

use super::flags::run::SlurmFlags;
use crate::jobs::slurm::{self, Allocation};
use crate::jobs::{self, Bind, DEFAULT_GRACE, Job, Launcher, Plan, Template, Workers};
use crate::model::axis::{Axis, AxisKind, AxisValue};
use crate::model::sharing::SlurmConfig;
use crate::model::space::Space;
use crate::model::{Error, Result, seconds};

#[derive(clap::Args)]
pub struct Args {
    /// Workers on this node: a number, or `gpu` for one for each GPU
    #[arg(short = 'n', long, default_value = "1", value_name = "N|gpu")]
    #[arg(visible_alias = "nproc-per-node", alias = "nproc_per_node")]
    workers: Workers,
    /// The job's name in messages and under --log-dir [default: the program's]
    #[arg(long)]
    name: Option<String>,
    /// Use this many of the visible GPUs
    #[arg(long, value_name = "N")]
    gpus: Option<usize>,
    /// Let each worker see only its own GPUs
    #[arg(long)]
    isolate_gpus: bool,
    /// Bind each worker to the CPUs near its GPU
    #[arg(long, value_name = "numa")]
    bind: Option<Bind>,
    /// Set a variable for the workers
    #[arg(long, value_name = "NAME=VALUE", value_parser = OsStringValueParser::new().try_map(variable))]
    env: Vec<(String, OsString)>,
    /// Start the workers in this directory
    #[arg(long, value_name = "DIR")]
    cwd: Option<PathBuf>,
    /// Stop the job after this long, and exit with 124
    #[arg(long, value_name = "TIME", value_parser = time)]
    timeout: Option<Duration>,
    /// The time between SIGTERM and SIGKILL [default: 10s]
    #[arg(long, value_name = "TIME", value_parser = time)]
    grace: Option<Duration>,
    /// Start all workers again after a failure, up to this many times
    #[arg(long, default_value_t = 0, value_name = "N")]
    #[arg(visible_alias = "max-restarts", alias = "max_restarts")]
    restarts: u32,
    /// Exit with 0 even if the job fails
    #[arg(long)]
    allow_failure: bool,
    /// Keep each rank's stdout and stderr in files under this directory too
    #[arg(long, alias = "log_dir", value_name = "DIR")]
    log_dir: Option<PathBuf>,
    /// Show only these local ranks' output
    #[arg(long, alias = "local_ranks_filter", value_name = "0,1", value_delimiter = ',')]
    local_ranks_filter: Vec<usize>,
    /// Run the job once for each value, which is passed in MOONWARP_AXIS_<NAME>
    #[arg(long, value_name = "NAME=A,B", value_parser = axis)]
    axis: Vec<Axis>,
    /// How many of those runs go at a time
    #[arg(long, value_name = "N")]
    max_parallel: Option<usize>,
    /// How many nodes run this same command [default: 1, or those of a Slurm allocation]
    #[arg(long, visible_alias = "nnodes", value_name = "N")]
    nodes: Option<usize>,
    /// Which node this is, from 0 [default: 0, or as Slurm says]
    #[arg(long, alias = "node_rank", value_name = "N")]
    node_rank: Option<usize>,
    /// The address of node 0 [default: 127.0.0.1, or Slurm's first node]
    #[arg(long, alias = "master_addr", value_name = "HOST")]
    master_addr: Option<String>,
    /// The port on which rank 0 listens [default: a free one, or 29500 with several nodes]
    #[arg(long, alias = "master_port", value_name = "PORT")]
    master_port: Option<u16>,
    /// torchrun's flag for one node and a free port, which is the default outside Slurm
    #[arg(long, conflicts_with = "node_rank")]
    standalone: bool,
    /// Print each worker's command and environment, and start nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    slurm: SlurmFlags,
    /// In our batch scripts: an axis and its value for this run
    #[arg(long, hide = true, num_args = 2, allow_hyphen_values = true)]
    at: Vec<String>,
    /// In our batch scripts: the file that has each worker's own command
    #[arg(long, hide = true)]
    commands: Option<PathBuf>,
    /// In our batch scripts: where to write how the run went
    #[arg(long, hide = true)]
    report: Option<PathBuf>,
    /// The program and its arguments, which are passed untouched
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn main(mut args: Args) -> Result<u8> {
    SlurmConfig::from(args.slurm.clone()).check().map_err(Error::bad_input)?;
    let (max_parallel, dry_run, report) = (args.max_parallel, args.dry_run, args.report.take());
    let allocation = allocation(&mut args).map_err(Error::bad_input)?;
    let commands = args.commands.take();
    let mut job = job(args).map_err(Error::bad_input)?;
    commands.map_or(Ok(()), |path| slurm::use_commands_in(&path, &mut job))?;
    let plan = Plan { jobs: vec![job], max_parallel };
    match allocation {
        Allocation::Shell(nodes) if !dry_run => {
            jobs::check(&plan).and_then(|_| Allocation::start_on_each(nodes))
        }
        Allocation::Task(place) if !dry_run => {
            slurm::run_node(plan, Some(&place), report.as_deref())
        }
        _ if report.is_some() => slurm::run_node(plan, None, report.as_deref()),
        _ => Ok(jobs::run(&plan, dry_run)?.exit_code),
    }
}

/// Fills in what Slurm knows of the nodes, unless the user has said which node this is.
fn allocation(args: &mut Args) -> Result<Allocation> {
    let slurm = SlurmConfig::from(args.slurm.clone());
    if slurm.slurm {
        jobs::set_launcher(Launcher::Slurm(slurm));
        return Ok(Allocation::Alone);
    }
    let found = match args.node_rank {
        Some(_) => Allocation::Alone,
        None => Allocation::find(args.nodes.or(args.standalone.then_some(1)))?,
    };
    match &found {
        Allocation::Alone => {}
        Allocation::Shell(nodes) => args.nodes = Some(*nodes),
        Allocation::Task(place) => {
            (args.nodes, args.node_rank) = (Some(place.nodes), Some(place.rank));
            args.master_addr.get_or_insert_with(|| place.first_host.clone());
        }
    }
    args.node_rank.get_or_insert(0);
    Ok(found)
}

fn job(args: Args) -> Result<Job> {
    let program = Path::new(&args.command[0]).file_name().unwrap_or(OsStr::new("job"));
    let name = args.name.unwrap_or_else(|| program.to_string_lossy().into());
    let mut axes = Space::default();
    args.axis.into_iter().try_for_each(|axis| axes.add(axis))?;
    for [name, value] in args.at.as_chunks().0 {
        axes.add(Axis::new(name, AxisKind::String, vec![AxisValue::Text((**value).into())])?)?;
    }
    Ok(Job {
        workers: args.workers,
        gpus: args.gpus,
        env: args.env.into_iter().map(|(name, value)| (name, Template::fixed(value))).collect(),
        cwd: args.cwd.map(Template::fixed),
        allow_failure: args.allow_failure,
        timeout: args.timeout,
        grace: args.grace.unwrap_or(DEFAULT_GRACE),
        restarts: args.restarts,
        log_dir: args.log_dir.map(Template::fixed),
        local_ranks_filter: args.local_ranks_filter,
        bind: args.bind,
        isolate_gpus: args.isolate_gpus,
        nodes: args.nodes.unwrap_or(1),
        node_rank: args.node_rank,
        master_addr: args.master_addr,
        master_port: args.master_port,
        axes,
        ..Job::new(name, Template::fixed(args.command))
    })
}

pub(super) fn time(text: &str) -> Result<Duration> {
    match seconds::parse(text)? {
        time @ 0.0.. => Ok(seconds::duration(time)),
        _ => bail!(Value, "give a time from 0"),
    }
}

fn variable(text: OsString) -> Result<(String, OsString)> {
    let mut parts = text.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    match (parts.next().and_then(OsStr::to_str), parts.next()) {
        (Some(name), Some(value)) => Ok((name.into(), value.into())),
        _ => bail!(Value, "write it as NAME=VALUE"),
    }
}

fn axis(text: &str) -> Result<Axis> {
    let Some((name, values)) = text.split_once('=') else { bail!(Value, "write it as NAME=A,B") };
    let values = values.trim_start_matches('[').trim_end_matches(']').split(',');
    Axis::new(
        name,
        AxisKind::String,
        values.map(|value| AxisValue::Text(value.trim().into())).collect(),
    )
}
