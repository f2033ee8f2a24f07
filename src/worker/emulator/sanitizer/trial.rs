//! Running a sample of one launch's blocks in the instrumented build.

use super::isolate::isolated;
use super::layout::Layout;
use super::runtime::{Mistake, Report, Runtime};
use super::sample;
use crate::device::protocol::{Launch, Sanitizing};
use crate::model::Result;
use crate::worker::emulator::core::{Core, GridRun};
use crate::worker::emulator::program::Program;

/// A longer block is left unfinished. So is one that waits for a block outside the sample.
const STEPS_FOR_A_BLOCK: i64 = 40_000_000;
/// No block starts after this many steps, but for the first and the last.
const STEPS_FOR_A_LAUNCH: i64 = 4_000_000;

pub struct Trial<'a> {
    pub name: &'a str,
    pub launch: &'a Launch,
    pub runtime: Runtime,
    pub layout: Layout,
}

#[derive(Clone, Copy, Default)]
pub struct Outcome {
    pub report: Report,
    pub steps: i64,
    /// How many blocks were run, and how many of them came to an end and were not abandoned.
    pub blocks: usize,
    finished: usize,
    /// A hash of what the finished blocks wrote.
    digest: u64,
}

impl Outcome {
    pub fn ends_as(&self, other: &Self) -> bool {
        (self.finished, self.digest) == (other.finished, other.digest)
    }
}

impl<'a> Trial<'a> {
    pub fn new(program: &Program, launch: &'a Launch, sanitizing: &'a Sanitizing) -> Result<Self> {
        let kernel = &sanitizing.instrumented;
        let runtime = Runtime::load(kernel, launch.shared_bytes as usize)?;
        program.copy_variables_to(&runtime.program)?;
        let variables = kernel.variables.values().map(|symbol| {
            let (address, size) = runtime.program.variable(symbol)?;
            Ok(address as usize..address as usize + size)
        });
        let variables: Vec<_> = variables.collect::<Result<_>>()?;
        let layout = Layout::new(&launch.arguments, &sanitizing.extents, &variables);
        Ok(Self { name: &kernel.name, launch, runtime, layout })
    }

    /// Runs `blocks` blocks, or else as many as the budget allows, with `fill` in shared memory.
    pub fn run(&self, fill: u8, blocks: Option<usize>) -> Result<Outcome> {
        let zones: Vec<_> = self.layout.areas.iter().map(|area| area.zone).collect();
        // SAFETY: `isolated` gives a valid pointer, and its process ends after this function.
        let work = |outcome: *mut Outcome| unsafe {
            self.runtime.watch(&zones, fill, &raw mut (*outcome).report);
            self.run_blocks(outcome, blocks)
        };
        isolated(Outcome::default(), work).map_err(|cause| {
            error!(
                Device,
                "cannot start the sanitizer: {cause}; free some memory, or pass --no-sanitize"
            )
        })
    }

    /// # Safety
    /// `outcome` must be valid, and the runtime set up to write to its report while a block runs.
    unsafe fn run_blocks(&self, outcome: *mut Outcome, blocks: Option<usize>) {
        let launch = GridRun::new(self.runtime.program.entry, self.launch, &self.layout.arguments);
        // Clearing shared memory takes time too.
        let variables = self.runtime.variables.iter();
        let steps_to_start = 100 + variables.map(|each| each.size as i64 / 4).sum::<i64>();
        for rank in sample::ranks(launch.grid).take(blocks.unwrap_or(usize::MAX)) {
            // SAFETY: no block is running.
            let report = unsafe { &mut (*outcome).report };
            (report.steps_left, report.digest) = (STEPS_FOR_A_BLOCK, rank);
            // SAFETY: the runtime is set up, and no block is running.
            unsafe { (self.runtime.start_block)(rank) };
            let has_finished = Core::run(&launch, rank..rank + 1).is_ok();
            // SAFETY: the block is over.
            let outcome = unsafe { &mut *outcome };
            outcome.blocks += 1;
            outcome.steps += steps_to_start + STEPS_FOR_A_BLOCK - outcome.report.steps_left;
            if has_finished {
                outcome.finished += 1;
                outcome.digest = outcome.digest.wrapping_add(outcome.report.digest);
            }
            let is_spent = outcome.blocks >= 2 && outcome.steps > STEPS_FOR_A_LAUNCH;
            if outcome.report.error.mistake != Mistake::None || (is_spent && blocks.is_none()) {
                return;
            }
        }
    }
}
