//! Batch scripts. Whatever a user wrote stays one word of one line.

use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::jobs::tail::Relay;
use crate::model::sharing::{SbatchOption, SbatchValue};
use crate::model::text::printable;
use crate::model::{Error, Result};

/// The ways to ask for GPUs, which do not mix.
const GPU_OPTIONS: [&str; 5] =
    ["gres", "gpus", "gpus-per-node", "gpus-per-task", "gpus-per-socket"];

pub struct Batch {
    options: Vec<SbatchOption>,
    /// The names of the options that the user gave.
    given: Vec<String>,
    /// Shell text, in which every word has been through `quote`.
    command: String,
    /// For sbatch to pass on, so that these are in no file.
    pub environment: Vec<(String, OsString)>,
}

impl Batch {
    pub fn new(name: &str, command: String) -> Self {
        let mut batch =
            Self { options: Vec::new(), given: Vec::new(), command, environment: Vec::new() };
        batch.set("job-name", printable(name));
        batch.set("open-mode", "append");
        batch
    }

    /// `exec` and the words, so that Slurm's signals reach the program and not a shell.
    pub fn exec(words: &[OsString]) -> String {
        words.iter().fold("exec".into(), |line, word| line + " " + &quote(word))
    }

    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.put(SbatchOption { name: name.into(), value: SbatchValue::Text(value.to_string()) });
    }

    pub fn switch_on(&mut self, name: &str) {
        self.put(SbatchOption { name: name.into(), value: SbatchValue::Switch(true) });
    }

    fn put(&mut self, option: SbatchOption) {
        self.options.retain(|known| known.name != option.name);
        self.options.push(option);
    }

    /// Sends the output to the files that a `Relay` of `folder/stem` reads. `stem` may hold `%a`.
    pub fn log_to(&mut self, folder: &Path, stem: &str) -> Result<()> {
        let is_unfit = |c: char| c.is_control() || c == '\\';
        let Some(text) = folder.to_str().filter(|text| !text.contains(is_unfit)) else {
            let error = error!(Value, "Slurm cannot log to {folder:?}; use a plainer folder name");
            return Err(error.bad_input());
        };
        let [out, err] = Relay::paths(&Path::new(&text.replace('%', "%%")).join(stem));
        self.set("output", out.display());
        self.set("error", err.display());
        Ok(())
    }

    /// Adds conditions such as `afterok:17`. A job whose conditions cannot be met is cancelled.
    pub fn wait_for(&mut self, conditions: impl IntoIterator<Item = String>) {
        let given = self.options.iter().find_map(|option| match &option.value {
            SbatchValue::Text(text) if option.name == "dependency" => Some(text.clone()),
            _ => None,
        });
        let all: Vec<_> = given.into_iter().chain(conditions).collect();
        if !all.is_empty() {
            self.set("dependency", all.join(","));
            self.set("kill-on-invalid-dep", "yes");
        }
    }

    /// The user's options take the place of ours, except that dependencies add up.
    pub fn apply<'a>(&mut self, options: impl IntoIterator<Item = &'a SbatchOption>) {
        let ours = self.options.clone();
        for option in options {
            let displaced = match &*option.name {
                name if GPU_OPTIONS.contains(&name) => "gres",
                "cpus-per-gpu" => "cpus-per-task",
                "no-requeue" => "requeue",
                _ => "",
            };
            self.options.retain(|known| known.name != displaced || !ours.contains(known));
            match &option.value {
                SbatchValue::Text(text) if option.name == "dependency" => {
                    self.wait_for([text.clone()])
                }
                _ => {
                    self.given.push(option.name.clone());
                    self.put(option.clone());
                }
            }
        }
    }

    /// The user's options as flags, since a variable such as SBATCH_PARTITION overrides the script.
    pub fn users_flags(&self) -> impl Iterator<Item = String> {
        self.options.iter().filter_map(|SbatchOption { name, value }| match value {
            SbatchValue::Text(text) if self.given.contains(name) => {
                Some(format!("--{name}={text}"))
            }
            _ => None,
        })
    }
}

impl Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "#!/bin/bash")?;
        for SbatchOption { name, value } in &self.options {
            match value {
                SbatchValue::Switch(false) => {}
                SbatchValue::Switch(true) => writeln!(f, "#SBATCH --{name}")?,
                SbatchValue::Text(text) if is_plain(text) => {
                    writeln!(f, "#SBATCH --{name}={text}")?
                }
                // sbatch reads these lines itself. It expands nothing, and `\` escapes anything.
                SbatchValue::Text(text) => {
                    let text = text.replace('\\', "\\\\").replace('"', "\\\"");
                    writeln!(f, "#SBATCH --{name}=\"{text}\"")?;
                }
            }
        }
        writeln!(f, "{}", self.command)
    }
}

fn is_plain(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-+=/.,:@%".contains(c))
}

/// One word for bash. Unlike shlex's, it never spans lines: sbatch refuses a script with CR LF.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    match word.as_ref().to_str() {
        Some(text) if is_plain(text) => text.into(),
        Some(text) if !text.contains(char::is_control) => {
            format!("'{}'", text.replace('\'', r"'\''"))
        }
        _ => format!("$'{}'", word.as_ref().as_bytes().escape_ascii()),
    }
}

/// The nodes must see this binary at the same path.
pub fn own_path() -> Result<OsString> {
    std::env::current_exe()
        .map(Into::into)
        .map_err(|cause| Error::io("find moonwarp's path", cause))
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStringExt;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 16, ..crate::model::seeded_proptest() })]

        #[test]
        fn bash_reads_back_any_words_from_one_line(
            bytes in prop::collection::vec(prop::collection::vec(1u8.., 0..12), 20),
            texts in prop::collection::vec("[ -~]{0,12}", 20),
        ) {
            let words: Vec<_> = bytes.into_iter().chain(texts.into_iter().map(Into::into)).collect();
            let command = [r"printf", r"%s\0"].map(OsString::from).into_iter();
            let line = Batch::exec(&Vec::from_iter(command.chain(words.iter().cloned().map(OsString::from_vec))));
            prop_assert!(!line.contains(char::is_control));
            let printed = std::process::Command::new("bash").args(["-c", &line]).output().unwrap().stdout;
            prop_assert_eq!(printed, [words.join(&0), vec![0]].concat());
        }
    }
}
