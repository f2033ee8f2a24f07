//! `moonwarp run`

use std::ffi::OsString;
use std::path::PathBuf;

use super::devices::{self, CpuDevices};
use super::flags;
use super::flags::rules::DEFAULT_THRESHOLD;
use super::flags::run::RunFlags;
use crate::against::{Against, Loader};
use crate::jobs::{self, Launcher};
use crate::lua::{Host, Script};
use crate::model::{Error, Kind, Result, axis_syntax, exit};
use crate::shard::{Follower, Leader};
use crate::sweep::Runner;
use crate::sweep::config::RunConfig;
use crate::{device, os, repl, spec, worker};

#[derive(clap::Args)]
pub struct Args {
    /// A Lua script or a TOML spec, or - for standard input. With none, and no -e, the REPL opens
    file: Option<PathBuf>,
    /// Run this Lua code
    #[arg(short = 'e', value_name = "CODE")]
    code: Option<String>,
    /// Open the REPL after the script, with its top-level locals
    #[arg(short = 'i')]
    interactive: bool,
    /// Arguments for the script, in `arg`
    #[arg(last = true)]
    args: Vec<OsString>,
    #[command(flatten)]
    cpu_devices: CpuDevices,
    /// Run the devices in this process, for a debugger; a kernel's crash then ends the run
    #[arg(long)]
    in_process: bool,
    /// Explain the syntax of -a
    #[arg(long, alias = "help-axes")]
    help_axis: bool,
    /// List the devices, in NVBench's JSON
    #[arg(long)]
    jsonlist_devices: bool,
    #[command(flatten)]
    flags: RunFlags,
    /// Measure this git revision or folder too, in turns, and say what got faster or slower
    #[arg(long, value_name = "REV", conflicts_with_all = ["code", "interactive"])]
    against: Option<String>,
    /// With --against, the least change that counts as faster or slower
    #[arg(long, value_name = "PERCENT", requires = "against", default_value = DEFAULT_THRESHOLD)]
    #[arg(value_parser = flags::rules::percent)]
    threshold: f64,
    /// Be the follower with this index, of the sweep in this folder
    #[arg(long, hide = true, num_args = 2)]
    follow: Vec<PathBuf>,
}

pub fn main(mut args: Args) -> Result<u8> {
    args.cpu_devices.apply();
    if args.help_axis {
        return os::print(|out| writeln!(out, "{}", axis_syntax::HELP)).map(|()| exit::SUCCESS);
    }
    if args.jsonlist_devices {
        return devices::print_as_nvbench();
    }
    if std::env::args_os().skip(1).eq(["run"]) {
        return Err(error!(Usage, "run needs a file; plain `moonwarp` opens the REPL").bad_input());
    }
    if args.in_process {
        device::serve_workers_in_process(worker::serve);
    }
    let script = args.file.clone().filter(|file| file != "-");
    let config = RunConfig { script, against: args.against.take(), ..args.flags.into() };
    config.check()?;
    if !config.only_lists() {
        config.outputs.check_spares(args.file.as_slice())?;
    }
    let slurm = Some(&config.sharing.slurm).filter(|it| it.slurm && args.follow.is_empty());
    match (slurm, &config.scopes.global.devices[..]) {
        // The devices that `-d` names are then on other machines.
        (Some(slurm), _) => jobs::set_launcher(Launcher::Slurm(slurm.clone())),
        (None, []) => {}
        (None, words) => drop(device::choose(select_devices(words)?.into_iter().next())),
    }
    let script = args.file.as_deref().or(args.code.is_none().then_some("-".as_ref()));
    if args.follow.is_empty() {
        config.reserve_stdout()?;
    }
    let runner = Runner::new(match &args.follow[..] {
        [folder, index] => {
            let follower = Follower::new(folder, &index.to_string_lossy(), end_follower)?;
            args.args.extend_from_slice(&follower.arguments);
            Box::new(follower)
        }
        _ if let Some(name) = &config.against => {
            let error = error!(Usage, "--against runs the script again; save it in a file");
            let script = config.script.as_ref().filter(|it| !os::output_file::is_special(it));
            let loader = loader(config.clone(), args.args.clone());
            Box::new(Against::new(name, script.ok_or(error.bad_input())?, args.threshold, loader)?)
        }
        _ => Box::new(Leader::new(script)),
    });

    if let Some(file) = args.file.as_deref().filter(|file| spec::is_spec(file)) {
        if args.code.is_some() || args.interactive || !args.args.is_empty() {
            return Err(error!(Usage, "-e, -i and arguments after -- are for scripts").bad_input());
        }
        return spec::Spec::load(file)?.run(&config, runner);
    }

    let host = Host::new(config, runner, flags::run::parse)?;
    if args.interactive || args.file.is_none() && args.code.is_none() {
        let code = args.code.as_deref().map(Script::from_command_line);
        let file = args.file.map(|file| host.read_script(&file)).transpose()?;
        return repl::main(&host, &Vec::from_iter(code.into_iter().chain(file)), &args.args);
    }
    let run = || {
        args.code.iter().try_for_each(|code| host.run_code(code, &args.args))?;
        args.file.iter().try_for_each(|file| host.run_file(file, &args.args))?;
        device::finish_queued_work()?;
        host.finish()
    };
    run().inspect_err(|_| host.abandon())
}

/// Runs either version of the script or spec, with this command line.
fn loader(config: RunConfig, arguments: Vec<OsString>) -> Loader {
    Box::new(move |file, runner| {
        if spec::is_spec(file) {
            return (
                Box::new(()),
                spec::Spec::load(file).and_then(|it| it.run(&config, runner)).map(drop),
            );
        }
        match Host::new(config.clone(), runner, flags::run::parse) {
            Ok(host) => {
                let outcome = host.run_file(file, &arguments).and_then(|()| host.finish());
                (Box::new(host), outcome.map(drop))
            }
            Err(error) => (Box::new(()), Err(error)),
        }
    })
}

fn end_follower(outcome: Result<()>) -> ! {
    if let Some(error) = outcome.as_ref().err().filter(|error| error.kind != Kind::Interrupted) {
        notice!("{error}");
    }
    device::stop_workers();
    std::process::exit(outcome.map_or_else(|error| error.exit_code, |()| exit::SUCCESS).into())
}

/// A name that is wrong is bad usage. A driver that is missing or broken is not.
pub fn select_devices(words: &[String]) -> Result<Vec<device::Device>> {
    device::select(words)
        .map_err(|error: Error| if error.kind == Kind::Device { error } else { error.bad_input() })
}
