//! Typed arrays in a device's memory.

use std::cell::OnceCell;
use std::fmt::{self, Display};
use std::rc::Rc;

use indicatif::HumanBytes;
use serde_bytes::ByteBuf;

use super::scratch::Scratch;
use crate::device::link::handle::Device;
use crate::device::link::life::Allocation;
use crate::device::link::protocol::{Address, Region, Request, Transfer};
use crate::device::scope;
use crate::model::Result;
use crate::model::element::{ElementType, Number};

/// Data crosses the socket in pieces of at most this size, so the host never holds a whole buffer.
pub const PIECE_BYTES: u64 = 4 << 20;

/// As in NumPy.
const MAX_DIMENSIONS: usize = 64;

#[derive(Clone)]
pub struct Buffer {
    device: Device,
    allocation: Rc<Allocation>,
    element: ElementType,
    offset: u64,
    count: u64,
    /// Row-major. With none, the buffer has one dimension.
    shape: Option<Rc<[u64]>>,
}

impl Buffer {
    /// Its contents are undefined until it is filled.
    pub fn allocate(device: &Device, element: ElementType, count: u64) -> Result<Self> {
        device.before_waiting("making a buffer")?;
        let life = device.life()?;
        let (held, total) = (life.allocated_bytes.get(), device.properties().total_memory);
        let bytes = count.saturating_mul(element.size() as u64);
        let what =
            || format!("cannot allocate {} for {count} {element} on {device}", HumanBytes(bytes));
        if bytes > total - held {
            let (total, held) = (HumanBytes(total), HumanBytes(held));
            bail!(
                Device,
                "{}: out of memory: it has {total}, of which buffers hold {held}",
                what()
            );
        }
        Scratch::of(device)?;
        let address: Address =
            device.ask(&Request::Allocate(bytes)).map_err(|error| match device.is_running() {
                true => error.context(what()),
                false => error,
            })?;
        life.allocated_bytes.set(held + bytes);
        let allocation =
            Rc::new(Allocation { life, address: address.into(), bytes, released: OnceCell::new() });
        allocation.life.allocations.borrow_mut().insert(address, Rc::downgrade(&allocation));
        scope::adopt(&allocation);
        Ok(Self { device: device.clone(), allocation, element, offset: 0, count, shape: None })
    }

    pub fn from_list(device: &Device, element: ElementType, values: &[Number]) -> Result<Self> {
        let buffer = Self::allocate(device, element, values.len() as u64)?;
        buffer.write(values, 0)?;
        Ok(buffer)
    }

    /// The bytes of the whole allocation that `address` lies in, if any.
    pub fn around(device: &Device, address: Address) -> Option<Self> {
        let life = device.life().ok()?;
        let allocation = life.allocations.borrow().range(..=address).next_back()?.1.upgrade()?;
        let (device, count) = (device.clone(), allocation.bytes);
        let whole =
            Self { device, allocation, element: ElementType::U8, offset: 0, count, shape: None };
        whole.holds(address).then_some(whole)
    }

    pub fn region(&self) -> Result<Region> {
        Ok(Region { address: self.address()?, element: self.element, count: self.count })
    }

    /// The buffer that `region` was taken from, if it still lives.
    pub fn of_region(device: &Device, region: &Region) -> Option<Self> {
        let whole = Self::around(device, region.address)?;
        let offset = (region.address - whole.address().ok()?) / region.element.size() as u64;
        Some(Self { element: region.element, offset, count: region.count, ..whole })
    }

