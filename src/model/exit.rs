//! The exit codes of the command line.

pub const SUCCESS: u8 = 0;
/// A script error or a failed state.
pub const FAILURE: u8 = 1;
/// Bad usage, or a file that cannot be read or is invalid.
pub const BAD_INPUT: u8 = 2;
/// `compare` found a slowdown or a new failure.
pub const REGRESSION: u8 = 3;
/// A job ran out of time, as with `timeout(1)`.
pub const TIMEOUT: u8 = 124;
pub const CANNOT_EXECUTE: u8 = 126;
pub const NO_SUCH_PROGRAM: u8 = 127;

pub fn after_signal(signal: i32) -> u8 {
    128 + signal as u8
}
