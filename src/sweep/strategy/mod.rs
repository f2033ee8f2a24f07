//! The order in which one benchmark's states are measured on one device.

mod ask_and_tell;
mod full_sweep;
mod race;
pub mod ranking;
mod tuner;

pub use ask_and_tell::{Pass, Strategy, drive};
pub use full_sweep::FullSweep;
pub use tuner::Tuner;