    pub fn holds(&self, address: Address) -> bool {
        self.address().is_ok_and(|start| (start..start + self.bytes()).contains(&address))
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn element(&self) -> ElementType {
        self.element
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn shape(&self) -> Vec<u64> {
        self.shape.as_deref().map_or_else(|| vec![self.count], Vec::from)
    }

    /// The number of elements in a buffer of this shape.
    pub fn count_of(shape: &[u64]) -> Result<u64> {
        if shape.len() > MAX_DIMENSIONS {
            bail!(
                Value,
                "a shape has at most {MAX_DIMENSIONS} lengths, and this has {}",
                shape.len()
            );
        }
        let count = shape.iter().try_fold(1u64, |count, length| count.checked_mul(*length));
        count.ok_or_else(|| error!(Value, "the shape {shape:?} has over 2^64 elements"))
    }

    /// A view of the same memory.
    pub fn reshape(&self, shape: &[u64]) -> Result<Self> {
        let count = Self::count_of(shape)?;
        if count != self.count {
            bail!(Value, "the shape {shape:?} has {count} elements, and the buffer {}", self.count);
        }
        Ok(Self { shape: Some(shape.into()), ..self.clone() })
    }

    pub fn bytes(&self) -> u64 {
        self.count * self.element.size() as u64
    }

    pub fn address(&self) -> Result<Address> {
        if let Some(how) = self.allocation.released.get() {
            bail!(Usage, "this buffer {how}");
        }
        if let Some(cause) = self.allocation.life.ended_by.get() {
            bail!(Device, "this buffer was lost with its worker ({cause}); make it again");
        }
        Ok(self.allocation.address.get() + self.offset * self.element.size() as u64)
    }

    pub fn address_on(&self, device: &Device) -> Result<Address> {
        if self.device() != device {
            bail!(
                Usage,
                "this buffer is on {}, not on {device}; make it where {device} is current, \
                 such as in the benchmark's function or in bench.setup",
                self.device()
            );
        }
        self.address()
    }

    pub fn check_usable_on(&self, device: &Device) -> Result<()> {
        self.address_on(device).map(drop)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.allocation, &other.allocation)
            && self.offset < other.offset + other.count
            && other.offset < self.offset + self.count
    }

    /// A view of the same memory. With no `count` it reaches to the end.
    pub fn slice(&self, offset: u64, count: Option<u64>) -> Result<Self> {
        self.address()?;
        let count = Self::check_slice(self.count, offset, count)?;
        Ok(Self { offset: self.offset + offset, count, shape: None, ..self.clone() })
    }

    /// The count of a slice of `whole` elements.
    pub fn check_slice(whole: u64, offset: u64, count: Option<u64>) -> Result<u64> {
        let count = count.unwrap_or(whole.saturating_sub(offset));
        if offset.checked_add(count).is_none_or(|end| end > whole) {
            bail!(
                Index,
                "{count} elements from offset {offset} reach past the end of a buffer of {whole} \
                 (offsets start at 0)"
            );
        }
        Ok(count)
    }

    pub fn free(&self) -> Result<()> {
        if self.bytes() != self.allocation.bytes {
            bail!(Usage, "a slice cannot be freed; free the buffer that it was taken from");
        }
        self.device().before_waiting("freeing a buffer")?;
        self.allocation.release("has been freed");
        match self.allocation.life.ended_by.get() {
            None => self.device().tell(&Request::Join),
            Some(_) => Ok(()),
        }
    }

    /// Slices that cover the buffer, each small enough for one message.
    pub fn pieces(&self) -> impl Iterator<Item = Self> {
        let step = PIECE_BYTES / self.element.size() as u64;
        (0..self.count).step_by(step as usize).map(move |start| Self {
            offset: self.offset + start,
            count: step.min(self.count - start),
            shape: None,
            ..self.clone()
        })
    }

    pub fn read_bytes(&self) -> Result<Vec<u8>> {
        let address = self.address()?;
        self.device().before_waiting("reading a buffer")?;
        self.device().ask(&Request::Read(address, self.bytes())).map(ByteBuf::into_vec)
    }

    pub fn write_bytes(&self, bytes: Vec<u8>) -> Result<()> {
        assert_eq!(bytes.len() as u64, self.bytes());
        let address = self.address()?;
        self.device().before_waiting("writing a list to a buffer")?;
        self.device().tell(&Request::Write(address, bytes.into()))
    }

    pub fn read(&self, mut each: impl FnMut(Number) -> Result<()>) -> Result<()> {
        self.address()?;
        self.pieces().try_for_each(|piece| {
            let bytes = piece.read_bytes()?;
            bytes.chunks(self.element.size()).try_for_each(|bytes| each(self.element.decode(bytes)))
        })
    }

    pub fn write(&self, values: &[Number], offset: u64) -> Result<()> {
        let target = self.slice(offset, Some(values.len() as u64))?;
        target.write_bytes(encode_all(self.element, values)?)
    }

    /// The copy of `source`, which is as large, into this buffer.
    pub fn transfer_from(&self, source: &Self) -> Result<Transfer> {
        Ok(Transfer {
            to: self.address()?,
            from: source.address_on(self.device())?,
            bytes: self.bytes(),
        })
    }
}

pub fn encode_all(element: ElementType, values: &[Number]) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(values.len() * element.size());
    for (position, value) in (1..).zip(values) {
        element
            .encode(*value, &mut bytes)
            .map_err(|error| error.context(format!("item {position}")))?;
    }
    Ok(bytes)
}

impl Display for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gone = match (self.allocation.released.get(), self.allocation.life.ended_by.get()) {
            (Some(_), _) => ", freed",
            (_, Some(_)) => ", lost",
            _ => "",
        };
        write!(f, "Buffer({}{:?} on {}{gone})", self.element, self.shape(), self.device())
    }
}
