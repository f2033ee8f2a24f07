//! `moonwarp launch`

mod arguments;
mod command;
pub mod template;
mod torchrun;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

pub use self::arguments::Args;
use self::arguments::{SweepFlags, variable};
use self::template::Templates;
pub use self::torchrun::insert_defaults;
use crate::jobs::slurm::{self, Allocation};
use crate::jobs::{
    self, Company, DEFAULT_GRACE, Goal, Job, Launcher, MeetingRules, Nodes, Outcome, Plan, Plans,
    Template, TimerRules,
};
use crate::model::axis::{Axis, AxisKind, AxisValue};
use crate::model::sharing::{Sharing, SlurmConfig};
use crate::model::space::Space;
use crate::model::{Error, Result};
use crate::os::{Destination, output_file};
use crate::report::Outputs;
use crate::sweep::catalog::Catalog;
use crate::sweep::config::RunConfig;

pub fn main(mut args: Args) -> Result<u8> {
    let words = Vec::from_iter(std::env::args_os().skip(1));
    let (flags, command) = words.split_at(words.len() - args.command.len());
    let mut config = config(&args);
    let mut job =
        job(&mut args, flags.last().is_some_and(|it| it == "--")).map_err(Error::bad_input)?;
    let allocation = place(&mut job, &args, &config.sharing.slurm).map_err(Error::bad_input)?;
    args.commands.iter().try_for_each(|path| slurm::use_commands_in(path, &mut job))?;
    if leaves_outputs_to_another_node(&job, &config) {
        config.outputs = Outputs::new(Vec::new(), config.outputs.quiet, false);
    }
    let is_only_starter = matches!(allocation, Allocation::Shell(_)) && !args.dry_run;
    if args.log_dir.is_none()
        && args.torchrun.wants_files()
        && args.commands.is_none()
        && !is_only_starter
    {
        job.log_dir =
            Some(Template::fixed(torchrun::default_log_dir(args.dry_run, args.slurm.slurm)?));
    }
    config.check()?;
    let (plans, mut plan) =
        (Plans::default(), Plan { jobs: vec![job], max_parallel: args.sweep.max_parallel });
    plans.select(&mut plan, &config, &Catalog::default(), Company::Alone)?;
    if let (Allocation::Shell(nodes), false) = (allocation, args.dry_run) {
        let (flags, variables) = without_variables(flags);
        jobs::check(&plan)?;
        return Allocation::start_on_each(nodes, &[&flags, command].concat(), &variables);
    }
    config.reserve_stdout()?;
    let outcome = plans.run(&plan, &config, Company::Alone, args.sweep_id)?;
    let written = plans.write(&config, false, true).and(report(&outcome, args.report.as_deref()));
    outcome.cut_short.map_or(written, Err).map(|()| outcome.exit_code)
}

/// All nodes have the same flags and may share a folder, so only the first one writes. Where they
/// have no ranks, that is the first to claim the file.
fn leaves_outputs_to_another_node(job: &Job, config: &RunConfig) -> bool {
    let is_taken = || config.outputs.journal_anchor().is_some_and(|it| Destination(&it).is_taken());
    let has_peers = job.nodes.max > 1 && !config.sharing.slurm.slurm && !config.dry_run;
    !config.resume && job.node_rank.map_or_else(|| has_peers && is_taken(), |rank| rank > 0)
}

fn config(args: &Args) -> RunConfig {
    let SweepFlags { outputs, title, quiet, resume, shard, .. } = &args.sweep;
    let mut config = RunConfig { dry_run: args.dry_run, resume: *resume, ..RunConfig::default() };
    config.outputs = Outputs::new(outputs.0.clone(), *quiet || args.report.is_some(), false);
    config.outputs.title.clone_from(title);
    config.sharing =
        Sharing { shard: *shard, slurm: args.slurm.clone().into(), ..Sharing::default() };
    config.scopes.global.devices = args.device.concat();
    config
}

/// For the moonwarp that submitted this run.
fn report(outcome: &Outcome, path: Option<&Path>) -> Result<()> {
    let Some((path, row)) = path.zip(outcome.rows.last()).filter(|_| !outcome.is_silent) else {
        return Ok(());
    };
    let unwritable = |cause: serde_json::Error| output_file::unwritable(path, cause.into());
    output_file::replace(path, |file| serde_json::to_writer(file, row).map_err(unwritable))
}

/// The flags but for `--env`, and the values of that.
fn without_variables(flags: &[OsString]) -> (Vec<OsString>, Vec<OsString>) {
    let (mut rest, mut variables, mut words) = (Vec::new(), Vec::new(), flags.iter());
    while let Some(word) = words.next() {
        // A flag may be cut short.
        match word.as_bytes().strip_prefix(b"--en").map(|it| it.strip_prefix(b"v").unwrap_or(it)) {
            Some([b'=', variable @ ..]) => variables.push(OsStr::from_bytes(variable).into()),
            Some([]) => variables.extend(words.next().cloned()),
            _ => rest.push(word.clone()),
        }
    }
    (rest, variables)
}

