//! Tests against large outside programs. `tests/run-system` installs those and runs these.

mod browser;
mod clang;
mod cluster;
mod gpu_script;
mod install;
mod nvbench;
mod older_cuda;
mod outside_files;
mod python_calls;
mod pytorch;
#[path = "../cli/device/sanitizer/tables.rs"]
mod sanitizer_tables;
mod slurm_jobs;
mod slurm_sweeps;
mod standin;
mod stress;
#[path = "../cli/support/scratch.rs"]
mod support;
mod users;
