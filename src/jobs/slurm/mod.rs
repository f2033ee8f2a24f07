//! Slurm: submitting work through sbatch, and running one node of a job inside an allocation.

mod allocation;
mod dependencies;
mod hub;
mod launch;
mod node;
mod queue;
mod rendezvous;
mod script;
mod srun;
mod submit;

pub use allocation::Allocation;
pub use launch::use_commands_in;
pub use node::run_node;
pub use queue::{JobState, Queue, States, new_folder, still_queued};
pub use script::{Batch, own_path, quote};
pub(super) use srun::restored_limits;
pub(super) use submit::submit;

use nix::sys::signal::{SigSet, SigmaskHow};

/// Signals must reach the main thread, whose waits they interrupt.
fn in_background<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) {
    let previous = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK);
    std::thread::spawn(work);
    let _ = previous.and_then(|mask| mask.thread_set_mask());
}
