//! A spec's settings, with those among its `flags` that moonwarp must understand taken out.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use super::{KernelSpec, Origin, project};
use crate::model::Result;

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub defines: BTreeMap<String, String>,
    pub include: Vec<PathBuf>,
    /// The include folders of the project's build. They are not searched for the system's headers.
    pub build_include: Vec<PathBuf>,
    pub prelude: String,
    pub arch: Option<String>,
    /// The C++ standard, such as 17.
    pub standard: u32,
    /// The remaining flags, each with its value after `=`.
    pub flags: Vec<String>,
}

/// nvcc's flags whose value may be the next argument.
const TAKE_A_VALUE: &[&str] = &[
    "-D",
    "--define-macro",
    "-U",
    "--undefine-macro",
    "-I",
    "--include-path",
    "-isystem",
    "-include",
    "--pre-include",
    "-std",
    "--std",
    "-arch",
    "--gpu-architecture",
    "-Xptxas",
    "--ptxas-options",
    "-Xcompiler",
    "--compiler-options",
    "-maxrregcount",
    "--maxrregcount",
    "-ccbin",
    "-diag-suppress",
    "--diag-suppress",
    "-gencode",
    "--generate-code",
];

/// The flags whose value is itself a list of flags, for another tool.
const PASS_ON: [&str; 4] = ["-Xptxas", "--ptxas-options", "-Xcompiler", "--compiler-options"];

impl Options {
    pub fn of(spec: &KernelSpec) -> Result<Self> {
        let mut options = Self {
            include: spec.include.clone(),
            arch: spec.arch.clone(),
            standard: 17,
            ..Self::default()
        };
        if let Origin::File(file) = &spec.origin
            && !is_compiled(file)
        {
            let build = project::build_settings(file);
            options.build_include.clone_from(&build.folders);
            for (name, value) in build.flags.iter().map(|flag| name_and_value(flag)) {
                let taken = options.take(name, value, &spec.origin);
                taken.map_err(|error| error.context("compile_commands.json"))?;
            }
        }
        // The user's own settings come later, and so win.
        let of_build = std::mem::take(&mut options.flags);
        options.defines.extend(spec.defines.clone());
        options.prelude += if options.prelude.is_empty() { "" } else { "\n" };
        options.prelude += spec.prelude.as_deref().unwrap_or_default();
        let mut flags: VecDeque<_> = spec.flags.iter().map(|flag| flag.trim()).collect();
        while let Some(text) = flags.pop_front() {
            let mut pieces = split(text);
            let flag = pieces.remove(0);
            pieces.into_iter().rev().for_each(|piece| flags.push_front(piece));
            let (name, mut value) = name_and_value(flag);
            if value.is_none() && TAKE_A_VALUE.contains(&name) {
                let missing = || error!(Value, "the compiler flag {name} needs a value");
                value = Some(flags.pop_front().ok_or_else(missing)?);
            }
            options.take(name, value, &spec.origin)?;
        }
        let name = |flag: &String| name_and_value(flag).0.trim_start_matches('-').to_owned();
        let own: Vec<_> = options.flags.iter().map(name).collect();
        options.flags.splice(..0, of_build.into_iter().filter(|flag| !own.contains(&name(flag))));
        options.defines.iter().try_for_each(|(name, value)| check_define(name, value))?;
        Ok(options)
    }

    fn take(&mut self, name: &str, value: Option<&str>, origin: &Origin) -> Result<()> {
        match (name, value) {
            ("-D" | "--define-macro", Some(define)) => {
                let (name, value) = define.split_once('=').unwrap_or((define, "1"));
                self.defines.insert(name.into(), value.into());
            }
            ("-U" | "--undefine-macro", Some(name)) => drop(self.defines.remove(name)),
            ("-I" | "--include-path" | "-isystem", Some(path)) => self.include.push(path.into()),
            ("-include" | "--pre-include", Some(path)) => {
                let beside = directory(origin).join(path).exists();
                let found = std::fs::canonicalize(path).ok().filter(|_| !beside);
                let path = found.unwrap_or_else(|| path.into());
                self.prelude += &format!("\n#include \"{}\"", path.display());
            }
            ("-arch" | "--gpu-architecture", Some("native")) => {}
            ("-arch" | "--gpu-architecture", Some(arch)) => self.arch = Some(arch.into()),
            ("-gencode" | "--generate-code", _) => {
                bail!(Value, "a kernel is compiled for one GPU: give `arch` in place of {name}")
            }
            ("-std" | "--std", Some(standard)) => {
                self.standard = match standard.trim_start_matches("c++") {
                    "03" | "11" | "14" | "17" => 17,
                    "20" => 20,
                    "23" => 23,
                    _ => bail!(
                        Value,
                        "unknown C++ standard '{standard}'; expected c++17, c++20 or c++23"
                    ),
                }
            }
            (name, Some(value)) => self.flags.push(format!("{name}={value}")),
            ("", None) => {}
            (name, None) => self.flags.push(name.into()),
        }
        Ok(())
    }

