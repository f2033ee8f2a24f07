//! The host's handle on the programs of one keeper.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::protocol::{
    self, Casualties, Cause, Ending, Order, Program, Refusal, Report, Rules, StartRequest,
};
use super::registry::{self, Link};
use crate::model::{Error, Result, exit};
use crate::os::interrupt;

/// Programs that stand or fall together, and all that they start. When one fails, the keeper
/// stops the others. Dropping the handle leaves them running until the host ends.
#[derive(Default)]
pub struct Group {
    /// The connection to the keeper, or `None` once the group is gone.
    link: Option<Arc<Link>>,
    pids: Vec<u32>,
    ending: Option<Ending>,
    survivors: Vec<u32>,
    /// Once the keeper has begun to stop them for a failure: the states of those that hang.
    pub failing: Option<Vec<Option<String>>>,
    pub casualties: Casualties,
}

/// What must last as long as the programs do, and no longer, even if the host is killed.
#[derive(Default)]
pub struct Possessions<'a> {
    pub locks: Vec<BorrowedFd<'a>>,
    pub scratch: Option<PathBuf>,
}

impl Group {
    /// Any thread may call this. If one program cannot start, none is left running.
    pub fn start(rules: Rules, programs: Vec<(Program, Streams)>) -> Result<Self> {
        Self::start_with(rules, programs, Possessions::default())
    }

    pub fn start_with(
        rules: Rules,
        programs: Vec<(Program, Streams)>,
        Possessions { locks, scratch }: Possessions<'_>,
    ) -> Result<Self> {
        let (programs, streams): (Vec<_>, _) = programs.into_iter().unzip();
        programs.iter().try_for_each(check)?;
        let first = programs[0].argv[0].display();
        let failed = |cause| Error::io(format!("start a keeper for {first}"), cause);
        let launch = |socket: &_| launch(socket, &programs, streams);
        let link = registry::start_keeper(rules, programs.len(), (&locks, scratch), launch);
        let link = link.map_err(failed)?;
        let report = protocol::receive(&link.socket);
        let mut group = Self { link: Some(link), ..Self::default() };
        let error = match report {
            Ok((Report::Started(Ok(pids)), _)) => return Ok(Self { pids, ..group }),
            Ok((Report::Started(Err(refusal)), _)) => refused(&programs[refusal.program], &refusal),
            _ => failed(io::Error::other("it was killed"))
                .exit_with(exit::after_signal(libc::SIGKILL)),
        };
        group.finish();
        Err(error)
    }

    pub fn pids(&self) -> &[u32] {
        &self.pids
    }

    /// Signals the programs, but not their descendants.
    pub fn signal(&self, signal: Signal) {
        self.order(Order::Signal(signal as i32));
    }

    /// Starts the ladder for every descendant, or shortens it. No grace means SIGKILL at once.
    pub fn stop(&self, grace: Duration) {
        self.stop_with(Signal::SIGTERM, grace);
    }

    /// As `stop`, with another first signal for the programs.
    pub fn stop_with(&self, signal: Signal, grace: Duration) {
        self.order(Order::Stop { grace, signal: signal as i32 });
    }

    pub fn stop_hung(&self) {
        self.order(Order::StopHung);
    }

    fn order(&self, order: Order) {
        if let Some(link) = &self.link {
            link.order(&order);
        }
    }

