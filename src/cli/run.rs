//! `moonwarp run`

use std::ffi::OsString;
use std::path::PathBuf;

use super::devices::{self, CpuDevices};
use crate::lua::{Host, Script};
use crate::model::flags::RunFlags;
use crate::model::{Error, Kind, Result, axis_syntax, exit};
use crate::report::Sinks;
use crate::sweep::Runner;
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
    #[command(flatten)]
    role: crate::shard::folder::Role,
}

pub fn main(args: Args) -> Result<u8> {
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
    Runner::check(&args.flags)?;
    args.file.iter().try_for_each(|file| Sinks::check_spares(&args.flags, file))?;
    if let words @ [_, ..] = &args.flags.scopes.global.devices[..]
        && args.role.has_devices(&args.flags)
    {
        device::choose(select_devices(words)?.into_iter().next());
    }
    let typed = args.code.is_none().then_some("-".as_ref());
    args.role.take(args.file.as_deref().or(typed), &args.flags)?;

    if let Some(file) = args.file.as_deref().filter(|file| spec::is_spec(file)) {
        if args.code.is_some() || args.interactive || !args.args.is_empty() {
            return Err(error!(Usage, "-e, -i and arguments after -- are for scripts").bad_input());
        }
        return spec::Spec::load(file)?.run(&args.flags);
    }

    let host = Host::new(args.flags)?;
    if args.interactive || args.file.is_none() && args.code.is_none() {
        let code = args.code.as_deref().map(Script::from_command_line);
        let file = args.file.map(|file| host.read_script(&file)).transpose()?;
        return repl::main(&host, &Vec::from_iter(code.into_iter().chain(file)), &args.args);
    }
    if let Some(code) = &args.code {
        host.run_code(code, &args.args)?;
    }
    if let Some(file) = &args.file {
        host.run_file(file, &args.args)?;
    }
    device::finish_queued_work()?;
    Ok(if host.finish()? { exit::SUCCESS } else { exit::FAILURE })
}

/// A name that is wrong is bad usage. A driver that is missing or broken is not.
pub fn select_devices(words: &[String]) -> Result<Vec<device::Device>> {
    device::select(words)
        .map_err(|error: Error| if error.kind == Kind::Device { error } else { error.bad_input() })
}
