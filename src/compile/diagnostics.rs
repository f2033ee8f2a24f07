//! Reading the compilers' logs.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use regex::Regex;

use super::prepare::{Complaint, Declaration};
use super::sources::Sources;
use super::unit::{GENERATED, Unit};
use super::{Resources, Target, cpu, signature, toolkit};
use crate::child;
use crate::model::{Error, Result};

const IS_HOST_CODE: &str =
    "is host code, which a kernel cannot use: mark it __device__ or constexpr";
const MAX_ERRORS: usize = 8;
const MAX_LINES_EACH: usize = 12;

/// What ptxas and NVIDIA's front end say of code that is right, but not for this GPU.
const UNFIT: &[&str] = &[
    "uses too much shared data",
    "uses too much local data",
    "Register allocation failed",
    "requires .target sm_",
    "not supported on .target",
    "cannot be compiled for architecture",
    "is not supported for this GPU architecture",
];

/// Runs a compiler. The inner result says whether it succeeded, and holds its log either way.
pub fn run(mut command: Command, work: &Path) -> Result<Result<String, String>> {
    let program = command.get_program().display().to_string();
    // The log is read by its English words.
    command.env("LC_ALL", "C").env("TMPDIR", work);
    let output = child::output(command)?;
    let log = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    match output.status.code() {
        Some(0) => Ok(Ok(log)),
        Some(_) => Ok(Err(log)),
        None => bail!(Io, "{program} stopped ({})", output.status),
    }
}

/// One message, with the lines that explain it.
struct Message<'a> {
    place: &'a str,
    text: &'a str,
    lines: Vec<&'a str>,
}

impl Message<'_> {
    fn is_in_generated_text(&self) -> bool {
        is_generated(self.place)
            || ["moonwarp_signature.h", "moonwarp_call.h"].iter().any(|it| self.place.contains(it))
    }
}

fn quoted_words(text: &str) -> impl Iterator<Item = &str> {
    let quoted = text.split(['"', '\'']).skip(1).step_by(2);
    quoted.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && c != '_'))
}

fn is_generated(line: &str) -> bool {
    [GENERATED, "__nv_name_map", "moonwarp_source_", "/unit.c"]
        .iter()
        .any(|name| line.contains(name))
}

fn errors(log: &str) -> Vec<Message<'_>> {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        let severity = r"(?:(?:catastrophic|fatal|internal) )?(error|fatal|warning|remark|info)";
        Regex::new(&format!(r"^(\S.*?)[:;]? {severity}(?: #[\w-]+)? *: (.*)")).unwrap()
    });
    let mut errors: Vec<Message<'_>> = Vec::new();
    // gcc says where a template was used before the error, and the others after it.
    let mut context = Vec::new();
    let mut in_error = false;
    for line in log.lines() {
        if let Some(start) = START.captures(line) {
            let [place, severity, text] = start.extract().1;
            in_error = matches!(severity, "error" | "fatal");
            if in_error {
                errors.push(Message {
                    place,
                    text,
                    lines: [line].into_iter().chain(context.drain(..)).collect(),
                });
            }
        } else if ["   required from ", "undefined reference to", "ld: "]
            .iter()
            .any(|it| line.contains(it))
        {
            context.push(line);
        } else if let (true, Some(error)) = (in_error, errors.last_mut()) {
            in_error = line.starts_with(' ') || line.contains(": note: ") && !is_generated(line);
            error.lines.extend(Some(line).filter(|_| in_error));
        }
    }
    errors
}

pub fn is_only_about_generated_text(log: &str) -> bool {
    errors(log).iter().all(Message::is_in_generated_text)
}

/// The first error, if all are about what moonwarp has added.
pub fn complaint_about_generated_text(log: &str) -> Option<&str> {
    let errors = errors(log);
    let is_ours =
        |error: &Message<'_>| error.is_in_generated_text() && !is_missing_header(error.text);
    errors.first().filter(|_| errors.iter().all(is_ours)).map(|first| first.text)
}

/// The numbers of the variables that the compiler does not know, if it knows all else.
pub fn unknown_variables(log: &str) -> HashSet<usize> {
    let errors = if is_only_about_generated_text(log) { errors(log) } else { Vec::new() };
    let number = |error: &Message<'_>| {
        error.place.split_once(signature::VARIABLE)?.1.split(' ').next()?.parse().ok()
    };
    errors.iter().filter_map(number).collect()
}

