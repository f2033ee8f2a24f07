//! Streams: queues of work that run side by side.

use std::fmt::{self, Display};
use std::rc::Rc;

use super::link::handle::Device;
use super::link::protocol::StreamId;
use crate::model::Result;

#[derive(Clone, PartialEq)]
pub struct Stream(Rc<Lease>);

#[derive(PartialEq)]
struct Lease {
    device: Device,
    id: StreamId,
}

impl Stream {
    pub fn new(device: &Device) -> Self {
        let mut ids = device.0.streams.borrow_mut();
        let id = ids.unused.pop().unwrap_or_else(|| {
            ids.last += 1;
            ids.last
        });
        Self(Rc::new(Lease { device: device.clone(), id }))
    }

    /// The device's own stream.
    pub(super) fn first(device: &Device) -> Self {
        Self(Rc::new(Lease { device: device.clone(), id: 0 }))
    }

    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// Its number in the worker, where it is made if need be.
    pub fn id(&self) -> Result<StreamId> {
        self.0.device.create_stream(self.0.id).map(|()| self.0.id)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.id != 0 {
            self.device.0.streams.borrow_mut().unused.push(self.id);
        }
    }
}

impl Display for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({} on {})", self.0.id, self.0.device)
    }
}
