//! Loading and launching kernels.

use std::cell::Cell;
use std::ffi::{CString, c_void};
use std::path::Path;
use std::ptr::null_mut;

use cudarc::driver::result::{self, function, module};
use cudarc::driver::sys::{self, CUfunction_attribute as Attribute, CUlaunchAttributeID, CUstream};

use crate::device::driver::{self, During};
use crate::device::protocol::{Address, KernelId, Launch, LoadedKernel};
use crate::model::{Error, Result};

/// Larger clusters run only where a kernel opts in.
const PORTABLE_CLUSTER_BLOCKS: u32 = 8;

#[derive(Clone, Copy)]
pub struct Module(sys::CUmodule);

fn c_name(symbol: &str) -> Result<CString> {
    CString::new(symbol).map_err(|_| error!(Value, "a symbol's name cannot hold a NUL"))
}

impl Module {
    pub fn load(path: &Path) -> Result<Self> {
        let mut image = std::fs::read(path)
            .map_err(|cause| Error::io(format!("read {}", path.display()), cause))?;
        image.push(0);
        // SAFETY: the image is a whole cubin, or PTX with the NUL that ends it.
        let loaded = unsafe { module::load_data(image.as_ptr().cast()) };
        if loaded.is_err_and(|error| error.0 == sys::CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
            bail!(
                Device,
                "its PTX is newer than the driver reads (CUDA_ERROR_UNSUPPORTED_PTX_VERSION); \
                 compile it with the CUDA that `moonwarp doctor` shows for the driver, or to a cubin"
            );
        }
        loaded.during("load it").map(Self)
    }

    pub fn function(self, symbol: &str) -> Result<Function> {
        type Load = unsafe extern "C" fn(sys::CUfunction) -> sys::CUresult;
        // SAFETY: the module is ours.
        let handle = unsafe { module::get_function(self.0, c_name(symbol)?) }.during("find it")?;
        // The driver would otherwise load the function at its first launch, which may be timed.
        // SAFETY: the driver is present, and this is the type in `cuda.h` (12.4 and later).
        if let Some(load) = unsafe { driver::optional_call::<Load>(c"cuFuncLoad") } {
            // SAFETY: the function is ours.
            unsafe { load(handle) }.result().during("load it")?;
        }
        Ok(Function {
            module: self,
            handle,
            allowed_shared_bytes: 0,
            allows_large_clusters: false,
            was_launched: Cell::new(false),
        })
    }

    /// # Safety
    /// Nothing may use it or its functions afterwards.
    pub unsafe fn unload(self) -> Result<()> {
        // SAFETY: the module is ours.
        unsafe { module::unload(self.0) }.during("unload a kernel")
    }

    pub fn variable(self, symbol: &str) -> Result<(Address, u64)> {
        // SAFETY: the module is ours.
        let found = unsafe { module::get_global(self.0, c_name(symbol)?) };
        found.during("find the variable").map(|(address, bytes)| (address, bytes as u64))
    }
}

pub struct Function {
    pub module: Module,
    handle: sys::CUfunction,
    allowed_shared_bytes: u32,
    allows_large_clusters: bool,
    pub was_launched: Cell<bool>,
}

impl Function {
    fn get(&self, attribute: Attribute) -> Result<u32> {
        // SAFETY: the function is ours.
        let value = unsafe { function::get_function_attribute(self.handle, attribute) };
        value.during("read a kernel's attributes").map(|value| value as u32)
    }

    fn set(&self, attribute: Attribute, value: u32) -> Result<()> {
        // SAFETY: the function is ours.
        unsafe { function::set_function_attribute(self.handle, attribute, value as i32) }
            .during("raise a kernel's limits")
    }

    pub fn describe(&self, id: KernelId) -> Result<LoadedKernel> {
        Ok(LoadedKernel {
            id,
            max_threads: self.get(Attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            static_shared_bytes: self.get(Attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?,
            registers: Some(self.get(Attribute::CU_FUNC_ATTRIBUTE_NUM_REGS)?),
        })
    }

    /// It must have been allowed that much dynamic shared memory.
    pub fn resident_blocks(&self, threads: u32, shared_bytes: u32) -> Result<u32> {
        let (mut blocks, shared_bytes) = (0, shared_bytes as usize);
        // SAFETY: the function is ours, and the driver writes one `int`.
        unsafe {
            sys::cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                self.handle,
                threads as i32,
                shared_bytes,
            )
        }
        .result()
        .during("work out a kernel's occupancy")?;
        Ok(blocks as u32)
    }

    /// Opts in to more than 48 KB of shared memory, and to large clusters.
    pub fn allow(&mut self, launch: &Launch) -> Result<()> {
        if launch.shared_bytes > self.allowed_shared_bytes {
            let attribute = Attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            if launch.shared_bytes > self.get(attribute)? {
                self.set(attribute, launch.shared_bytes)?;
            }
            self.allowed_shared_bytes = launch.shared_bytes;
        }
        let cluster_blocks: u32 = launch.cluster.iter().flatten().product();
        if cluster_blocks > PORTABLE_CLUSTER_BLOCKS && !self.allows_large_clusters {
            self.set(Attribute::CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED, 1)?;
            self.allows_large_clusters = true;
        }
        Ok(())
    }

    pub fn launch(&self, launch: &Launch, stream: CUstream) -> Result<()> {
        let mut arguments: Vec<*mut c_void> =
            launch.arguments.iter().map(|bytes| bytes.as_ptr().cast_mut().cast()).collect();
        let Launch { grid, block, shared_bytes, .. } = *launch;
        let mut attributes = attributes(launch);
        let config = sys::CUlaunchConfig {
            gridDimX: grid[0],
            gridDimY: grid[1],
            gridDimZ: grid[2],
            blockDimX: block[0],
            blockDimY: block[1],
            blockDimZ: block[2],
            sharedMemBytes: shared_bytes,
            hStream: stream,
            attrs: attributes.as_mut_ptr(),
            numAttrs: attributes.len() as u32,
        };
        // SAFETY: the host has checked the arguments' count and sizes against the signature, and
        // the driver copies them before it returns. What the kernel does is confined to this worker.
        unsafe {
            if attributes.is_empty() {
                result::launch_kernel(
                    self.handle,
                    grid.into(),
                    block.into(),
                    shared_bytes,
                    stream,
                    &mut arguments,
                )
            } else {
                sys::cuLaunchKernelEx(&config, self.handle, arguments.as_mut_ptr(), null_mut())
                    .result()
            }
        }
        .during("launch the kernel")?;
        self.was_launched.set(true);
        Ok(())
    }
}

fn attributes(launch: &Launch) -> Vec<sys::CUlaunchAttribute> {
    let blank = |id| sys::CUlaunchAttribute {
        id,
        pad: [0; 4],
        value: sys::CUlaunchAttributeValue { pad: [0; 64] },
    };
    let mut attributes = Vec::new();
    if let Some([x, y, z]) = launch.cluster {
        let mut attribute = blank(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION);
        attribute.value.clusterDim = sys::CUlaunchAttributeValue_union__bindgen_ty_1 { x, y, z };
        attributes.push(attribute);
    }
    if launch.cooperative {
        let mut attribute = blank(CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
        attribute.value.cooperative = 1;
        attributes.push(attribute);
    }
    attributes
}
