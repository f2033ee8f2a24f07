//! What the host knows of the memory in one worker.

use std::cell::Cell;
use std::cell::OnceCell;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::rc::Weak;

use super::protocol::Address;

/// One worker's life, as the buffers in it see it.
#[derive(Default)]
pub struct Life {
    pub ended_by: OnceCell<String>,
    pub allocated_bytes: Cell<u64>,
    /// Lua's collector may drop a buffer at any time, even inside a sample, so freeing waits.
    pub to_free: RefCell<Vec<Address>>,
    /// Set by `set_constant`: state that a new worker would not have.
    pub has_variables: Cell<bool>,
    pub allocations: RefCell<BTreeMap<Address, Weak<Allocation>>>,
    /// Where the harness's own memory starts.
    pub scratch: Cell<Option<Address>>,
    /// Something holds a buffer's address or a kernel's variables, so nothing can move to a new worker.
    pub is_pinned: Cell<bool>,
    /// Whether `Device::take_misfit` has anything to look at.
    pub may_have_misfit: Cell<bool>,
}

pub struct Allocation {
    pub life: Rc<Life>,
    pub address: Cell<Address>,
    pub bytes: u64,
    /// Finishes the sentence "this buffer …".
    pub released: OnceCell<&'static str>,
}

impl Allocation {
    pub fn release(&self, how: &'static str) {
        if self.released.set(how).is_ok() {
            self.life.allocated_bytes.update(|bytes| bytes - self.bytes);
            self.life.allocations.borrow_mut().remove(&self.address.get());
            self.life.to_free.borrow_mut().push(self.address.get());
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        self.release("was dropped");
    }
}
