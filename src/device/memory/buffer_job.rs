//! One pass of `moonwarp_buffer` over a buffer. `buffer.cu` says what the fields mean.

use super::buffer::Buffer;
use super::scratch::{Scratch, Tally, read_words, widest};
use crate::device::harness::compile_buffer_kernel;
use crate::device::link::handle::Device;
use crate::device::link::protocol::{Address, Command, Launch, Work};
use crate::device::stream::Stream;
use crate::model::Result;
use crate::model::element::{ElementType, Number};

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Convert,
    Iota,
    Uniform,
    Normal,
    Blank,
    Decoy,
    Gather,
    Compare,
    Sum,
    Merge,
}

#[derive(Clone, Copy)]
pub struct BufferJob<'a> {
    device: &'a Device,
    operation: Operation,
    count: u64,
    target: Address,
    target_type: ElementType,
    source: Address,
    source_type: ElementType,
    pub literal: u64,
    pub seed: u64,
    pub first: u64,
    pub second: u64,
    spacing: u64,
    report: Address,
}

/// `number` as an element of that type holds it, in the 64 bits that the kernel computes with.
pub fn word(element: ElementType, number: Number) -> Result<u64> {
    Ok(match element.round(number)? {
        Number::Int(value) => value as u64,
        Number::Float(value) => value.to_bits(),
    })
}

impl<'a> BufferJob<'a> {
    pub fn on(target: &'a Buffer, operation: Operation) -> Result<Self> {
        Ok(Self {
            device: target.device(),
            operation,
            count: target.count(),
            target: target.address()?,
            target_type: target.element(),
            source: 0,
            source_type: target.element(),
            literal: 0,
            seed: 0,
            first: 0,
            second: 0,
            spacing: 1,
            report: 0,
        })
    }

    pub fn reading(self, source: &Buffer) -> Result<Self> {
        Ok(Self { source: source.address_on(self.device)?, source_type: source.element(), ..self })
    }

    pub fn with_literal(self, number: Number) -> Result<Self> {
        Ok(Self { literal: word(self.target_type, number)?, ..self })
    }

    /// Takes only one element, chosen by the seed, in each stretch of `spacing`.
    pub fn spaced(self, spacing: u64) -> Self {
        Self { count: self.count / spacing, spacing, ..self }
    }

    /// A conversion then tells `Device::take_misfit` of a value that does not fit.
    pub fn watched(self) -> Result<Self> {
        self.device.life()?.may_have_misfit.set(true);
        Ok(Self { report: Scratch::of(self.device)?.misfit, ..self })
    }

    /// A conversion then stores nothing.
    pub fn dry(self) -> Self {
        Self { target: 0, ..self }
    }

    pub fn run(&self) -> Result<()> {
        self.launch(self.shape(16))
    }

    pub fn tally(&self) -> Result<Tally> {
        Ok(self.tally_and_gather(0)?.0)
    }

    /// Also gives up to `most` elements, from all over the target.
    pub fn tally_and_gather(&self, most: u64) -> Result<(Tally, Vec<f64>)> {
        self.device.before_waiting("summing a buffer")?;
        let scratch = Scratch::of(self.device)?;
        self.tally_into(scratch)?;
        let gathered = most.min(self.count);
        if let Some(spacing) = self.count.checked_div(gathered) {
            let (target, target_type) = (scratch.total + Tally::BYTES, ElementType::F64);
            let (source, source_type) = (self.target, self.target_type);
            let operation = Operation::Gather;
            let from = Self { operation, source, source_type, spacing, count: gathered, ..*self };
            Self { target, target_type, ..from }.run()?;
        }
        let words = read_words(self.device, scratch.total, Tally::BYTES + 8 * gathered)?;
        let (tally, elements) = words.split_at(Tally::BYTES as usize / 8);
        let tally = Tally::of(tally);
        if tally.visited != self.count {
            bail!(Device, "the device went over {} of {} elements", tally.visited, self.count);
        }
        Ok((tally, elements.iter().copied().map(f64::from_bits).collect()))
    }

    /// The threads' tallies are merged by one block, and that block's by one thread.
    fn tally_into(&self, scratch: Scratch) -> Result<()> {
        let (mut job, mut shape) = (*self, self.shape(1));
        let (_, block, run) = shape;
        loop {
            let threads = shape.0 * shape.1;
            job.report = match threads {
                1 => scratch.total,
                _ => scratch.tallies[usize::from(shape.0 > 1)],
            };
            job.launch(shape)?;
            if threads == 1 {
                return Ok(());
            }
            let (operation, count) = (Operation::Merge, threads.into());
            job = Self { operation, count, source: job.report, target: 0, ..job };
            shape = (1, if shape.0 > 1 { block } else { 1 }, run);
        }
    }

    /// Blocks, threads in a block, and elements in a thread's run.
    fn shape(&self, blocks_per_processor: u32) -> (u32, u32, u64) {
        /// One thread goes through so few in less time than a merge takes to launch.
        const FEW: u64 = 64;
        let (most_blocks, threads, run) = widest(self.device, blocks_per_processor);
        let wanted = self.count.div_ceil(u64::from(threads) * run.max(16));
        let threads =
            if self.count <= FEW && self.operation != Operation::Convert { 1 } else { threads };
        (wanted.clamp(1, most_blocks.into()) as u32, threads, run)
    }

    fn launch(&self, (blocks, threads, run): (u32, u32, u64)) -> Result<()> {
        let device = self.device;
        let kernel = match device.0.buffer_kernel.get() {
            Some(kernel) => kernel,
            None => {
                let compiled = compile_buffer_kernel(device.target()?)?.wait()?;
                device.0.buffer_kernel.get_or_init(|| compiled)
            }
        };
        let job = [
            self.operation as u64,
            self.count,
            run,
            self.target,
            self.target_type as u64,
            self.source,
            self.source_type as u64,
            self.literal,
            self.seed,
            self.first,
            self.second,
            self.spacing,
            self.report,
        ];
        let arguments = vec![job.map(u64::to_le_bytes).concat()];
        let launch = Launch::one_thread(device.load(kernel)?.id, arguments);
        let launch = Launch { grid: [blocks, 1, 1], block: [threads, 1, 1], ..launch };
        let command =
            Command { stream: Stream::default_on(device).id()?, work: Work::Launch(launch) };
        device.run_in_order(command, self.count * self.target_type.size() as u64)
    }
}
