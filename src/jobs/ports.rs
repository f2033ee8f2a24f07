//! TCP ports: finding free ones, and testing fixed ones.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::socket::sockopt::ReuseAddr;
use nix::sys::socket::{
    AddressFamily, SockFlag, SockType, SockaddrIn, bind, getsockname, setsockopt, socket,
};

use super::job::Job;
use super::settings::Ready;
use crate::model::{Error, Result};

/// torchrun's default. Nodes cannot agree on a free port before they have met.
const MULTI_NODE_PORT: u16 = 29500;

pub fn fixed_master(job: &Job) -> Option<u16> {
    job.master_port.or((job.spans_nodes() && job.meeting.step.is_none()).then_some(MULTI_NODE_PORT))
}

fn ready(job: &Job) -> Option<u16> {
    if let Some(Ready::Port(port)) = job.ready { Some(port) } else { None }
}

/// The ports that every run of the job needs, so that its runs take turns. 0 stands for those at
/// which the nodes of a Slurm step meet.
pub fn fixed(job: &Job) -> impl Iterator<Item = u16> {
    let master = fixed_master(job).or(job.spans_nodes().then_some(0));
    master.into_iter().chain(ready(job))
}

pub fn check_fixed(job: &Job) -> Result<()> {
    let master = fixed_master(job).filter(|_| !job.spans_nodes() || job.node_rank == Some(0));
    match master
        .into_iter()
        .chain(ready(job))
        .find(|&port| reserve(port).err() == Some(Errno::EADDRINUSE))
    {
        Some(port) => Err(job.blame(error!(
            Usage,
            "port {port} is in use; stop the program that has it, or choose another"
        ))),
        None => Ok(()),
    }
}

/// `count` different ports that are free now and not `promised` to a run that has yet to bind them.
pub fn free(count: usize, promised: impl Fn(u16) -> bool) -> Result<Vec<u16>> {
    let (mut held, mut ports) = (Vec::new(), Vec::new());
    while ports.len() < count {
        let (socket, port) = reserve(0).map_err(|cause| Error::io("find a free port", cause))?;
        held.push(socket);
        ports.extend((!promised(port)).then_some(port));
    }
    Ok(ports)
}

/// `master` and the `count` ports above it, or below it if there is no room above. Every node must
/// arrive at the same list, so it cannot look for free ones.
pub fn next_to(master: u16, count: u16) -> Vec<u16> {
    match master.checked_add(count) {
        Some(last) => (master..=last).collect(),
        None => (master - count..=master).rev().collect(),
    }
}

/// Binds on every interface, as PyTorch's store does, but never listens.
fn reserve(port: u16) -> nix::Result<(OwnedFd, u16)> {
    let socket = socket(AddressFamily::Inet, SockType::Stream, SockFlag::SOCK_CLOEXEC, None)?;
    // The closed connections of an earlier job do not make a fixed port busy.
    setsockopt(&socket, ReuseAddr, &(port != 0))?;
    bind(socket.as_raw_fd(), &SockaddrIn::new(0, 0, 0, 0, port))?;
    let port = getsockname::<SockaddrIn>(socket.as_raw_fd())?.port();
    Ok((socket, port))
}

pub fn is_open(port: u16) -> bool {
    [SocketAddr::from((Ipv4Addr::LOCALHOST, port)), (Ipv6Addr::LOCALHOST, port).into()]
        .iter()
        .any(|address| TcpStream::connect_timeout(address, Duration::from_millis(100)).is_ok())
}

/// Whether the name can only mean this machine.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
