//! A command line's last words: a program as it stands, or a script as torchrun takes it.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::template::Templates;
use super::torchrun::TorchrunFlags;
use crate::jobs::Template;
use crate::model::{Result, exit};
use crate::os::python;

pub struct Command {
    pub name: String,
    words: Vec<OsString>,
    /// It is in a form that only torchrun had, and so gets that one's ways.
    pub is_torchruns: bool,
}

/// `follows_dashes` says that `--` stood before it, after which a program stays a program.
pub fn read(
    mut words: Vec<OsString>,
    flags: &TorchrunFlags,
    follows_dashes: bool,
    cwd: Option<&Path>,
) -> Result<Command> {
    let first = Path::new(&words[0]);
    let name = first.file_name().unwrap_or(OsStr::new("job")).to_string_lossy().into();
    let cwd = std::path::absolute(cwd.unwrap_or(".".as_ref())).unwrap_or_default();
    let file = cwd.join(first);
    let is_program = || which::which_in(first, std::env::var_os("PATH"), &cwd).is_ok();
    let is_script = match first.extension().is_some_and(|ending| ending == "py") {
        true => !(is_program() && (follows_dashes || !file.is_file())),
        false => {
            !follows_dashes
                && first.extension().is_none_or(|it| it != "sh")
                && file.exists()
                && !is_program()
        }
    };
    let needs_python = flags.run_path || flags.module || is_script && !flags.no_python;
    let is_torchruns = needs_python || flags.no_python;
    if is_torchruns && words.get(1).is_some_and(|word| word == "--") {
        words.remove(1);
    }
    if needs_python {
        let python = std::env::var_os("PYTHON_EXEC")
            .or_else(|| python::default_interpreter().map(Into::into));
        let missing = || {
            error!(
                NotFound,
                "found no Python for {name}; activate an environment, or set PYTHON_EXEC"
            )
        };
        let python = python.ok_or_else(|| missing().exit_with(exit::NO_SUCH_PROGRAM))?;
        words.splice(
            ..0,
            [python, "-u".into()].into_iter().chain(flags.module.then(|| "-m".into())),
        );
    }
    Ok(Command { name, words, is_torchruns })
}

impl Command {
    pub fn template(self, templates: &Templates) -> Template<Vec<OsString>> {
        let words =
            Vec::from_iter(self.words.into_iter().map(|word| templates.word::<OsString>(word)));
        Template::new(move |variables| {
            let render = |word: &Template<OsString>| {
                let word = word.render(variables)?;
                Ok(word
                    .to_str()
                    .filter(|_| self.is_torchruns)
                    .map_or(word.clone(), |it| substituted(it, variables.local_rank)))
            };
            words.iter().map(render).collect()
        })
    }
}

/// As Python's `Template.safe_substitute` does.
fn substituted(word: &str, local_rank: usize) -> OsString {
    static MACRO: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$(\$|\{local_rank\}|local_rank\b)").unwrap());
    if !word.contains('$') {
        return word.into();
    }
    let replace =
        |found: &Captures<'_>| if &found[1] == "$" { "$".into() } else { local_rank.to_string() };
    MACRO.replace_all(word, replace).into_owned().into()
}
