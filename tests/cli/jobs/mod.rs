//! Jobs and plans.

mod launch;
mod plans;
mod slurm;
