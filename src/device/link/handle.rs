//! One device: starts its worker on first use, and another after a crash.

use std::cell::{Cell, OnceCell, RefCell};
use std::fmt::{self, Display};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::interpreter;
use super::life::Life;
use super::modules::Modules;
use super::protocol::{Request, SamplePlan, Step, StreamId};
use super::socket::{self, Link, Loss};
use super::watch;
use crate::compile::{CompiledKernel, Target};
use crate::device::discover::inventory::inventory;
use crate::device::discover::name::DeviceId;
use crate::device::discover::properties::Properties;
use crate::device::harness;
use crate::model::{Error, Result};
use crate::os::interrupt;
use std::path::PathBuf;

#[derive(Clone)]
pub struct Device(pub Rc<Shared>);

pub struct Shared {
    properties: Properties,
    session: RefCell<Option<Session>>,
    pub recording: RefCell<Option<Recording>>,
    pub is_sanitizing: Cell<bool>,
    pub streams: RefCell<StreamIds>,
    pub buffer_kernel: OnceCell<Arc<CompiledKernel>>,
}

/// A sample that is being recorded.
pub struct Recording {
    pub steps: Vec<Step>,
    /// With `sync = true` a wait is allowed, and sends what came before it under this plan.
    pub waits_under: Option<SamplePlan>,
    /// The steps that its waits have sent.
    pub sent: Option<Vec<Step>>,
}

/// A worker keeps its streams, and the numbers of dropped ones are used again.
#[derive(Default)]
pub struct StreamIds {
    pub last: StreamId,
    pub unused: Vec<StreamId>,
}

struct Session {
    link: Link,
    /// The Python that the worker is, if any.
    interpreter: Option<PathBuf>,
    life: Rc<Life>,
    modules: Modules,
    last_stream: StreamId,
    /// The user's launches, or calls of an `exec` function, that have not been waited for.
    unfinished: u32,
    /// The time that the harness's own queued work may take.
    slack: Duration,
}

impl Session {
    fn patience(&self) -> Option<Duration> {
        let limit =
            watch::launch_timeout().filter(|_| self.unfinished > 0 && !socket::is_in_process())?;
        Some(limit.saturating_mul(self.unfinished).saturating_add(self.slack))
    }
}

impl Device {
    pub fn new(properties: Properties) -> Self {
        Self(Rc::new(Shared {
            properties,
            session: RefCell::default(),
            recording: RefCell::default(),
            is_sanitizing: Cell::new(false),
            streams: RefCell::default(),
            buffer_kernel: OnceCell::new(),
        }))
    }

    pub fn id(&self) -> DeviceId {
        self.0.properties.id()
    }

    pub fn properties(&self) -> &Properties {
        &self.0.properties
    }

    pub fn target(&self) -> Result<Target> {
        let Properties { major, minor, .. } = self.0.properties;
        Ok(match self.id().is_gpu() {
            true => Target::Cuda { major, minor, driver_version: inventory()?.driver_version },
            false => Target::Cpu,
        })
    }

    pub fn is_running(&self) -> bool {
        self.0.session.borrow().is_some()
    }

    /// A check for whether the worker that runs now, started if need be, still does.
    pub fn watch_worker(&self) -> Result<impl Fn() -> bool + use<>> {
        let life = self.life()?;
        Ok(move || life.ended_by.get().is_none())
    }

    /// Its worker runs, and holds no buffer and no variable that a script has set.
    pub fn is_idle(&self) -> bool {
        let is_idle = |life: &Life| life.allocated_bytes.get() == 0 && !life.has_variables.get();
        self.0.session.borrow().as_ref().is_some_and(|session| is_idle(&session.life))
    }

    pub fn stop(&self) {
        if let Some(session) = self.0.session.take() {
            let _ = session.life.ended_by.set("its worker was stopped".into());
            session.link.close(session.unfinished > 0);
        }
    }

    pub fn life(&self) -> Result<Rc<Life>> {
        self.with_session(|session| Ok(session.life.clone()))
    }

    pub fn with_modules<T>(&self, action: impl FnOnce(&mut Modules) -> T) -> Result<T> {
        self.with_session(|session| Ok(action(&mut session.modules)))
    }

    pub fn create_stream(&self, stream: StreamId) -> Result<()> {
        self.with_session(|session| {
            if stream > session.last_stream {
                session.last_stream = stream;
                session.link.queue(&Request::CreateStreams(stream));
            }
            Ok(())
        })
    }

    pub fn unfinished(&self) -> Result<u32> {
        self.with_session(|session| Ok(session.unfinished))
    }

