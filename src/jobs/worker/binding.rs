//! The CPUs to which a worker is bound.

use std::collections::BTreeSet;

use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;

use crate::device;
use crate::jobs::gpus;
use crate::jobs::settings::Bind;
use crate::model::Result;
use crate::model::grouping::grouped;

/// For the worker whose GPU the host calls `index`.
pub fn cpus(bind: Bind, index: usize) -> Result<Vec<usize>> {
    let all = &device::inventory()?.gpus;
    if all.is_empty() {
        bail!(Usage, "NUMA binding follows each worker's GPU, and the driver shows none");
    }
    let index = index % all.len();
    let near = device::locality(&all[index])?.cpus;
    let among_neighbours = || -> Result<_> {
        let each = all.iter().map(|gpu| Ok(device::locality(gpu)?.cpus == near));
        let is_near = each.collect::<Result<Vec<_>>>()?;
        let count = |some: &[bool]| some.iter().filter(|it| **it).count();
        Ok((count(&is_near[..index]), count(&is_near)))
    };
    let sharing = |file| {
        Vec::from_iter(grouped(near.clone(), |cpu| fact(*cpu, file)).into_iter().map(|it| it.1))
    };
    Ok(match bind {
        Bind::Numa => near,
        Bind::Socket => {
            let socket = |cpu: &usize| fact(*cpu, "topology/physical_package_id");
            let own = BTreeSet::from_iter(near.iter().map(socket));
            let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap_or_default();
            let allowed = (0..CpuSet::count()).filter(|cpu| allowed.is_set(*cpu) == Ok(true));
            allowed.filter(|cpu| own.contains(&socket(cpu))).collect()
        }
        Bind::Exclusive => {
            let ((place, count), cores) =
                (among_neighbours()?, sharing("topology/thread_siblings_list"));
            cores[gpus::share(cores.len(), count, place)].concat()
        }
        Bind::CoreComplex => {
            let caches = sharing("cache/index3/shared_cpu_list");
            caches.get(among_neighbours()?.0 % caches.len().max(1)).cloned().unwrap_or_default()
        }
    })
}

fn fact(cpu: usize, file: &str) -> String {
    std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu{cpu}/{file}")).unwrap_or_default()
}
