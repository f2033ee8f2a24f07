//! What a node and the hub tell each other, as lines of JSON. No message holds a command.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::jobs::settings::Nodes;
use crate::jobs::worker::blame::Finding;
use crate::jobs::worker::environment::Placement;
use crate::results::JobRun;

const LONGEST_MESSAGE: usize = 4 << 20;
const TO_WRITE: Duration = Duration::from_secs(10);

#[derive(Clone, Serialize, Deserialize)]
pub struct Hello {
    pub node_rank: Option<usize>,
    pub nodes: Nodes,
    pub workers: usize,
    pub role: Option<String>,
    pub beat: Duration,
    /// Where the job stood, for a hub that takes the place of a lost one.
    pub attempt: u32,
    pub restarts_used: u32,
    pub sweep: String,
    /// Only the hub's own node knows the hub's.
    pub password: String,
}

#[derive(Serialize, Deserialize)]
pub enum Word {
    Hello(Hello),
    Ping,
    /// Its workers are being stopped, as one has failed or they hang.
    Failing {
        hangs: bool,
    },
    /// It has been sent this signal, and will go once its workers have.
    Leaving(String),
    /// Its workers have been silent for the stall timeout, or are no longer.
    Quiet(bool),
    /// Its workers have ended. The finding's times count from now.
    Ended(Box<Finding>),
}

#[derive(Serialize, Deserialize)]
pub enum Order {
    Pong,
    /// For the user.
    Notice(String),
    Start {
        placement: Placement,
        attempt: u32,
        restarts_used: u32,
        sweep: String,
    },
    Stop {
        hangs: bool,
    },
    /// This node counts as lost, while the hub goes on.
    Dropped,
    End(Box<JobRun>),
}

/// The writing half of a connection, which several threads may have.
#[derive(Clone)]
pub struct Mouth(Arc<Mutex<TcpStream>>);

impl Mouth {
    /// If the other side has gone, the reading half says so.
    pub fn say(&self, message: &impl Serialize) {
        let line = [serde_json::to_vec(message).unwrap_or_default(), vec![b'\n']].concat();
        _ = self.0.lock().unwrap_or_else(PoisonError::into_inner).write_all(&line);
    }

    /// What has been said still arrives.
    pub fn close(&self) {
        _ = self.0.lock().unwrap_or_else(PoisonError::into_inner).shutdown(Shutdown::Write);
    }
}

pub struct Ear {
    reader: BufReader<TcpStream>,
    line: Vec<u8>,
}

pub enum Heard<T> {
    Message(T),
    /// Nothing for one beat.
    Silence,
    Closed,
}

pub fn split(stream: TcpStream) -> io::Result<(Mouth, Ear)> {
    stream.set_write_timeout(Some(TO_WRITE))?;
    let mouth = Mouth(Arc::new(Mutex::new(stream.try_clone()?)));
    Ok((mouth, Ear { reader: BufReader::new(stream), line: Vec::new() }))
}

impl Ear {
    pub fn set_beat(&self, beat: Duration) {
        _ = self.reader.get_ref().set_read_timeout(Some(beat.max(Duration::from_millis(50))));
    }

    pub fn hear<T: DeserializeOwned>(&mut self) -> Heard<T> {
        let room = LONGEST_MESSAGE - self.line.len();
        match (&mut self.reader).take(room as u64).read_until(b'\n', &mut self.line) {
            Ok(_) => serde_json::from_slice(&std::mem::take(&mut self.line))
                .map_or(Heard::Closed, Heard::Message),
            Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => Heard::Silence,
            Err(_) => Heard::Closed,
        }
    }
}
