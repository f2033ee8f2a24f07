//! Moving a device's buffers into a new worker. A running process cannot become Python.

use std::io::{BufReader, Read, Seek, Write};
use std::path::Path;

use super::buffer::Buffer;
use super::scratch::Scratch;
use crate::device::link::handle::Device;
use crate::device::link::interpreter;
use crate::device::link::protocol::{Address, Request};
use crate::model::{Error, Result};

impl Device {
    /// Has `python` be this device's worker, and that of each device which starts later.
    pub fn run_under(&self, python: &Path) -> Result<()> {
        if self.is_running() && self.interpreter()?.as_deref() == Some(python) {
            return Ok(());
        }
        interpreter::library()?;
        if !self.is_running() {
            interpreter::want(python);
            return Ok(());
        }
        let (life, name) = (self.life()?, python.display());
        if self.is_recording() {
            bail!(
                Usage,
                "{self} cannot change to {name} inside exec; make the callable before, in the \
                 benchmark's function, and use one Python in a state"
            );
        } else if life.has_variables.get() || life.is_pinned.get() {
            bail!(
                Usage,
                "{self} holds tensor maps or kernels' variables, which starting {name} would lose; \
                 make the callable before them, at the top of the script"
            );
        }
        self.synchronize()?;
        let failed = |cause| Error::io("move the buffers through a temporary file", cause);
        let starts = Vec::from_iter(life.allocations.borrow().keys().copied());
        let buffers =
            Vec::from_iter(starts.iter().filter_map(|&start| Buffer::around(self, start)));
        let mut file = tempfile::tempfile().map_err(failed)?;
        for piece in buffers.iter().flat_map(Buffer::pieces) {
            file.write_all(&piece.read_bytes()?).map_err(failed)?;
        }

        interpreter::want(python);
        life.to_free.take();
        life.scratch.take();
        self.restart()?;
        let mut restore = || {
            for allocation in life.allocations.take().values().filter_map(|it| it.upgrade()) {
                let address: Address = self.ask(&Request::Allocate(allocation.bytes))?;
                allocation.address.set(address);
                life.allocations.borrow_mut().insert(address, std::rc::Rc::downgrade(&allocation));
            }
            file.rewind().map_err(failed)?;
            let mut saved = BufReader::new(&file);
            buffers.iter().flat_map(Buffer::pieces).try_for_each(|piece| {
                let mut bytes = vec![0; piece.bytes() as usize];
                saved.read_exact(&mut bytes).map_err(failed)?;
                piece.write_bytes(bytes)
            })?;
            Scratch::of(self).map(drop)
        };
        // A buffer that did not arrive must count as lost.
        restore().inspect_err(|_| self.stop())
    }
}