/// The errors in the user's files.
pub fn complaints<'a>(log: &'a str, sources: &Sources) -> Vec<Complaint<'a>> {
    static PLACE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(.*?)(?:\((\d+)\)|:(\d+)(?::\d+)?): ").unwrap());
    let locate = |line: &str| {
        let place = PLACE.captures(line)?;
        let file = sources.files.iter().position(|file| file.name == place[1])?;
        let number: usize = place.get(2).or(place.get(3))?.as_str().parse().ok()?;
        let mut lines = sources.files[file].text.split_inclusive('\n').map(str::len);
        let start: usize = lines.by_ref().take(number.saturating_sub(1)).sum();
        Some((file, start..start + lines.next()?))
    };
    let mut found = Vec::new();
    // A host function that the kernel calls has to stay, or the call could find another.
    for error in errors(log).iter().filter(|error| undefined_function(error.text).is_none()) {
        // gcc gives the place of a macro's definition first, and that of its use in a note.
        let uses = error.lines.iter().filter(|line| line.contains("in expansion of macro"));
        for (file, line) in error.lines[..1].iter().chain(uses).filter_map(|line| locate(line)) {
            found.push(Complaint { file, line, words: quoted_words(error.text).collect() });
        }
    }
    found
}

/// The function that `text` says is used but has no body.
fn undefined_function(text: &str) -> Option<String> {
    static SAID: LazyLock<Regex> = LazyLock::new(|| {
        let after =
            r"(?:Unresolved extern function|undefined reference to|hidden symbol) [`'](.*)'";
        let before = r#"["'](.*?)["'].* (?:referenced but not|but never) defined"#;
        Regex::new(&format!("{after}|{before}")).unwrap()
    });
    let said = SAID.captures(text)?;
    Some(demangle_all(said.get(1).or(said.get(2))?.as_str()))
}

pub fn explain(unit: &Unit<'_>, log: &str) -> Error {
    let (name, file) = (&unit.choice.name, unit.job.sources.name());
    if let Some(feature) =
        cpu::refusal(log, &unit.job.sources).filter(|_| unit.job.target == Target::Cpu)
    {
        return error!(Compile, "{name} in {file} needs a GPU: {feature}").unsupported();
    }
    let mut errors = errors(log);
    let used = errors.iter().flat_map(|error| quoted_words(error.text));
    if let Some(earlier) = used.filter_map(|word| unit.rejections.log_of(word)).next() {
        errors = self::errors(earlier);
    }
    if let Some(advice) = log.lines().find_map(|it| host_call(unit, &undefined_function(it)?)) {
        return error!(Compile, "{name} in {file} does not compile:\n{advice}");
    }
    // A missing header that was read first is reported from moonwarp's own text.
    let is_ours =
        |error: &Message<'_>| error.is_in_generated_text() && !is_missing_header(error.text);
    if let Some(first) = errors.first().filter(|_| errors.iter().all(is_ours)) {
        return unit.choice.rejected(file, &unit.outline, first.text);
    }
    errors.retain(|error| !is_ours(error) && !error.text.contains("aborted due to errors"));
    if let Some(error) =
        errors.iter().find(|error| UNFIT.iter().any(|text| error.text.contains(text)))
    {
        return error!(
            Compile,
            "{name} in {file} does not fit this GPU: {}{}",
            demangle_all(error.text),
            arch_advice(unit, error.text).unwrap_or_default()
        )
        .unsupported();
    }
    let mut lines: Vec<_> = errors.iter().take(MAX_ERRORS).flat_map(shown).collect();
    match errors.len() {
        0 => lines.extend(log.lines().take(MAX_LINES_EACH).map(String::from)),
        1..=MAX_ERRORS => {}
        count => lines.push(format!("and {} more errors", count - MAX_ERRORS)),
    }
    let is_users = |error: &&Message<'_>| {
        error.is_in_generated_text()
            || unit.job.sources.files.iter().any(|file| error.place.starts_with(&file.name))
    };
    lines.extend(errors.iter().filter(is_users).find_map(|error| advice(unit, error.text)));
    error!(Compile, "{name} in {file} does not compile:\n{}", lines.join("\n"))
}

