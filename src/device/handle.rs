//! One device: starts its worker on first use, and another after a crash.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::rc::{Rc, Weak};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use super::buffer::Allocation;
use super::inventory::inventory;
use super::link::{self, Link, Loss};
use super::modules::Modules;
use super::name::DeviceId;
use super::properties::Properties;
use super::protocol::{Address, Command, Request, StreamId};
use super::recording::Recording;
use super::stream::StreamIds;
use super::{harness, scope};
use crate::compile::{CompiledKernel, Target};
use crate::model::{Error, Result};
use crate::os::interrupt;

/// Each launch that is not waited for adds a launch timeout to the time that a hang goes unseen.
const MAX_UNFINISHED: u32 = 4;

#[derive(Clone)]
pub struct Device(pub(super) Rc<Shared>);

pub(super) struct Shared {
    properties: Properties,
    session: RefCell<Option<Session>>,
    pub recording: RefCell<Option<Recording>>,
    pub is_sanitizing: Cell<bool>,
    pub streams: RefCell<StreamIds>,
    pub buffer_kernel: OnceCell<Arc<CompiledKernel>>,
}

/// One worker's life, as the buffers in it see it.
#[derive(Default)]
pub(super) struct Life {
    pub ended_by: OnceCell<String>,
    pub allocated_bytes: Cell<u64>,
    /// Lua's collector may drop a buffer at any time, even inside a sample, so freeing waits.
    pub to_free: RefCell<Vec<Address>>,
    /// Set by `set_constant`: state that a new worker would not have.
    pub has_variables: Cell<bool>,
    pub allocations: RefCell<BTreeMap<Address, Weak<Allocation>>>,
    pub scratch: OnceCell<harness::Scratch>,
    /// Whether `Device::take_misfit` has anything to look at.
    pub may_have_misfit: Cell<bool>,
}

struct Session {
    link: Link,
    life: Rc<Life>,
    modules: Modules,
    last_stream: StreamId,
    /// The user's launches, or calls of an `exec` function, that have not been waited for.
    unfinished: u32,
    /// The time that the harness's own queued work may take.
    slack: Duration,
}

impl Session {
    fn deadline(&self) -> Option<Instant> {
        let limit =
            scope::launch_timeout().filter(|_| self.unfinished > 0 && !link::is_in_process())?;
        Instant::now().checked_add(limit.saturating_mul(self.unfinished).saturating_add(self.slack))
    }
}

impl Device {
    pub(super) fn new(properties: Properties) -> Self {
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

    pub fn synchronize(&self) -> Result<()> {
        self.before_waiting("waiting for the device")?;
        self.ask(&Request::Synchronize)
    }

    pub fn is_running(&self) -> bool {
        self.0.session.borrow().is_some()
    }

    /// A check for whether the worker that runs now, started if need be, still does.
    pub fn watch_worker(&self) -> Result<impl Fn() -> bool + use<>> {
        let life = self.life()?;
        Ok(move || life.ended_by.get().is_none())
    }

    pub(super) fn is_idle(&self) -> bool {
        let is_idle = |life: &Life| life.allocated_bytes.get() == 0 && !life.has_variables.get();
        self.0.session.borrow().as_ref().is_some_and(|session| is_idle(&session.life))
    }

    pub(super) fn stop(&self) {
        if let Some(session) = self.0.session.take() {
            let _ = session.life.ended_by.set("its worker was stopped".into());
            session.link.close(session.unfinished > 0);
        }
    }

    pub(super) fn life(&self) -> Result<Rc<Life>> {
        self.with_session(|session| Ok(session.life.clone()))
    }

    pub(super) fn with_modules<T>(&self, action: impl FnOnce(&mut Modules) -> T) -> Result<T> {
        self.with_session(|session| Ok(action(&mut session.modules)))
    }

    pub(super) fn create_stream(&self, stream: StreamId) -> Result<()> {
        self.with_session(|session| {
            if stream > session.last_stream {
                session.last_stream = stream;
                session.link.queue(&Request::CreateStreams(stream));
            }
            Ok(())
        })
    }

    /// Records or queues a launch of the user's.
    pub(super) fn run(&self, command: Command) -> Result<()> {
        let Some(command) = self.try_record(command)? else { return Ok(()) };
        let unfinished = self.with_session(|session| Ok(session.unfinished))?;
        if unfinished >= MAX_UNFINISHED && scope::launch_timeout().is_some() {
            self.synchronize()?;
        }
        self.expect_work(1, Duration::ZERO)?;
        self.tell(&Request::Run(command))
    }

    /// Records or queues a fill or a copy. Outside a sample it is ordered against every stream,
    /// so that a launch on any of them sees a new buffer's contents.
    pub(super) fn run_in_order(&self, command: Command, bytes: u64) -> Result<()> {
        /// Far slower than any device fills or copies.
        const BYTES_A_SECOND: f64 = 5e6;
        let Some(command) = self.try_record(command)? else { return Ok(()) };
        self.expect_work(0, Duration::from_secs_f64(bytes as f64 / BYTES_A_SECOND))?;
        if self.with_session(|session| Ok(session.last_stream == 0))? {
            return self.tell(&Request::Run(command));
        }
        [Request::Join, Request::Run(command), Request::Join]
            .iter()
            .try_for_each(|request| self.tell(request))
    }

    /// Moves the deadline of the next wait by a launch timeout for each of `launches`, and `slack`.
    pub(super) fn expect_work(&self, launches: u32, slack: Duration) -> Result<()> {
        self.with_session(|session| {
            session.unfinished = session.unfinished.saturating_add(launches);
            session.slack = (session.slack + slack).max(self.sanitizer_slack());
            Ok(())
        })
    }

    /// The request travels with the next one that is sent.
    pub(super) fn queue(&self, request: &Request) -> Result<()> {
        self.with_session(|session| {
            session.link.queue(request);
            Ok(())
        })
    }

    pub(super) fn tell(&self, request: &Request) -> Result<()> {
        let may_free = self.0.recording.borrow().is_none();
        self.with_session(|session| {
            if may_free {
                for address in session.life.to_free.take() {
                    session.link.queue(&Request::Free(address));
                }
            }
            session.link.queue(request);
            session.link.flush(session.deadline())
        })
    }

    pub(super) fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        use Request::*;
        self.tell(request)?;
        let answer = self.with_session(|session| {
            let answer = session.link.receive(session.deadline())?;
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
            self.start()?;
        }
        let outcome = action(self.0.session.borrow_mut().as_mut().expect("it was just started"));
        outcome.map_err(|loss| self.lose_worker(loss))
    }

    fn start(&self) -> Result<()> {
        // The worker starts while the harness's kernels compile.
        let link = Link::start()?;
        let timing_image = harness::compile_ahead(self)?.map(Into::into);
        self.0.session.replace(Some(Session {
            link,
            life: Rc::default(),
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
            Loss::Overrun(cause, overrun) => {
                Error { overrun: Some(overrun.into()), ..error!(Device, "{self} crashed: {cause}") }
            }
            Loss::Deadline => error!(
                Timeout,
                "a kernel on {self} timed out after {} s; if it is only slow, raise launch_timeout, \
                 which covers all the launches of one sample",
                scope::launch_timeout().unwrap_or_default().as_secs_f64()
            ),
            Loss::Interrupt => {
                interrupt::check().err().unwrap_or(error!(Interrupted, "interrupted"))
            }
        };
        // Dropping the link kills and reaps the worker, before any other can start.
        if let Some(session) = self.0.session.take() {
            let _ = session.life.ended_by.set(error.message.clone());
        }
        scope::note_loss(&error);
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
