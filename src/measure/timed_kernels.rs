//! Saying in a row which kernels were timed, and what each takes of an SM.

use std::sync::Arc;

use crate::compile::Origin;
use crate::device::Launched;
use crate::results::{Footprint, TimedKernel};

pub fn describe_all(launched: impl IntoIterator<Item = Launched>) -> Arc<[TimedKernel]> {
    TimedKernel::shared(launched.into_iter().map(describe).collect())
}

fn describe(Launched { spec, compiled, residence }: Launched) -> TimedKernel {
    let file = match &spec.origin {
        Origin::File(path) => path.file_name().map(|name| name.display().to_string()),
        Origin::Text { .. } => None,
    };
    let arch = compiled.arch.starts_with("sm_").then(|| format!("-arch={}", compiled.arch));
    let defines = spec.defines.iter().map(|(name, value)| format!("-D{name}={value}"));
    TimedKernel {
        name: compiled.name.clone(),
        file,
        flags: arch.into_iter().chain(spec.flags.iter().cloned()).chain(defines).collect(),
        footprint: residence.map(|residence| Footprint {
            registers: residence.registers,
            spill_bytes: compiled.resources.map(|resources| resources.spill_store_bytes),
            shared_bytes: residence.shared_bytes,
            occupancy: residence.occupancy,
        }),
    }
}
