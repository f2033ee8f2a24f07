//! How the nodes of a job agree on when to start, when to stop and what went wrong first.
//!
//! Each node has a link to a hub, which is a thread on the first node. `srun --kill-on-bad-exit`
//! could not do its work: it gives no grace period, and returns the code of the tasks it killed.

mod door;
mod hub;
pub mod link;
pub mod message;
pub mod token;
mod venue;
