//! What the kernels of one file, with the same settings, have in common on every device.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use super::discover::name::DeviceId;
use super::link::handle::Device;
use super::link::life::Life;
use crate::compile::CompiledKernel;
use crate::model::Result;

#[derive(Default)]
struct Program {
    /// For each variable that was set, the worker that holds it on each device.
    set: BTreeMap<String, BTreeMap<DeviceId, Rc<Life>>>,
    /// The instances of variable templates that were set, which each kernel is compiled with.
    instances: BTreeSet<String>,
}

thread_local! {
    static PROGRAMS: RefCell<HashMap<String, Program>> = RefCell::default();
}

pub(super) fn instances(program: &str) -> BTreeSet<String> {
    PROGRAMS.with_borrow(|all| all.get(program).map(|it| it.instances.clone()).unwrap_or_default())
}

pub(super) fn set_instances(program: &str, instances: BTreeSet<String>) {
    PROGRAMS.with_borrow_mut(|all| all.entry(program.into()).or_default().instances = instances);
}

pub(super) fn note_set(program: &str, variable: &str, device: &Device) -> Result<()> {
    let life = device.life()?;
    life.has_variables.set(true);
    PROGRAMS.with_borrow_mut(|all| {
        let holders = all.entry(program.into()).or_default().set.entry(variable.into());
        holders.or_default().insert(device.id(), life);
    });
    Ok(())
}

/// A kernel would quietly read zeros from a variable that this worker was never given.
pub(super) fn check_set(kernel: &CompiledKernel, device: &Device) -> Result<()> {
    const ADVICE: &str = "set it in bench.setup, which runs on every device and after a crash";
    PROGRAMS.with_borrow(|all| {
        let set = all.get(&kernel.program).into_iter().flat_map(|program| &program.set);
        for (name, holders) in set.filter(|(name, _)| kernel.uses.may_read(name)) {
            match holders.get(&device.id()).map(|life| life.ended_by.get()) {
                Some(None) => {}
                Some(Some(cause)) => {
                    bail!(Device, "'{name}' was lost with its worker ({cause}); {ADVICE}")
                }
                None => {
                    bail!(Usage, "'{name}' was set on another device, not on {device}; {ADVICE}")
                }
            }
        }
        Ok(())
    })
}