    /// The `wanted` defines, as lines of C++.
    pub fn define_lines(&self, wanted: impl Fn(&str) -> bool) -> String {
        let defines = self.defines.iter().filter(|(name, _)| wanted(name));
        defines.map(|(name, value)| format!("#define {name} {value}\n")).collect()
    }
}

pub fn is_compiled(file: &Path) -> bool {
    file.extension().is_some_and(|ending| ending == "ptx" || ending == "cubin")
}

fn directory(origin: &Origin) -> &Path {
    match origin {
        Origin::File(path) => path.parent().unwrap_or(path),
        Origin::Text { directory, .. } => directory,
    }
}

/// The flags in one string, as pasted from a command line. Paths and values may have spaces.
fn split(text: &str) -> Vec<&str> {
    let (mut pieces, mut start, mut brackets, mut is_quoted) = (Vec::new(), 0, 0, false);
    for (at, letter) in text.char_indices() {
        match letter {
            '(' | '[' | '{' => brackets += 1,
            ')' | ']' | '}' => brackets -= 1,
            '"' => is_quoted = !is_quoted,
            '-' if brackets == 0 && !is_quoted && text[..at].ends_with(char::is_whitespace) => {
                let before = text[start..at].trim_end();
                if begins_a_flag(&text[at..], before, start == 0) {
                    pieces.push(before);
                    start = at;
                }
            }
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}

/// In `-DLAST=n -k` the minus subtracts, and in `-Xptxas -O3 -v` both flags are for ptxas. So only
/// what is surely a flag of its own ends such a value.
fn begins_a_flag(text: &str, before: &str, is_first: bool) -> bool {
    const NEVER_PASSED_ON: [&str; 6] =
        ["-D", "-I", "-X", "-std", "--use_fast_math", "-use_fast_math"];
    const COMMON: [&str; 7] = ["--", "-O0", "-O1", "-O2", "-O3", "-lineinfo", "-use_fast_math"];
    let is_among = |names: &[&str]| names.iter().any(|name| text.starts_with(name));
    let (name, value) = name_and_value(before);
    text.trim_start_matches('-').starts_with(char::is_alphabetic)
        && match name {
            _ if is_first && PASS_ON.contains(&name) => {
                value.is_some() && is_among(&NEVER_PASSED_ON)
            }
            "-D" | "--define-macro" | "-I" | "--include-path" | "-isystem" | "-include" => {
                is_among(&COMMON) || is_among(TAKE_A_VALUE)
            }
            _ => true,
        }
}

fn name_and_value(flag: &str) -> (&str, Option<&str>) {
    if let Some(name) = ["-D", "-U", "-I"].into_iter().find(|name| flag.starts_with(name)) {
        return (name, Some(flag[2..].trim_start()).filter(|value| !value.is_empty()));
    }
    flag.split_once(['=', ' ']).map_or((flag, None), |(name, value)| (name, Some(value)))
}

fn check_define(name: &str, value: &str) -> Result<()> {
    let bare = name.split('(').next().unwrap_or_default();
    let is_identifier = bare.starts_with(|first: char| !first.is_ascii_digit())
        && bare.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    if !is_identifier {
        bail!(Value, "cannot define '{name}': a macro's name has letters, digits and _ only");
    }
    if name.contains(['\n', '\r']) || value.contains(['\n', '\r', '\0']) || value.ends_with('\\') {
        bail!(Value, "cannot define {bare}: its value must be one line; put more in `prelude`");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(flags: &[&str]) -> Options {
        let mut spec = KernelSpec::new(Origin::File("k.cu".into()));
        spec.flags = flags.iter().map(|&flag| flag.into()).collect();
        Options::of(&spec).unwrap()
    }

    #[test]
    fn one_string_may_hold_several_flags() {
        let pasted =
            options(&["-O3 -DA=1  --use_fast_math -Xptxas -v -I my dir -D B=2 -std=c++20"]);
        assert_eq!(pasted.flags, ["-O3", "--use_fast_math", "-Xptxas=-v"]);
        assert_eq!(pasted.define_lines(|_| true), "#define A 1\n#define B 2\n");
        assert_eq!((pasted.include, pasted.standard), (vec!["my dir".into()], 20));
        assert_eq!(options(&["-Xcompiler -fPIC -DN=4"]).defines["N"], "4");
    }

    #[test]
    fn a_value_keeps_its_spaces_and_minus_signs() {
        let given =
            options(&["-DLAST=n -k - 1", "-Xptxas -O3 -v", "-Xptxas", "-O2 -v", "-Ia -lib"]);
        assert_eq!(given.flags, ["-Xptxas=-O3 -v", "-Xptxas=-O2 -v"]);
        assert_eq!(given.defines["LAST"], "n -k - 1");
        assert_eq!(given.include, [Path::new("a -lib")]);
        let code = options(&["-DLOOP=for (i = n; i; --idx)", "-DTEXT=\"a --b\""]);
        assert_eq!((code.defines.len(), code.flags.len()), (2, 0));
    }
}
