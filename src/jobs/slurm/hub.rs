//! How the nodes of a job agree on when to start, when to stop and what went wrong first.
//!
//! `srun --kill-on-bad-exit` cannot do it: it gives no grace period, and the code that comes back
//! is that of the tasks it killed. So each node connects to a thread on the first one. A message is
//! a line of JSON.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::allocation::NodeRank;
use super::rendezvous::{Listener, Node};
use crate::jobs::{JobRun, Status, ports};
use crate::model::Result;

const LONGEST_MESSAGE: u64 = 1 << 20;

/// A node answers each `Start` with an `Option<JobRun>`: how its workers did, unless stopped.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Start {
        master_port: Option<u16>,
        /// The number of workers on each node. Slurm may have given some more GPUs than others.
        workers: Vec<usize>,
    },
    Stop,
    /// Every node's workers have ended.
    Verdict(Option<Failure>),
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Failure {
    Workers(Box<JobRun>),
    /// This node's moonwarp has gone, so there can be no other attempt.
    Lost(usize),
}

pub fn send(mut stream: &TcpStream, message: &impl Serialize) -> io::Result<()> {
    stream.write_all(&[serde_json::to_vec(message)?, vec![b'\n']].concat())
}

/// The next message, or `None` once the other side has gone.
pub fn receive<T: DeserializeOwned>(reader: &mut BufReader<TcpStream>) -> Option<T> {
    let mut line = Vec::new();
    reader.take(LONGEST_MESSAGE).read_until(b'\n', &mut line).ok()?;
    serde_json::from_slice(&line).ok()
}

enum Event {
    Reported(Option<Box<JobRun>>),
    Left,
}

/// Starts the hub, whose threads end with the process.
pub fn start(place: &NodeRank) -> Result<()> {
    let listener = Listener::open(place)?;
    super::in_background(move || preside(&listener.admit_all()?));
    Ok(())
}

fn preside(nodes: &[Node]) -> Option<()> {
    let (sender, events) = mpsc::channel();
    for (rank, node) in nodes.iter().enumerate() {
        let (stream, sender) = (node.stream.try_clone().ok()?, sender.clone());
        thread::spawn(move || listen_to(rank, stream, &sender));
    }
    let mut lost = None;
    while lost.is_none() {
        lost = oversee_attempt(nodes, &events);
    }
    tell_all(nodes, &Order::Verdict(lost.map(Failure::Lost)));
    Some(())
}

fn listen_to(rank: usize, stream: TcpStream, events: &Sender<(usize, Event)>) -> Option<()> {
    let mut reader = BufReader::new(stream);
    while let Some(row) = receive(&mut reader) {
        events.send((rank, Event::Reported(row))).ok()?;
    }
    events.send((rank, Event::Left)).ok()
}

/// Returns the first node that was lost, if one was.
fn oversee_attempt(nodes: &[Node], events: &Receiver<(usize, Event)>) -> Option<usize> {
    let master_port = ports::free(1, |_| false).ok().map(|ports| ports[0]);
    let workers = nodes.iter().map(|node| node.workers).collect();
    tell_all(nodes, &Order::Start { master_port, workers });
    let mut awaited: HashSet<usize> = (0..nodes.len()).collect();
    let (mut first, mut lost) = (None, None);
    while !awaited.is_empty() {
        let (rank, event) = events.recv().expect("the caller holds a sender");
        let failure = match event {
            Event::Reported(row) => {
                row.filter(|row| row.status != Status::Ok).map(Failure::Workers)
            }
            Event::Left => Some(Failure::Lost(*lost.get_or_insert(rank))),
        };
        awaited.remove(&rank);
        if first.is_none() && failure.is_some() {
            first = failure;
            tell_all(nodes, &Order::Stop);
        }
    }
    tell_all(nodes, &Order::Verdict(first));
    lost
}

/// This node hears last, since it exits once it has heard.
fn tell_all(nodes: &[Node], order: &Order) {
    nodes.iter().rev().for_each(|node| drop(send(&node.stream, order)));
}
