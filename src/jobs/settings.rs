//! The values that a job's keys take.

use std::str::FromStr;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::{Error, Result, suggest};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Workers {
    Count(usize),
    PerGpu,
    PerCpu,
    /// One for each GPU, or with none for each CPU.
    Auto,
}

impl FromStr for Workers {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match (text.trim().parse(), text) {
            (Ok(count), _) => Self::Count(count),
            (_, "gpu") => Self::PerGpu,
            (_, "cpu") => Self::PerCpu,
            (_, "auto") => Self::Auto,
            (_, "xpu") => bail!(Value, "moonwarp cannot count xpu devices; give their number"),
            _ => {
                bail!(Value, "'{text}' is not a number of workers; give a number, gpu, cpu or auto")
            }
        })
    }
}

/// The GPUs that a run has to itself.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Gpus {
    Whole(usize),
    /// This much of one.
    Share(f64),
}

impl Gpus {
    pub fn new(number: f64) -> Result<Self> {
        match number {
            0.0..1e9 if number.fract() == 0.0 => Ok(Self::Whole(number as usize)),
            0.01..1.0 => Ok(Self::Share(number)),
            _ => bail!(
                Value,
                "{number} GPUs is neither a whole number nor a share of one, from 0.01"
            ),
        }
    }

    pub fn amount(self) -> f64 {
        if let Self::Share(share) = self { share } else { self.count() as f64 }
    }

    pub fn count(self) -> usize {
        if let Self::Whole(count) = self { count } else { 1 }
    }
}

impl FromStr for Gpus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::new(text.parse().map_err(|_| error!(Value, "'{text}' is not a number of GPUs"))?)
    }
}

/// The fewest nodes that a job runs on, and the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Nodes {
    pub min: usize,
    pub max: usize,
}

impl Nodes {
    pub fn exactly(count: usize) -> Self {
        Self { min: count, max: count }
    }

    pub fn is_elastic(self) -> bool {
        self.min < self.max
    }
}

impl FromStr for Nodes {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (min, max) = text.split_once(':').unwrap_or((text, text));
        match (min.trim().parse(), max.trim().parse()) {
            (Ok(min), Ok(max)) if min <= max => Ok(Self { min, max }),
            _ => bail!(Value, "'{text}' is not a number of nodes; give N, or MIN:MAX"),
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

impl Ready {
    pub fn of(log: Option<String>, port: Option<u16>) -> Result<Self> {
        match (log, port) {
            (Some(text), None) => Ok(Self::Log(text)),
            (None, Some(port)) => Ok(Self::Port(port)),
            _ => bail!(Value, "give either {{ log = \"text\" }} or {{ port = N }}"),
        }
    }
}

/// The CPUs to which a worker is bound, by its GPU. All but the first are as in torchrun.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bind {
    Numa,
    Socket,
    /// The GPUs of a NUMA node each get cores of their own.
    Exclusive,
    /// They each get the cores that share one last cache.
    CoreComplex,
}

impl Bind {
    pub const NAMES: [&str; 5] = ["numa", "node", "socket", "exclusive", "core-complex"];
}

impl FromStr for Bind {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = [Self::Numa, Self::Numa, Self::Socket, Self::Exclusive, Self::CoreComplex];
        let place = Self::NAMES.iter().position(|name| *name == text);
        place.map(|at| all[at]).ok_or_else(|| suggest::unknown("binding", text, Self::NAMES))
    }
}

/// What `timer.new` and `inform` take.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TimerRules {
    pub example_type: Option<String>,
    pub warmup: Option<u64>,
    pub paused: bool,
    pub global_bs: Option<u64>,
    pub first_step: u64,
    pub total_steps: u64,
    pub steps_per_epoch: f64,
}

