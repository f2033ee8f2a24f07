//! The flags whose order matters, as in NVBench: each belongs to the last `-b` before it, or with
//! none to every benchmark.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};

use crate::model::axis::AxisKind;
use crate::model::criterion::{self, Rule};
use crate::model::declaration::{Declaration, OptionValue, Setting, Unit};
use crate::model::options::OPTIONS;
use crate::model::{Error, Result, axis_syntax};
use crate::sweep::config::{ScopedFlags, Scopes};

const SCOPED: &str = "For every benchmark, or after -b for that one";

fn take(scope: &mut ScopedFlags, id: &str, value: &str) -> Result<()> {
    let parameter =
        criterion::PARAMETERS.iter().map(|(_, parameter)| parameter).find(|known| known.name == id);
    match (id, parameter, OPTIONS.iter().find(|option| option.name == id)) {
        (_, Some(parameter), _) => {
            scope.options.criterion.set_parameter(id, &setting(parameter, value))?
        }
        (_, _, Some(option)) => scope.options.set(id, &setting(option, value))?,
        ("no-flush-l2", ..) => scope.options.set("flush_l2", &Setting::Switch(false))?,
        ("axis", ..) => scope
            .axes
            .push(value.parse().map_err(|error: Error| error.context(format!("-a {value}")))?),
        ("device", ..) => {
            scope.devices =
                device_words(value).map_err(|error| error.context(format!("-d {value}")))?
        }
        ("stopping-criterion", ..) if scope.options.criterion.is_chosen() => {
            bail!(Value, "--stopping-criterion is given twice for the same benchmarks")
        }
        ("stopping-criterion", ..) => scope.options.criterion.choose(Rule::named(value)?),
        _ => bail!(
            Value,
            "moonwarp never changes a GPU's settings; use nvidia-smi in place of --{id}"
        ),
    }
    Ok(())
}

fn setting(option: &Declaration, value: &str) -> Setting {
    match option.unit {
        Unit::Switch => Setting::Switch(option.default == OptionValue::Switch(false)),
        Unit::Share => Setting::Text(format!("{}%", value.trim().trim_end_matches('%'))),
        _ => Setting::Text(value.into()),
    }
}

/// `0`, `gpu:0,cpu`, `[0,2]` or `[0:3]`.
pub fn device_words(text: &str) -> Result<Vec<String>> {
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
    (named.into_iter().chain(parameters).chain(options.map(|option| argument(option, option.help))))
        .map(|argument| argument.action(ArgAction::Append).help_heading(SCOPED))
        .collect()
}

/// It has a value only so that clap tells where each use of it stands.
fn switch(id: &'static str, flag: &str, help: &str) -> Arg {
    Arg::new(id).long(flag.to_owned()).num_args(0).default_missing_value("").help(help.to_owned())
}

fn argument(option: &Declaration, help: &str) -> Arg {
    let (name, default) = (option.name.replace('_', "-"), option.default);
    let words;
    let (value, default) = match option.unit {
        Unit::Switch => {
            let (flag, help) = match (option.name, default == OptionValue::Switch(true)) {
                ("batched", _) => ("no-batch".into(), "Leave out the batch measurement".into()),
                ("sanitize", _) => (
                    "no-sanitize".into(),
                    "On the cpu device, do not look for races and bad memory accesses".into(),
                ),
                (_, true) => {
                    let (initial, rest) = help.split_at(1);
                    (format!("no-{name}"), format!("Do not {}{rest}", initial.to_lowercase()))
                }
                (_, false) => (name, help.to_owned()),
            };
            return switch(option.name, &flag, &help);
        }
        Unit::Choice(choices) => {
            words = Vec::from_iter(choices.iter().map(ToString::to_string)).join("|");
            (&*words, default.to_string())
        }
        Unit::Share => ("PERCENT", (default.number().unwrap_or_default() * 100.0).to_string()),
        Unit::Limit if default.number() < Some(0.0) => ("TIME", "off".into()),
        _ if option.name == "batch_target_time" => {
            ("TIME", format!("0.02 under precision, else {default}"))
        }
        Unit::Time | Unit::Delay | Unit::Limit => ("TIME", default.to_string()),
        Unit::Budget => ("N|TIME", default.to_string()),
        Unit::Count | Unit::Runs | Unit::Whole | Unit::Number => ("N", default.to_string()),
    };
    Arg::new(option.name)
        .long(name)
        .value_name(value.to_owned())
        .allow_negative_numbers(true)
        .help(format!("{help} [default: {default}]"))
}

impl Args for Scopes {
    fn augment_args(command: Command) -> Command {
        command.args(arguments())
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Scopes {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let arguments = arguments();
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
            take(scope, id, value)
                .map_err(|error| clap::Error::raw(clap::error::ErrorKind::InvalidValue, error))?;
        }
        Ok(scopes)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|scopes| *self = scopes)
    }
}
