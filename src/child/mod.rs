//! Starting child processes. Every child of the host is started here, through a keeper.
//!
//! Each group of programs has a keeper of its own. One subreaper for all could not tell which
//! group a double-forked orphan came from, and so could not end one job while another runs on.

mod asking;
mod exec;
mod group;
mod keeper;
mod protocol;
mod recipients;
mod registry;
mod tree;

use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::process::{Command, ExitCode, ExitStatus, Output};
use std::time::Duration;

pub use exec::own_binary;
pub use group::{Group, Possessions, Streams};
pub use protocol::{Cause, Ending, Program, Role, Rules, monotonic, receive, send, stdin_socket};
pub use registry::{awake_time, prepare, raise_file_limit, with_plain_ctrl_z};
pub use tree::Pinned;

use self::exec::{KEEPER_ROLE, NAME};
use nix::sys::memfd::{MFdFlags, memfd_create};

use crate::model::{Error, Result};

/// Lets a compiler remove its temporary files when the host ends first.
const TOOL_GRACE: Duration = Duration::from_millis(500);

/// The first thing that `main` calls. In a keeper, it does all the work and returns an exit code.
pub fn enter(args: &[OsString]) -> Option<ExitCode> {
    let [name, role, ..] = args else { return None };
    if name != NAME {
        return None;
    }
    // The kernel has named us "exe", after OWN_BINARY.
    let _ = nix::sys::prctl::set_name(c"moonwarp");
    (role == KEEPER_ROLE).then(|| ExitCode::from(u8::from(keeper::main().is_err())))
}

/// A running child. Dropping it kills and reaps it, and all that it started.
pub struct Child(Group);

impl Child {
    pub fn kill(&mut self) {
        self.0.stop(Duration::ZERO);
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        loop {
            match self.0.ending() {
                Some(ending) => return Ok(ending.status(0)),
                None => self.0.hear(),
            }
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        self.0.finish();
    }
}

/// Starts the program of `command`, with its arguments, environment and directory, out of reach
/// of the terminal's Ctrl-C. Any thread may call this.
pub fn spawn(command: Command, streams: Streams) -> Result<Child> {
    let argv = [command.get_program()].into_iter().chain(command.get_args());
    let env = command.get_envs().map(|(name, value)| (name.into(), value.map(Into::into)));
    let program = Program {
        argv: argv.map(Into::into).collect(),
        env: env.collect(),
        cwd: command.get_current_dir().map(Into::into),
        cpus: Vec::new(),
    };
    let rules = Rules { grace: TOOL_GRACE, ..Rules::default() };
    Group::start(rules, vec![(program, streams)]).map(Child)
}

/// Runs `command` to its end and captures what it printed.
pub fn output(command: Command) -> Result<Output> {
    let failed = |cause| Error::io("capture a child's output", cause);
    let capture = || -> io::Result<_> {
        // In memory, so that a tool can still say that the disk is full.
        let file = std::fs::File::from(memfd_create("output", MFdFlags::MFD_CLOEXEC)?);
        Ok((Some(file.try_clone()?.into()), file))
    };
    let (stdout, stdout_file) = capture().map_err(failed)?;
    let (stderr, stderr_file) = capture().map_err(failed)?;
    let status = spawn(command, Streams { stdin: None, stdout, stderr })?.wait()?;
    let read = |mut file: std::fs::File| -> Result<_> {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map_err(failed)?;
        Ok(bytes)
    };
    Ok(Output { status, stdout: read(stdout_file)?, stderr: read(stderr_file)? })
}
