//! An entry as text for a terminal.

use super::manual::{self, Entry, Form, Slot};

const WIDTH: usize = 80;

pub fn overview() -> String {
    let is_global = |entry: &&Entry| {
        matches!(entry.form, Form::Module | Form::Function) && entry.path().0.is_empty()
    };
    let modules = manual::entries().iter().filter(is_global);
    paragraphs([
        "moonwarp benchmarks CUDA kernels and launches GPU jobs.".into(),
        list(modules.map(|entry| (entry.name.into(), entry.first_sentence().into()))),
        "Try help(gpu), help(gpu.kernel), help(bench.State) or help \"Buffer:read\".".into(),
    ])
}

/// What the REPL shows for the value itself.
pub fn summary(entry: &Entry) -> String {
    let kind = if entry.form == Form::Function { "function " } else { "" };
    match entry.name {
        "help" => overview(),
        _ => format!("{kind}{}\n{}", heading(entry), indented(entry.first_sentence(), "  ")),
    }
}

/// The entry's page, with the options and other plain types that it mentions, so that it is enough.
pub fn of(entry: &'static Entry) -> String {
    let mut shown = vec![entry];
    let mut next = 0;
    while let Some(entry) = shown.get(next).filter(|_| entry.form == Form::Function) {
        for other in plain_types_in(entry) {
            if shown.iter().all(|known| known.name != other.name) {
                shown.push(other);
            }
        }
        next += 1;
    }
    paragraphs(shown.into_iter().map(section))
}

fn plain_types_in(entry: &'static Entry) -> impl Iterator<Item = &'static Entry> + use<> {
    let types = entry.slots.iter().chain(&entry.results).map(|slot| slot.type_name);
    (types.chain(entry.overloads.iter().copied()).chain([entry.target]))
        .flat_map(|types| types.split(|c: char| !c.is_alphanumeric() && c != '"'))
        .filter_map(manual::find)
        .filter(|other| matches!(other.form, Form::Class | Form::Alias))
        .filter(|other| other.members().next().is_none())
}

/// The ways to call a function, or what else an entry is.
pub fn heading(entry: &Entry) -> String {
    let Entry { name, target, .. } = entry;
    match entry.form {
        Form::Module => format!("module {name}"),
        Form::Class if target.is_empty() => format!("class {name}"),
        Form::Class => format!("class {name}, with the fields of {target}"),
        Form::Alias | Form::Synonym => format!("{name} = {target}"),
        Form::Constant => format!("{name}: {target}"),
        Form::Function => {
            let results = Vec::from_iter(entry.results.iter().map(|result| result.type_name));
            let arrow = if results.is_empty() { "" } else { " -> " };
            let others = entry.overloads.iter().map(|overload| {
                let parameters = overload["fun".len()..].replace("): ", ") -> ");
                let own_object = format!("self: {}, ", entry.path().0);
                format!("\n{name}{}", parameters.replace(&own_object, ""))
            });
            format!("{}{arrow}{}{}", entry.call(), results.join(", "), String::from_iter(others))
        }
    }
}

/// The description, with the entry's other names.
pub fn description(entry: &Entry) -> String {
    let synonyms = Vec::from_iter(entry.synonyms().map(|name| format!("`{name}`")));
    match synonyms.is_empty() {
        true => entry.text.clone(),
        false => format!("{} It is also {}.", entry.text, synonyms.join(" and ")),
    }
}

fn section(entry: &'static Entry) -> String {
    let described = |slot: &Slot| {
        let mark = if slot.is_optional { "?" } else { "" };
        (format!("{}{mark}: {}", slot.name, slot.type_name), slot.text.into())
    };
    let results = (entry.results.iter().filter(|result| !result.text.is_empty()))
        .map(|result| (format!("-> {}: {}", result.name, result.type_name), result.text.into()));
    let members = entry.members().filter(|member| member.form != Form::Synonym).map(|member| {
        let name = if member.form == Form::Function { member.call() } else { member.name.into() };
        (name, member.first_sentence().into())
    });
    let parts = [
        heading(entry),
        indented(&description(entry), "  "),
        list(entry.slots.iter().map(described).chain(results).chain(members)),
    ];
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
}

/// Each term's text stands beside it, or below it if the term is long.
fn list(terms: impl Iterator<Item = (String, String)>) -> String {
    const COLUMN: usize = 32;
    let lines = terms.map(|(term, text)| {
        let (term, text) = (format!("    {term}"), indented(&text, &" ".repeat(COLUMN)));
        match text.get(COLUMN..) {
            None => term,
            Some(text) if term.len() + 2 <= COLUMN => format!("{term:COLUMN$}{text}"),
            Some(_) => format!("{term}\n{text}"),
        }
    });
    Vec::from_iter(lines).join("\n")
}

fn indented(text: &str, indent: &str) -> String {
    let options = textwrap::Options::new(WIDTH).initial_indent(indent).subsequent_indent(indent);
    textwrap::fill(text, options.break_words(false)).trim_end().into()
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts).join("\n\n")
}
