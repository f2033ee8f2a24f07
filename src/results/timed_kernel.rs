//! The kernels and host functions whose time a row has.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Deserializer, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TimedKernel {
    pub name: String,
    /// Its file's name. `None` for source text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The user's own, with each macro as `-DNAME=VALUE`, and the architecture.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub flags: Vec<String>,
    /// For a kernel on a GPU.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub footprint: Option<Footprint>,
}

impl TimedKernel {
    /// The states of a large sweep mostly have the same few kernels, so rows share their lists.
    pub fn shared(kernels: Vec<Self>) -> Arc<[Self]> {
        const REMEMBERED: usize = 64;
        static LATEST: Mutex<VecDeque<Arc<[TimedKernel]>>> = Mutex::new(VecDeque::new());
        let mut latest = LATEST.lock().unwrap();
        if let Some(known) = latest.iter().find(|known| ***known == *kernels) {
            return known.clone();
        }
        latest.truncate(REMEMBERED);
        latest.push_front(kernels.into());
        latest[0].clone()
    }

    pub fn read_shared<'de, D: Deserializer<'de>>(input: D) -> Result<Arc<[Self]>, D::Error> {
        Vec::deserialize(input).map(Self::shared)
    }
}

/// What a launch takes of an SM.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    /// For each thread.
    pub registers: u32,
    /// Stored by each thread. A compiled file does not tell.
    pub spill_bytes: Option<u32>,
    /// For each block, static and dynamic.
    pub shared_bytes: u32,
    /// The warps that fit on an SM, as a share of the most that it can hold.
    pub occupancy: f64,
}

impl Footprint {
    /// The most that any of several kernels takes, and the lowest occupancy.
    pub fn worst(kernels: &[TimedKernel]) -> Option<Self> {
        kernels.iter().filter_map(|kernel| kernel.footprint).reduce(|a, b| Self {
            registers: a.registers.max(b.registers),
            spill_bytes: a.spill_bytes.max(b.spill_bytes),
            shared_bytes: a.shared_bytes.max(b.shared_bytes),
            occupancy: a.occupancy.min(b.occupancy),
        })
    }
}
