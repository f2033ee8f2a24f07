//! Paddle's helpers for lists of process ids.

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::model::Result;

/// The ids among `texts`, in order and with their repeats, less 0 and `own`.
pub fn filter(texts: &[impl AsRef<str>], own: i64) -> Vec<i64> {
    let texts = texts.iter().map(|text| text.as_ref().trim());
    let digits = texts.filter(|text| text.bytes().all(|byte| byte.is_ascii_digit()));
    let pids = digits.filter_map(|text| text.parse::<i32>().ok()).map(i64::from);
    pids.filter(|&pid| pid != 0 && pid != own).collect()
}

/// Sends each SIGKILL, and says whether none was denied.
pub fn terminate(pids: &[i128]) -> Result<bool> {
    // To `kill`, these would name whole groups, or every process that we may signal.
    if let Some(pid) = pids.iter().find(|&&pid| pid < 1) {
        bail!(Value, "{pid} is not a process id, which is from 1; nothing was signalled");
    }
    let possible = pids.iter().filter_map(|&pid| i32::try_from(pid).ok()).map(Pid::from_raw);
    let outcomes = possible.map(|pid| kill(pid, Signal::SIGKILL));
    Ok(outcomes.filter(|outcome| !matches!(outcome, Ok(()) | Err(Errno::ESRCH))).count() == 0)
}
