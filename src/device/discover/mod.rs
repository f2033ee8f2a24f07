//! Which devices there are, what they are called, and what the driver and NVML say of them.

pub mod contexts;
pub mod driver;
pub mod inventory;
pub mod locality;
pub mod lock;
pub mod name;
pub mod properties;
pub mod telemetry;
