//! Jobs and plans, as every front end builds them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::str::FromStr;
use std::time::Duration;

use crate::model::sharing::SbatchOption;
use crate::model::space::{Point, Space};
use crate::model::{Error, Result, suggest};

pub const DEFAULT_GRACE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Plan {
    pub jobs: Vec<Job>,
    /// Runs at a time, servers not counted. Without it, runs that claim GPUs fill the free ones,
    /// and the others go one at a time.
    pub max_parallel: Option<usize>,
}

pub struct Job {
    pub name: String,
    pub command: Template<Vec<OsString>>,
    /// The workers on each node.
    pub workers: Workers,
    /// How many GPUs each run needs to itself.
    pub gpus: Option<usize>,
    pub env: Vec<(String, Template<OsString>)>,
    pub cwd: Option<Template<PathBuf>>,
    pub after: Vec<String>,
    pub allow_failure: bool,
    /// Makes the job a server for those that come after it.
    pub ready: Option<Ready>,
    /// The limit for each attempt.
    pub timeout: Option<Duration>,
    pub grace: Duration,
    pub restarts: u32,
    pub log_dir: Option<Template<PathBuf>>,
    /// The local ranks whose output the console shows; all, if there are none.
    pub local_ranks_filter: Vec<usize>,
    pub bind: Option<Bind>,
    pub isolate_gpus: bool,
    pub nodes: usize,
    /// Which of several nodes this is.
    pub node_rank: Option<usize>,
    /// Each node's number of workers, where the nodes talk. Otherwise all have as many as this one.
    pub workers_by_node: Option<Vec<usize>>,
    pub master_addr: Option<String>,
    pub master_port: Option<u16>,
    /// Options for sbatch under `--slurm`, which are rendered for a run's first worker.
    pub slurm: Vec<Template<SbatchOption>>,
    /// The one attempt to make, where the nodes decide on restarts together and the first reports.
    pub only_attempt: Option<u32>,
    /// There is a run for each point.
    pub axes: Space,
}

impl Job {
    pub fn new(name: String, command: Template<Vec<OsString>>) -> Self {
        Self {
            name,
            command,
            workers: Workers::Count(1),
            gpus: None,
            env: Vec::new(),
            cwd: None,
            after: Vec::new(),
            allow_failure: false,
            ready: None,
            timeout: None,
            grace: DEFAULT_GRACE,
            restarts: 0,
            log_dir: None,
            local_ranks_filter: Vec::new(),
            bind: None,
            isolate_gpus: false,
            nodes: 1,
            node_rank: None,
            workers_by_node: None,
            master_addr: None,
            master_port: None,
            slurm: Vec::new(),
            only_attempt: None,
            axes: Space::default(),
        }
    }

    /// Names the job before an error about it.
    pub(super) fn blame(&self, error: Error) -> Error {
        error.context(format!("job '{}'", self.name))
    }
}

/// What differs between the workers of a job.
pub struct Variables<'a> {
    pub rank: usize,
    pub local_rank: usize,
    pub world_size: usize,
    /// The attempt's number, from 0.
    pub attempt: u32,
    pub point: &'a Point,
}

impl Variables<'_> {
    pub const NAMES: [&'static str; 4] = ["rank", "local_rank", "world_size", "attempt"];

    /// The variables' values, in the order of `NAMES`.
    pub fn numbers(&self) -> [usize; 4] {
        [self.rank, self.local_rank, self.world_size, self.attempt as usize]
    }
}

type Render<T> = dyn Fn(&Variables<'_>) -> Result<T>;

/// A value that is worked out for each worker, just before it starts.
pub struct Template<T>(Rc<Render<T>>);

impl<T: Clone + 'static> Template<T> {
    pub fn new(render: impl Fn(&Variables<'_>) -> Result<T> + 'static) -> Self {
        Self(Rc::new(render))
    }

    pub fn fixed(value: T) -> Self {
        Self::new(move |_| Ok(value.clone()))
    }

    pub fn render(&self, variables: &Variables<'_>) -> Result<T> {
        self.0(variables)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Workers {
    Count(usize),
    PerGpu,
}

impl FromStr for Workers {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(count) => Ok(Self::Count(count)),
            Err(_) if text == "gpu" => Ok(Self::PerGpu),
            Err(_) => bail!(Value, "'{text}' is not a number of workers; give a number or gpu"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ready {
    /// A worker has printed this text.
    Log(String),
    /// This port on the loopback interface takes connections.
    Port(u16),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bind {
    /// To the CPUs near the worker's GPU.
    Numa,
}

impl FromStr for Bind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        (text == "numa")
            .then_some(Self::Numa)
            .ok_or_else(|| suggest::unknown("binding", text, ["numa"]))
    }
}
