//! Devices as the host sees them. The work itself happens in each device's worker process.

mod builds;
mod discover;
mod harness;
mod launch;
mod link;
mod load;
mod memory;
mod program;
mod registry;
mod scope;
mod stream;

pub use discover::inventory::{has_looked_for_gpus, inventory, is_shared_through_mps};
pub use discover::locality::locality;
pub use discover::lock::GpuLock;
pub use discover::name::{DeviceId, DeviceKind};
pub use discover::properties::Properties;
pub use discover::telemetry::{Telemetry, nvml};
pub use discover::{contexts, driver, name};
pub use launch::argument::Argument;
pub use launch::kernel::Kernel;
pub use launch::launch_config::LaunchConfig;
pub use launch::structure::{StructField, pack_struct};
pub use launch::variable::Variable;
pub use link::handle::Device;
pub use link::protocol;
pub use link::protocol::TensorMapSpec;
pub use link::socket::{WORKER_ROLE, discard_kernel_output, serve_workers_in_process};
pub use link::watch::set_launch_timeout;
pub use memory::buffer::Buffer;
pub use memory::check::{Comparison, Difference, Fingerprint, Reference, Truth};
pub use memory::fill::Fill;
pub use memory::poison::Poison;
pub use memory::tolerance::Tolerance;
pub use registry::*;
pub use scope::{BufferScope, Inputs, KernelUse, as_another_script};
pub use stream::Stream;
