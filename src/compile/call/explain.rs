//! Why a host function did not build.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::compile::choice::is_within;
use crate::compile::libraries::GpuLibrary;
use crate::compile::unit::Unit;
use crate::compile::{Target, cpu, diagnostics};
use crate::model::{Error, suggest};

const MAX_LISTED: usize = 24;

fn found<'a>(pattern: &Regex, log: &'a str) -> Option<&'a str> {
    Some(pattern.captures(log)?.iter().skip(1).flatten().next()?.as_str())
}

pub fn failure(unit: &Unit<'_>, log: &str) -> Error {
    static OURS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"moonwarp: ([^\n\x22]*)").unwrap());
    static UNDEFINED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"undefined reference to [`'](.*)'|hidden symbol [`'](.*)'").unwrap()
    });
    static NO_HEADER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"fatal error: '?([\w./]+)").unwrap());
    static NO_LIBRARY: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"cannot find -l([\w.+-]+)").unwrap());
    let (name, file) = (&unit.choice.name, unit.job.sources.name());
    let is_for_cpu = unit.job.target == Target::Cpu;
    let undefined = found(&UNDEFINED, log);
    if let Some(feature) = feature_of_gpus(log, undefined).filter(|_| is_for_cpu) {
        return error!(Compile, "{name} in {file} needs a GPU: {feature}").unsupported();
    }
    let absent = found(&NO_HEADER, log).and_then(GpuLibrary::of_header);
    let absent = absent.or(found(&NO_LIBRARY, log).and_then(GpuLibrary::named));
    if let Some(GpuLibrary { title, wheel, .. }) =
        absent.or(undefined.and_then(GpuLibrary::of_word))
    {
        let advice = wheel.map_or("it comes with NVIDIA's driver".into(), |it| {
            format!("install it there with: pip install {it}")
        });
        return error!(
            Compile,
            "{name} in {file} needs {title}, which was not found beside nvcc; {advice}"
        );
    }
    if let Some(library) = found(&NO_LIBRARY, log) {
        return error!(
            Compile,
            "{name} in {file} needs the library {library}, which was not found; give its path in `libs`"
        );
    }
    if let Some(missing) = undefined {
        return error!(
            Compile,
            "{name} in {file} uses {missing}, which is defined elsewhere; add its library to `libs`, or \
             #include its file in `prelude`"
        );
    }
    if let Some(reason) = found(&OURS, log) {
        return error!(Type, "{name} in {file} cannot be called: {reason}");
    }
    match diagnostics::complaint_about_generated_text(log) {
        Some(complaint) => not_one_function(unit, complaint),
        None => diagnostics::explain(unit, log),
    }
}

/// What the compiler missed first, if that is a library's, or a call that only the real runtime has.
fn feature_of_gpus<'a>(log: &'a str, undefined: Option<&'a str>) -> Option<&'a str> {
    let first = log.lines().find_map(|line| line.split_once("error: "))?.1;
    let word = cpu::undeclared(first).or(undefined)?;
    let is_runtimes =
        word.strip_prefix("cuda").is_some_and(|rest| rest.starts_with(char::is_uppercase));
    GpuLibrary::of_word(word).map(|library| library.title).or(is_runtimes.then_some(word))
}

fn not_one_function(unit: &Unit<'_>, complaint: &str) -> Error {
    let (choice, file) = (&unit.choice, unit.job.sources.name());
    let (name, all) = (&choice.name, unit.outline.functions(&unit.job.sources.texts()));
    let same = Vec::from_iter(all.iter().filter(|it| is_within(&it.name, &choice.base)));
    let list =
        |names: BTreeSet<String>| Vec::from_iter(names.into_iter().take(MAX_LISTED)).join(", ");
    match same[..] {
        [] => {
            let near = suggest::nearest(&choice.base, all.iter().map(|it| it.name.as_str()));
            let near = near.map(|near| format!(" (did you mean '{near}'?)")).unwrap_or_default();
            let has = list(all.iter().map(|it| it.name.clone()).collect());
            error!(
                NotFound,
                "no host function '{name}' in {file}{near}; it has {}",
                if has.is_empty() { "none" } else { &has }
            )
        }
        [only] if only.is_template && !name.contains('<') => {
            error!(Value, "{name} in {file} is a template; give its arguments, as in {name}<float>")
        }
        [_, _, ..] if !name.contains('(') => {
            let overloads = list(same.iter().map(|it| format!("{name}{}", it.types)).collect());
            error!(Value, "{name} is overloaded in {file}; name one of {overloads}")
        }
        _ => error!(NotFound, "{file} has no function {name} with these defines ({complaint})"),
    }
}
