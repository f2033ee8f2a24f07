//! Starting child processes. Every child of the host is started here.

use std::io::{self, Read, Seek};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Output};

use crate::model::{Error, Result};

/// A child's standard streams. One that is left out is inherited, but stdin is then empty.
#[derive(Default)]
pub struct Streams {
    pub stdin: Option<OwnedFd>,
    pub stdout: Option<OwnedFd>,
    pub stderr: Option<OwnedFd>,
}

/// A running child. Dropping it kills and reaps it.
pub struct Child(std::process::Child);

impl Child {
    pub fn pid(&self) -> u32 {
        self.0.id()
    }

    pub fn kill(&mut self) {
        let _ = self.0.kill();
    }

    pub fn wait(&mut self) -> Result<ExitStatus> {
        self.0.wait().map_err(|cause| Error::io("wait for a child process", cause))
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        let _ = self.wait();
    }
}

/// This binary, to be run in one of the internal roles that `main` knows.
pub fn own_binary(role: &str) -> Command {
    // Unlike the path on disk, this still works after the binary is rebuilt or upgraded.
    let mut command = Command::new(format!("/proc/{}/exe", std::process::id()));
    command.arg(role);
    command
}

/// Starts the program of `command`, with its arguments, environment and directory, out of reach
/// of the terminal's Ctrl-C. Any thread may call this.
pub fn spawn(mut command: Command, streams: Streams) -> Result<Child> {
    command.stdin(streams.stdin.map_or_else(std::process::Stdio::null, Into::into));
    if let Some(stdout) = streams.stdout {
        command.stdout(stdout);
    }
    if let Some(stderr) = streams.stderr {
        command.stderr(stderr);
    }
    let child = command.process_group(0).spawn();
    child
        .map(Child)
        .map_err(|cause| Error::io(format!("start {}", command.get_program().display()), cause))
}

/// Runs `command` to its end and captures what it printed.
pub fn output(command: Command) -> Result<Output> {
    let failed = |cause| Error::io("capture a child's output", cause);
    let capture = || -> io::Result<_> {
        let file = tempfile::tempfile()?;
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
