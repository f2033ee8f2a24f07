//! The exit codes of the command line.

pub const SUCCESS: u8 = 0;
/// A script error or a failed state.
pub const FAILURE: u8 = 1;
/// Bad usage, or a file that cannot be read or is invalid.
pub const BAD_INPUT: u8 = 2;

pub fn after_signal(signal: i32) -> u8 {
    128 + signal as u8
}
