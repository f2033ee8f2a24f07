//! How a sweep is shared among GPUs, or sent to Slurm.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, Result};

const MAX_SHARDS: usize = 100_000;

/// One of `count` shares of a sweep.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    pub fn is_valid(self) -> bool {
        self.index < self.count && self.count <= MAX_SHARDS
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (index, count) = text.split_once('/').unwrap_or_default();
        let Ok(index) = index.trim().parse() else { bail!(Value, "write it as I/N, such as 0/4") };
        let count = shard_count(count)?;
        if index >= count {
            bail!(Value, "shards count from 0, so the last of {count} is {}/{count}", count - 1);
        }
        Ok(Self { index, count })
    }
}

impl Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

pub fn shard_count(text: &str) -> Result<usize> {
    match text.trim().parse() {
        Ok(count @ 1..=MAX_SHARDS) => Ok(count),
        _ => bail!(Value, "give a number of shards from 1 to {MAX_SHARDS}"),
    }
}

#[derive(Debug, Clone, Default)]
pub struct Sharing {
    pub spread: bool,
    pub shard: Option<Shard>,
    /// How many tasks of a Slurm job array share the states.
    pub shards: Option<usize>,
    pub slurm: SlurmConfig,
}

impl Sharing {
    /// Whether other processes do the measuring.
    pub fn is_delegated(&self) -> bool {
        self.spread || self.slurm.slurm
    }

    /// A script's flags are layered over the command line's, so their parser cannot check this.
    pub fn check(&self) -> Result<()> {
        if [self.spread, self.shard.is_some(), self.slurm.slurm].iter().filter(|on| **on).count()
            > 1
        {
            bail!(Usage, "give only one of --spread, --shard and --slurm");
        }
        if self.shards.is_some() && !self.slurm.slurm {
            bail!(Usage, "--shards needs --slurm; for this machine's GPUs, use --spread");
        }
        self.slurm.check()
    }

    pub fn over(self, lower: &Self) -> Self {
        Self {
            spread: self.spread || lower.spread,
            shard: self.shard.or(lower.shard),
            shards: self.shards.or(lower.shards),
            slurm: SlurmConfig {
                slurm: self.slurm.slurm || lower.slurm.slurm,
                detach: self.slurm.detach || lower.slurm.detach,
                options: [&lower.slurm.options[..], &self.slurm.options].concat(),
            },
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct SlurmConfig {
    pub slurm: bool,
    pub detach: bool,
    pub options: Vec<SbatchOption>,
}

impl SlurmConfig {
    pub fn check(&self) -> Result<()> {
        match (self.slurm, self.detach, self.options.is_empty()) {
            (false, true, _) => bail!(Usage, "--detach needs --slurm"),
            (false, _, false) => bail!(Usage, "--sbatch needs --slurm"),
            _ => Ok(()),
        }
    }
}

/// One long option of sbatch.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SbatchOption {
    pub name: String,
    pub value: SbatchValue,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SbatchValue {
    /// An option that takes no value, or with `false` one that is left out.
    Switch(bool),
    Text(String),
}

/// The options that moonwarp relies on setting itself, and what to use in their place.
const RESERVED: [(&[&str], &str); 5] = [
    (&["nodes"], "use the job's 'nodes'"),
    (
        &["ntasks", "ntasks-per-node", "ntasks-per-gpu"],
        "there is one task on each node, which starts the job's 'workers'",
    ),
    (&["array"], "use the job's 'axes', or --shards"),
    (&["chdir"], "use the job's 'cwd'"),
    (&["wait", "wrap", "test-only", "quiet", "clusters"], "moonwarp must follow the job itself"),
];

impl SbatchOption {
    /// `name` may be written with leading dashes, and with `_` for `-`.
    pub fn new(name: &str, value: SbatchValue) -> Result<Self> {
        let name = name.trim_start_matches('-').replace('_', "-");
        if name.len() < 2 || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            bail!(Value, "{name:?} is not the long name of an sbatch option, such as partition");
        }
        if let Some((_, advice)) = RESERVED.iter().find(|(names, _)| names.contains(&&*name)) {
            bail!(Value, "the sbatch option '{name}' cannot be set: {advice}");
        }
        if matches!(&value, SbatchValue::Text(text) if text.contains(char::is_control)) {
            bail!(
                Value,
                "the sbatch option '{name}' has a line break or another control character, \
                 which an #SBATCH line cannot hold"
            );
        }
        Ok(Self { name, value })
    }
}

impl FromStr for SbatchOption {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('=') {
            Some((name, value)) => Self::new(name, SbatchValue::Text(value.into())),
            None => Self::new(text, SbatchValue::Switch(true)),
        }
    }
}
