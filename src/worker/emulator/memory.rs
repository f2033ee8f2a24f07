//! Device memory that ends at a guard page.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use super::mapping::{Mapping, page_size};
use crate::model::Result;

/// A guard is wide, so that an index that is wrong by many rows lands in it. It costs no memory.
const GUARD_BYTES: usize = 16 << 20;

/// The addresses of each live buffer, by the start of its mapping.
static BUFFERS: RwLock<BTreeMap<usize, Range<usize>>> = RwLock::new(BTreeMap::new());

/// Bytes between two guards. The last byte touches the second guard, so the start is aligned only
/// as far as the size is; kernels are compiled not to mind.
pub struct Guarded {
    mapping: Mapping,
    pub bytes: Range<usize>,
}

impl Guarded {
    pub fn new(bytes: usize) -> io::Result<Self> {
        if bytes > isize::MAX as usize {
            return Err(io::ErrorKind::OutOfMemory.into());
        }
        let open_bytes = bytes.next_multiple_of(page_size());
        let mapping = Mapping::dense(open_bytes + 2 * GUARD_BYTES)?;
        let end = mapping.addresses().end - GUARD_BYTES;
        mapping.open(end - open_bytes..end)?;
        Ok(Self { mapping, bytes: end - bytes..end })
    }

    pub fn with_guards(&self) -> Range<usize> {
        self.mapping.addresses()
    }
}

/// A buffer's memory, which starts as zeros.
pub struct Memory(Guarded);

impl Memory {
    pub fn allocate(bytes: usize) -> Result<Self> {
        let guarded = Guarded::new(bytes)
            .map_err(|cause| error!(Device, "cannot allocate {bytes} bytes: {cause}"))?;
        let mut buffers = BUFFERS.write().unwrap_or_else(PoisonError::into_inner);
        buffers.insert(guarded.with_guards().start, guarded.bytes.clone());
        Ok(Self(guarded))
    }

    pub fn address(&self) -> u64 {
        self.0.bytes.start as u64
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        let mut buffers = BUFFERS.write().unwrap_or_else(PoisonError::into_inner);
        buffers.remove(&self.0.with_guards().start);
    }
}

/// Each live buffer's addresses with its guards, and without, in rising order.
pub fn live_buffers() -> Vec<(Range<usize>, Range<usize>)> {
    let buffers = BUFFERS.read().unwrap_or_else(PoisonError::into_inner);
    buffers.iter().map(|(&start, bytes)| (start..bytes.end + GUARD_BYTES, bytes.clone())).collect()
}

/// The buffer in one of whose guards `address` lies. It neither waits nor allocates.
pub fn buffer_near(address: usize) -> Option<Range<usize>> {
    let buffers = BUFFERS.try_read().ok()?;
    let (_, buffer) = buffers.range(..=address).next_back()?;
    (address < buffer.end + GUARD_BYTES).then(|| buffer.clone())
}
