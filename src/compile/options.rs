//! A spec's settings, with those among its `flags` that moonwarp must understand taken out.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{KernelSpec, Origin};
use crate::model::Result;

#[derive(Debug)]
pub struct Options {
    pub defines: BTreeMap<String, String>,
    pub include: Vec<PathBuf>,
    pub prelude: String,
    pub arch: Option<String>,
    /// The C++ standard, such as 17.
    pub standard: u32,
    /// The rest, each with its value after `=`.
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

impl Options {
    pub fn of(spec: &KernelSpec) -> Result<Self> {
        let mut options = Self {
            defines: spec.defines.clone(),
            include: spec.include.clone(),
            prelude: spec.prelude.clone().unwrap_or_default(),
            arch: spec.arch.clone(),
            standard: 17,
            flags: Vec::new(),
        };
        let mut flags = spec.flags.iter().map(|flag| flag.trim());
        while let Some(flag) = flags.next() {
            let (name, mut value) = name_and_value(flag);
            if value.is_none() && TAKE_A_VALUE.contains(&name) {
                let missing = || error!(Value, "the compiler flag {name} needs a value");
                value = Some(flags.next().ok_or_else(missing)?);
            }
            options.take(name, value, &spec.origin)?;
        }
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
                    _ => bail!(Value, "unknown C++ standard '{standard}'; expected c++17 or c++20"),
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

fn directory(origin: &Origin) -> &Path {
    match origin {
        Origin::File(path) => path.parent().unwrap_or(path),
        Origin::Text { directory, .. } => directory,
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
