//! This node's connection to the hub. A thread makes and reads it, so that other runs go on meanwhile.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use nix::sys::eventfd::{EfdFlags, EventFd};

use super::message::{self, Heard, Hello, Mouth, Order, Word};
use super::venue::{Venue, in_background};
use super::{door, hub};
use crate::jobs::worker::environment::Run;
use crate::model::{Error, Result, exit};

const RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(2);
const REMINDER: Duration = Duration::from_secs(15);

pub enum News {
    Order(Order),
    /// The hub has gone, or has given this node up. `may_host` says that it is surely gone.
    Lost {
        may_host: bool,
    },
    Failed(Error),
}

struct Shared {
    wake: EventFd,
    mouth: OnceLock<Mouth>,
}

/// Dropping it leaves the job.
pub struct Link {
    shared: Arc<Shared>,
    news: Receiver<News>,
    pub is_open: bool,
}

/// How the job stood when an earlier link was lost.
#[derive(Clone, Copy)]
pub struct Rejoining {
    pub restarts_used: u32,
    pub may_host: bool,
}

struct Courier {
    shared: Weak<Shared>,
    news: Sender<News>,
    venue: Venue,
}

impl Link {
    pub fn open(run: &Run<'_>, sweep: &str, rejoining: Option<Rejoining>) -> Result<Self> {
        let failed = |cause| Error::io("look for the other nodes", cause);
        let (job, mut venue) = (run.job, Venue::of(run.job, &run.point));
        if let Some(Rejoining { may_host, .. }) = rejoining {
            // Only at the same address. Elsewhere, a first node that came back would start a second job.
            venue.is_host = (!may_host).then_some(false);
        }
        let hello = Hello {
            node_rank: job.node_rank,
            nodes: job.nodes,
            workers: run.workers,
            role: job.conduct.role.clone(),
            beat: venue.rules.beat,
            attempt: run.attempt,
            restarts_used: rejoining.map_or(0, |it| it.restarts_used),
            sweep: sweep.into(),
            password: String::new(),
        };
        let wake = EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK);
        let shared = Arc::new(Shared {
            wake: wake.map_err(io::Error::from).map_err(failed)?,
            mouth: OnceLock::new(),
        });
        let ((sender, news), is_open) = (mpsc::channel(), venue.is_open);
        let courier = Courier { shared: Arc::downgrade(&shared), news: sender, venue };
        in_background(move || courier.tell(courier.serve(hello).unwrap_or_else(News::Failed)))
            .map_err(failed)?;
        Ok(Self { shared, news, is_open })
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.shared.wake.as_fd()
    }

    pub fn take_news(&self) -> Vec<News> {
        _ = self.shared.wake.read();
        self.news.try_iter().collect()
    }

    pub fn say(&self, word: &Word) {
        self.shared.mouth.get().iter().for_each(|mouth| mouth.say(word));
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.mouth.get().iter().for_each(|mouth| mouth.close());
    }
}

impl Courier {
    fn tell(&self, news: News) {
        _ = self.news.send(news);
        _ = self.shared.upgrade().map(|shared| shared.wake.write(1));
    }

    /// Passes on the hub's orders, and returns the last news.
    fn serve(&self, mut hello: Hello) -> Result<News> {
        let stream = self.arrive(&mut hello)?;
        let (mouth, mut ear) = message::split(stream).map_err(|cause| self.unreachable(&cause))?;
        ear.set_beat(hello.beat);
        mouth.say(&Word::Hello(hello));
        let mut missed = 0;
        while missed <= self.venue.rules.missed_beats
            && self.shared.upgrade().map(|it| _ = it.mouth.set(mouth.clone())).is_some()
        {
            match ear.hear() {
                Heard::Closed => return Ok(News::Lost { may_host: true }),
                Heard::Message(Order::Dropped) => break,
                Heard::Message(end @ Order::End(_)) => return Ok(News::Order(end)),
                Heard::Message(Order::Pong) => {
                    missed = 0;
                    continue;
                }
                Heard::Message(order) => self.tell(News::Order(order)),
                Heard::Silence => missed += 1,
            }
            mouth.say(&Word::Ping);
        }
        Ok(News::Lost { may_host: false })
    }

    fn unreachable(&self, cause: &io::Error) -> Error {
        let Venue { host, ports, .. } = &self.venue;
        Error::io(format!("reach the first node, {host}, on port {}", ports[0]), cause)
    }

    /// Connects to the hub, which may not have started yet, or may be this node's to start.
    fn arrive(&self, hello: &mut Hello) -> Result<TcpStream> {
        let (venue, start, mut reminder) = (&self.venue, Instant::now(), Some(REMINDER));
        loop {
            let failed = |cause| {
                Error::io(format!("listen for the nodes on port {}", venue.ports[0]), cause)
            };
            if let Some(listener) = venue.listen().map_err(failed)? {
                let mut own = listener.local_addr().map_err(failed)?;
                if own.ip().is_unspecified() {
                    own.set_ip(IpAddr::V4(Ipv4Addr::LOCALHOST));
                }
                hello.password = hub::start(listener, venue)?;
                return door::knock(own, venue).map_err(|cause| self.unreachable(&cause));
            }
            let cause = match self.knock_at_each() {
                Ok(stream) => return Ok(stream),
                Err(cause) => cause,
            };
            // An answer from something else will hardly mend itself, so it is told at once.
            let is_due =
                |at: &mut Duration| start.elapsed() > *at || cause.kind() == io::ErrorKind::Other;
            if start.elapsed() > venue.rules.join_timeout || self.shared.strong_count() == 0 {
                return Err(self.unreachable(&cause).exit_with(exit::TIMEOUT));
            } else if reminder.take_if(is_due).is_some() {
                self.tell(News::Order(Order::Notice(format!(
                    "{}; still trying",
                    self.unreachable(&cause)
                ))));
            }
            std::thread::sleep((start.elapsed() / 20).clamp(RETRY, LONGEST_RETRY));
        }
    }

    fn knock_at_each(&self) -> io::Result<TcpStream> {
        let (addresses, mut cause) = (self.venue.addresses()?, io::ErrorKind::NotFound.into());
        for port in &self.venue.ports {
            for address in &addresses {
                match door::knock(SocketAddr::new(address.ip(), *port), &self.venue) {
                    Ok(stream) => return Ok(stream),
                    Err(error) => cause = error,
                }
            }
        }
        Err(cause)
    }
}
