//! The `cpu` back end. Each command runs to its end at once, so streams need no ordering.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::backend::{Backend, EventId};
use super::calls::Calls;
use super::emulator::{self, Memory, Pool, Program, Sanitizer};
use crate::compile::CompiledKernel;
use crate::device::protocol::{Address, Command, KernelId, LoadedKernel, StreamId, Transfer, Work};
use crate::model::{Error, Result};

#[derive(Default)]
pub struct Cpu {
    pool: Pool,
    memory: HashMap<Address, Memory>,
    programs: HashMap<KernelId, Program>,
    calls: Calls,
    loads: usize,
    events: Vec<Instant>,
    kernel_failed: bool,
    sanitizer: Option<Sanitizer>,
    time_sanitizing: Duration,
}

fn copy(to: Address, from: Address, bytes: usize) -> Result<()> {
    // SAFETY: the host only sends ranges inside live buffers or variables, and no kernel is running.
    unsafe { std::ptr::copy(from as *const u8, to as *mut u8, bytes) };
    Ok(())
}

impl Backend for Cpu {
    fn allocate(&mut self, bytes: u64) -> Result<Address> {
        let memory = Memory::allocate(bytes as usize)?;
        let address = memory.address();
        self.memory.insert(address, memory);
        Ok(address)
    }

    fn free(&mut self, address: Address) -> Result<()> {
        self.memory.remove(&address);
        Ok(())
    }

    fn write(&mut self, address: Address, bytes: &[u8]) -> Result<()> {
        copy(address, bytes.as_ptr() as Address, bytes.len())
    }

    fn read(&mut self, address: Address, bytes: &mut [u8]) -> Result<()> {
        copy(bytes.as_mut_ptr() as Address, address, bytes.len())
    }

    fn load(&mut self, kernel: &CompiledKernel) -> Result<LoadedKernel> {
        self.loads += 1;
        if kernel.is_host_function {
            return self.calls.load(self.loads, kernel);
        }
        let program = Program::load(kernel)?;
        let static_shared_bytes = program.static_shared_bytes as u32;
        self.programs.insert(self.loads, program);
        Ok(LoadedKernel { id: self.loads, max_threads: 1024, static_shared_bytes, registers: None })
    }

    fn unload(&mut self, kernel: KernelId) -> Result<()> {
        self.programs.remove(&kernel);
        self.calls.unload(kernel);
        Ok(())
    }

    fn variable(&mut self, kernel: KernelId, symbol: &str) -> Result<(Address, u64)> {
        self.programs[&kernel].variable(symbol).map(|(address, size)| (address, size as u64))
    }

    fn run(&mut self, command: &Command) -> Result<()> {
        match &command.work {
            &Work::Copy(Transfer { to, from, bytes }) => copy(to, from, bytes as usize),
            Work::Call(call) => self.calls.run(call, 0, Some(&emulator::RUNTIME)),
            Work::Launch(launch) => {
                let program = &self.programs[&launch.kernel];
                if let Some(sanitizer) = &mut self.sanitizer {
                    let start = Instant::now();
                    let verdict = sanitizer.check(program, launch);
                    self.time_sanitizing += start.elapsed();
                    verdict?;
                }
                let outcome = emulator::launch(&self.pool, program, launch);
                outcome.inspect_err(|_| self.kernel_failed = true)
            }
        }
    }

    fn prepare(&mut self, command: &Command) -> Result<()> {
        command.call().map_or(Ok(()), |call| self.calls.prepare(call))
    }

    fn collect(&mut self, _: StreamId) -> Result<()> {
        self.calls.collect(0)
    }

    fn has_uncollected(&self) -> bool {
        self.calls.has_uncollected()
    }

    fn reserve_events(&mut self, count: usize) -> Result<()> {
        self.events.resize(count.max(self.events.len()), Instant::now());
        Ok(())
    }

    fn record(&mut self, event: EventId, _: StreamId) -> Result<()> {
        self.events[event] = self.now();
        Ok(())
    }

    fn seconds_between(&mut self, start: EventId, stop: EventId) -> Result<f64> {
        Ok((self.events[stop] - self.events[start]).as_secs_f64())
    }

    fn set_sanitizing(&mut self, on: bool) {
        self.sanitizer = on.then(Sanitizer::default);
    }

    fn now(&self) -> Instant {
        Instant::now() - self.time_sanitizing
    }

    /// A kernel's failure ruins the device as it does a GPU, so that scripts behave alike on both.
    fn is_ruined_by(&self, _: &Error) -> bool {
        self.kernel_failed
    }
}
