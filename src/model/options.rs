//! A benchmark's options. Each is declared once here; its flag, Lua setter, TOML key and help all
//! come from that declaration.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use super::criterion::{Criterion, CriterionChoice};
use super::{Result, seconds, suggest};

/// An option's value as a user gives it.
#[derive(Debug, Clone, PartialEq)]
pub enum Setting {
    Switch(bool),
    Number(f64),
    Text(String),
}

impl Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Switch(value) => write!(f, "{value}"),
            Self::Number(value) => write!(f, "{value}"),
            Self::Text(value) => write!(f, "'{value}'"),
        }
    }
}

/// What a cold sample finds in the L2 cache.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Flush {
    /// Whatever the last run left.
    #[default]
    #[serde(rename = "false")]
    Off,
    /// Lines that the timed kernel must write back to make room, as in NVBench.
    #[serde(rename = "true")]
    Dirty,
    /// Lines that can be dropped.
    #[serde(rename = "clean")]
    Clean,
}

impl Flush {
    pub fn from_number(value: f64) -> Self {
        [Self::Off, Self::Dirty, Self::Clean][value as usize]
    }

    /// As a user writes it.
    pub fn word(self) -> &'static str {
        ["false", "true", "clean"][self as usize]
    }

    fn read(setting: &Setting) -> Option<Self> {
        let word = match setting {
            Setting::Text(text) => text.trim().to_lowercase(),
            other => other.to_string(),
        };
        [Self::Off, Self::Dirty, Self::Clean].into_iter().find(|flush| flush.word() == word)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Switch,
    /// A switch that can also be "clean".
    Flush,
    /// A whole number from 1.
    Count,
    /// Any whole number; as in NVBench, one below 1 counts as 1.
    Runs,
    /// Seconds above 0.
    Time,
    /// Seconds from 0.
    Delay,
    /// Seconds, or a negative number for "off".
    Limit,
    /// From 0. Flags take it in percent, as NVBench's do.
    Share,
    Number,
}

impl Unit {
    /// A switch reads as 0 or 1.
    pub fn read(self, setting: &Setting) -> Result<f64> {
        let is_time = matches!(self, Self::Time | Self::Delay | Self::Limit);
        let value = match setting {
            _ if self == Self::Flush => Flush::read(setting).map_or(f64::NAN, |it| it as u8 as f64),
            Setting::Switch(on) if self == Self::Switch => return Ok(f64::from(*on)),
            Setting::Number(value) if self != Self::Switch => *value,
            Setting::Text(text) if is_time => seconds::parse(text)?,
            Setting::Text(text) if self != Self::Switch => match text.trim().strip_suffix('%') {
                Some(percent) if self == Self::Share => {
                    percent.parse().map_or(f64::NAN, |value: f64| value / 100.0)
                }
                _ => text.trim().parse().unwrap_or(f64::NAN),
            },
            _ => bail!(Type, "expected {}, got {setting}", self.description()),
        };
        let is_valid = match self {
            Self::Count => value.fract() == 0.0 && value >= 1.0,
            Self::Runs => value.fract() == 0.0,
            Self::Time => value.is_finite() && value > 0.0,
            Self::Delay | Self::Share => value.is_finite() && value >= 0.0,
            Self::Switch | Self::Flush | Self::Limit | Self::Number => !value.is_nan(),
        };
        if !is_valid {
            bail!(Value, "expected {}, got {setting}", self.description());
        }
        Ok(if self == Self::Runs { value.max(1.0) } else { value })
    }

    fn description(self) -> &'static str {
        match self {
            Self::Switch => "true or false",
            Self::Flush => "true, false or \"clean\"",
            Self::Count => "a whole number from 1",
            Self::Runs => "a whole number",
            Self::Time => "a time above 0",
            Self::Delay => "a time from 0",
            Self::Limit => "a time",
            Self::Share => "a share from 0",
            Self::Number => "a number",
        }
    }
}

#[derive(Debug)]
pub struct Declaration {
    pub name: &'static str,
    pub unit: Unit,
    pub default: f64,
    pub help: &'static str,
}

trait Field {
    fn from_number(value: f64) -> Self;
}

impl Field for bool {
    fn from_number(value: f64) -> Self {
        value != 0.0
    }
}

impl Field for Flush {
    fn from_number(value: f64) -> Self {
        Self::from_number(value)
    }
}

impl Field for u64 {
    fn from_number(value: f64) -> Self {
        value as u64
    }
}

impl Field for f64 {
    fn from_number(value: f64) -> Self {
        value
    }
}

