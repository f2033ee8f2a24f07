//! The kernels of one file share its variables, though each is compiled into a module of its own.
//!
//! One module at a time holds a program's values, and they move when another is about to run. That
//! is before a sample and never in one, since the host has the kernels of a sample compiled together.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::backend::Backend;
use crate::compile::CompiledKernel;
use crate::device::protocol::{Address, Command, KernelId, LoadedKernel, Work};
use crate::model::Result;

/// A larger variable is taken to hold no addresses from the start, and to have changed.
const LARGEST_COMPARED: u64 = 1 << 20;

#[derive(Default)]
pub struct Variables {
    /// The loaded kernels that have or use any variables.
    kernels: HashMap<KernelId, Arc<CompiledKernel>>,
    /// The twin that runs in the place of a kernel which is compiled together with others.
    twins: HashMap<KernelId, KernelId>,
    /// The addresses that the host has been given.
    told: HashMap<Address, (KernelId, String)>,
    programs: HashMap<String, Program>,
}

#[derive(Default)]
struct Program {
    /// The modules that have held the values, by their images.
    modules: HashMap<PathBuf, Vec<Variable>>,
    holder: Option<PathBuf>,
    /// While no module holds them: the values that are not the first ones.
    values: HashMap<String, Vec<u8>>,
}

struct Variable {
    name: String,
    address: Address,
    size: u64,
    /// The value as loaded. Each module has its own, as it may be an address in that module.
    first_value: Option<Vec<u8>>,
}

fn read(backend: &mut dyn Backend, address: Address, size: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; size as usize];
    backend.read(address, &mut bytes).map(|()| bytes)
}

impl Program {
    fn release(&mut self, backend: &mut dyn Backend) -> Result<()> {
        for variable in self.holder.take().iter().flat_map(|image| &self.modules[image]) {
            let value = read(backend, variable.address, variable.size)?;
            match variable.first_value.as_ref() == Some(&value) {
                true => self.values.remove(&variable.name),
                false => self.values.insert(variable.name.clone(), value),
            };
        }
        Ok(())
    }

    fn hand_to(
        &mut self,
        backend: &mut dyn Backend,
        id: KernelId,
        to: &CompiledKernel,
    ) -> Result<()> {
        if self.holder.as_ref() == Some(&to.image) {
            return Ok(());
        }
        self.release(backend)?;
        if !self.modules.contains_key(&to.image) {
            let mut variables = Vec::new();
            for (name, symbol) in &to.variables {
                let (address, size) = backend.variable(id, symbol)?;
                let first_value = (size <= LARGEST_COMPARED).then(|| read(backend, address, size));
                let (name, first_value) = (name.clone(), first_value.transpose()?);
                variables.push(Variable { name, address, size, first_value });
            }
            self.modules.insert(to.image.clone(), variables);
        }
        for Variable { name, address, size, first_value } in &self.modules[&to.image] {
            let changed = self.values.remove(name).filter(|value| value.len() as u64 == *size);
            // A constant's memory may be read-only, but then it has the value already.
            if let Some(value) = changed.as_ref().or(first_value.as_ref())
                && read(backend, *address, *size)? != *value
            {
                backend.write(*address, value)?;
            }
        }
        self.holder = Some(to.image.clone());
        Ok(())
    }
}

impl Variables {
    pub fn load(
        &mut self,
        backend: &mut dyn Backend,
        kernel: Arc<CompiledKernel>,
    ) -> Result<LoadedKernel> {
        let loaded = backend.load(&kernel)?;
        if kernel.uses.any() || !kernel.variables.is_empty() {
            self.kernels.insert(loaded.id, kernel);
        }
        Ok(loaded)
    }

    pub fn unload(&mut self, backend: &mut dyn Backend, id: KernelId) -> Result<()> {
        self.told.retain(|_, (kernel, _)| *kernel != id);
        if let Some(kernel) = self.kernels.remove(&id)
            && let Some(program) = self.programs.get_mut(&kernel.program)
        {
            if program.holder.as_ref() == Some(&kernel.image) {
                program.release(backend)?;
            }
            program.modules.remove(&kernel.image);
        }
        backend.unload(id)
    }

    /// The kernel that runs in this one's place.
    pub fn running_as(&self, id: KernelId) -> KernelId {
        *self.twins.get(&id).unwrap_or(&id)
    }

    /// Gives each of `members` its twin, and unloads the twins that `program` had.
    pub fn regroup(
        &mut self,
        backend: &mut dyn Backend,
        program: &str,
        members: Vec<(KernelId, Arc<CompiledKernel>)>,
    ) -> Result<()> {
        let former = self.twins.extract_if(|_, twin| self.kernels[twin].program == program);
        for (_, twin) in Vec::from_iter(former) {
            self.unload(backend, twin)?;
        }
        for (member, twin) in members {
            let id = backend.load(&twin)?.id;
            self.kernels.insert(id, twin);
            self.twins.insert(member, id);
        }
        Ok(())
    }

    /// The address that stands for a variable in the host's commands, and its size.
    pub fn find(
        &mut self,
        backend: &mut dyn Backend,
        id: KernelId,
        name: String,
    ) -> Result<(Address, u64)> {
        let (address, size) = backend.variable(id, &self.kernels[&id].variables[&name])?;
        self.told.insert(address, (id, name));
        Ok((address, size))
    }

    /// Points the commands at the modules that are to run them, and gives those the values.
    pub fn direct<'a>(
        &mut self,
        backend: &mut dyn Backend,
        commands: impl Iterator<Item = &'a mut Command>,
    ) -> Result<()> {
        if self.kernels.is_empty() {
            return Ok(());
        }
        for command in commands {
            let twin = |id: &KernelId| *self.twins.get(id).unwrap_or(id);
            let id = match &mut command.work {
                Work::Launch(launch) => {
                    launch.kernel = twin(&launch.kernel);
                    let uses_any = self.kernels.get(&launch.kernel).is_some_and(|it| it.uses.any());
                    if !uses_any {
                        continue;
                    }
                    launch.kernel
                }
                Work::Call(_) => continue,
                Work::Copy(transfer) => {
                    let Some((id, name)) = self.told.get(&transfer.to) else { continue };
                    let id = twin(id);
                    transfer.to = backend.variable(id, &self.kernels[&id].variables[name])?.0;
                    id
                }
            };
            let kernel = &self.kernels[&id];
            self.programs
                .entry(kernel.program.clone())
                .or_default()
                .hand_to(backend, id, kernel)?;
        }
        Ok(())
    }
}
