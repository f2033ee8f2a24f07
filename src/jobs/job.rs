//! Jobs and plans, as every front end builds them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use super::settings::{Conduct, Gpus, MeetingRules, Nodes, Ready, Workers};
use crate::model::budget::Budget;
use crate::model::sharing::SbatchOption;
use crate::model::space::{Filter, Point, Space};
use crate::model::{Error, Result};
use crate::results::Goal;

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
    pub workers: PerRun<Workers>,
    pub gpus: Option<PerRun<Gpus>>,
    pub env: Vec<(String, Template<OsString>)>,
    pub cwd: Option<Template<PathBuf>>,
    pub after: Vec<String>,
    /// The job whose runs each get runs of this one, with their axes.
    pub after_each: Option<String>,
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
    pub conduct: Conduct,
    pub isolate_gpus: bool,
    pub nodes: Nodes,
    /// Which of several nodes this is. With none, the order of their arrival decides.
    pub node_rank: Option<usize>,
    pub meeting: MeetingRules,
    pub master_addr: Option<String>,
    pub master_port: Option<u16>,
    /// Options for sbatch under `--slurm`, which are rendered for a run's first worker.
    pub slurm: Vec<Template<SbatchOption>>,
    /// There is a run for each point that the filters keep, unless there is a budget.
    pub axes: Space,
    pub filters: Vec<Filter>,
    pub goal: Option<Goal>,
    pub budget: Option<Budget>,
    pub seed: u64,
}

impl Job {
    pub fn new(name: String, command: Template<Vec<OsString>>) -> Self {
        Self {
            meeting: MeetingRules::new(name.clone()),
            name,
            command,
            workers: PerRun::fixed(Workers::Count(1)),
            gpus: None,
            env: Vec::new(),
            cwd: None,
            after: Vec::new(),
            after_each: None,
            allow_failure: false,
            ready: None,
            timeout: None,
            grace: DEFAULT_GRACE,
            restarts: 0,
            log_dir: None,
            local_ranks_filter: Vec::new(),
            conduct: Conduct::default(),
            isolate_gpus: false,
            nodes: Nodes::exactly(1),
            node_rank: None,
            master_addr: None,
            master_port: None,
            slurm: Vec::new(),
            axes: Space::default(),
            filters: Vec::new(),
            goal: None,
            budget: None,
            seed: 0,
        }
    }

    pub fn shape(&self, point: &Point) -> Result<Shape> {
        let gpus = self.gpus.as_ref().map(|gpus| gpus.0(point)).transpose()?;
        Ok(Shape { workers: self.workers.0(point)?, gpus, isolate_gpus: self.isolate_gpus })
    }

    /// A run's first worker, and its last if that is another, on nodes with this many GPUs.
    pub(super) fn end_workers<'a>(
        &self,
        point: &'a Point,
        gpus: usize,
    ) -> Result<Vec<Variables<'a>>> {
        let shape = self.shape(point)?;
        let workers = shape.workers_with(shape.claim(gpus).count()).max(1);
        let world_size = workers * self.nodes.max;
        let worker =
            |rank| Variables { rank, local_rank: rank % workers, world_size, attempt: 0, point };
        Ok([0].into_iter().chain((world_size > 1).then(|| world_size - 1)).map(worker).collect())
    }

    /// A worker's command, directory and variables, in one list.
    pub(super) fn words(&self, worker: &Variables<'_>) -> Result<Vec<OsString>> {
        let mut words = self.command.render(worker)?;
        words.extend(self.cwd.as_ref().map(|cwd| cwd.render(worker)).transpose()?.map(Into::into));
        for (name, value) in &self.env {
            words.extend([name.into(), value.render(worker)?]);
        }
        Ok(words)
    }

    /// The part of a follower's point that is its leader's.
    pub(super) fn lead_of(&self, point: &Point) -> Point {
        Point(point.0[..point.0.len() - self.axes.axes().len()].into())
    }

    pub(super) fn spans_nodes(&self) -> bool {
        self.nodes.max > 1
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

type RenderForRun<T> = dyn Fn(&Point) -> Result<T>;

/// A value that is worked out for each run.
#[derive(Clone)]
pub struct PerRun<T>(Rc<RenderForRun<T>>);

impl<T: Clone + 'static> PerRun<T> {
    pub fn new(render: impl Fn(&Point) -> Result<T> + 'static) -> Self {
        Self(Rc::new(render))
    }

    pub fn fixed(value: T) -> Self {
        Self::new(move |_| Ok(value.clone()))
    }
}

/// What one run needs on each node.
#[derive(Debug, Clone, Copy)]
pub struct Shape {
    pub workers: Workers,
    pub gpus: Option<Gpus>,
    pub isolate_gpus: bool,
}

impl Shape {
    /// Whether the run may be given GPUs, and does not just inherit the host's.
    pub fn is_managed(self) -> bool {
        self.gpus.is_some()
            || self.isolate_gpus
            || matches!(self.workers, Workers::PerGpu | Workers::Auto)
    }

    /// The GPUs that it has to itself, when there are `visible` in all.
    pub fn claim(self, visible: usize) -> Gpus {
        self.gpus.unwrap_or(Gpus::Whole(match self.workers {
            Workers::PerGpu => visible.max(1),
            Workers::Auto => visible,
            _ if self.isolate_gpus => self.workers_with(visible),
            _ => 0,
        }))
    }

    /// The number of workers, when it has been given `gpus`.
    pub fn workers_with(self, gpus: usize) -> usize {
        match self.workers {
            Workers::Count(count) => count,
            Workers::PerGpu => gpus,
            Workers::Auto if gpus > 0 => gpus,
            Workers::Auto | Workers::PerCpu => {
                std::thread::available_parallelism().map_or(1, Into::into)
            }
        }
    }
}
