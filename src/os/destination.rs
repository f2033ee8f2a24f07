//! A place to write to: a file or a standard stream.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use super::file_start::file_start;
use super::{hidden, output_file, reads, stdout};
use crate::model::{Error, Result};

/// A file with such an ending is somebody's source or data, whether or not this run reads it.
const INPUT_ENDINGS: [&str; 14] =
    ["c", "cc", "cpp", "cu", "cubin", "cuh", "h", "hpp", "lua", "npy", "npz", "ptx", "py", "toml"];

/// The first line of the C header that `--winners` writes, by which a later run knows it.
pub const WINNERS_HEADER: &str = "// Written by moonwarp --winners";

/// A file, or `stdout`, `-` or `stderr`.
#[derive(Clone, Copy)]
pub struct Destination<'a>(pub &'a Path);

impl Destination<'_> {
    pub fn is_stdout(self) -> bool {
        ["stdout", "-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"]
            .iter()
            .any(|name| self.0 == *name)
    }

    pub fn is_stream(self) -> bool {
        self.is_stdout() || self.0 == "stderr" || self.0 == "/dev/stderr"
    }

    /// Not a standard stream, a pipe or a device.
    pub fn is_plain_file(self) -> bool {
        !self.is_stream() && !output_file::is_special(self.0)
    }

    /// Refuses to replace one of `inputs`, or any other file that this process has read.
    pub fn check_spares(self, inputs: &[PathBuf]) -> Result<()> {
        let Some(real) = self.0.canonicalize().ok().filter(|_| self.is_plain_file()) else {
            return Ok(());
        };
        let is_it = |input: &Path| input.canonicalize().is_ok_and(|input| input == real);
        let fault = if reads::has_read(&real) && !is_ours(&real)
            || inputs.iter().any(|it| is_it(it))
        {
            "is an input too"
        } else if real.extension().is_some_and(|it| INPUT_ENDINGS.iter().any(|known| it == *known))
            && !is_ours(&real)
        {
            "looks like an input"
        } else {
            return Ok(());
        };
        Err(error!(Value, "{} {fault}; name another file to write", self.0.display()).bad_input())
    }

    /// Makes the file this process's own. It fails now if writing would fail later, or would
    /// replace an input.
    pub fn claim(self) -> Result<()> {
        if !self.is_plain_file() {
            return Ok(());
        }
        self.check_spares(&[])?;
        output_file::check_writable(self.0).map_err(Error::bad_input)?;
        let is_free = hidden::lock(&output_file::target(self.0));
        if !is_free.map_err(|cause| output_file::unwritable(self.0, cause).bad_input())? {
            let name = self.0.display();
            let error =
                error!(Io, "another run is writing {name}; give this one its own output file");
            return Err(error.bad_input());
        }
        Ok(())
    }

    /// Whether another run has claimed it. If none has, this one now has.
    pub fn is_taken(self) -> bool {
        hidden::lock(&output_file::target(self.0)).is_ok_and(|is_free| !is_free)
    }

    pub fn write(self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let failed = |cause| output_file::unwritable(self.0, cause);
        if self.is_stdout() {
            stdout::write_result(write)
        } else if self.is_stream() {
            stdout::write_to_stream(io::stderr(), io::stderr().is_terminal(), write).map_err(failed)
        } else {
            output_file::replace(self.0, |file| write(file).map_err(failed))
        }
    }
}

/// Whether it is a JSON, CSV or Markdown file of benchmarks or runs that moonwarp has written.
pub fn holds_results(path: &Path) -> bool {
    const STARTS: [&str; 8] = [
        "{\n  \"meta\": {\n    \"argv\"",
        "\"Benchmark\",\"Device\",",
        "# Devices\n",
        "# Benchmark Results\n",
        "## Comparison of",
        "{\n  \"moonwarp_runs\"",
        "\"Job\",",
        "# Runs\n",
    ];
    starts_with_any(path, &STARTS)
}

/// A script may read its last results or winners before it replaces them.
fn is_ours(path: &Path) -> bool {
    holds_results(path) || starts_with_any(path, &["{\n  \"winners\": [", WINNERS_HEADER])
}

fn starts_with_any(path: &Path, starts: &[&str]) -> bool {
    let start = file_start(path, 32);
    starts.iter().any(|known| start.starts_with(known.as_bytes()))
}
