//! Standard output, which a result in JSON or CSV has to itself.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::sync::OnceLock;

use nix::unistd::dup2_stdout;

use super::c_streams;
use crate::model::text::for_terminal;
use crate::model::{Error, Result};

static RESERVED: OnceLock<File> = OnceLock::new();

/// Points descriptor 1 at `other`, and returns what it was.
fn divert(other: impl AsFd) -> Result<File> {
    print(|_| Ok(()))?;
    let swap = || -> io::Result<_> {
        let real = io::stdout().as_fd().try_clone_to_owned()?;
        Ok(dup2_stdout(other).map(|()| real.into())?)
    };
    swap().map_err(|cause| Error::io("set stdout aside", cause))
}

/// From now on, what this process and its new children print goes to stderr, and only
/// `write_result` reaches stdout.
pub fn reserve_stdout() -> Result<()> {
    match RESERVED.get() {
        Some(_) => Ok(()),
        None => divert(io::stderr()).map(|real| _ = RESERVED.set(real)),
    }
}

/// Puts stdout back when it is dropped.
pub struct Silence(File);

/// What is printed is lost, for as long as the result lives.
pub fn without_stdout() -> Result<Silence> {
    let nowhere = File::create("/dev/null").map_err(|cause| Error::io("open /dev/null", cause))?;
    divert(nowhere).map(Silence)
}

impl Drop for Silence {
    fn drop(&mut self) {
        c_streams::flush();
        _ = dup2_stdout(&self.0);
    }
}

/// Writes to stdout. A reader that has gone, as `head` does, is not an error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    // Lua writes through C's buffer, and its text came first.
    c_streams::flush();
    let mut out = BufWriter::new(io::stdout().lock());
    unless_reader_left(write(&mut out).and_then(|()| out.flush()))
}

pub(super) fn write_result(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    c_streams::flush();
    unless_reader_left(match RESERVED.get() {
        Some(real) => write_to_stream(real, real.is_terminal(), write),
        None => write_to_stream(io::stdout().lock(), io::stdout().is_terminal(), write),
    })
}

/// A program that reads the stream gets users' text as it is. A terminal would act on it.
pub(super) fn write_to_stream(
    stream: impl Write,
    is_terminal: bool,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::new(stream);
    if is_terminal {
        let mut text = Vec::new();
        write(&mut text)?;
        out.write_all(for_terminal(&String::from_utf8_lossy(&text)).as_bytes())?;
    } else {
        write(&mut out)?;
    }
    out.flush()
}

fn unless_reader_left(written: io::Result<()>) -> Result<()> {
    match written {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write to stdout", cause))
        }
        _ => Ok(()),
    }
}
