//! What `moonwarp/runtime.h` needs of the worker, for a launcher's kernels and memory.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::io::Write;
use std::sync::{LazyLock, Mutex};

use super::core::{Entry, GridRun};
use super::cores::run_grid;
use super::memory::Memory;
use super::pool::Pool;
use crate::device::protocol::{Address, Launch};
use crate::worker::calls::{MESSAGE_BYTES, Runtime};

pub static RUNTIME: Runtime = Runtime { launch, allocate, release };

/// A launcher may use these from any thread, and at any time.
static POOL: LazyLock<Mutex<Pool>> = LazyLock::new(Mutex::default);
static MEMORY: Mutex<BTreeMap<Address, Memory>> = Mutex::new(BTreeMap::new());

unsafe extern "C" fn launch(
    entry: *const c_void,
    argument: usize,
    &[x, y, z, width, height, depth, shared_bytes]: &[u32; 7],
    message: &mut [u8; MESSAGE_BYTES],
) -> bool {
    let one_thread = Launch::one_thread(0, vec![argument.to_ne_bytes().into()]);
    let launch =
        Launch { grid: [x, y, z], block: [width, height, depth], shared_bytes, ..one_thread };
    // SAFETY: the header passes an entry of a kernel that takes one pointer.
    let entry = unsafe { std::mem::transmute::<*const c_void, Entry>(entry) };
    let outcome = run_grid(&POOL.lock().unwrap(), &GridRun::new(entry, &launch, &launch.arguments));
    outcome.inspect_err(|error| _ = write!(&mut message[..MESSAGE_BYTES - 1], "{error}")).is_ok()
}

extern "C" fn allocate(bytes: usize) -> Address {
    let Ok(memory) = Memory::allocate(bytes) else { return 0 };
    let address = memory.address();
    MEMORY.lock().unwrap().insert(address, memory);
    address
}

extern "C" fn release(address: Address) -> bool {
    MEMORY.lock().unwrap().remove(&address).is_some()
}
