//! Tests against large outside programs. `tests/run-system` installs those and runs these.

mod browser;
mod nvbench;
mod pytorch;
mod stress;
#[path = "../cli/support.rs"]
mod support;
mod users;
