//! The hub, which gathers the nodes for each attempt and decides what follows it.

use std::collections::{BTreeMap, VecDeque};
use std::net::{TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use nix::sys::socket::{Shutdown, shutdown};

use super::door::Door;
use super::message::{self, Heard, Hello, Mouth, Order, Word};
use super::token::{self, TokenFiles};
use super::venue::{Venue, in_background};
use crate::jobs::plan::validate::MAX_WORKERS;
use crate::jobs::ports;
use crate::jobs::restarts::Restarts;
use crate::jobs::worker::blame::{self, Finding};
use crate::jobs::worker::environment::Placement;
use crate::model::{Error, Result, exit};
use crate::results::{JobRun, RunStatus};
use crate::timer;

const REMINDER: Duration = Duration::from_secs(15);
/// Connections that have proved nothing yet. More would use up the descriptors that workers need.
const MAX_STRANGERS: usize = 48;
const TO_REGROUP: Duration = Duration::from_secs(2);

/// A connection's number, and what it brought. `None` is its end.
type Event = (usize, Option<(Word, Mouth)>);

struct Member {
    id: usize,
    hello: Hello,
    mouth: Mouth,
}

struct Hub {
    venue: Venue,
    listener: Arc<TcpListener>,
    files: Option<TokenFiles>,
    password: String,
    events: Receiver<Event>,
    /// In the order of their arrival, until an attempt sorts them.
    members: Vec<Member>,
    attempt: u32,
    restarts: Restarts,
}

/// What became of an attempt's nodes.
#[derive(Default)]
struct Course {
    findings: BTreeMap<usize, Finding>,
    /// What to say of the first node that was lost.
    loss: Option<String>,
}

/// Starts the hub, which ends when its own node goes. Returns that node's password.
pub fn start(listener: TcpListener, venue: &Venue) -> Result<String> {
    let ((door, files), password) = (Door::new(venue)?, token::random()?);
    let (listener, (sender, events)) = (Arc::new(listener), mpsc::channel());
    let (socket, missed_beats) = (listener.clone(), venue.rules.missed_beats);
    let (venue, restarts, members) = (venue.clone(), Restarts::new(venue.restarts), Vec::new());
    let mut hub = Hub {
        venue,
        listener,
        files,
        password: password.clone(),
        events,
        members,
        attempt: 0,
        restarts,
    };
    let started =
        in_background(move || accept_each(&socket, &Arc::new(door), missed_beats, &sender))
            .and_then(|()| in_background(move || hub.preside()));
    started.map(|()| password).map_err(|cause| Error::io("wait for the other nodes", cause))
}

/// Each connection has a thread, so that one which says nothing holds up no other.
fn accept_each(
    listener: &TcpListener,
    door: &Arc<Door>,
    missed_beats: u32,
    events: &Sender<Event>,
) {
    let mut strangers = VecDeque::<Weak<TcpStream>>::new();
    for (id, stream) in listener.incoming().enumerate() {
        let (door, events, stream) = (door.clone(), events.clone(), stream.map(Arc::new));
        strangers.retain(|stranger| stranger.strong_count() > 0);
        strangers.extend(stream.as_ref().map(Arc::downgrade));
        if strangers.len() > MAX_STRANGERS {
            _ = strangers
                .pop_front()
                .and_then(|it| it.upgrade()?.shutdown(std::net::Shutdown::Both).ok());
        }
        let serve = move |stream: Arc<TcpStream>| {
            let admitted = door.admit(&stream).and_then(|()| stream.try_clone());
            drop(stream);
            listen_to(id, admitted.ok()?, missed_beats, &events);
            events.send((id, None)).ok()
        };
        match stream.and_then(|stream| in_background(move || serve(stream))) {
            Ok(()) => {}
            // The socket has been shut down.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => return,
            Err(_) => std::thread::sleep(Duration::from_millis(50)),
        }
    }
}

/// Beats are counted, not timed, so that a job that Slurm suspends as a whole loses no node.
fn listen_to(
    id: usize,
    stream: TcpStream,
    missed_beats: u32,
    events: &Sender<Event>,
) -> Option<()> {
    let ((mouth, mut ear), mut missed) = (message::split(stream).ok()?, 0);
    while missed <= missed_beats {
        match ear.hear() {
            Heard::Closed => return None,
            Heard::Silence => missed += 1,
            Heard::Message(word) => {
                missed = 0;
                match &word {
                    Word::Ping => mouth.say(&Order::Pong),
                    Word::Hello(hello) => ear.set_beat(hello.beat),
                    _ => {}
                }
                events.send((id, Some((word, mouth.clone())))).ok()?;
            }
        }
    }
    mouth.say(&Order::Dropped);
    Some(())
}

impl Hub {
    /// Every `None` here means that the hub's own node has gone.
    fn preside(&mut self) -> Option<()> {
        let mut pause = Duration::ZERO;
        let row = loop {
            if let Some(failure) = self.gather(pause)? {
                break failure;
            }
            let since = Instant::now();
            let Course { findings, loss } = self.oversee()?;
            let mut row = blame::judge(findings.into_values().collect());
            if let Some(loss) = &loss {
                row = JobRun { metrics: row.metrics, ..JobRun::default() };
                row.fail(exit::FAILURE, loss);
            }
            self.attempt = self.attempt.saturating_add(1);
            let count = self.members.len().min(self.venue.nodes.max);
            let next = match loss {
                Some(loss) if count >= self.venue.nodes.min => {
                    Some((Duration::ZERO, format!("{loss}; going on with {count}")))
                }
                Some(_) if !self.venue.is_open => None,
                _ => self.restarts.after(&row, since.elapsed()),
            };
            let Some((next_pause, news)) = next else { break row };
            self.tell_all(&Order::Notice(news));
            pause = next_pause;
        };
        // The port must be free for the next run of a sweep.
        self.close_door();
        self.tell_all(&Order::End(Box::new(JobRun { attempts: self.attempt, ..row })));
        Some(())
    }

    fn is_own(&self, member: &Member) -> bool {
        member.hello.password == self.password
    }

    /// Waits for the pause, and for enough nodes. Gives the job's row if they do not come.
    fn gather(&mut self, pause: Duration) -> Option<Option<JobRun>> {
        let (since, nodes, rules) = (Instant::now(), self.venue.nodes, self.venue.rules.clone());
        let (mut last_call, mut reminder) = (None, Some(REMINDER));
        loop {
            let (count, waited) = (self.members.len(), since.elapsed());
            let has_enough = count >= nodes.min && self.members.iter().any(|it| self.is_own(it));
            // A hub that takes another's place gives the other nodes time to find it too.
            let call = match self.members.iter().any(|member| member.hello.attempt > 0) {
                _ if count >= nodes.max || self.attempt > 0 => Duration::ZERO,
                true => rules.last_call.min(TO_REGROUP),
                false => rules.last_call,
            };
            last_call = has_enough.then(|| last_call.unwrap_or(waited));
            let due = last_call.map_or(rules.join_timeout, |from| pause.max(from + call));
            if waited >= due && has_enough {
                return Some(None);
            } else if !has_enough && !self.venue.is_open && self.attempt > 0 {
                return Some(Some(blame::judge(vec![Finding::failure(
                    exit::FAILURE,
                    "a node was lost",
                )])));
            } else if waited >= due {
                let (mut row, time) = (JobRun::default(), humantime::format_duration(due));
                row.end(
                    RunStatus::Timeout,
                    exit::TIMEOUT,
                    format!("only {count} of {} nodes came in {time}", nodes.min),
                );
                return Some(Some(row));
            } else if reminder.take_if(|at| waited >= *at).is_some() && !has_enough {
                let advice = "--nnodes 1 runs a job on one node alone";
                self.tell_all(&Order::Notice(format!(
                    "{count} of {} nodes are here, and wait for the rest; {advice}",
                    nodes.min
                )));
            }
            if let Ok(event) =
                self.events.recv_timeout(due.min(reminder.unwrap_or(due)).saturating_sub(waited))
            {
                self.take_in(event, false)?;
            }
        }
    }

    /// Keeps the list of members up to date, and gives back what is not about that.
    fn take_in(&mut self, (id, heard): Event, is_running: bool) -> Option<Option<Word>> {
        let place = self.members.iter().position(|member| member.id == id);
        match (heard, place) {
            (None, Some(place)) if self.is_own(&self.members[place]) => return None,
            (None, Some(place)) => _ = self.members.remove(place),
            (Some((Word::Hello(hello), mouth)), None) => match self.objection(&hello) {
                Some(reason) => {
                    let mut row = JobRun::default();
                    row.fail(exit::BAD_INPUT, reason);
                    mouth.say(&Order::End(Box::new(row)));
                }
                None => {
                    if is_running {
                        mouth.say(&Order::Notice(
                            "the job is running, and takes this node in at its next restart".into(),
                        ));
                    }
                    self.members.push(Member { id, hello, mouth });
                }
            },
            (heard, _) => return Some(heard.map(|(word, _)| word)),
        }
        Some(None)
    }

    fn objection(&self, hello: &Hello) -> Option<String> {
        let is_own = hello.password == self.password;
        let twin = self
            .members
            .iter()
            .find(|it| it.hello.node_rank.is_some() && it.hello.node_rank == hello.node_rank);
        let nodes = self.venue.nodes;
        if hello.nodes != nodes || !(1..=MAX_WORKERS).contains(&hello.workers) {
            Some(format!(
                "the first node has --nnodes {}:{}; give all nodes the same",
                nodes.min, nodes.max
            ))
        } else if !is_own
            && (twin.is_some() || hello.node_rank == Some(0) && self.venue.is_host.is_some())
        {
            Some(format!("another node has --node-rank {}; give each its own", hello.node_rank?))
        } else {
            None
        }
    }

    /// Starts an attempt on as many nodes as may take part, and gives their connections' numbers.
    fn start_attempt(&mut self) -> Vec<usize> {
        let password = &self.password;
        self.members.sort_by_key(|it| (it.hello.password != *password, it.hello.node_rank));
        for Member { hello, .. } in &self.members {
            self.attempt = self.attempt.max(hello.attempt.min(u32::MAX / 2));
            self.restarts.used = self.restarts.used.max(hello.restarts_used);
        }
        if !self.venue.is_open {
            self.close_door();
        }
        let port = self.venue.first_port.filter(|_| self.attempt == 0);
        let ports =
            port.map_or_else(|| ports::free(1, |_| false).unwrap_or_default(), |port| vec![port]);
        let team = &self.members[..self.members.len().min(self.venue.nodes.max)];
        let mut sizes = BTreeMap::<_, (usize, usize)>::new();
        team.iter().for_each(|it| sizes.entry(&it.hello.role).or_default().1 += it.hello.workers);
        let mut world = (0, sizes.values().map(|(_, size)| size).sum());
        for (node_rank, Member { hello, mouth, .. }) in team.iter().enumerate() {
            let role = sizes.entry(&hello.role).or_default();
            let (address, ports) = (self.venue.rules.local_addr.clone(), ports.clone());
            let placement =
                Placement { node_rank, nodes: team.len(), world, role: *role, address, ports };
            let (attempt, restarts_used, sweep) =
                (self.attempt, self.restarts.used, team[0].hello.sweep.clone());
            mouth.say(&Order::Start { placement, attempt, restarts_used, sweep });
            (world.0, role.0) = (world.0 + hello.workers, role.0 + hello.workers);
        }
        team.iter().map(|member| member.id).collect()
    }

    fn oversee(&mut self) -> Option<Course> {
        let team = self.start_attempt();
        let ranks = BTreeMap::from_iter(team.iter().copied().zip(0..));
        // For each node that is still working, whether it is quiet.
        let mut working = BTreeMap::from_iter(team.iter().map(|id| (*id, false)));
        let (mut course, mut is_stopping) = (Course::default(), false);
        while !working.is_empty() {
            let event = self.events.recv().ok()?;
            let (id, has_left) = (event.0, event.1.is_none());
            let word = self.take_in(event, true)?;
            let Some(quiet) = working.get_mut(&id) else { continue };
            let mut lose = |how: &str| {
                course.loss.get_or_insert(format!("node {} {how}", ranks[&id]));
                Some(false)
            };
            let mut stop = match word {
                _ if has_left => working.remove(&id).and(lose("was lost")),
                Some(Word::Leaving(signal)) => lose(&format!("was stopped by {signal}")),
                Some(Word::Failing { hangs }) => Some(hangs),
                Some(Word::Quiet(is_quiet)) => {
                    *quiet = is_quiet;
                    None
                }
                Some(Word::Ended(mut finding)) => {
                    working.remove(&id);
                    finding.shift(timer::now());
                    let has_failed = finding.fault.is_some()
                        || finding.suspects.iter().any(|it| it.exit.is_some());
                    course.findings.insert(ranks[&id], *finding);
                    has_failed.then_some(false)
                }
                _ => continue,
            };
            stop = stop.or(working.values().all(|is_quiet| *is_quiet).then_some(true));
            if let Some(hangs) = stop.filter(|_| !std::mem::replace(&mut is_stopping, true)) {
                let busy = self.members.iter().filter(|member| working.contains_key(&member.id));
                busy.for_each(|member| member.mouth.say(&Order::Stop { hangs }));
            }
        }
        Some(course)
    }

    fn close_door(&mut self) {
        _ = shutdown(self.listener.as_raw_fd(), Shutdown::Both);
        self.files = None;
    }

    /// The hub's own node hears last, since it exits once it has heard.
    fn tell_all(&self, order: &Order) {
        let (own, others): (Vec<_>, Vec<_>) = self.members.iter().partition(|it| self.is_own(it));
        others.iter().chain(&own).for_each(|member| member.mouth.say(order));
    }
}

impl Drop for Hub {
    fn drop(&mut self) {
        self.close_door();
        self.members.iter().for_each(|member| member.mouth.close());
    }
}
