//! Asking the `cpu` device to look for races and bad accesses in the launches of one run.

use std::sync::Once;

use super::argument::Argument;
use crate::compile::Compilation;
use crate::device::link::handle::Device;
use crate::device::link::protocol::{Request, Sanitizing};
use crate::model::{Kind, Result};

impl Device {
    /// Calls `run`. If `wanted` and this is a `cpu` device, each of the user's kernels that `run`
    /// launches and waits for is sanitized first, and a finding is the error of that wait.
    /// Answers and times are still those of the ordinary build.
    pub fn sanitized<T>(&self, wanted: bool, run: impl FnOnce() -> Result<T>) -> Result<T> {
        if !wanted || self.id().is_gpu() {
            return run();
        }
        self.queue(&Request::Sanitize(true))?;
        self.0.is_sanitizing.set(true);
        let outcome = run();
        self.0.is_sanitizing.set(false);
        if self.is_running() {
            self.queue(&Request::Sanitize(false))?;
        }
        outcome
    }
}

/// `None`, with a notice, if the compiler cannot instrument a kernel that it can compile.
pub fn describe(
    name: &str,
    instrumented: &Compilation,
    arguments: &[Argument],
) -> Result<Option<Box<Sanitizing>>> {
    static WARNED: Once = Once::new();
    let instrumented = match instrumented.wait() {
        Err(error) if error.kind == Kind::Compile => {
            WARNED.call_once(|| {
                notice!(
                    "{name} is not checked for races and bad accesses, as its instrumented build \
                     failed; name another compiler in CXX, or pass --no-sanitize: {}",
                    error.message
                );
            });
            return Ok(None);
        }
        outcome => outcome?,
    };
    let extent = |argument: &Argument| match argument {
        Argument::Buffer(buffer) => Some(buffer.bytes()),
        _ => None,
    };
    Ok(Some(Box::new(Sanitizing { instrumented, extents: arguments.iter().map(extent).collect() })))
}
