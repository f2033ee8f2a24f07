//! The flags of `run`, which `bench.run_all_benchmarks` takes too. As in NVBench their order
//! matters: a scoped flag belongs to the last `-b` before it, or with none to every benchmark.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use super::axis::AxisKind;
use super::axis_syntax::{self, AxisOverride};
use super::criterion::{self, Rule};
use super::options::{Declaration, Flush, OPTIONS, Options, Setting, Unit};
use super::sharing::Sharing;
use super::{Error, Result};

const SCOPED: &str = "For every benchmark, or after -b for that one";

#[derive(Debug, Clone, Default, Args)]
pub struct RunFlags {
    /// Write NVBench's JSON to a file, or to stdout or stderr
    #[arg(long, value_name = "PATH", help_heading = "Output")]
    pub json: Vec<PathBuf>,
    /// As --json, with the raw samples in folders beside it
    #[arg(long, value_name = "PATH", help_heading = "Output")]
    pub jsonbin: Vec<PathBuf>,
    /// Write CSV to a file, or to stdout or stderr
    #[arg(long, value_name = "PATH", help_heading = "Output")]
    pub csv: Vec<PathBuf>,
    /// Write Markdown to a file, or to stdout or stderr
    #[arg(long = "md", visible_alias = "markdown", value_name = "PATH", help_heading = "Output")]
    pub markdown: Vec<PathBuf>,
    /// Write a page of plots to a file, or to stdout or stderr
    #[arg(long, value_name = "PATH", help_heading = "Output")]
    pub html: Vec<PathBuf>,
    /// Print no table and no progress
    #[arg(short, long, help_heading = "Output")]
    pub quiet: bool,
    /// Colour the table even when it does not go to a terminal
    #[arg(long, help_heading = "Output")]
    pub color: bool,
    /// List the benchmarks and their axes, and measure nothing
    #[arg(short, long)]
    pub list: bool,
    /// As --list, in JSON
    #[arg(long)]
    pub jsonlist_benches: bool,
    /// Show what would be measured or started, and do neither
    #[arg(long)]
    pub dry_run: bool,
    /// Check the answers, and measure nothing
    #[arg(long)]
    pub verify_only: bool,
    /// Measure only what the journal beside the output file lacks, or whose source has changed
    #[arg(long)]
    pub resume: bool,
    #[command(flatten)]
    pub sharing: Sharing,
    #[command(flatten)]
    pub scopes: Scopes,
}

impl RunFlags {
    pub fn parse(words: &[String]) -> Result<Self> {
        let command =
            Self::augment_args(Command::new("flags").no_binary_name(true).disable_help_flag(true));
        let parsed = command.args_override_self(true).try_get_matches_from(words);
        parsed.and_then(|matches| Self::from_arg_matches(&matches)).map_err(|error| {
            let text = error.to_string();
            let cause = text.split("\nUsage:").next().unwrap_or_default();
            error!(Value, "{}", cause.trim_start_matches("error: ").trim())
        })
    }

    pub fn only_lists(&self) -> bool {
        self.list || self.jsonlist_benches || self.dry_run
    }

