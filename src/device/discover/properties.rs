//! What a device is and what it can take.

use serde::{Deserialize, Serialize};

use super::name::{DeviceId, DeviceKind};

/// Sizes are bytes, rates are Hz, and `peak_bandwidth` is bytes a second. 0 is "not known".
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Properties {
    pub name: String,
    pub kind: DeviceKind,
    pub index: usize,
    pub major: u32,
    pub minor: u32,
    pub total_memory: u64,
    pub multi_processor_count: u32,
    pub warp_size: u32,
    pub max_threads_per_block: u32,
    pub max_threads_per_multi_processor: u32,
    pub max_blocks_per_multi_processor: u32,
    pub max_block_size: [u32; 3],
    pub max_grid_size: [u32; 3],
    pub registers_per_block: u32,
    pub registers_per_multi_processor: u32,
    pub shared_memory_per_block: u32,
    pub shared_memory_per_block_optin: u32,
    pub shared_memory_per_multi_processor: u32,
    pub l2_cache_size: u64,
    pub clock_rate: u64,
    pub memory_clock_rate: u64,
    pub memory_bus_width: u32,
    pub peak_bandwidth: u64,
    pub ecc_enabled: bool,
    pub is_integrated: bool,
    pub is_multi_gpu_board: bool,
    /// Empty on a `cpu` device, like `pci_bus_id`.
    pub uuid: String,
    pub pci_bus_id: String,
}

impl Properties {
    pub fn id(&self) -> DeviceId {
        DeviceId { kind: self.kind, index: self.index }
    }
}
