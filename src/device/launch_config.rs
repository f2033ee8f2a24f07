//! The shape of a launch, checked against what the device and the kernel allow.

use super::handle::Device;
use super::protocol::{Launch, LoadedKernel};
use super::stream::Stream;
use crate::model::Result;

/// Sizes are as the user gave them: `launch` checks them against the device.
#[derive(Clone, Default)]
pub struct LaunchConfig {
    pub grid: Vec<u64>,
    pub block: Vec<u64>,
    pub shared_bytes: u64,
    pub stream: Option<Stream>,
    pub cluster: Option<Vec<u64>>,
    pub cooperative: bool,
}

/// A configuration that is well formed, but too much for this device or kernel.
macro_rules! unfit {
    ($($message:tt)+) => {
        return Err(error!(Value, $($message)+).unfit())
    };
}

impl LaunchConfig {
    pub(super) fn check(&self, device: &Device, kernel: &LoadedKernel) -> Result<Launch> {
        let limits = device.properties();
        let threads = self.block.iter().fold(1u64, |threads, size| threads.saturating_mul(*size));
        if threads > limits.max_threads_per_block.into() {
            unfit!(
                "a block of {threads} threads is more than the {} that {device} allows",
                limits.max_threads_per_block
            );
        }
        if threads > kernel.max_threads.into() {
            unfit!(
                "a block of {threads} threads is more than the {} that this kernel's registers or \
                 __launch_bounds__ allow",
                kernel.max_threads
            );
        }
        let shared_bytes = self.shared_bytes.saturating_add(kernel.static_shared_bytes.into());
        if shared_bytes > limits.shared_memory_per_block_optin.into() {
            unfit!(
                "{shared_bytes} bytes of shared memory are more than the {} that {device} allows a block",
                limits.shared_memory_per_block_optin
            );
        }
        let grid = dimensions("grid", &self.grid, limits.max_grid_size)?;
        let cluster =
            self.cluster.as_ref().map(|sizes| dimensions("cluster", sizes, [16; 3])).transpose()?;
        if let Some(cluster) = cluster {
            if grid.iter().zip(cluster).any(|(blocks, size)| blocks % size != 0) {
                bail!(Value, "the grid {grid:?} is not a multiple of the cluster {cluster:?}");
            }
            if limits.major < 9 {
                unfit!("a cluster launch needs a GPU of sm_90 or later, which {device} is not");
            }
        }
        Ok(Launch {
            kernel: kernel.id,
            grid,
            block: dimensions("block", &self.block, limits.max_block_size)?,
            shared_bytes: self.shared_bytes as u32,
            cluster,
            cooperative: self.cooperative,
            arguments: Vec::new(),
        })
    }
}

fn dimensions(what: &str, given: &[u64], limits: [u32; 3]) -> Result<[u32; 3]> {
    if !(1..=3).contains(&given.len()) {
        bail!(
            Value,
            "{what} is a number or a list of up to three, and this list has {}",
            given.len()
        );
    }
    let mut sizes = [1; 3];
    for (axis, &size) in given.iter().enumerate() {
        let name = ["x", "y", "z"][axis];
        if size == 0 {
            bail!(Value, "{what} is 0 in {name}, and must be at least 1; round up with gpu.cdiv");
        }
        if size > limits[axis].into() {
            unfit!("{what} is {size} in {name}, and the device allows {}", limits[axis]);
        }
        sizes[axis] = size as u32;
    }
    Ok(sizes)
}
