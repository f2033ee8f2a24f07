//! A place to write to: a file or a standard stream.

use std::io::{self, BufWriter, Write};
use std::path::Path;

use super::{c_streams, output_file};
use crate::model::{Error, Result};

/// A file, or `stdout`, `-` or `stderr`.
#[derive(Clone, Copy)]
pub struct Destination<'a>(pub &'a Path);

impl Destination<'_> {
    pub fn is_stdout(self) -> bool {
        ["stdout", "-", "/dev/stdout"].iter().any(|name| self.0 == *name)
    }

    pub fn is_stream(self) -> bool {
        self.is_stdout() || self.0 == "stderr" || self.0 == "/dev/stderr"
    }

    /// Not a standard stream, a pipe or a device.
    pub fn is_plain_file(self) -> bool {
        !self.is_stream() && !output_file::is_special(self.0)
    }

    /// Fails now if writing would fail later, or would replace one of `inputs`.
    pub fn check(self, inputs: &[impl AsRef<Path>]) -> Result<()> {
        if !self.is_plain_file() {
            return Ok(());
        }
        let real = |path: &Path| path.canonicalize().ok();
        if real(self.0).is_some() && inputs.iter().any(|input| real(input.as_ref()) == real(self.0))
        {
            let name = self.0.display();
            return Err(
                error!(Value, "{name} is an input too; name another file to write").bad_input()
            );
        }
        output_file::check_writable(self.0).map_err(Error::bad_input)
    }

    pub fn write(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let failed = |cause| output_file::unwritable(self.0, cause);
        match (self.is_stdout(), self.is_stream()) {
            (true, _) => print(write),
            (_, true) => write(&mut BufWriter::new(io::stderr().lock())).map_err(failed),
            _ => output_file::replace(self.0, |file| write(file).map_err(failed)),
        }
    }
}

/// Writes to stdout. A reader that has gone, as `head` does, is not an error.
pub fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    // Lua writes through C's buffer, and its text came first.
    c_streams::flush();
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write to stdout", cause))
        }
        _ => Ok(()),
    }
}
