//! Starting this binary again in another role, and how a keeper starts one program.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::sched::{CpuSet, sched_setaffinity};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{Pid, getppid};

use super::protocol::{Program, StartRequest};

/// A path to this binary that still works after it is rebuilt or upgraded.
const OWN_BINARY: &str = "/proc/self/exe";
pub const NAME: &str = "moonwarp";
pub const KEEPER_ROLE: &str = "--keeper";

/// This binary, to be run in one of the internal roles that `main` knows.
pub fn own_binary(role: &str) -> Command {
    let mut command = Command::new(OWN_BINARY);
    command.arg0(NAME).arg(role);
    command
}

/// Starts the program in process group `group`, or in a new one for 0.
pub fn start(
    launch: StartRequest,
    fds: Vec<OwnedFd>,
    group: Pid,
    file_limit: u64,
) -> io::Result<Pid> {
    let mut command = command(&launch.program);
    let mut fds = fds.into_iter();
    let [stdin, stdout, stderr] =
        launch.streams.map(|given| given.then(|| fds.next()).flatten().map(Stdio::from));
    command.stdin(stdin.unwrap_or_else(Stdio::null));
    command.stdout(stdout.unwrap_or_else(Stdio::inherit));
    command.stderr(stderr.unwrap_or_else(Stdio::inherit));
    command.process_group(group.as_raw());

    let cpus = cpu_set(&launch.program.cpus)?;
    let keeper = Pid::this();
    let before_exec = move || {
        // For when the host and the keeper are killed together.
        set_pdeathsig(Signal::SIGKILL)?;
        if getppid() != keeper {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if let Some(cpus) = &cpus {
            sched_setaffinity(Pid::from_raw(0), cpus)?;
        }
        setrlimit(Resource::RLIMIT_NOFILE, file_limit, getrlimit(Resource::RLIMIT_NOFILE)?.1)?;
        Ok(SigSet::empty().thread_set_mask()?)
    };
    // SAFETY: the closure makes only system calls, and a keeper has one thread.
    let child = unsafe { command.pre_exec(before_exec) }.spawn()?;
    Ok(Pid::from_raw(child.id() as i32))
}

fn command(program: &Program) -> Command {
    let mut command = Command::new(&program.argv[0]);
    command.args(&program.argv[1..]);
    if program.argv[0] == OWN_BINARY {
        command.arg0(NAME);
    }
    for (name, value) in &program.env {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if let Some(cwd) = &program.cwd {
        command.current_dir(cwd);
    }
    command
}

fn cpu_set(cpus: &[usize]) -> nix::Result<Option<CpuSet>> {
    let mut set = CpuSet::new();
    cpus.iter().try_for_each(|&cpu| set.set(cpu))?;
    Ok((!cpus.is_empty()).then_some(set))
}
