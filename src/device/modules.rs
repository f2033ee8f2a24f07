//! What one worker has loaded: a module for each kernel, and some that hold several kernels.

use std::collections::HashMap;
use std::sync::Arc;

use super::handle::Device;
use super::protocol::{LoadedKernel, Request};
use super::scope;
use crate::compile::{Compilation, CompiledKernel};
use crate::model::Result;

/// How many kernels of earlier states stay loaded, so that a small sweep loads each one once.
const MAX_IDLE: usize = 16;

#[derive(Default)]
pub(super) struct Modules {
    /// By digest.
    loaded: HashMap<String, Loaded>,
    /// By program.
    groups: HashMap<String, Group>,
}

struct Loaded {
    kernel: LoadedKernel,
    program: String,
    /// The last state that used it. One that ran outside the states stays, as a buffer that outlives
    /// them may hold an address in it.
    state: Option<u64>,
}

/// The kernels of one program that have to be in one module.
#[derive(Default)]
struct Group {
    /// Their digests.
    members: Vec<String>,
    /// Those that the samples of a state launch, and that state.
    timed: (Vec<Member>, Option<u64>),
}

#[derive(Clone)]
pub(super) struct Member {
    pub compilation: Compilation,
    pub compiled: Arc<CompiledKernel>,
}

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
        for request in self.with_modules(|modules| modules.drop_idle(state))? {
            self.queue(&request)?;
        }
        let loaded = self.ask(&Request::Load(kernel.clone()))?;
        let entry = Loaded { kernel: loaded, program: kernel.program.clone(), state };
        self.with_modules(|modules| modules.loaded.insert(kernel.digest.clone(), entry))?;
        Ok(loaded)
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

impl Modules {
    /// Forgets the kernels that have been idle longest, and returns what to tell the worker.
    fn drop_idle(&mut self, state: Option<u64>) -> Vec<Request> {
        // A member stays while its group has one in use.
        let is_in_use = |digest: &String| {
            self.loaded.get(digest).is_some_and(|it| it.state.is_none() || it.state == state)
        };
        let idle = self.loaded.iter().filter(|(digest, loaded)| {
            let group = self.groups.get(&loaded.program).filter(|it| it.members.contains(digest));
            !is_in_use(digest) && !group.is_some_and(|group| group.members.iter().any(is_in_use))
        });
        let mut idle = Vec::from_iter(idle.map(|(digest, loaded)| (loaded.state, digest.clone())));
        idle.sort();
        let mut requests = Vec::new();
        for (_, digest) in idle.iter().rev().skip(MAX_IDLE) {
            let Some(Loaded { kernel, program, .. }) = self.loaded.remove(digest) else { continue };
            let is_over =
                |group: &Group| group.members.contains(digest) || group.members.is_empty();
            if let Some(group) = self.groups.get_mut(&program).filter(|group| is_over(group)) {
                group.members.clear();
                requests.push(Request::Ungroup(program));
            }
            requests.push(Request::Unload(kernel.id));
        }
        requests
    }
}
