//! What a shard adds to its results.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::wording::listed;
use crate::device::DeviceId;
use crate::model::sharing::Shard;

/// What makes a result one shard's, and must agree between the shards of a sweep.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ShardInfo {
    pub shard: Shard,
    /// False after Ctrl-C, when states or some of their rounds are missing.
    pub is_finished: bool,
    pub options_digest: String,
    /// The digest of each thing that the shard had read by the end of this benchmark's call. Only
    /// the last benchmark of a call has them.
    #[serde(rename = "kernel_files")]
    pub inputs: BTreeMap<String, String>,
    /// A digest of which points `where` kept, in all shards.
    pub states_digest: String,
}

/// Where a shard measured a row. After a merge, the row's own `device` only stands for the model.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct MeasuredOn {
    pub host: String,
    pub device: Option<DeviceId>,
    pub uuid: String,
}

impl MeasuredOn {
    /// `gpu:0, gpu:1`, or for several machines `16 x`, to stand before the model's name.
    pub fn label<'a>(places: impl Iterator<Item = &'a Self>) -> Option<String> {
        let devices: BTreeSet<_> =
            places.filter_map(|place| Some((&place.host, place.device?, &place.uuid))).collect();
        let ids: BTreeSet<_> = devices.iter().map(|(_, id, _)| id).collect();
        Some(match devices.first()?.0 == devices.last()?.0 && ids.len() == devices.len() {
            true => listed(ids),
            false => format!("{} x", devices.len()),
        })
    }
}

/// What `meta` says of the machine that measured, which need not be the one that merges.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Machine {
    pub host: String,
    pub driver: Option<String>,
    pub cuda: Option<String>,
}

impl Machine {
    pub fn driver_name(&self) -> String {
        let [driver, cuda] =
            [&self.driver, &self.cuda].map(|it| it.as_deref().unwrap_or("unknown"));
        format!("{driver} (CUDA {cuda})")
    }
}
