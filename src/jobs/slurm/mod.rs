//! Slurm: submitting work through sbatch, and running one node of a job inside an allocation.

mod allocation;
mod dependencies;
mod launch;
mod queue;
mod script;
mod srun;
mod submit;

pub use allocation::Allocation;
pub use launch::use_commands_in;
pub use queue::{JobState, Queue, States, new_folder, still_queued};
pub use script::{Batch, own_path, quote};
pub(super) use srun::restored_limits;
pub use srun::variables_from_srun;
pub(super) use submit::submit;
