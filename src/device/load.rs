//! Loading kernels into a worker, alone or in one module with their fellows.

use std::sync::Arc;

use super::link::handle::Device;
use super::link::modules::{Loaded, MAX_IDLE, Member};
use super::link::protocol::{LoadedKernel, Request};
use super::scope;
use crate::compile::CompiledKernel;
use crate::model::Result;

impl Device {
    pub(super) fn load(&self, kernel: &Arc<CompiledKernel>) -> Result<LoadedKernel> {
        let state = scope::state();
        let known = self.with_modules(|modules| {
            let loaded = modules.loaded.get_mut(&kernel.digest)?;
            loaded.state = loaded.state.and(state);
            Some(loaded.kernel)
        })?;
        if let Some(loaded) = known {
            return Ok(loaded);
        }
        for request in self.with_modules(|modules| modules.drop_idle(state, MAX_IDLE))? {
            self.queue(&request)?;
        }
        let loaded = self.ask(&Request::Load(kernel.clone()))?;
        let entry = Loaded { kernel: loaded, program: kernel.program.clone(), state };
        self.with_modules(|modules| modules.loaded.insert(kernel.digest.clone(), entry))?;
        Ok(loaded)
    }

    /// Unloads the kernels that only states have used, so that the next to be loaded take their place.
    pub fn unload_idle_kernels(&self) -> Result<()> {
        let harness = self.0.buffer_kernel.get().map(|kernel| &kernel.digest);
        let requests = self.with_modules(|modules| {
            harness
                .and_then(|digest| modules.loaded.get_mut(digest))
                .into_iter()
                .for_each(|it| it.state = None);
            modules.drop_idle(None, 0)
        })?;
        requests.iter().try_for_each(|request| self.queue(request))
    }

    /// Has `own` compiled together with `fellows`, and with the kernels of its program that this
    /// state times, unless that is so already.
    pub(super) fn group(&self, own: Member, fellows: Vec<Member>) -> Result<()> {
        let (program, state) = (own.compiled.program.clone(), scope::state());
        let is_timed = self.0.recording.borrow().is_some();
        let members = self.with_modules(|modules| {
            let group = modules.groups.entry(program.clone()).or_default();
            if group.timed.1 != state {
                group.timed = (Vec::new(), state);
            }
            if is_timed {
                group.timed.0.retain(|other| other.compiled.digest != own.compiled.digest);
                group.timed.0.push(own.clone());
            }
            let mut members = [vec![own], fellows, group.timed.0.clone()].concat();
            members.sort_by(|a, b| {
                (&a.compiled.name, &a.compiled.digest).cmp(&(&b.compiled.name, &b.compiled.digest))
            });
            members.dedup_by(|a, b| a.compiled.digest == b.compiled.digest);
            let is_in = |member: &Member| group.members.contains(&member.compiled.digest);
            (members.len() > 1 && !members.iter().all(is_in)).then_some(members)
        })?;
        let Some(members) = members else { return Ok(()) };
        let others = members[1..].iter().map(|member| member.compiled.name.clone());
        let joint = members[0].compilation.with_kernels(others.collect())?.wait()?;
        let symbols = [&joint.symbol].into_iter().chain(&joint.companions);
        let twins = members.iter().zip(symbols).map(|(Member { compiled, .. }, symbol)| {
            let mut twin = CompiledKernel::clone(compiled);
            (twin.symbol, twin.image) = (symbol.clone(), joint.image.clone());
            twin.variables = joint.variables.clone();
            Ok((self.load(compiled)?.id, Arc::new(twin)))
        });
        self.ask::<()>(&Request::Regroup(program.clone(), twins.collect::<Result<_>>()?))?;
        let digests = members.iter().map(|member| member.compiled.digest.clone()).collect();
        self.with_modules(|modules| modules.groups.entry(program).or_default().members = digests)
    }
}