impl TimerRules {
    pub const KEYS: [&str; 7] = [
        "example_type",
        "warmup",
        "paused",
        "global_bs",
        "first_step",
        "total_steps",
        "steps_per_epoch",
    ];

    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let wrong = |wanted| error!(Value, "the timer's {key} is '{value}'; give {wanted}");
        let count = || value.parse::<u64>().map_err(|_| wrong("a whole number from 0"));
        match key {
            "example_type" => self.example_type = Some(value.into()),
            "warmup" => self.warmup = Some(count()?),
            "paused" => self.paused = value.parse().map_err(|_| wrong("true or false"))?,
            "global_bs" => self.global_bs = Some(count()?),
            "first_step" => self.first_step = count()?,
            "total_steps" => self.total_steps = count()?,
            "steps_per_epoch" => {
                let steps = value.parse().ok().filter(|it| (0.0..f64::INFINITY).contains(it));
                self.steps_per_epoch = steps.ok_or_else(|| wrong("a number from 0"))?;
            }
            _ => return Err(suggest::unknown("key of the timer", key, Self::KEYS)),
        }
        Ok(())
    }
}

/// torchrun's way to name streams: 1 for stdout, 2 for stderr and 3 for both, for all workers or,
/// as in `0:1,1:3`, by local rank.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StreamChoice(Vec<(Option<usize>, u8)>);

impl StreamChoice {
    pub fn has(&self, local_rank: usize, stream: usize) -> bool {
        let own = self.0.iter().rfind(|(rank, _)| rank.is_none_or(|rank| rank == local_rank));
        own.is_some_and(|(_, streams)| streams >> stream & 1 == 1)
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(|(_, streams)| *streams == 0)
    }
}

impl FromStr for StreamChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let streams = |text: &str| text.parse().ok().filter(|streams| *streams <= 3);
        let item = |item: &str| match item.split_once(':') {
            Some((rank, own)) => Some((Some(rank.parse().ok()?), streams(own)?)),
            None => Some((None, streams(item)?)),
        };
        let items = text.split(',').map(item).collect::<Option<_>>();
        items.map(Self).ok_or_else(|| {
            error!(Value, "give 1 for stdout, 2 for stderr or 3 for both, or RANK:N for each rank")
        })
    }
}

/// How a job's workers are watched and logged. It is plain data, which can go to Slurm's nodes.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Conduct {
    pub bind: Option<Bind>,
    pub stall_timeout: Option<Duration>,
    /// Each metric's name and regular expression.
    pub metrics: Vec<(String, String)>,
    pub timer: Option<TimerRules>,
    pub role: Option<String>,
    pub run_id: Option<String>,
    /// The streams that go only to their files, unless `tee` has them too.
    pub redirects: StreamChoice,
    pub tee: StreamChoice,
    /// Lines of stdout, and of stderr, with any of these texts are also kept in a file apart.
    pub duplicates: [Vec<String>; 2],
    /// More signals that stop the job, after they were passed on.
    pub stop_signals: Vec<i32>,
}

/// How a job's nodes find each other, besides the master's address and port.
#[derive(Debug, Clone)]
pub struct MeetingRules {
    /// What tells this job from another at the same address.
    pub identity: String,
    /// Whether this node is the first, where the address alone would mislead.
    pub is_host: Option<bool>,
    /// The address at which the workers are to reach this node, if it is the first.
    pub local_addr: Option<String>,
    pub join_timeout: Duration,
    /// How long the fewest nodes wait for more, at the start.
    pub last_call: Duration,
    /// A node is lost when it has been silent for `missed_beats` of these.
    pub beat: Duration,
    pub missed_beats: u32,
    pub step: Option<SlurmStep>,
}

impl MeetingRules {
    pub fn new(identity: String) -> Self {
        Self {
            identity,
            is_host: None,
            local_addr: None,
            join_timeout: Duration::from_secs(600),
            last_call: Duration::from_secs(10),
            beat: Duration::from_secs(5),
            missed_beats: 3,
            step: None,
        }
    }
}

/// The `srun` whose tasks are a job's nodes.
#[derive(Debug, Clone)]
pub struct SlurmStep {
    pub nodes: usize,
    pub rank: usize,
    pub first_host: String,
    pub job: u64,
    pub step: u64,
}
