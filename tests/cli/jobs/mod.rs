//! Jobs and plans.

mod failures;
mod launch;
mod nodes;
mod plans;
mod signals;
mod slurm;
mod sweeps;
mod torchrun;
