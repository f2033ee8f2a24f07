//! Tests against large outside programs. `tests/run-system` installs those and runs these.

mod browser;
mod nvbench;
mod pytorch;
mod stress;
#[path = "../cli/support.rs"]
#[expect(dead_code, reason = "shared with the other test binary, which uses the rest")]
mod support;
mod users;