    pub fn has_streams(&self) -> Result<bool> {
        self.with_session(|session| Ok(session.last_stream > 0))
    }

    /// Moves the deadline of the next wait by a launch timeout for each of `launches`, and `slack`.
    pub fn expect_work(&self, launches: u32, slack: Duration) -> Result<()> {
        // The sanitizer's own time must not use up a short launch timeout.
        let least = Duration::from_secs(if self.0.is_sanitizing.get() { 2 } else { 0 });
        self.with_session(|session| {
            session.unfinished = session.unfinished.saturating_add(launches);
            session.slack = (session.slack + slack).max(least);
            Ok(())
        })
    }

    /// The request travels with the next one that is sent.
    pub fn queue(&self, request: &Request) -> Result<()> {
        self.with_session(|session| {
            session.link.queue(request);
            Ok(())
        })
    }

    pub fn tell(&self, request: &Request) -> Result<()> {
        let may_free = self.0.recording.borrow().is_none();
        self.with_session(|session| {
            if may_free {
                for address in session.life.to_free.take() {
                    session.link.queue(&Request::Free(address));
                }
            }
            session.link.queue(request);
            session.link.flush(session.patience())
        })
    }

    pub fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        use Request::*;
        self.tell(request)?;
        let answer = self.with_session(|session| {
            let answer = session.link.receive(session.patience())?;
            if matches!(request, Synchronize | Read(..) | Sample(..) | Batch(_)) {
                (session.unfinished, session.slack) = (0, Duration::ZERO);
            }
            Ok(answer)
        })?;
        interrupt::check()?;
        answer
    }

    fn with_session<T>(&self, action: impl FnOnce(&mut Session) -> Result<T, Loss>) -> Result<T> {
        if !self.is_running() {
            self.start(Rc::default())?;
        }
        let outcome = action(self.0.session.borrow_mut().as_mut().expect("it was just started"));
        outcome.map_err(|loss| self.lose_worker(loss))
    }

    pub fn interpreter(&self) -> Result<Option<PathBuf>> {
        self.with_session(|session| Ok(session.interpreter.clone()))
    }

    /// Replaces the worker with a new one, which carries on its life and has none of its memory.
    pub fn restart(&self) -> Result<()> {
        let life = self.life()?;
        self.0.session.take().into_iter().for_each(|session| session.link.close(false));
        self.start(life.clone()).inspect_err(|error| _ = life.ended_by.set(error.message.clone()))
    }

    fn start(&self, life: Rc<Life>) -> Result<()> {
        let interpreter = interpreter::wanted();
        let python = interpreter.as_ref().map(|it| interpreter::command(it, self.id()));
        // The worker starts while the harness's kernels compile.
        let link = Link::start(python.transpose()?)?;
        let timing_image = harness::compile_ahead(self.target()?)?.map(Into::into);
        self.0.session.replace(Some(Session {
            link,
            interpreter,
            life,
            modules: Modules::default(),
            last_stream: 0,
            unfinished: 0,
            slack: Duration::ZERO,
        }));
        let properties = Box::new(self.0.properties.clone());
        self.ask(&Request::Open { properties, timing_image }).inspect_err(|_| self.stop())
    }

    fn lose_worker(&self, loss: Loss) -> Error {
        let error = match loss {
            Loss::Crash(cause) => error!(Device, "{self} crashed: {cause}"),
            Loss::Killed(cause) => {
                Error { may_pass: true, ..error!(Device, "{self} crashed: {cause}") }
            }
            Loss::Overrun(cause, overrun) => {
                Error { overrun: Some(overrun.into()), ..error!(Device, "{self} crashed: {cause}") }
            }
            Loss::Deadline => Error {
                may_pass: true,
                ..error!(
                    Timeout,
                    "a kernel on {self} timed out after {} s; if it is only slow, raise launch_timeout, \
                 which covers all the launches of one sample",
                    watch::launch_timeout().unwrap_or_default().as_secs_f64()
                )
            },
            Loss::Compiling(times) => Error {
                may_pass: true,
                ..error!(
                    Timeout,
                    "Python on {self} was still importing or compiling after {times} times launch_timeout; if it is only slow, raise that"
                )
            },
            Loss::Interrupt => {
                interrupt::check().err().unwrap_or(error!(Interrupted, "interrupted"))
            }
        };
        // Dropping the link kills and reaps the worker, before any other can start.
        if let Some(session) = self.0.session.take() {
            let _ = session.life.ended_by.set(error.message.clone());
        }
        watch::LOSS.with_borrow_mut(|first| _ = first.get_or_insert_with(|| error.clone()));
        error
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id().fmt(f)
    }
}
