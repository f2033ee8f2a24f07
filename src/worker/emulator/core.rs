//! What one core needs to run blocks: fiber stacks, dynamic shared memory and a frame.

use std::cell::{Cell, OnceCell, UnsafeCell};
use std::ffi::CStr;
use std::fmt::{self, Display};
use std::io;
use std::ops::Range;

use super::mapping::{Mapping, page_size};
use super::memory::Guarded;
use crate::device::protocol::Launch;
use crate::model::Result;

pub const MAX_THREADS: usize = 1024;
pub const MAX_SHARED_BYTES: usize = 227 << 10;
/// A GPU's limit on a thread's local memory, and room for `printf`.
const STACK_BYTES: usize = (512 + 64) << 10;
/// GCC's probes of a large frame may be this far apart.
const STACK_GUARD_BYTES: usize = 64 << 10;
/// A guard costs two of a process's 65,530 mappings, and all threads run the same code.
const GUARDED_STACKS: usize = 32;
const SCRATCH_BYTES: usize = 128 << 10;
const SIGNAL_STACK_BYTES: usize = 256 << 10;

/// Runs `count` blocks, from the one of rank `first`.
pub type Entry = unsafe extern "C" fn(frame: *mut Frame, first: u64, count: u64);

/// Mirrors `Frame` in moonwarp/block.h.
#[repr(C)]
pub struct Frame {
    grid: [u32; 3],
    block: [u32; 3],
    arguments: *const usize,
    dynamic_shared: usize,
    pinned_shared: usize,
    first_stack_top: usize,
    stack_stride: usize,
    scratch: usize,
    block_index: [u32; 3],
    thread_rank: *const u32,
    failure: [u8; 1024],
}

pub struct GridRun {
    entry: Entry,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    /// The address of each parameter's bytes.
    arguments: Vec<usize>,
}

impl GridRun {
    /// The result points into `arguments`, which must outlive its runs.
    pub fn new(entry: Entry, launch: &Launch, arguments: &[Vec<u8>]) -> Self {
        let Launch { grid, block, shared_bytes, .. } = *launch;
        let arguments = arguments.iter().map(|bytes| bytes.as_ptr() as usize).collect();
        Self { entry, grid, block, shared_bytes: shared_bytes as usize, arguments }
    }
}

/// A thread of a launch, shown as "block (3, 0, 0), thread (0, 0, 0)".
pub struct ThreadIndex {
    block: [u32; 3],
    thread: [u32; 3],
}

impl Display for ThreadIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([a, b, c], [x, y, z]) = (self.block, self.thread);
        write!(f, "block ({a}, {b}, {c}), thread ({x}, {y}, {z})")
    }
}

pub struct Core {
    frame: UnsafeCell<Frame>,
    pub stacks: Mapping,
    pub shared: Guarded,
    pub shared_bytes: Cell<usize>,
    _scratch: Guarded,
    _signal_stack: SignalStack,
}

thread_local! {
    static CORE: OnceCell<Core> = const { OnceCell::new() };
    /// Has no destructor, so a signal handler may read it.
    static RUNNING: Cell<*const Core> = const { Cell::new(std::ptr::null()) };
}

impl Core {
    /// Runs these blocks on the calling thread.
    pub fn run(launch: &GridRun, blocks: Range<u64>) -> Result<()> {
        CORE.with(|slot| {
            let core = match slot.get() {
                Some(core) => core,
                None => {
                    let core = Self::new().map_err(|cause| {
                        error!(Device, "cannot allocate the threads' stacks: {cause}")
                    })?;
                    slot.get_or_init(|| core)
                }
            };
            core.run_blocks(launch, blocks)
        })
    }

    /// Calls `inspect` with this thread's core, if it is inside a kernel.
    pub fn with_running<T>(inspect: impl FnOnce(Option<&Self>) -> T) -> T {
        // SAFETY: the pointer is set only while `run_blocks` borrows the core on this thread.
        inspect(unsafe { RUNNING.get().as_ref() })
    }

