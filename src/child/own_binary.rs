//! Starting this binary again, in another role.

use std::os::unix::process::CommandExt;
use std::process::Command;

/// Unlike the path on disk, this still works after the binary is rebuilt or upgraded.
pub const OWN_BINARY: &str = "/proc/self/exe";

pub const NAME: &str = "moonwarp";

pub const KEEPER_ROLE: &str = "--keeper";

/// This binary, to be run in one of the internal roles that `main` knows.
pub fn own_binary(role: &str) -> Command {
    let mut command = Command::new(OWN_BINARY);
    command.arg0(NAME).arg(role);
    command
}
