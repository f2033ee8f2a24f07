//! How the nodes of a job agree on when to start, when to stop and what went wrong first.
//!
//! `srun --kill-on-bad-exit` cannot do it: it gives no grace period, and the code that comes back
//! is that of the tasks it killed. So each node connects to a thread on the first one. A message is
//! a line of JSON. Like PyTorch's store, this trusts the cluster's network.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::allocation::Place;
use crate::model::{Error, Result};
use crate::process::{Row, Status, ports};

const LONGEST_MESSAGE: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub step: (u64, u64),
    pub rank: usize,
}

/// A node answers each `Start` with an `Option<Row>`: how its workers did, unless they were stopped.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Start {
        master_port: Option<u16>,
    },
    Stop,
    /// Every node's workers have ended.
    Verdict(Option<Failure>),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Failure {
    Workers(Box<Row>),
    /// This node's moonwarp has gone, so there can be no other attempt.
    Lost(usize),
}

/// Every node works it out alone. It is below the ports that the kernel hands out, and torchrun's.
pub fn port(place: &Place) -> u16 {
    20_000 + (place.job.wrapping_mul(31).wrapping_add(place.step) % 9_000) as u16
}

pub fn send(mut stream: &TcpStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&[serde_json::to_vec(message)?, vec![b'\n']].concat())
}

/// None once the other side has gone.
pub fn receive<T: DeserializeOwned>(reader: &mut BufReader<TcpStream>) -> Option<T> {
    let mut line = Vec::new();
    reader.take(LONGEST_MESSAGE).read_until(b'\n', &mut line).ok()?;
    serde_json::from_slice(&line).ok()
}

enum Event {
    Joined(TcpStream),
    Reported(Option<Box<Row>>),
    Left,
}

/// Its threads end with the process.
pub fn start(place: &Place) -> Result<()> {
    let (port, step, nodes) = (port(place), (place.job, place.step), place.nodes);
    let failed = |cause| Error::io(format!("listen for the other nodes on port {port}"), cause);
    crate::child::prepare().map_err(failed)?;
    let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, port)).map_err(failed)?;
    let (sender, events) = mpsc::channel();
    super::node::in_background(move || {
        for stream in listener.incoming().flatten() {
            let sender = sender.clone();
            thread::spawn(move || listen_to(stream, step, &sender));
        }
    });
    super::node::in_background(move || preside(nodes, &events));
    Ok(())
}

fn listen_to(stream: TcpStream, step: (u64, u64), events: &Sender<(usize, Event)>) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let mut reader = BufReader::new(stream.try_clone().ok()?);
    let Hello { rank, .. } = receive(&mut reader).filter(|hello: &Hello| hello.step == step)?;
    events.send((rank, Event::Joined(stream))).ok()?;
    while let Some(row) = receive(&mut reader) {
        events.send((rank, Event::Reported(row))).ok()?;
    }
    events.send((rank, Event::Left)).ok()
}

fn preside(nodes: usize, events: &Receiver<(usize, Event)>) -> Option<()> {
    let mut streams: Vec<Option<TcpStream>> = (0..nodes).map(|_| None).collect();
    let mut lost = None;
    while streams.iter().any(Option::is_none) {
        match events.recv().ok()? {
            (rank, Event::Joined(stream)) if rank < nodes => streams[rank] = Some(stream),
            (rank, Event::Left) => lost = Some(rank),
            _ => {}
        }
    }
    // This node hears last, since it exits once it has heard.
    let tell_all = |order: Order| {
        streams.iter().rev().flatten().for_each(|stream| drop(send(stream, &order)));
    };
    while lost.is_none() {
        let master_port = ports::free(1, |_| false).ok().map(|ports| ports[0]);
        tell_all(Order::Start { master_port });
        let (mut awaited, mut first) =
            (std::collections::HashSet::<usize>::from_iter(0..nodes), None);
        while !awaited.is_empty() {
            let (rank, event) = events.recv().ok()?;
            let failure = match event {
                Event::Joined(_) => continue,
                Event::Reported(row) => {
                    row.filter(|row| row.status != Status::Ok).map(Failure::Workers)
                }
                Event::Left => Some(Failure::Lost(*lost.get_or_insert(rank))),
            };
            awaited.remove(&rank);
            if first.is_none() && failure.is_some() {
                first = failure;
                tell_all(Order::Stop);
            }
        }
        tell_all(Order::Verdict(first));
    }
    tell_all(Order::Verdict(lost.map(Failure::Lost)));
    Some(())
}
