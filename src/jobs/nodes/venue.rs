//! Where and on what terms the nodes of one run meet.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, ToSocketAddrs, UdpSocket};

use nix::sys::signal::SigSet;

use crate::jobs::job::Job;
use crate::jobs::ports;
use crate::jobs::settings::{MeetingRules, Nodes, SlurmStep};
use crate::model::space::Point;
use crate::os::interrupt;

#[derive(Clone)]
pub struct Venue {
    pub host: String,
    /// The hub listens on the first of these that is free.
    pub ports: Vec<u16>,
    /// The workers' port for the first attempt, if it is not a free one.
    pub first_port: Option<u16>,
    /// Whether nodes may come once the job has begun.
    pub is_open: bool,
    /// Whether this node is the first. If that is not known, it is if it has the host's address.
    pub is_host: Option<bool>,
    pub nodes: Nodes,
    pub restarts: u32,
    pub rules: MeetingRules,
}

impl Venue {
    pub fn of(job: &Job, point: &Point) -> Self {
        let (mut rules, port) = (job.meeting.clone(), ports::fixed_master(job));
        rules.identity += &format!(" {point}");
        let (host, ports) = match &rules.step {
            Some(step) => (step.first_host.clone(), ports_of(step)),
            None => (job.master_addr.clone().unwrap_or("127.0.0.1".into()), Vec::from_iter(port)),
        };
        let is_open = rules.step.is_none() && (job.nodes.is_elastic() || job.node_rank.is_none());
        let is_host = rules.is_host.or(job.node_rank.map(|rank| rank == 0));
        let first_port = port.filter(|_| !is_open);
        Self {
            host,
            ports,
            first_port,
            is_open,
            is_host,
            nodes: job.nodes,
            restarts: job.restarts,
            rules,
        }
    }

    /// The host's addresses, with no port. IPv4 is preferred, as most clusters route only that.
    pub fn addresses(&self) -> io::Result<Vec<SocketAddr>> {
        let mut found = Vec::from_iter((&*self.host, 0).to_socket_addrs()?);
        if found.iter().any(SocketAddr::is_ipv4) {
            found.retain(SocketAddr::is_ipv4);
        }
        Ok(found)
    }

    /// `None` if another node is the first.
    pub fn listen(&self) -> io::Result<Option<TcpListener>> {
        let addresses = self.addresses().unwrap_or_default();
        let is_ours = || addresses.iter().any(|address| UdpSocket::bind(address).is_ok());
        if !self.is_host.unwrap_or_else(is_ours) {
            return Ok(None);
        }
        // A machine's own name often leads to loopback on it alone, so only the plain words count.
        let ip = match addresses.first() {
            Some(address) if ports::is_loopback(&self.host) => address.ip(),
            Some(SocketAddr::V6(_)) => Ipv6Addr::UNSPECIFIED.into(),
            _ => Ipv4Addr::UNSPECIFIED.into(),
        };
        let choices = Vec::from_iter(self.ports.iter().map(|port| SocketAddr::new(ip, *port)));
        match TcpListener::bind(&choices[..]) {
            Err(cause) if self.is_host.is_none() && cause.kind() == io::ErrorKind::AddrInUse => {
                Ok(None)
            }
            bound => bound.map(Some),
        }
    }
}

/// They are below what the kernel hands out, and torchrun's.
fn ports_of(step: &SlurmStep) -> Vec<u16> {
    let first = step.job.wrapping_mul(31).wrapping_add(step.step) % 9_000;
    (0..4).map(|number| 20_000 + ((first + number * 2_251) % 9_000) as u16).collect()
}

/// Signals must reach the main thread, whose waits they interrupt.
pub fn in_background<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<()> {
    interrupt::with_blocked(SigSet::all(), || std::thread::Builder::new().spawn(work)).map(drop)
}
