//! Which kernels some commands run, and how many of their warps fit on an SM.

use std::rc::Rc;
use std::sync::Arc;

use super::link::handle::Device;
use super::link::protocol::{Command, Function, Launch, LoadedKernel, Request, Work};
use super::scope;
use crate::compile::{CompiledKernel, KernelSpec};
use crate::model::Result;

/// Further kernels of one sample go unnamed.
const MAX_NAMED: usize = 16;

pub struct Launched {
    pub spec: Rc<KernelSpec>,
    pub compiled: Arc<CompiledKernel>,
    /// For a kernel on a GPU, at its first launch.
    pub residence: Option<Residence>,
}

pub struct Residence {
    pub registers: u32,
    pub shared_bytes: u32,
    pub occupancy: f64,
}

impl Device {
    /// Of the kernels and C++ functions that the current state has used, those that `commands` run.
    pub fn kernels_of(&self, commands: &[Command]) -> Result<Vec<Launched>> {
        let mut all = Vec::new();
        for (spec, compiled) in scope::compiled_kernels() {
            let digest = &compiled.digest;
            let loaded = self.with_modules(|it| it.loaded.get(digest).map(|it| it.kernel))?;
            let Some(loaded) = loaded.filter(|_| all.len() < MAX_NAMED) else { continue };
            let runs_it = |work: &&Work| match work {
                Work::Launch(launch) => launch.kernel == loaded.id,
                Work::Call(call) => {
                    matches!(call.function, Function::Compiled { id, .. } if id == loaded.id)
                }
                Work::Copy(_) => false,
            };
            let residence = match commands.iter().map(|command| &command.work).find(runs_it) {
                Some(Work::Launch(launch)) => self.residence(launch, loaded)?,
                Some(_) => None,
                None => continue,
            };
            all.push(Launched { spec, compiled, residence });
        }
        Ok(all)
    }

    fn residence(&self, launch: &Launch, kernel: LoadedKernel) -> Result<Option<Residence>> {
        let Some(registers) = kernel.registers else { return Ok(None) };
        let (threads, device): (u32, _) = (launch.block.iter().product(), self.properties());
        let request = Request::ResidentBlocks(kernel.id, threads, launch.shared_bytes);
        let held = self.ask::<u32>(&request)? * threads.next_multiple_of(device.warp_size);
        Ok(Some(Residence {
            registers,
            shared_bytes: kernel.static_shared_bytes + launch.shared_bytes,
            occupancy: f64::from(held) / f64::from(device.max_threads_per_multi_processor),
        }))
    }
}
