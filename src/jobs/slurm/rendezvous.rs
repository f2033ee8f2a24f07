//! How the nodes of a job find the first one, and tell each other from anything else on the network.
//!
//! The first node greets each connection with proof that it knows the job's secret. A node answers
//! only such a greeting, with its own proof. Once all have arrived, the port is closed.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream, ToSocketAddrs};
use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::socket::{Shutdown, shutdown};

use super::allocation::NodeRank;
use super::srun::TOKEN;
use crate::model::{Error, Result};
use crate::os::interrupt;

/// The variables that make up the job's secret. With no token, as under a user's own srun, the
/// last two still tell this job from any other.
const SECRET: [&str; 3] = [TOKEN, "SLURM_CLUSTER_NAME", "SLURM_STEP_LAUNCHER_PORT"];

/// How long the nodes wait for each other, which is as long as torchrun's static mode does.
pub const PATIENCE: Duration = Duration::from_secs(600);
pub const RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(15);
/// A node that gets no greeting in this time tries again. One that has answered cannot.
const TO_GREET: Duration = Duration::from_secs(3);
const TO_ANSWER: Duration = Duration::from_secs(60);

/// The first node listens on the first of these that is free. They are below what the kernel hands
/// out, and torchrun's.
fn ports(place: &NodeRank) -> [u16; 4] {
    let first = place.job.wrapping_mul(31).wrapping_add(place.step) % 9_000;
    [0, 1, 2, 3].map(|number| 20_000 + ((first + number * 2_251) % 9_000) as u16)
}

/// A hash that only this job's processes can work out. It holds for `message` at this port alone.
fn proof(place: &NodeRank, port: u16, message: &[u8]) -> blake3::Hash {
    let secret = SECRET.map(|name| std::env::var(name).unwrap_or_default()).join(" ");
    let key = blake3::hash(format!("{secret} {} {} {port}", place.job, place.step).as_bytes());
    blake3::keyed_hash(key.as_bytes(), message)
}

fn read<const N: usize>(mut stream: &TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

/// A node, as the first node sees it.
pub struct Node {
    pub stream: TcpStream,
    pub workers: usize,
}

/// Where the first node lets the others in.
pub struct Listener {
    socket: TcpListener,
    place: NodeRank,
}

impl Listener {
    pub fn open(place: &NodeRank) -> Result<Self> {
        let ports = ports(place);
        let failed = |cause| Error::io(format!("listen for the nodes on any of {ports:?}"), cause);
        crate::child::prepare().map_err(failed)?;
        let addresses = ports.map(|port| SocketAddr::from((Ipv4Addr::UNSPECIFIED, port)));
        let socket = TcpListener::bind(&addresses[..]).map_err(failed)?;
        Ok(Self { socket, place: place.clone() })
    }

    /// Waits for every node, and returns them by rank.
    pub fn admit_all(self) -> Option<Vec<Node>> {
        let (listener, (sender, arrivals)) = (Arc::new(self), mpsc::channel());
        let shared = listener.clone();
        thread::spawn(move || shared.accept_each(&sender));
        let mut nodes = BTreeMap::new();
        while nodes.len() < listener.place.nodes {
            let (rank, node) = arrivals.recv().ok()?;
            if rank < listener.place.nodes {
                nodes.entry(rank).or_insert(node);
            }
        }
        let _ = shutdown(listener.socket.as_raw_fd(), Shutdown::Both);
        Some(nodes.into_values().collect())
    }

    /// Each connection has a thread, so that one which says nothing holds up no other.
    fn accept_each(self: Arc<Self>, arrivals: &Sender<(usize, Node)>) {
        for stream in self.socket.incoming() {
            let (listener, arrivals) = (self.clone(), arrivals.clone());
            let admit = move |stream| arrivals.send(listener.greet(stream).ok()?).ok();
            match stream.and_then(|stream| thread::Builder::new().spawn(move || admit(stream))) {
                Ok(_) => {}
                // The socket has been shut down.
                Err(error) if error.raw_os_error() == Some(libc::EINVAL) => return,
                Err(_) => thread::sleep(RETRY),
            }
        }
    }

    fn greet(&self, mut stream: TcpStream) -> io::Result<(usize, Node)> {
        let port = stream.local_addr()?.port();
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(TO_ANSWER))?;
        stream.write_all(proof(&self.place, port, b"").as_bytes())?;
        let (rank, workers) = (read(&stream)?, read(&stream)?);
        if proof(&self.place, port, &[rank, workers].concat()) != read::<32>(&stream)? {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        stream.set_read_timeout(None)?;
        let [rank, workers] = [rank, workers].map(|bytes| u32::from_be_bytes(bytes) as usize);
        Ok((rank, Node { stream, workers }))
    }
}

/// Connects this node to the first one, which may not have started yet.
pub fn arrive(place: &NodeRank, workers: usize) -> Result<TcpStream> {
    let (start, host, ports) = (Instant::now(), &*place.first_host, ports(place));
    let failed = |cause| Error::io(format!("reach the first node, {host}, on {ports:?}"), cause);
    let found = (host, 0).to_socket_addrs().map_err(failed)?.filter(SocketAddr::is_ipv4);
    let hosts: Vec<_> = found.map(|address| address.ip()).collect();
    loop {
        let mut cause = io::Error::other("it has no IPv4 address");
        for address in ports.iter().flat_map(|&port| hosts.iter().map(move |&ip| (ip, port))) {
            interrupt::check()?;
            match knock(address.into(), place, workers) {
                Ok(stream) => return Ok(stream),
                Err(error) => cause = error,
            }
        }
        if hosts.is_empty() || start.elapsed() > PATIENCE {
            return Err(failed(cause));
        }
        interrupt::sleep((start.elapsed() / 10).clamp(RETRY, LONGEST_RETRY))?;
    }
}

fn knock(address: SocketAddr, place: &NodeRank, workers: usize) -> io::Result<TcpStream> {
    let mut stream = TcpStream::connect_timeout(&address, TO_GREET)?;
    stream.set_nodelay(true)?;
    stream.set_read_timeout(Some(TO_GREET))?;
    if proof(place, address.port(), b"") != read::<32>(&stream)? {
        return Err(io::Error::other("what listens there is not this job"));
    }
    let answer = [place.rank, workers].map(|number| (number as u32).to_be_bytes()).concat();
    stream.write_all(&[&answer, &proof(place, address.port(), &answer).as_bytes()[..]].concat())?;
    stream.set_read_timeout(None)?;
    Ok(stream)
}