    pub fn place(&self) -> ThreadIndex {
        // SAFETY: only this thread writes the frame, and its kernel has returned or is interrupted.
        let frame = unsafe { &*self.frame.get() };
        // SAFETY: it points to a constant, or to a thread-local of a library that is never unloaded.
        let ([width, height, _], rank) =
            (frame.block, unsafe { frame.thread_rank.read_volatile() });
        ThreadIndex {
            block: frame.block_index,
            thread: [rank % width, rank / width % height, rank / width / height],
        }
    }

    fn new() -> io::Result<Self> {
        let (stacks, first_stack_top, stack_stride) = map_stacks()?;
        let shared = Guarded::new(MAX_SHARED_BYTES)?;
        let scratch = Guarded::new(SCRATCH_BYTES)?;
        let frame = Frame {
            grid: [1; 3],
            block: [1; 3],
            arguments: std::ptr::null(),
            dynamic_shared: 0,
            pinned_shared: shared.bytes.start,
            first_stack_top,
            stack_stride,
            scratch: scratch.bytes.start,
            block_index: [0; 3],
            thread_rank: &0,
            failure: [0; 1024],
        };
        Ok(Self {
            frame: UnsafeCell::new(frame),
            stacks,
            shared,
            shared_bytes: Cell::new(0),
            _scratch: scratch,
            _signal_stack: SignalStack::install()?,
        })
    }

    fn run_blocks(&self, launch: &GridRun, blocks: Range<u64>) -> Result<()> {
        let frame = self.frame.get();
        self.shared_bytes.set(launch.shared_bytes);
        RUNNING.set(self);
        // SAFETY: only this thread uses the frame. `cores::launch` has checked the launch against
        // the stacks, the shared memory and the kernel's parameters.
        let failure = unsafe {
            (*frame).grid = launch.grid;
            (*frame).block = launch.block;
            (*frame).arguments = launch.arguments.as_ptr();
            (*frame).dynamic_shared =
                self.shared.bytes.end - launch.shared_bytes.next_multiple_of(16);
            (*frame).failure[0] = 0;
            (launch.entry)(frame, blocks.start, blocks.end - blocks.start);
            CStr::from_bytes_until_nul(&(*frame).failure).unwrap_or_default()
        };
        RUNNING.set(std::ptr::null());
        if !failure.is_empty() {
            bail!(Device, "{}, in {}", failure.to_string_lossy(), self.place());
        }
        Ok(())
    }
}

/// Returns the stacks, the top of the first and the distance between tops.
fn map_stacks() -> io::Result<(Mapping, usize, usize)> {
    let page = page_size();
    // The odd page and the odd cache lines spread the tops over the sets of the TLB and the caches.
    let stride = STACK_GUARD_BYTES + STACK_BYTES + 3 * page + 5 * 64;
    let stacks = Mapping::sparse((MAX_THREADS * stride).next_multiple_of(page))?;
    let Range { start, end } = stacks.addresses();
    let bottom = |index: usize| (start + index * stride).next_multiple_of(page);
    for index in 0..GUARDED_STACKS {
        stacks.open(bottom(index) + STACK_GUARD_BYTES..bottom(index + 1))?;
    }
    stacks.open(bottom(GUARDED_STACKS)..end)?;
    Ok((stacks, start + stride, stride))
}

/// Lets a fault be reported when the stack itself is the trouble.
struct SignalStack {
    _memory: Guarded,
}

impl SignalStack {
    fn install() -> io::Result<Self> {
        let memory = Guarded::new(SIGNAL_STACK_BYTES)?;
        Self::set(memory.bytes.start, 0)?;
        Ok(Self { _memory: memory })
    }

    fn set(start: usize, flags: i32) -> io::Result<()> {
        let stack =
            libc::stack_t { ss_sp: start as *mut _, ss_flags: flags, ss_size: SIGNAL_STACK_BYTES };
        // SAFETY: the memory stays mapped until `drop` has disabled it.
        match unsafe { libc::sigaltstack(&stack, std::ptr::null_mut()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

impl Drop for SignalStack {
    fn drop(&mut self) {
        let _ = Self::set(0, libc::SS_DISABLE);
    }
}
