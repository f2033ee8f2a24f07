//! TMA descriptors. The driver answers every mistake with "invalid value", so the limits that
//! `cuda.h` gives for `cuTensorMapEncodeTiled` are checked here, by name.

use serde_bytes::ByteBuf;

use super::argument::{Argument, Structure};
use crate::device::TensorMapSpec;
use crate::device::link::protocol::Request;
use crate::device::memory::buffer::Buffer;
use crate::model::Result;

fn require(holds: bool, rule: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(error!(Value, "tensor map: {rule}")) }
}

impl TensorMapSpec {
    pub fn encode(mut self, buffer: &Buffer) -> Result<Argument> {
        let size = buffer.element().size() as u64;
        if self.strides.is_empty() {
            let inner = &self.dims[..self.dims.len().saturating_sub(1)];
            let dense =
                |count| inner[..count].iter().fold(size, |bytes, dim| bytes.saturating_mul(*dim));
            self.strides = (1..=inner.len().min(5)).map(dense).collect();
        }
        if self.element_strides.is_empty() {
            self.element_strides = vec![1; self.dims.len()];
        }
        self.check_shape(size)?;
        self.check_buffer(buffer)?;
        let device = buffer.device();
        if device.properties().major < 9 {
            let error =
                error!(Device, "a tensor map needs a GPU of sm_90 or later, which {device} is not");
            return Err(error.unsupported());
        }
        let request = Request::EncodeTensorMap(buffer.address()?, buffer.element(), Box::new(self));
        let bytes: ByteBuf = device.ask(&request)?;
        device.life()?.is_pinned.set(true);
        Ok(Argument::Struct(Structure::of_tensor_map(bytes.into_vec(), buffer.clone())))
    }

    fn alignment(&self) -> u64 {
        self.interleave_bytes.max(16)
    }

    fn check_shape(&self, element_size: u64) -> Result<()> {
        let rank = self.dims.len();
        let all_up_to =
            |values: &[u64], most| values.iter().all(|value| (1..=most).contains(value));
        require((1..=5).contains(&rank), "dims has 1 to 5 entries")?;
        require(all_up_to(&self.dims, 1 << 32), "each of dims is from 1 to 2^32")?;
        require(self.strides.len() == rank - 1, "strides has one entry fewer than dims")?;
        require(self.box_dims.len() == rank, "box has as many entries as dims")?;
        require(all_up_to(&self.box_dims, 256), "each of box is from 1 to 256")?;
        require(self.element_strides.len() == rank, "element_strides has as many entries as dims")?;
        require(all_up_to(&self.element_strides, 8), "each of element_strides is from 1 to 8")?;
        require([0, 16, 32].contains(&self.interleave_bytes), "interleave is 0, 16 or 32")?;
        require([0, 32, 64, 128].contains(&self.swizzle_bytes), "swizzle is 0, 32, 64 or 128")?;
        require(
            [0, 64, 128, 256].contains(&self.l2_promotion_bytes),
            "l2_promotion is 0, 64, 128 or 256",
        )?;
        require(
            self.strides.iter().all(|stride| stride % self.alignment() == 0 && *stride < 1 << 40),
            &format!("each of strides is bytes, a multiple of {} below 2^40", self.alignment()),
        )?;
        let row_bytes = self.box_dims[0] * element_size;
        if self.interleave_bytes == 0 {
            require(
                row_bytes.is_multiple_of(16),
                "the box's first dimension spans a multiple of 16 bytes",
            )?;
            let fits = self.swizzle_bytes == 0 || row_bytes <= self.swizzle_bytes;
            require(fits, "the box's first dimension spans no more bytes than swizzle")
        } else {
            require(rank >= 3, "interleave needs at least 3 dims")?;
            require(
                self.interleave_bytes != 32 || self.swizzle_bytes == 32,
                "interleave = 32 needs swizzle = 32",
            )
        }
    }

    fn check_buffer(&self, buffer: &Buffer) -> Result<()> {
        require(
            !self.fill_with_nan || buffer.element().is_float(),
            "oob_fill = \"nan\" needs floats",
        )?;
        let alignment = self.alignment();
        require(
            buffer.address()?.is_multiple_of(alignment),
            &format!("a slice starts at a multiple of {alignment} bytes"),
        )?;
        let outer = self.dims[1..].iter().zip(&self.strides);
        let reach =
            outer.map(|(dim, stride)| u128::from(dim - 1) * u128::from(*stride)).sum::<u128>()
                + u128::from(self.dims[0]) * buffer.element().size() as u128;
        let rule = format!("it spans {reach} bytes, and the buffer has {}", buffer.bytes());
        require(reach <= buffer.bytes().into(), &rule)
    }
}
