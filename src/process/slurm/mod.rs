//! Slurm: submitting work through sbatch, and running one node of a job inside an allocation.

mod allocation;
mod hub;
mod launch;
mod node;
mod queue;
mod script;
mod submit;

pub use allocation::Allocation;
pub use launch::use_commands_in;
pub use node::run_node;
pub use queue::{JobState, Queue, States, new_folder};
pub use script::{Batch, own_path, quote};
pub(super) use submit::submit;
