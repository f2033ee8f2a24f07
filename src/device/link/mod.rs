//! A device's handle, its worker, and what the two say to each other.

pub mod handle;
pub mod interpreter;
pub mod life;
pub mod modules;
pub mod protocol;
pub mod recording;
pub mod socket;
pub mod watch;
