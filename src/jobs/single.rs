//! One program that a script starts, without a job's variables or logs.

use std::ffi::OsString;
use std::io::{PipeReader, Read};
use std::os::fd::AsFd;
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::job::DEFAULT_GRACE;
use super::plan::validate;
use super::worker::log;
use crate::child::{Cause, Group, Program, Role, Rules, Streams};
use crate::model::Result;
use crate::os::interrupt;

/// The limit for each stream. A program that prints for ever must not take the host down.
const MAX_CAPTURED_MIB: usize = 256;

pub struct Spawn {
    pub program: Program,
    pub timeout: Option<Duration>,
    pub grace: Duration,
}

/// A program that runs on after this handle is dropped, with its children, until the host ends.
pub struct Process {
    group: Group,
    grace: Duration,
}

#[derive(Clone, Copy)]
pub struct Exit {
    pub status: ExitStatus,
    pub timed_out: bool,
}

pub struct Captured {
    pub exit: Exit,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub elapsed: f64,
}

impl Process {
    pub fn spawn(Spawn { program, timeout, grace }: Spawn, streams: Streams) -> Result<Self> {
        program
            .env
            .iter()
            .try_for_each(|(name, _)| validate::check_variable(&name.to_string_lossy()))?;
        let rules = Rules { grace, timeout, linger: true, role: Role::Job };
        Ok(Self { group: Group::start(rules, vec![(program, streams)])?, grace })
    }

    /// Starts a shell command as `system(3)` does: it shares the host's stdin and terminal.
    pub fn shell(command: OsString, mut streams: Streams) -> Result<Self> {
        streams.stdin =
            streams.stdin.or_else(|| std::io::stdin().as_fd().try_clone_to_owned().ok());
        let program =
            Program { argv: vec!["/bin/sh".into(), "-c".into(), command], ..Program::default() };
        let rules =
            Rules { grace: DEFAULT_GRACE, timeout: None, linger: true, role: Role::Foreground };
        Ok(Self { group: Group::start(rules, vec![(program, streams)])?, grace: rules.grace })
    }

    /// Runs the program to its end. What it leaves behind does not hold that up.
    pub fn capture(spawn: Spawn) -> Result<Captured> {
        let start = Instant::now();
        let ((out, stdout), (err, stderr)) = (log::pipe()?, log::pipe()?);
        let streams = Streams { stdin: None, stdout: Some(stdout), stderr: Some(stderr) };
        let mut process = Self::spawn(spawn, streams)?;
        let mut captures = [out, err].map(|pipe| (Some(pipe), Vec::new()));
        let exit = process.read_until_exit(&mut captures).inspect_err(|_| process.stop())?;
        let [(_, stdout), (_, stderr)] = captures;
        Ok(Captured { exit, stdout, stderr, elapsed: start.elapsed().as_secs_f64() })
    }

    fn read_until_exit(&mut self, captures: &mut [(Option<PipeReader>, Vec<u8>)]) -> Result<Exit> {
        loop {
            let pipes = captures.iter().filter_map(|(pipe, _)| pipe.as_ref().map(AsFd::as_fd));
            interrupt::wait_readable(&Vec::from_iter(pipes.chain(self.group.news())), None)?;
            let exit = self.wait(Some(Duration::ZERO))?;
            for (pipe, bytes) in &mut *captures {
                // An error means that the pipe is empty for now, and a short read is its end.
                let most = log::FULL_PIPE;
                pipe.take_if(|pipe| {
                    pipe.take(most as u64).read_to_end(bytes).is_ok_and(|n| n < most)
                });
                if bytes.len() > MAX_CAPTURED_MIB << 20 {
                    bail!(
                        Io,
                        "the program printed more than {MAX_CAPTURED_MIB} MiB, and was stopped; \
                         read that much through io.popen or a file"
                    );
                }
            }
            if let Some(exit) = exit {
                return Ok(exit);
            }
        }
    }

    pub fn pid(&self) -> u32 {
        self.group.pids()[0]
    }

    /// How the program ended, or `None` if it still runs after `timeout`.
    pub fn wait(&mut self, timeout: Option<Duration>) -> Result<Option<Exit>> {
        let ending = self.group.wait(timeout.map(|timeout| Instant::now() + timeout))?;
        Ok(ending
            .map(|end| Exit { status: end.status(0), timed_out: end.cause == Cause::TimedOut }))
    }

    pub fn signal(&self, signal: Signal) {
        self.group.signal(signal);
    }

    /// Has SIGTERM sent, and SIGKILL after the grace period. It does not wait.
    pub fn stop(&self) {
        self.group.stop(self.grace);
    }

    /// Returns when the program and all that it started are gone.
    pub fn terminate(&mut self, grace: Option<Duration>) -> Result<Option<Exit>> {
        self.group.stop(grace.unwrap_or(self.grace));
        self.group.wait_until(Group::is_gone, None)?;
        self.wait(None)
    }
}
