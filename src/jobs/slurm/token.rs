//! The secret that a job's nodes share.

use crate::model::{Error, Result};

/// Slurm passes on variables that are named like its own even under `--export=NONE`.
pub const TOKEN: &str = "SLURM_MOONWARP_TOKEN";

pub fn new_token() -> Result<String> {
    let uuid = std::fs::read_to_string("/proc/sys/kernel/random/uuid");
    uuid.map(|uuid| uuid.trim().into()).map_err(|cause| Error::io("make a random token", cause))
}
