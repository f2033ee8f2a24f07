//! One kernel's compilations, for each kind of device that it meets.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use super::link::modules::Member;
use super::program;
use crate::compile::{self, Compilation, KernelSpec, Target};
use crate::model::Result;

/// The kernels that were made together, by their programs.
pub(super) type Cohort = Rc<RefCell<HashMap<String, Vec<Rc<Builds>>>>>;

pub(super) struct Builds {
    pub spec: Rc<KernelSpec>,
    /// Each as it was asked for, and with how many instances of variable templates.
    pub compilations: RefCell<Vec<(Target, usize, Compilation)>>,
}

impl Builds {
    pub fn compilation(&self, target: Target) -> Result<Compilation> {
        let plain = self.known_or(target, 0, || compile::start(&self.spec, target))?;
        let instances = program::instances(&plain.program());
        self.known_or(target, instances.len(), || plain.with_instances(instances))
    }

    fn known_or(
        &self,
        target: Target,
        instances: usize,
        start: impl FnOnce() -> Result<Compilation>,
    ) -> Result<Compilation> {
        let mut all = self.compilations.borrow_mut();
        if let Some((.., known)) = all.iter().find(|it| (it.0, it.1) == (target, instances)) {
            return Ok(known.clone());
        }
        let compilation = start()?;
        all.push((target, instances, compilation.clone()));
        Ok(compilation)
    }

    pub fn member(&self, target: Target) -> Result<Member> {
        let compilation = self.compilation(target)?;
        Ok(Member { compiled: compilation.wait()?, compilation })
    }
}
