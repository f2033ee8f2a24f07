//! A flag for each output format.

use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches, value_parser};

use crate::report::{Format, Output};

pub struct OutputFlags(pub Vec<Output>);

impl Args for OutputFlags {
    fn augment_args(command: Command) -> Command {
        command.args(Format::ALL.map(|format| {
            let (name, help) = format.flag();
            let flag = Arg::new(name).long(name).help(help).help_heading("Output");
            let flag = flag.visible_aliases((format == Format::Markdown).then_some("markdown"));
            flag.value_name("PATH").value_parser(value_parser!(PathBuf)).action(ArgAction::Append)
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for OutputFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let outputs = Format::ALL.into_iter().flat_map(|format| {
            let paths = matches.get_many::<PathBuf>(format.flag().0).into_iter().flatten();
            paths.map(move |path| Output { format, path: path.clone() })
        });
        Ok(Self(outputs.collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|outputs| *self = outputs)
    }
}