    pub fn over(self, lower: &Self) -> Self {
        Self {
            json: [&lower.json[..], &self.json].concat(),
            jsonbin: [&lower.jsonbin[..], &self.jsonbin].concat(),
            csv: [&lower.csv[..], &self.csv].concat(),
            markdown: [&lower.markdown[..], &self.markdown].concat(),
            html: [&lower.html[..], &self.html].concat(),
            quiet: self.quiet || lower.quiet,
            color: self.color || lower.color,
            list: self.list || lower.list,
            jsonlist_benches: self.jsonlist_benches || lower.jsonlist_benches,
            dry_run: self.dry_run || lower.dry_run,
            verify_only: self.verify_only || lower.verify_only,
            resume: self.resume || lower.resume,
            sharing: self.sharing.over(&lower.sharing),
            scopes: self.scopes.over(&lower.scopes),
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct ScopedFlags {
    /// Names, indices, `gpu` or `all`. Empty means the default.
    pub devices: Vec<String>,
    pub axes: Vec<AxisOverride>,
    pub options: Options,
}

impl ScopedFlags {
    pub fn over(&self, lower: &Self) -> Self {
        Self {
            devices: if self.devices.is_empty() { &lower.devices } else { &self.devices }.clone(),
            axes: [&lower.axes[..], &self.axes].concat(),
            options: self.options.over(&lower.options),
        }
    }

    fn take(&mut self, id: &str, value: &str) -> Result<()> {
        let parameter = criterion::PARAMETERS
            .iter()
            .map(|(_, parameter)| parameter)
            .find(|known| known.name == id);
        match (id, parameter, OPTIONS.iter().find(|option| option.name == id)) {
            (_, Some(parameter), _) => {
                self.options.criterion.set_parameter(id, &setting(parameter, value))?
            }
            (_, _, Some(option)) => self.options.set(id, &setting(option, value))?,
            ("no-flush-l2", ..) => self.options.set("flush_l2", &Setting::Switch(false))?,
            ("axis", ..) => self
                .axes
                .push(value.parse().map_err(|error: Error| error.context(format!("-a {value}")))?),
            ("device", ..) => {
                self.devices =
                    device_words(value).map_err(|error| error.context(format!("-d {value}")))?
            }
            ("stopping-criterion", ..) if self.options.criterion.is_chosen() => {
                bail!(Value, "--stopping-criterion is given twice for the same benchmarks")
            }
            ("stopping-criterion", ..) => self.options.criterion.choose(Rule::named(value)?),
            _ => bail!(
                Value,
                "moonwarp never changes a GPU's settings; use nvidia-smi in place of --{id}"
            ),
        }
        Ok(())
    }
}

fn setting(option: &Declaration, value: &str) -> Setting {
    match option.unit {
        Unit::Switch => Setting::Switch(option.default == 0.0),
        Unit::Share => Setting::Text(format!("{}%", value.trim().trim_end_matches('%'))),
        _ => Setting::Text(value.into()),
    }
}

/// `0`, `gpu:0,cpu`, `[0,2]` or `[0:3]`.
fn device_words(text: &str) -> Result<Vec<String>> {
    let inside = text.trim().trim_start_matches('[').trim_end_matches(']').trim();
    if inside.starts_with(|first: char| first.is_ascii_digit())
        && inside.contains(':')
        && !inside.contains(',')
    {
        let indices = axis_syntax::parse_values(&format!("[{inside}]"), AxisKind::Int64)?;
        return Ok(indices.iter().map(ToString::to_string).collect());
    }
    Ok(inside.split(',').map(|word| word.trim().into()).collect())
}

#[derive(Debug, Clone, Default)]
pub struct Scopes {
    pub global: ScopedFlags,
    /// Each `-b`, with the flags after it.
    pub selected: Vec<(String, ScopedFlags)>,
}

impl Scopes {
    fn over(self, lower: &Self) -> Self {
        let inherited = || {
            lower
                .selected
                .iter()
                .map(|(name, scope)| (name.clone(), self.global.over(scope)))
                .collect()
        };
        Self {
            global: self.global.over(&lower.global),
            selected: if self.selected.is_empty() { inherited() } else { self.selected.clone() },
        }
    }

    fn arguments() -> Vec<Arg> {
        let flag =
            |name: &'static str, value: &'static str| Arg::new(name).long(name).value_name(value);
        let named = [
            flag("benchmark", "NAME").short('b').help("Run this benchmark: a name, a glob or an index from 0"),
            flag("device", "DEVICES").short('d').visible_alias("devices").help(
                "Names or indices, as in 0,2 or [0:3] or cpu; gpu is every GPU, and never falls back to cpu",
            ),
            flag("axis", "NAME=VALUES").short('a').help("Replace an axis's values; see --help-axis"),
            flag("stopping-criterion", "NAME").help(format!("{} [default: precision]", criterion::NAMES.join(", "))),
            switch("no-flush-l2", "no-flush-l2", "The same as --flush-l2=false"),
            flag("persistence-mode", "STATE").alias("pm").hide(true),
            flag("lock-gpu-clocks", "RATE").alias("lgc").hide(true),
        ];
        let parameters = (criterion::PARAMETERS.iter())
            .map(|(owner, parameter)| argument(parameter, &format!("{owner}: {}", parameter.help)));
        let options = OPTIONS.iter().filter(|option| option.name != "is_cpu_only");
        (named
            .into_iter()
            .chain(parameters)
            .chain(options.map(|option| argument(option, option.help))))
        .map(|argument| argument.action(ArgAction::Append).help_heading(SCOPED))
        .collect()
    }
}

/// It has a value only so that clap tells where each use of it stands.
fn switch(id: &'static str, flag: &str, help: &str) -> Arg {
    Arg::new(id).long(flag.to_owned()).num_args(0).default_missing_value("").help(help.to_owned())
}

fn argument(option: &Declaration, help: &str) -> Arg {
    let (name, default) = (option.name.replace('_', "-"), option.default);
    let (value, default) = match option.unit {
        Unit::Switch => {
            let (flag, help) = match (option.name, default != 0.0) {
                ("batched", _) => ("no-batch".into(), "Leave out the batch measurement".into()),
                ("sanitize", _) => (
                    "no-sanitize".into(),
                    "On the cpu device, do not look for races and bad memory accesses".into(),
                ),
                (_, true) => (format!("no-{name}"), format!("Do not: {help}")),
                (_, false) => (name, help.to_owned()),
            };
            return switch(option.name, &flag, &help);
        }
        Unit::Flush => ("true|false|clean", Flush::from_number(default).word().into()),
        Unit::Share => ("PERCENT", (default * 100.0).to_string()),
        Unit::Limit if default < 0.0 => ("TIME", "off".into()),
        _ if option.name == "batch_target_time" => {
            ("TIME", format!("0.02 under precision, else {default}"))
        }
        Unit::Time | Unit::Delay | Unit::Limit => ("TIME", default.to_string()),
        Unit::Count | Unit::Runs | Unit::Number => ("N", default.to_string()),
    };
    Arg::new(option.name)
        .long(name)
        .value_name(value)
        .allow_negative_numbers(true)
        .help(format!("{help} [default: {default}]"))
}

impl Args for Scopes {
    fn augment_args(command: Command) -> Command {
        command.args(Self::arguments())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Scopes {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let arguments = Self::arguments();
        let mut uses = Vec::new();
        for id in arguments.iter().map(|argument| argument.get_id().as_str()) {
            let values = matches.get_many::<String>(id).into_iter().flatten();
            uses.extend(
                matches
                    .indices_of(id)
                    .into_iter()
                    .flatten()
                    .zip(values)
                    .map(|(at, value)| (at, id, value)),
            );
        }
        uses.sort();

        let mut scopes = Self::default();
        for (_, id, value) in uses {
            if id == "benchmark" {
                scopes.selected.push((value.clone(), ScopedFlags::default()));
                continue;
            }
            let scope = scopes.selected.last_mut().map_or(&mut scopes.global, |(_, scope)| scope);
            scope
                .take(id, value)
                .map_err(|error| clap::Error::raw(clap::error::ErrorKind::InvalidValue, error))?;
        }
        Ok(scopes)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|scopes| *self = scopes)
    }
}
