//! The shape of a launch, checked against what the device and the kernel allow.

use crate::compile::CompiledKernel;
use crate::device::discover::name::DeviceKind;
use crate::device::link::handle::Device;
use crate::device::link::protocol::{Launch, LoadedKernel};
use crate::device::registry;
use crate::device::stream::Stream;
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
macro_rules! unsupported {
    ($($message:tt)+) => {
        return Err(error!(Value, $($message)+).unsupported())
    };
}

impl LaunchConfig {
    pub fn check(&self, device: &Device, kernel: &LoadedKernel) -> Result<Launch> {
        let limits = device.properties();
        let threads = self.threads();
        if threads > limits.max_threads_per_block.into() {
            unsupported!(
                "a block of {threads} threads is more than the {} that {device} allows",
                limits.max_threads_per_block
            );
        }
        if threads > kernel.max_threads.into() {
            unsupported!(
                "a block of {threads} threads is more than the {} that this kernel's registers or \
                 __launch_bounds__ allow",
                kernel.max_threads
            );
        }
        let shared_bytes = self.shared_bytes.saturating_add(kernel.static_shared_bytes.into());
        if shared_bytes > limits.shared_memory_per_block_optin.into() {
            unsupported!(
                "{shared_bytes} bytes of shared memory are more than the {} that {device} allows a block",
                limits.shared_memory_per_block_optin
            );
        }
        let grid = dimensions("grid", &self.grid, limits.max_grid_size)?;
        let cluster =
            self.cluster.as_ref().map(|sizes| dimensions("cluster", sizes, [16; 3])).transpose()?;
        if let Some(cluster) = cluster {
            check_multiple(&grid.map(u64::from), &cluster.map(u64::from))?;
            if limits.major < 9 {
                unsupported!(
                    "a cluster launch needs a GPU of sm_90 or later, which {device} is not"
                );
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
            sanitizing: None,
        })
    }

    /// For a launch that may be meant for another machine. The limits are the `cpu` device's,
    /// which are those of the largest GPUs.
    pub fn check_for_any_device(&self, kernel: &CompiledKernel) -> Result<()> {
        let (here, largest) = (registry::current()?, registry::by_index(DeviceKind::Cpu, 0)?);
        let limits = largest.properties();
        let at_most = |size: u64, what: &str, limit: u32, source: &str| match size > limit.into() {
            true => Err(error!(Value, "{size} {what} are more than the {limit} that {source}")
                .unsupported()),
            false => Ok(()),
        };
        let threads = self.threads();
        at_most(threads, "threads in a block", limits.max_threads_per_block, "any device allows")?;
        let bounds = kernel.max_threads.unwrap_or(u32::MAX);
        at_most(threads, "threads in a block", bounds, "the kernel's __launch_bounds__ allow")?;

        let own_bytes = kernel.resources.map_or(0, |used| used.static_shared_bytes);
        let bytes = self.shared_bytes.saturating_add(own_bytes.into());
        let room = [here.properties(), limits].map(|device| device.shared_memory_per_block_optin);
        at_most(bytes, "bytes of shared memory", room[0].max(room[1]), "any device allows")?;

        for (what, sizes, limits) in [
            ("blocks", &self.grid, limits.max_grid_size),
            ("threads", &self.block, limits.max_block_size),
        ] {
            for ((size, limit), axis) in sizes.iter().zip(limits).zip(["x", "y", "z"]) {
                at_most(*size, &format!("{what} in {axis}"), limit, "any device allows")?;
            }
        }
        check_multiple(&self.grid, self.cluster.as_deref().unwrap_or_default())
    }

    fn threads(&self) -> u64 {
        self.block.iter().fold(1, |threads, size| threads.saturating_mul(*size))
    }
}

/// Sizes that `grid` leaves out are 1.
fn check_multiple(grid: &[u64], cluster: &[u64]) -> Result<()> {
    if grid.iter().chain(&[1, 1]).zip(cluster).any(|(blocks, size)| blocks % size != 0) {
        bail!(Value, "the grid {grid:?} is not a multiple of the cluster {cluster:?}");
    }
    Ok(())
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
            unsupported!("{what} is {size} in {name}, and the device allows {}", limits[axis]);
        }
        sizes[axis] = size as u32;
    }
    Ok(sizes)
}