    /// Becomes readable when `hear` would not block. None once the group is gone.
    pub fn news(&self) -> Option<BorrowedFd<'_>> {
        self.link.as_ref().map(|link| link.socket.as_fd())
    }

    /// Waits for the keeper's next report.
    pub fn hear(&mut self) {
        let Some(link) = &self.link else { return };
        match protocol::receive(&link.socket) {
            Ok((Report::Ended(ending), _)) => return self.ending = Some(ending),
            Ok((Report::Failing(states), _)) => return self.failing = Some(states),
            Ok((Report::Gone { survivors, casualties }, _)) => {
                (self.survivors, self.casualties) = (survivors, casualties);
            }
            _ => {}
        }
        registry::reap(link);
        self.link = None;
        let ends = vec![None; self.pids.len()];
        self.ending.get_or_insert(Ending { cause: Cause::KeeperLost, ends, relayed_at: None });
    }

    /// How the programs themselves ended, once that has been heard.
    pub fn ending(&self) -> Option<&Ending> {
        self.ending.as_ref()
    }

    /// Whether every descendant has been heard to have ended.
    pub fn is_gone(&self) -> bool {
        self.link.is_none()
    }

    /// What SIGKILL could not end, once the group is gone.
    pub fn survivors(&self) -> &[u32] {
        &self.survivors
    }

    /// Hears reports until `done`, or until the deadline or an interrupt.
    pub fn wait_until(&mut self, done: fn(&Self) -> bool, deadline: Option<Instant>) -> Result<()> {
        while let Some(news) = self.news()
            && !done(self)
            && interrupt::wait_readable(&[news], deadline)?
        {
            self.hear();
        }
        Ok(())
    }

    /// Waits until the programs have ended, or the deadline has passed.
    pub fn wait(&mut self, deadline: Option<Instant>) -> Result<Option<&Ending>> {
        self.wait_until(|group| group.ending.is_some(), deadline)?;
        // Mostly nothing is left behind, and the keeper's descriptor can be closed right away.
        self.wait_until(Self::is_gone, Some(Instant::now()))?;
        Ok(self.ending())
    }

    /// Waits until the group is gone, even through an interrupt.
    pub fn finish(&mut self) {
        while !self.is_gone() {
            self.hear();
        }
    }
}

fn check(program: &Program) -> Result<()> {
    let Some(name) = program.argv.first() else {
        bail!(Value, "the command is empty; give a program and its arguments");
    };
    // A failed `chdir` would look like a missing program.
    if let Some(cwd) = program.cwd.as_ref().filter(|cwd| !Path::new(cwd).is_dir()) {
        let (name, cwd) = (name.display(), cwd.display());
        return Err(error!(NotFound, "cannot start {name}: no directory '{cwd}'").bad_input());
    }
    Ok(())
}

fn launch(socket: &UnixStream, programs: &[Program], streams: Vec<Streams>) -> io::Result<()> {
    programs.iter().cloned().zip(streams).try_for_each(
        |(program, Streams { stdin, stdout, stderr })| {
            let streams = [stdin, stdout, stderr];
            let fds: Vec<_> = streams.iter().flatten().map(AsRawFd::as_raw_fd).collect();
            let launch = StartRequest { program, streams: streams.each_ref().map(Option::is_some) };
            protocol::send(socket, &launch, &fds)
        },
    )
}

/// Says why `program` could not start.
fn refused(program: &Program, refusal: &Refusal) -> Error {
    let (file, name) = (&program.argv[0], program.argv[0].to_string_lossy());
    if refusal.errno != Some(libc::ENOENT) {
        let error = Error::io(format!("start {name}"), &refusal.message);
        return error.exit_with(exit::CANNOT_EXECUTE);
    }
    let own_path = program.env.iter().rfind(|(name, _)| name == "PATH");
    let path = own_path.map_or_else(|| std::env::var_os("PATH"), |(_, path)| path.clone());
    let cwd = std::path::absolute(program.cwd.as_deref().unwrap_or(".".as_ref()));
    let cwd = cwd.unwrap_or_default();
    let advice = if which::which_in(file, path, &cwd).is_ok() {
        "its interpreter is missing; check its #! line, and that it has no Windows line ends"
    } else if cwd.join(file).is_file() {
        "that file is not in PATH; put its interpreter, such as python, or ./ before it"
    } else if program.cwd.is_some() && Path::new(file).is_file() {
        "a relative path starts from 'cwd', and the file is not there; give its full path"
    } else if name.contains(' ') {
        "no such program; give the program and each argument as separate words"
    } else {
        "no such program; check its name and PATH"
    };
    error!(NotFound, "cannot start {name}: {advice}").exit_with(exit::NO_SUCH_PROGRAM)
}

/// A child's standard streams. One that is left out is inherited, but stdin is then empty.
#[derive(Default)]
pub struct Streams {
    pub stdin: Option<OwnedFd>,
    pub stdout: Option<OwnedFd>,
    pub stderr: Option<OwnedFd>,
}
