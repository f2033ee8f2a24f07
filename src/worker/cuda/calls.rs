//! The driver's calls that the back end and its instruments share.

use cudarc::driver::result::{self, ctx};

use crate::device::driver::During;
use crate::device::protocol::Address;
use crate::model::Result;
use crate::os::c_streams;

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
