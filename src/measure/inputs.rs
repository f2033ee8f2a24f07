//! Changing the float inputs of host functions for a check, and putting them back. Integers may be
//! indices, so they are left alone.

use super::calls;
use crate::device::protocol::{Command, Region, Transfer};
use crate::device::{Buffer, Device, Fill};
use crate::model::Result;

/// A buffer, and a copy of what it held.
pub(super) struct Saved {
    pub buffer: Buffer,
    pub contents: Buffer,
}

impl Saved {
    pub fn of(buffer: &Buffer) -> Result<Self> {
        let contents =
            buffer.converted(buffer.element()).map_err(|it| it.context("to check a call"))?;
        Ok(Self { buffer: buffer.clone(), contents })
    }

    pub fn put_back(&self) -> Result<()> {
        self.buffer.copy_from(&self.contents)
    }

    pub fn rotate(&self, by: u64) -> Result<()> {
        let (count, by) = (self.buffer.count(), by % self.buffer.count());
        self.buffer.slice(0, Some(count - by))?.copy_from(&self.contents.slice(by, None)?)?;
        self.buffer.slice(count - by, None)?.copy_from(&self.contents.slice(0, Some(by))?)
    }
}

pub(super) fn checksums<'a>(buffers: impl IntoIterator<Item = &'a Buffer>) -> Result<Vec<u64>> {
    buffers.into_iter().map(|buffer| Ok(buffer.fingerprint()?.checksum)).collect()
}

/// They are only given their own values, so that each is still one that the function takes.
pub(super) struct Inputs<'a> {
    pub device: &'a Device,
    floats: Vec<Saved>,
    /// The other buffers that the calls may write.
    others: Vec<Saved>,
    /// The checksums of `floats`, as they were.
    pub first: Vec<u64>,
}

impl<'a> Inputs<'a> {
    /// A buffer that each run `restores` is changed in the copy that it is restored from.
    pub fn of(
        device: &'a Device,
        commands: &[Command],
        outputs: &[Buffer],
        restores: &[Transfer],
    ) -> Result<Self> {
        let origin = |region: &Region| {
            let restore = restores.iter().find(|it| {
                region.address >= it.to
                    && region.address + region.count * region.element.size() as u64
                        <= it.to + it.bytes
            });
            let address = restore.map_or(region.address, |it| it.from + (region.address - it.to));
            Buffer::of_region(device, &Region { address, ..region.clone() })
        };
        let regions = commands.iter().filter_map(Command::call).flat_map(|call| &call.buffers);
        let mut found: Vec<Buffer> = Vec::new();
        for buffer in regions.filter_map(|(_, region)| origin(region)) {
            if buffer.count() > 0
                && !found.iter().chain(outputs).any(|other| other.overlaps(&buffer))
            {
                found.push(buffer);
            }
        }
        let saved = found.iter().map(Saved::of).collect::<Result<Vec<_>>>()?;
        let (floats, others): (Vec<_>, _) =
            saved.into_iter().partition(|it| it.buffer.element().is_float());
        Ok(Self { device, first: checksums(floats.iter().map(|it| &it.buffer))?, floats, others })
    }

    pub fn held(&self) -> Result<Vec<u64>> {
        checksums(self.floats.iter().map(|it| &it.buffer))
    }

    pub fn are_changed(&self) -> Result<bool> {
        Ok(self.held()? != self.first)
    }

    pub fn rotate(&self, by: u64) -> Result<()> {
        self.floats.iter().try_for_each(|input| input.rotate(by))
    }

    /// Fills each with one of its elements.
    pub fn spread(&self, index: u64) -> Result<()> {
        self.floats.iter().try_for_each(|Saved { buffer, contents }| {
            buffer.fill(&Fill::Value(contents.at(index % buffer.count())?))
        })
    }

    pub fn put_back(&self) -> Result<()> {
        self.floats.iter().chain(&self.others).try_for_each(Saved::put_back)
    }

    /// The commands that put back those floats which still are as `rotate(1)` left them. A buffer
    /// that the call writes must not be, as it would hide missing work.
    pub fn copies_back(&self) -> Result<Vec<Command>> {
        let mut unwritten = Vec::new();
        for input in &self.floats {
            let rotated = Saved {
                buffer: Saved::of(&input.buffer)?.contents,
                contents: input.contents.clone(),
            };
            rotated.rotate(1)?;
            unwritten.extend(
                (checksums([&rotated.buffer])? == checksums([&input.buffer])?).then_some(input),
            );
        }
        let recorded =
            self.device.record(None, || unwritten.iter().try_for_each(|it| it.put_back()))?;
        Ok(calls::commands(&recorded.steps).cloned().collect())
    }
}