/// The GPU may well have an instruction that the `arch` asked for leaves out.
fn arch_advice(unit: &Unit<'_>, error: &str) -> Option<String> {
    let arch = unit.job.arch().ok().filter(|arch| arch.number >= 90 && arch.suffix != Some('a'))?;
    let is_about_target = error.contains(".target") || error.contains("architecture");
    is_about_target.then(|| format!("; only sm_{}a has all of its GPU's instructions", arch.number))
}

/// The message's lines, with `file(3)` as `file:3`, which editors and terminals follow.
fn shown(message: &Message<'_>) -> Vec<String> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"^(\S.*?)\((\d+)\): ").unwrap());
    static OURS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r" at line \d+ of <moonwarp>").unwrap());
    if message.is_in_generated_text() {
        return vec![format!("error: {}", message.text)];
    }
    let lines = message.lines.iter().map(|line| OURS.replace(line, ""));
    let lines = lines.filter(|line| !is_generated(line)).take(MAX_LINES_EACH);
    lines.map(|line| PLACE.replace(&line, "$1:$2: ").into()).collect()
}

fn is_missing_header(error: &str) -> bool {
    ["open source file", "No such file", "file not found"].iter().any(|text| error.contains(text))
}

fn advice(unit: &Unit<'_>, error: &str) -> Option<String> {
    let name = error.split(['"', '\'']).nth(1).or(error.split(':').next())?;
    if is_missing_header(error) {
        let is_cudas = unit.job.target != Target::Cpu
            && ["cu", "coop", "mma", "crt/", "nv/"].iter().any(|start| name.starts_with(start));
        let headers = unit.job.need().ok().filter(|_| is_cudas).map(toolkit::describe_headers);
        return Some(match headers {
            Some(Err(missing)) => missing.message,
            _ => match unit.job.sources.ambiguous.get(name) {
                Some(all) => {
                    let some = all.iter().take(MAX_ERRORS).map(|path| path.display().to_string());
                    let some = Vec::from_iter(some).join(", ");
                    format!(
                        "{name} could be any of {some}; add the right one's folder to `include`"
                    )
                }
                None => format!("add the folder that holds {name} to `include`"),
            },
        });
    }
    if !["is undefined", "not declared", "undeclared"].iter().any(|text| error.contains(text)) {
        return None;
    }
    let is_host =
        |each: &Declaration| each.role.is_host() && each.names.iter().any(|it| it == name);
    unit.outline.declarations.iter().any(is_host).then(|| format!("{name} {IS_HOST_CODE}"))
}

/// Says where `function`, which a linker has missed, is defined for the host.
fn host_call(unit: &Unit<'_>, function: &str) -> Option<String> {
    static ARGUMENTS: LazyLock<Regex> = LazyLock::new(|| Regex::new("<.*>").unwrap());
    let before_parameters = ARGUMENTS.replace(function.split('(').next()?, "");
    let name = before_parameters.trim().rsplit([':', ' ', '~']).next()?;
    let (file, found) = unit.outline.declarations.iter().find_map(|each| {
        let found = each.host_functions.iter().find(|it| it.name.as_deref() == Some(name))?;
        Some((&unit.job.sources.files[each.file], found))
    })?;
    let line = file.text[..found.range.start].matches('\n').count() + 1;
    Some(format!("{}:{line}: error: {before_parameters} {IS_HOST_CODE}", file.name))
}

fn demangle_all(text: &str) -> String {
    static SYMBOL: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\b_Z\w+").unwrap());
    SYMBOL.replace_all(text, |found: &regex::Captures<'_>| super::cubin::demangle(&found[0])).into()
}

/// Reads what `ptxas -v` says of the kernel `symbol`.
pub fn resources(log: &str, symbol: &str) -> Option<Resources> {
    let section = log
        .split("Compiling entry function '")
        .find(|part| part.starts_with(&format!("{symbol}'")))?;
    let properties = section.split_once(&format!("Function properties for {symbol}\n"))?.1;
    let before =
        |unit: &str| properties.split_once(unit)?.0.split_whitespace().next_back()?.parse().ok();
    Some(Resources {
        registers: before(" registers")?,
        static_shared_bytes: before(" bytes smem").unwrap_or(0),
        stack_bytes: before(" bytes stack frame")?,
        spill_store_bytes: before(" bytes spill stores")?,
        spill_load_bytes: before(" bytes spill loads")?,
    })
}
