//! Sharing a sweep among processes. The leader runs the script as usual, but hands each call of the
//! runner to followers. Each runs the same script as far as that call, measures one shard there and
//! exits. Calls before it give a follower the leader's results, so it takes the same path.

mod assign;
mod delegation;
mod exchange;
mod folder;
mod follower;
mod leader;
pub mod merge;
mod progress;
mod slurm_array;
mod spread;

pub use follower::Follower;
pub use leader::Leader;
