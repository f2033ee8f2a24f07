//! Which devices this machine has.

use std::ffi::CStr;
use std::path::Path;
use std::sync::OnceLock;

use cudarc::driver::result::device;
use cudarc::driver::sys::{self, CUdevice_attribute as Attribute};
use procfs::Current;

use super::driver::{self, Driver, During};
use super::name::DeviceKind;
use super::properties::Properties;
use crate::model::Result;

#[derive(Default)]
pub struct Inventory {
    /// Those that CUDA_VISIBLE_DEVICES leaves, in its order.
    pub gpus: Vec<Properties>,
    pub driver_version: Option<u32>,
    /// Empty when there are GPUs.
    pub why_no_gpu: String,
}

static INVENTORY: OnceLock<Result<Inventory>> = OnceLock::new();

/// Whether anything has asked which GPUs there are, and so may depend on the answer.
pub fn has_looked_for_gpus() -> bool {
    INVENTORY.get().is_some()
}

/// Starts the driver, the first time. No driver or no GPU is not an error; a broken driver is.
pub fn inventory() -> Result<&'static Inventory> {
    INVENTORY.get_or_init(take_inventory).as_ref().map_err(Clone::clone)
}

fn take_inventory() -> Result<Inventory> {
    let version = match driver::start()? {
        Driver::Ready { version } => version,
        Driver::NoGpu(why_no_gpu) => return Ok(Inventory { why_no_gpu, ..Inventory::default() }),
    };
    let count = device::get_count().during("count the GPUs")?;
    Ok(Inventory {
        gpus: (0..count as usize).map(gpu_properties).collect::<Result<_>>()?,
        driver_version: Some(version),
        why_no_gpu: if count == 0 { driver::why_no_device() } else { String::new() },
    })
}

fn gpu_properties(index: usize) -> Result<Properties> {
    use Attribute::*;
    let action = &format!("read the properties of gpu:{index}");
    let gpu = device::get(index as i32).during(action)?;
    let get = |attribute| {
        // SAFETY: `gpu` came from the driver.
        unsafe { device::get_attribute(gpu, attribute) }.during(action).map(|value| value as u32)
    };
    let memory_clock_rate = u64::from(get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?) * 1000;
    let memory_bus_width = get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?;
    let is_integrated = get(CU_DEVICE_ATTRIBUTE_INTEGRATED)? != 0;
    Ok(Properties {
        name: device::get_name(gpu).during(action)?,
        kind: DeviceKind::Gpu,
        index,
        major: get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
        minor: get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        // SAFETY: `gpu` came from the driver.
        total_memory: unsafe { device::total_mem(gpu) }.during(action)? as u64,
        multi_processor_count: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        warp_size: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
        max_threads_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
        max_threads_per_multi_processor: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
        max_blocks_per_multi_processor: get(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
        max_block_size: [
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ],
        max_grid_size: [
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?,
        ],
        registers_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK)?,
        registers_per_multi_processor: get(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR)?,
        shared_memory_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?,
        shared_memory_per_block_optin: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        shared_memory_per_multi_processor: get(
            CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
        )?,
        l2_cache_size: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?.into(),
        clock_rate: u64::from(get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?) * 1000,
        memory_clock_rate,
        memory_bus_width,
        peak_bandwidth: transfer_rate(memory_clock_rate, is_integrated)
            * u64::from(memory_bus_width)
            / 8,
        ecc_enabled: get(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? != 0,
        is_integrated,
        is_multi_gpu_board: get(CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD)? != 0,
        uuid: uuid_text(device::get_uuid(gpu).during(action)?),
        pci_bus_id: pci_bus_id(gpu, action)?,
    })
}

/// Transfers a second on each line of the memory's bus, or 0 if the driver's figure does not tell.
fn transfer_rate(memory_clock_rate: u64, is_integrated: bool) -> u64 {
    /// No LPDDR has so fast a clock, so a figure like a GB10's 8533 MHz is the data rate.
    const BEYOND_ANY_LPDDR_CLOCK: u64 = 8_000_000_000;
    match (is_integrated, memory_clock_rate) {
        (false, _) => 2 * memory_clock_rate,
        (true, BEYOND_ANY_LPDDR_CLOCK..) => memory_clock_rate,
        // A Jetson gives a clock of its GPU, and often a wrong width too.
        (true, _) => 0,
    }
}

/// Whether this GPU's contexts would be clients of MPS, and so share their fate with others.
pub fn is_shared_through_mps(index: usize) -> Result<bool> {
    const FIRST_DRIVER_THAT_TELLS: u32 = 12_030;
    if inventory()?.driver_version < Some(FIRST_DRIVER_THAT_TELLS) {
        let folder =
            std::env::var_os("CUDA_MPS_PIPE_DIRECTORY").unwrap_or("/tmp/nvidia-mps".into());
        return Ok(Path::new(&folder).join("control").exists());
    }
    let action = &format!("ask whether gpu:{index} is under MPS");
    let gpu = device::get(index as i32).during(action)?;
    // SAFETY: `gpu` came from the driver.
    let enabled = unsafe { device::get_attribute(gpu, Attribute::CU_DEVICE_ATTRIBUTE_MPS_ENABLED) };
    Ok(enabled.during(action)? != 0)
}

fn uuid_text(uuid: sys::CUuuid) -> String {
    let hex = format!("{:032x}", u128::from_be_bytes(uuid.bytes.map(|byte| byte.to_ne_bytes()[0])));
    format!("GPU-{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
}

fn pci_bus_id(gpu: sys::CUdevice, action: &str) -> Result<String> {
    let mut text = [0u8; 32];
    // SAFETY: the driver writes at most the length given.
    unsafe { sys::cuDeviceGetPCIBusId(text.as_mut_ptr().cast(), text.len() as i32, gpu) }
        .result()
        .during(action)?;
    Ok(CStr::from_bytes_until_nul(&text).unwrap_or_default().to_string_lossy().into())
}

/// The launch limits are an H100's, so that what runs here is also a legal launch there.
pub fn cpu_properties(index: usize) -> Properties {
    let processor = procfs::CpuInfo::current().ok();
    let model = processor.as_ref().and_then(|processor| processor.model_name(0)).unwrap_or("CPU");
    Properties {
        name: format!("CPU emulation ({model})"),
        kind: DeviceKind::Cpu,
        index,
        major: 0,
        minor: 0,
        total_memory: procfs::Meminfo::current().map_or(u64::MAX, |memory| memory.mem_total),
        multi_processor_count: std::thread::available_parallelism().map_or(1, |n| n.get() as u32),
        warp_size: 32,
        max_threads_per_block: 1024,
        max_threads_per_multi_processor: 2048,
        max_blocks_per_multi_processor: 32,
        max_block_size: [1024, 1024, 64],
        max_grid_size: [i32::MAX as u32, 65_535, 65_535],
        registers_per_block: 65_536,
        registers_per_multi_processor: 65_536,
        shared_memory_per_block: 48 << 10,
        shared_memory_per_block_optin: 227 << 10,
        shared_memory_per_multi_processor: 228 << 10,
        l2_cache_size: 0,
        clock_rate: 0,
        memory_clock_rate: 0,
        memory_bus_width: 0,
        peak_bandwidth: 0,
        ecc_enabled: false,
        is_integrated: false,
        is_multi_gpu_board: false,
        uuid: String::new(),
        pci_bus_id: String::new(),
    }
}
