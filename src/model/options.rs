//! A benchmark's options. Each is declared once here; its flag, Lua setter, TOML key and help all
//! come from that declaration.

use serde::{Deserialize, Serialize};

use super::budget::Budget;
use super::criterion::{Criterion, CriterionChoice};
use super::declaration::OptionValue::{self, Number, Switch, Word};
use super::declaration::{Declaration, Setting, Unit};
use super::{Result, suggest};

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
    const CHOICES: Unit = Unit::Choice(&[Switch(true), Switch(false), Word("clean")]);

    /// As a user writes it.
    pub fn word(self) -> &'static str {
        ["false", "true", "clean"][self as usize]
    }
}

/// The type that an option has in `Settings`.
trait Field {
    fn of(value: OptionValue) -> Self;
}

impl Field for bool {
    fn of(value: OptionValue) -> Self {
        value == Switch(true)
    }
}

impl Field for Flush {
    fn of(value: OptionValue) -> Self {
        match value {
            Switch(false) => Self::Off,
            Switch(true) => Self::Dirty,
            _ => Self::Clean,
        }
    }
}

impl Field for Option<Budget> {
    fn of(value: OptionValue) -> Self {
        if let OptionValue::Budget(budget) = value { Some(budget) } else { None }
    }
}

impl Field for u64 {
    fn of(value: OptionValue) -> Self {
        f64::of(value) as u64
    }
}

impl Field for f64 {
    fn of(value: OptionValue) -> Self {
        value.number().expect("a numeric unit reads numbers")
    }
}

macro_rules! declare {
    ($(#[doc = $help:literal] $name:ident: $type:ty = $unit:expr => $default:expr,)+) => {
        pub const OPTIONS: &[Declaration] = &[$(Declaration {
            name: stringify!($name),
            unit: $unit,
            default: $default,
            help: $help.trim_ascii(),
        }),+];

        /// The options in force, with the defaults applied.
        #[derive(Debug, Clone)]
        pub struct Settings {
            $(pub $name: $type,)+
            pub criterion: Criterion,
        }

        impl Settings {
            fn new(mut values: impl Iterator<Item = OptionValue>, criterion: Criterion) -> Self {
                Self { $($name: Field::of(values.next().unwrap_or($default)),)+ criterion }
            }
        }
    };
}

declare! {
    /// Take at least this many samples, unless the timeout comes first
    min_samples: u64 = Unit::Count => Number(10.0),
    /// Stop a measurement after this long, even if its criterion is not met
    timeout: f64 = Unit::Time => Number(15.0),
    /// Skip a state whose warm-up run is shorter than this
    skip_time: f64 = Unit::Limit => Number(-1.0),
    /// Untimed runs before the cold samples
    cold_warmup_runs: u64 = Unit::Runs => Number(1.0),
    /// Cut the warm-up runs short after this long
    cold_max_warmup_walltime: f64 = Unit::Limit => Number(-1.0),
    /// Also time the launches back to back, with a warm cache
    batched: bool = Unit::Switch => Switch(true),
    /// How much device time the batch measurement takes
    batch_target_time: f64 = Unit::Time => Number(0.5),
    /// Also time the launches replayed from a CUDA graph
    graph: bool = Unit::Switch => Switch(false),
    /// Flush the L2 cache before each cold sample; "clean" leaves no lines to be written back
    flush_l2: Flush = Flush::CHOICES => Switch(true),
    /// Measure all states this many times, in a shuffled order
    rounds: u64 = Unit::Count => Number(1.0),
    /// Have tune search each group for this many configurations, or for a time such as 10m
    budget: Option<Budget> = Unit::Budget => Word("none"),
    /// Which random choices a search makes
    seed: u64 = Unit::Whole => Number(0.0),
    /// Run each state once, with no warm-up and no batch
    run_once: bool = Unit::Switch => Switch(false),
    /// Run each state once, for a profiler: with no gate and no launch timeout
    profile: bool = Unit::Switch => Switch(false),
    /// On the cpu device, look for races and bad memory accesses in a state's first run
    sanitize: bool = Unit::Switch => Switch(true),
    /// Fail a checked host function that keeps its answers, or leaves work to a thread
    check_shortcuts: bool = Unit::Switch => Switch(true),
    /// Fail a state whose kernel runs longer than this
    launch_timeout: f64 = Unit::Limit => Number(30.0),
    /// Drop samples taken while the clock is below this share of its rated speed
    throttle_threshold: f64 = Unit::Share => Number(0.75),
    /// How long to let a throttled GPU rest
    throttle_recovery_delay: f64 = Unit::Delay => Number(0.05),
    /// Do not hold the launches behind the gate kernel, so that launch latency is timed too
    disable_blocking_kernel: bool = Unit::Switch => Switch(false),
    /// How long the gate kernel waits for the host
    blocking_kernel_timeout: f64 = Unit::Limit => Number(30.0),
    /// Time the function on the host's clock, with no device
    is_cpu_only: bool = Unit::Switch => Switch(false),
}

/// These choose which states are measured, and do not bear on how.
pub const OF_THE_SEARCH: [&str; 2] = ["budget", "seed"];

/// One layer of options: from a benchmark, the flags or a state.
#[derive(Debug, Clone, Default)]
pub struct Options {
    values: [Option<OptionValue>; OPTIONS.len()],
    pub criterion: CriterionChoice,
}

fn position(name: &str) -> Result<usize> {
    let names = || OPTIONS.iter().map(|option| option.name);
    let unknown = || suggest::unknown("option", name, names().chain(["stopping_criterion"]));
    names().position(|known| known == name).ok_or_else(unknown)
}

/// A value as journals and shards know it.
fn recorded(value: OptionValue) -> String {
    match value {
        Switch(on) => u8::from(on).to_string(),
        _ => value.to_string(),
    }
}

impl Options {
    pub fn set(&mut self, name: &str, setting: &Setting) -> Result<()> {
        let position = position(name)?;
        let value = OPTIONS[position].unit.read(setting).map_err(|error| error.context(name))?;
        if name == "throttle_threshold" && value.number() > Some(2.0) {
            bail!(
                Value,
                "{name} is a share, such as 0.75, not {value}; only its flag takes percent"
            );
        }
        self.values[position] = Some(value);
        Ok(())
    }

    /// The value in this layer, if it has one.
    pub fn get(&self, name: &str) -> Option<OptionValue> {
        self.values[position(name).ok()?]
    }

    /// Sets a number that is known to be valid, unless the layer has one.
    pub fn default_to(&mut self, name: &str, value: f64) {
        self.values[position(name).expect("the option is declared above")]
            .get_or_insert(Number(value));
    }

    /// What this layer sets for a measurement, as text that stays the same when a release declares more options.
    pub fn given(&self) -> String {
        let values = OPTIONS
            .iter()
            .zip(self.values)
            .filter(|(option, _)| !OF_THE_SEARCH.contains(&option.name))
            .filter_map(|(option, value)| Some((option.name, recorded(value?))));
        let mut words: Vec<_> = values
            .chain(self.criterion.parameters().map(|(name, value)| (name, value.to_string())))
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
