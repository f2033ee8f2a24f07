//! What one worker has loaded: a module for each kernel, and some that hold several kernels.

use std::collections::HashMap;
use std::sync::Arc;

use super::protocol::{LoadedKernel, Request};
use crate::compile::{Compilation, CompiledKernel};

/// How many kernels of earlier states stay loaded, so that a small sweep loads each one once.
pub const MAX_IDLE: usize = 16;

#[derive(Default)]
pub struct Modules {
    /// By digest.
    pub loaded: HashMap<String, Loaded>,
    /// By program.
    pub groups: HashMap<String, Group>,
}

pub struct Loaded {
    pub kernel: LoadedKernel,
    pub program: String,
    /// The last state that used it. One that ran outside the states stays, as a buffer that outlives
    /// them may hold an address in it.
    pub state: Option<u64>,
}

/// The kernels of one program that have to be in one module.
#[derive(Default)]
pub struct Group {
    /// Their digests.
    pub members: Vec<String>,
    /// Those that the samples of a state launch, and that state.
    pub timed: (Vec<Member>, Option<u64>),
}

#[derive(Clone)]
pub struct Member {
    pub compilation: Compilation,
    pub compiled: Arc<CompiledKernel>,
}

impl Modules {
    /// Forgets the kernels that have been idle longest, and returns what to tell the worker.
    pub fn drop_idle(&mut self, state: Option<u64>, kept: usize) -> Vec<Request> {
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
        for (_, digest) in idle.iter().rev().skip(kept) {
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
