//! The command line: a file per subcommand.

mod check;
mod check_program;
mod cleanup;
mod compare;
mod completions;
mod devices;
mod doctor;
mod flags;
mod init;
mod kernel_flags;
pub(crate) mod launch;
mod merge;
mod report;
mod run;
mod selftest;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::model::{Result, suggest};
use crate::os::interrupt;
use crate::{child, compile, device, worker};

#[derive(Parser)]
#[command(version, about, args_override_self = true)]
#[command(after_help = "With no command, moonwarp opens a Lua REPL.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a Lua script or a TOML spec (the word `run` may be left out)
    Run(Box<run::Args>),
    /// Compile kernels with no GPU, and show their registers, spills and shared memory
    Check(check::Args),
    /// Say what got faster or slower between two result files, or began to fail
    Compare(compare::Args),
    /// Join the JSON files of a sweep's shards
    Merge(merge::Args),
    /// Start a job's workers as torchrun would, and leave none behind
    Launch(Box<launch::Args>),
    /// List the processes that hold a GPU, or end your own
    Cleanup(cleanup::Args),
    /// Draw result files as one HTML page, or print their tables again
    Report(report::Args),
    /// Write a spec, a script and editor settings to start from
    Init(init::Args),
    /// List the GPUs and `cpu` devices
    Devices(devices::Args),
    /// Say what is installed, what is missing and how to get it
    Doctor,
    /// Test whether measurements on this machine can be trusted
    Selftest(selftest::Args),
    /// Print a script that makes a shell complete this command line
    Completions(completions::Args),
}

/// Runs a command, or a role in which moonwarp has started itself.
pub fn main(args: Vec<OsString>) -> ExitCode {
    if let Some(code) = child::enter(&args) {
        return code;
    }
    let outcome = match args.get(1).and_then(|role| role.to_str()) {
        Some(compile::nvrtc::ROLE) => compile::nvrtc::serve(),
        Some(device::WORKER_ROLE) => worker::main(),
        _ => run_command(args),
    };
    ExitCode::from(outcome.unwrap_or_else(|error| {
        notice!("{error}");
        error.exit_code
    }))
}

fn run_command(mut args: Vec<OsString>) -> Result<u8> {
    if !args.get(1).is_some_and(is_command) {
        args.get(1).and_then(|word| word.to_str()).map_or(Ok(()), refuse_misspelt_command)?;
        args.insert(args.len().min(1), "run".into());
    }
    if args.get(1).is_some_and(|word| word == "launch") {
        launch::insert_defaults(&mut args);
    }
    let cli = Cli::parse_from(args);
    interrupt::install()?;
    let outcome = match cli.command {
        Command::Run(args) => run::main(*args),
        Command::Check(args) => check::main(args),
        Command::Compare(args) => compare::main(&args),
        Command::Merge(args) => merge::main(args),
        Command::Launch(args) => launch::main(*args),
        Command::Cleanup(args) => cleanup::main(args),
        Command::Report(args) => report::main(args),
        Command::Init(args) => init::main(&args),
        Command::Devices(args) => devices::main(&args),
        Command::Doctor => doctor::main(),
        Command::Selftest(args) => selftest::main(&args),
        Command::Completions(args) => completions::main(&args, Cli::command()),
    };
    device::stop_workers();
    outcome
}

fn is_command(word: &OsString) -> bool {
    ["help", "-h", "--help", "-V", "--version"].iter().any(|flag| word == flag)
        || word.to_str().is_some_and(Command::has_subcommand)
}

fn refuse_misspelt_command(word: &str) -> Result<()> {
    if !word.chars().all(char::is_alphabetic) || Path::new(word).exists() {
        return Ok(());
    }
    match suggest::nearest(word, Cli::command().get_subcommands().map(clap::Command::get_name)) {
        Some(command) => Err(error!(
            Usage,
            "'{word}' is neither a file nor a command; did you mean '{command}'?"
        )
        .bad_input()),
        None => Ok(()),
    }
}