/// Settles which nodes there are and where they meet: by the flags, or else by Slurm's allocation.
fn place(job: &mut Job, args: &Args, slurm: &SlurmConfig) -> Result<Allocation> {
    let is_dynamic = args.torchrun.apply_rendezvous(job)?;
    if slurm.slurm {
        if args.torchrun.rdzv_conf.is_some() {
            bail!(Usage, "Slurm brings the nodes together, so leave out --rdzv-conf");
        }
        jobs::set_launcher(Launcher::Slurm(slurm.clone()));
        return Ok(Allocation::Alone);
    }
    job.node_rank.take_if(|_| args.torchrun.standalone && job.nodes.max == 1);
    let wanted = args.nodes.or(args.torchrun.standalone.then_some(Nodes::exactly(1)));
    let found = match job.node_rank.is_some() || is_dynamic || args.torchrun.has_endpoint() {
        true => Allocation::Alone,
        false => Allocation::find(wanted.filter(|it| !it.is_elastic()).map(|it| it.max))?,
    };
    let among = |max: usize| Nodes { min: wanted.map_or(max, |it| it.min.min(max)), max };
    match &found {
        Allocation::Alone => {}
        Allocation::Shell(nodes) => job.nodes = among(*nodes),
        Allocation::Task(step) => {
            (job.nodes, job.node_rank) = (among(step.nodes), Some(step.rank));
            job.master_addr.get_or_insert_with(|| step.first_host.clone());
            job.meeting.step = Some(step.clone());
        }
    }
    job.node_rank = job.node_rank.or((!is_dynamic).then_some(0));
    Ok(found)
}

fn job(args: &mut Args, follows_dashes: bool) -> Result<Job> {
    let sweep = &args.sweep;
    let mut axes = Space::default();
    sweep.axis.iter().try_for_each(|axis| axes.add(axis.clone()))?;
    sweep.zip.iter().try_for_each(|names| axes.zip(&Vec::from_iter(names.split(','))))?;
    let templates = Templates::of(&axes);
    for [name, value] in args.at.as_chunks().0 {
        axes.add(Axis::new(name, AxisKind::String, vec![AxisValue::Text((**value).into())])?)?;
    }
    let command = command::read(
        std::mem::take(&mut args.command),
        &args.torchrun,
        follows_dashes,
        args.cwd.as_deref(),
    )?;
    let name = args.name.clone().unwrap_or(command.name.clone());
    let passed = slurm::variables_from_srun().map(variable).collect::<Result<Vec<_>>>()?;
    let env = args.env.iter().cloned().chain(passed);
    let mut job = Job {
        workers: templates
            .per_run(&args.workers)
            .map_err(|error| error.context("--nproc-per-node"))?,
        gpus: args.gpus.as_ref().map(|gpus| templates.per_run(gpus)).transpose()?,
        env: env.map(|(name, value)| (name, templates.word(value))).collect(),
        cwd: args.cwd.clone().map(|path| templates.word(path.into())),
        allow_failure: args.allow_failure,
        timeout: args.timeout,
        grace: args.grace.or(torchrun::grace(command.is_torchruns)?).unwrap_or(DEFAULT_GRACE),
        restarts: args.restarts,
        log_dir: args
            .log_dir
            .clone()
            .filter(|it| it != "/dev/null")
            .map(|it| templates.word(it.into())),
        local_ranks_filter: args.local_ranks_filter.clone().map_or(Vec::new(), |it| it.0),
        isolate_gpus: args.isolate_gpus,
        nodes: args.nodes.unwrap_or(Nodes::exactly(1)),
        node_rank: args.node_rank,
        master_addr: args.master_addr.as_ref().map(|it| it.trim_matches(['[', ']']).into()),
        master_port: args.master_port,
        // Nodes may run different programs.
        meeting: MeetingRules::new(String::new()),
        filters: sweep
            .r#where
            .iter()
            .map(|condition| templates.filter(condition))
            .collect::<Result<_>>()?,
        goal: Goal::of(sweep.minimize.clone(), sweep.maximize.clone())?,
        budget: sweep.budget,
        seed: sweep.seed,
        axes,
        ..Job::new(name, command.template(&templates))
    };
    job.conduct = args.torchrun.conduct()?;
    (job.conduct.bind, job.conduct.stall_timeout) = (args.bind, args.stall_timeout);
    job.conduct.metrics.clone_from(&sweep.metric);
    for (key, value) in &sweep.timer {
        job.conduct.timer.get_or_insert_with(TimerRules::default).set(key, value)?;
    }
    Ok(job)
}
