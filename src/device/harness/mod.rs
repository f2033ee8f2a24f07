//! The harness's own kernels. `buffer.cu` does all bulk work on buffers, on either kind of device.

use std::path::PathBuf;

use super::buffer::Buffer;
use super::handle::Device;
use super::protocol::{Address, Command, Launch, Work};
use super::stream::Stream;
use crate::compile::{self, Compilation, KernelSpec, Origin};
use crate::model::Result;
use crate::model::element::{ElementType, Number};

fn start_compiling(source: &str, name: &str, device: &Device) -> Result<Compilation> {
    let mut spec = KernelSpec::new(Origin::Text { source: source.into(), directory: "/".into() });
    spec.name = Some(name.into());
    compile::start(&spec, device.target()?)
}

fn compile_buffer_kernel(device: &Device) -> Result<Compilation> {
    start_compiling(include_str!("buffer.cu"), "moonwarp_buffer", device)
}

/// Starts what a new worker will need, and returns the image of `timing.cu` for a GPU.
pub(super) fn compile_ahead(device: &Device) -> Result<Option<PathBuf>> {
    if !device.id().is_gpu() {
        return Ok(None);
    }
    let timing = start_compiling(include_str!("timing.cu"), "moonwarp_gate", device)?;
    compile_buffer_kernel(device)?;
    Ok(Some(timing.wait()?.image.clone()))
}

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Convert,
    Iota,
    Uniform,
    Normal,
    Poison,
    Compare,
    Sum,
}

/// One pass of `moonwarp_buffer` over `target`. `buffer.cu` says what the fields mean.
pub(super) struct Job<'a> {
    target: &'a Buffer,
    operation: Operation,
    source: Address,
    source_type: ElementType,
    literal: u64,
    pub seed: u64,
    pub first: u64,
    pub second: u64,
}

#[derive(Debug, Default)]
pub(super) struct Tally {
    pub visited: u64,
    pub wrong: u64,
    pub worst_index: u64,
    worst_excess: f64,
    pub largest_error: f64,
    pub largest_relative_error: f64,
    pub float_sum: f64,
    pub largest_finite: f64,
    pub integer_sum: u64,
}

impl Tally {
    const WORDS: usize = 9;

    fn add(&mut self, bytes: &[u8]) {
        let words = bytes.as_chunks().0;
        let integer = |index: usize| u64::from_le_bytes(words[index]);
        let float = |index: usize| f64::from_le_bytes(words[index]);
        let is_worse = float(3) > self.worst_excess
            || (float(3) == self.worst_excess && integer(2) < self.worst_index);
        if integer(1) > 0 && (self.wrong == 0 || is_worse) {
            (self.worst_index, self.worst_excess) = (integer(2), float(3));
        }
        self.visited += integer(0);
        self.wrong += integer(1);
        self.largest_error = self.largest_error.max(float(4));
        self.largest_relative_error = self.largest_relative_error.max(float(5));
        self.float_sum += float(6);
        self.largest_finite = self.largest_finite.max(float(7));
        self.integer_sum = self.integer_sum.wrapping_add(integer(8));
    }
}

/// `number` as an element of that type holds it, in the 64 bits that the kernel computes with.
pub(super) fn word(element: ElementType, number: Number) -> Result<u64> {
    Ok(match element.round(number)? {
        Number::Int(value) => value as u64,
        Number::Float(value) => value.to_bits(),
    })
}

impl<'a> Job<'a> {
    pub fn on(target: &'a Buffer, operation: Operation) -> Result<Self> {
        target.address()?;
        let source_type = target.element();
        Ok(Self {
            target,
            operation,
            source: 0,
            source_type,
            literal: 0,
            seed: 0,
            first: 0,
            second: 0,
        })
    }

    pub fn reading(self, source: &Buffer) -> Result<Self> {
        Ok(Self {
            source: source.address_on(self.target.device())?,
            source_type: source.element(),
            ..self
        })
    }

    pub fn with_literal(self, number: Number) -> Result<Self> {
        Ok(Self { literal: word(self.target.element(), number)?, ..self })
    }

    pub fn run(&self) -> Result<()> {
        self.launch(self.shape(16), 0)
    }

    pub fn tally(&self) -> Result<Tally> {
        self.target.device().before_waiting("summing a buffer")?;
        let shape @ (blocks, threads, _) = self.shape(1);
        let words = u64::from(blocks * threads) * Tally::WORDS as u64;
        let tallies = Buffer::allocate(self.target.device(), ElementType::U64, words)?;
        self.launch(shape, tallies.address()?)?;
        let mut total = Tally::default();
        tallies.read_bytes()?.chunks(8 * Tally::WORDS).for_each(|bytes| total.add(bytes));
        if total.visited != self.target.count() {
            bail!(
                Device,
                "the device went over {} of {} elements",
                total.visited,
                self.target.count()
            );
        }
        Ok(total)
    }

    /// Blocks, threads in a block, and elements in a thread's run.
    fn shape(&self, blocks_per_processor: u32) -> (u32, u32, u64) {
        let device = self.target.device();
        let processors = device.properties().multi_processor_count;
        let (threads, run, most_blocks) = match device.id().is_gpu() {
            true => (256, 1, processors * blocks_per_processor),
            // The same on every machine, so that sums round alike.
            false => (1, 1 << 14, 256),
        };
        let wanted = self.target.count().div_ceil(u64::from(threads) * run.max(16));
        (wanted.clamp(1, most_blocks.into()) as u32, threads, run)
    }

    fn launch(&self, (blocks, threads, run): (u32, u32, u64), tallies: Address) -> Result<()> {
        let (target, device) = (self.target, self.target.device());
        let kernel = match device.0.buffer_kernel.get() {
            Some(kernel) => kernel,
            None => {
                let compiled = compile_buffer_kernel(device)?.wait()?;
                device.0.buffer_kernel.get_or_init(|| compiled)
            }
        };
        let job = [
            self.operation as u64,
            target.count(),
            run,
            target.address()?,
            target.element() as u64,
            self.source,
            self.source_type as u64,
            self.literal,
            self.seed,
            self.first,
            self.second,
            tallies,
        ];
        let arguments = vec![job.map(u64::to_le_bytes).concat()];
        let launch = Launch {
            grid: [blocks, 1, 1],
            block: [threads, 1, 1],
            ..Launch::one_thread(device.load(kernel)?.id, arguments)
        };
        let stream = Stream::default_on(device).id()?;
        device.run_in_order(Command { stream, work: Work::Launch(launch) }, target.bytes())
    }
}
