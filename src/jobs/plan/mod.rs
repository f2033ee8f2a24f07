//! Which runs a plan has, and in what order they start. Nothing here starts a process.

pub mod inputs;
pub mod ledger;
pub mod mentions;
pub mod pool;
pub mod preview;
pub mod schedule;
mod searching;
pub mod selection;
pub mod sharding;
pub mod validate;
