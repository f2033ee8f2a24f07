//! A GPU's memory, and the wait that makes it safe to touch.

use cudarc::driver::result::{self, ctx};

use crate::device::driver::During;
use crate::device::protocol::Address;
use crate::model::Result;
use crate::os::c_streams;
use cudarc::driver::sys::CUstream;

pub fn allocate(bytes: u64) -> Result<Address> {
    // SAFETY: the memory is only ever used as plain bytes. The driver refuses a size of 0.
    unsafe { result::malloc_sync(bytes.max(1) as usize) }.during("get the memory")
}

pub fn synchronize() -> Result<()> {
    let waited = ctx::synchronize();
    // The driver hands a kernel's `printf` to C's stdout, whose buffer a killed worker would lose.
    c_streams::flush();
    waited.during("wait for the device")
}

pub fn write_to_gpu(address: Address, bytes: &[u8], stream: CUstream) -> Result<()> {
    synchronize()?;
    // SAFETY: the range is inside a live buffer, and `bytes` outlives the wait below.
    unsafe { result::memcpy_htod_async(address, bytes, stream) }.during("write to a buffer")?;
    synchronize()
}

pub fn read_from_gpu(address: Address, bytes: &mut [u8], stream: CUstream) -> Result<()> {
    synchronize()?;
    // SAFETY: the range is inside a live buffer, and `bytes` outlives the wait below.
    unsafe { result::memcpy_dtoh_async(bytes, address, stream) }.during("read a buffer")?;
    synchronize()
}
