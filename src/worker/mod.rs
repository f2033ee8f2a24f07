//! The device process.

mod emulator;