macro_rules! declare {
    ($(#[doc = $help:literal] $name:ident: $type:ty = $unit:ident($default:expr),)+) => {
        pub const OPTIONS: &[Declaration] = &[$(Declaration {
            name: stringify!($name),
            unit: Unit::$unit,
            default: $default as f64,
            help: $help.trim_ascii(),
        }),+];

        /// The options in force, with the defaults applied.
        #[derive(Debug, Clone)]
        pub struct Settings {
            $(pub $name: $type,)+
            pub criterion: Criterion,
        }

        impl Settings {
            fn new(mut values: impl Iterator<Item = f64>, criterion: Criterion) -> Self {
                Self { $($name: Field::from_number(values.next().unwrap_or_default()),)+ criterion }
            }
        }
    };
}

declare! {
    /// Take at least this many samples, unless the timeout comes first
    min_samples: u64 = Count(10),
    /// Stop a measurement after this long, even if its criterion is not met
    timeout: f64 = Time(15),
    /// Skip a state whose warm-up run is shorter than this
    skip_time: f64 = Limit(-1),
    /// Untimed runs before the cold samples
    cold_warmup_runs: u64 = Runs(1),
    /// Cut the warm-up runs short after this long
    cold_max_warmup_walltime: f64 = Limit(-1),
    /// Also time the launches back to back, with a warm cache
    batched: bool = Switch(1),
    /// How much device time the batch measurement takes
    batch_target_time: f64 = Time(0.5),
    /// Also time the launches replayed from a CUDA graph
    graph: bool = Switch(0),
    /// Flush the L2 cache before each cold sample; "clean" leaves no lines to be written back
    flush_l2: Flush = Flush(1),
    /// Measure all states this many times, in a shuffled order
    rounds: u64 = Count(1),
    /// Run each state once, with no warm-up and no batch
    run_once: bool = Switch(0),
    /// Run each state once, for a profiler: with no gate and no launch timeout
    profile: bool = Switch(0),
    /// On the cpu device, look for races and bad memory accesses in a state's first run
    sanitize: bool = Switch(1),
    /// Fail a state whose kernel runs longer than this
    launch_timeout: f64 = Limit(30),
    /// Drop samples taken while the clock is below this share of its rated speed
    throttle_threshold: f64 = Share(0.75),
    /// How long to let a throttled GPU rest
    throttle_recovery_delay: f64 = Delay(0.05),
    /// Do not hold the launches behind the gate kernel, so that launch latency is timed too
    disable_blocking_kernel: bool = Switch(0),
    /// How long the gate kernel waits for the host
    blocking_kernel_timeout: f64 = Limit(30),
    /// Time the function on the host's clock, with no device
    is_cpu_only: bool = Switch(0),
}

/// One layer of options: from a benchmark, the flags or a state.
#[derive(Debug, Clone, Default)]
pub struct Options {
    values: [Option<f64>; OPTIONS.len()],
    pub criterion: CriterionChoice,
}

fn position(name: &str) -> Result<usize> {
    let names = || OPTIONS.iter().map(|option| option.name);
    let unknown = || suggest::unknown("option", name, names().chain(["stopping_criterion"]));
    names().position(|known| known == name).ok_or_else(unknown)
}

impl Options {
    pub fn set(&mut self, name: &str, setting: &Setting) -> Result<()> {
        let position = position(name)?;
        let value = OPTIONS[position].unit.read(setting).map_err(|error| error.context(name))?;
        if name == "throttle_threshold" && value > 2.0 {
            bail!(
                Value,
                "{name} is a share, such as 0.75, not {value}; only its flag takes percent"
            );
        }
        self.values[position] = Some(value);
        Ok(())
    }

    /// The value in this layer, if it has one.
    pub fn get(&self, name: &str) -> Option<f64> {
        self.values[position(name).ok()?]
    }

    /// Sets a value that is known to be valid, unless the layer has one.
    pub fn default_to(&mut self, name: &str, value: f64) {
        self.values[position(name).expect("the option is declared above")].get_or_insert(value);
    }

    /// What this layer sets, as text that stays the same when a release declares more options.
    pub fn given(&self) -> String {
        let values = OPTIONS
            .iter()
            .zip(self.values)
            .filter_map(|(option, value)| Some((option.name, value?)));
        let mut words: Vec<_> = values
            .chain(self.criterion.parameters())
            .map(|(name, value)| format!("{name}={value}"))
            .collect();
        words.extend(self.criterion.name().map(String::from));
        words.sort();
        words.join(" ")
    }

    pub fn over(&self, lower: &Self) -> Self {
        Self {
            values: std::array::from_fn(|position| {
                self.values[position].or(lower.values[position])
            }),
            criterion: self.criterion.over(&lower.criterion),
        }
    }

    /// Every option with a value. An emulated device gets short budgets: its times are not a GPU's.
    pub fn with_defaults(&self, is_emulated: bool) -> Result<Self> {
        let mut filled = self.clone();
        if is_emulated {
            filled.default_to("timeout", 2.0);
            filled.default_to("batch_target_time", 0.005);
        } else if matches!(self.criterion.resolve(is_emulated)?, Criterion::Precision { .. }) {
            filled.default_to("batch_target_time", 0.02);
        }
        for (value, option) in filled.values.iter_mut().zip(OPTIONS) {
            value.get_or_insert(option.default);
        }
        Ok(filled)
    }

    pub fn resolve(&self, is_emulated: bool) -> Result<Settings> {
        let values = self.with_defaults(is_emulated)?.values;
        Ok(Settings::new(values.into_iter().flatten(), self.criterion.resolve(is_emulated)?))
    }
}
