//! Where a device sits: its NUMA node, the CPUs near it, and its links to other GPUs.

use cudarc::driver::result::device;
use cudarc::driver::sys;
use nix::sched::{CpuSet, sched_getaffinity};
use nix::unistd::Pid;
use serde::Serialize;

use super::driver::During;
use super::inventory::inventory;
use super::properties::Properties;
use crate::model::Result;

#[derive(Debug, Serialize)]
pub struct Locality {
    pub device: String,
    /// `None` where the system does not say.
    pub numa_node: Option<u32>,
    /// As in TensorFlow: the NUMA node plus one, or 0 for none.
    pub bus_id: u32,
    /// The CPUs near the device that this process may use.
    pub cpus: Vec<usize>,
    pub links: Vec<PeerLink>,
}

#[derive(Debug, Serialize)]
pub struct PeerLink {
    pub device_id: usize,
    #[serde(rename = "type")]
    pub link_type: &'static str,
    /// The driver's performance rank of the link.
    pub strength: i32,
}

pub fn locality(properties: &Properties) -> Result<Locality> {
    let id = properties.id();
    let pci_file = |name| {
        let path = format!("/sys/bus/pci/devices/{}/{name}", properties.pci_bus_id.to_lowercase());
        std::fs::read_to_string(path).ok()
    };
    let numa_node = pci_file("numa_node").and_then(|node| node.trim().parse::<u32>().ok());
    let allowed = sched_getaffinity(Pid::from_raw(0)).unwrap_or_default();
    let is_allowed = |cpu: &usize| allowed.is_set(*cpu).unwrap_or(false);
    let near = pci_file("local_cpulist").and_then(|list| parse_cpu_list(&list));
    Ok(Locality {
        device: id.full_name(),
        numa_node,
        bus_id: numa_node.map_or(0, |node| node + 1),
        cpus: near
            .unwrap_or((0..CpuSet::count()).collect())
            .into_iter()
            .filter(is_allowed)
            .collect(),
        links: if id.is_gpu() { peer_links(id.index)? } else { Vec::new() },
    })
}

/// `0-3,8`
fn parse_cpu_list(list: &str) -> Option<Vec<usize>> {
    let mut cpus = Vec::new();
    for range in list.trim().split(',') {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        cpus.extend(first.parse::<usize>().ok()?..=last.parse().ok()?);
    }
    Some(cpus)
}

fn peer_links(index: usize) -> Result<Vec<PeerLink>> {
    const ACTION: &str = "ask how the GPUs are linked";
    let gpu = device::get(index as i32).during(ACTION)?;
    let mut links = Vec::new();
    for device_id in (0..inventory()?.gpus.len()).filter(|&other| other != index) {
        let peer = device::get(device_id as i32).during(ACTION)?;
        let (mut reachable, mut strength) = (0, 0);
        // SAFETY: both devices came from the driver, and the pointer is to a live integer.
        unsafe { sys::cuDeviceCanAccessPeer(&mut reachable, gpu, peer) }.result().during(ACTION)?;
        if reachable != 0 {
            let rank = sys::CUdevice_P2PAttribute::CU_DEVICE_P2P_ATTRIBUTE_PERFORMANCE_RANK;
            // SAFETY: as above.
            unsafe { sys::cuDeviceGetP2PAttribute(&mut strength, rank, gpu, peer) }
                .result()
                .during(ACTION)?;
            links.push(PeerLink { device_id, link_type: "peer", strength });
        }
    }
    Ok(links)
}

#[cfg(test)]
mod tests {
    #[test]
    fn reads_the_kernels_cpu_lists() {
        assert_eq!(super::parse_cpu_list("0-2,8\n"), Some(vec![0, 1, 2, 8]));
        assert_eq!(super::parse_cpu_list("\n"), None);
    }
}
