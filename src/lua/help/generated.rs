//! The files that are generated from declarations, and the tests that keep them current.

use std::path::Path;

use super::manual::{self, Entry, Form, Slot};
use super::page;
use crate::lua::bench::state::NOT_FOR_A_STATE;
use crate::model::criterion::{NAMES, PARAMETERS};
use crate::model::declaration::{Declaration, OptionValue, Unit};
use crate::model::options::{OF_THE_SEARCH, OPTIONS};

const REWRITE: &str = "MOONWARP_REGENERATE=1 cargo test generated";

fn keep_current(path: &str, wanted: &str) {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(path);
    if std::fs::read_to_string(&file).is_ok_and(|text| text == wanted) {
        return;
    }
    assert!(std::env::var_os("MOONWARP_REGENERATE").is_some(), "{path} is stale; run `{REWRITE}`");
    std::fs::write(file, wanted).unwrap();
}

#[test]
fn the_annotations_of_the_options_are_current() {
    keep_current("src/lua/api/options.lua", &option_annotations());
}

/// After a change to the options it takes two runs, since the second embeds what the first wrote.
#[test]
fn the_reference_is_current() {
    keep_current("docs/lua.md", &reference());
}

#[test]
fn every_function_and_field_is_described() {
    for entry in manual::entries() {
        let is_plain_table = entry.form == Form::Class && entry.members().next().is_none();
        let needs_text = !is_plain_table && entry.form != Form::Synonym;
        assert!(!needs_text || !entry.text.is_empty(), "{} has no description", entry.name);
        assert!(manual::find(entry.name).is_some(), "{} stands for nothing", entry.name);
        for field in entry.slots.iter().filter(|_| entry.form == Form::Class) {
            assert!(!field.text.is_empty(), "{}.{} has no description", entry.name, field.name);
        }
    }
}

fn comment(text: &str) -> String {
    textwrap::indent(&textwrap::fill(text, 97), "---") + "\n"
}

fn described(Declaration { help, unit, default, .. }: &Declaration) -> String {
    let default = match unit {
        Unit::Limit if default.number() < Some(0.0) => "off".into(),
        Unit::Time | Unit::Delay | Unit::Limit => format!("{default} s"),
        _ => default.to_string(),
    };
    let off = if *unit == Unit::Limit { " A negative time turns it off." } else { "" };
    format!("{help}. The default is {default}.{off}")
}

/// The parameter of the option's setter, and the type that its getter returns.
fn types(unit: Unit) -> (String, String) {
    let (parameter, returned) = match unit {
        Unit::Switch => ("on? boolean Left out, it is true.", "boolean"),
        Unit::Choice(choices) => {
            let name = |choice: &OptionValue| match choice {
                OptionValue::Switch(_) => "boolean".into(),
                other => other.literal(),
            };
            let mut names: Vec<String> = choices.iter().map(name).collect();
            names.dedup();
            let union = names.join("|");
            return (format!("how? {union} Left out, it is true."), union);
        }
        Unit::Count | Unit::Runs => ("count Count", "integer"),
        Unit::Whole => ("number Count", "integer"),
        Unit::Budget => {
            ("budget Count|string A count, a time with its unit, or \"none\".", "string")
        }
        Unit::Time | Unit::Delay | Unit::Limit => {
            ("seconds number|string Seconds, or a time with a unit such as \"500ms\".", "number")
        }
        Unit::Share => ("share number|string Such as 0.5 or \"50%\".", "number"),
        Unit::Number => ("value number", "number"),
    };
    (parameter.into(), returned.into())
}

/// The modifier, its synonym, and the setters of Benchmark and State.
fn setters(name: &str, text: &str, parameters: &[&str]) -> String {
    let names = parameters.iter().filter_map(|parameter| parameter.split([' ', '?']).next());
    let names = Vec::from_iter(names).join(", ");
    let tags = String::from_iter(parameters.iter().map(|it| format!("---@param {it}\n")));
    let function = |text: &str, result: &str, name: String| {
        format!("\n{}{tags}{result}function {name}({names}) end\n", comment(text))
    };
    let setter = format!("set_{name}");
    let mut lua = function(text, "---@return Modifier\n", format!("bench.option.{name}"));
    lua += &format!("\nbench.option.{setter} = bench.option.{name}\n");
    lua += &function(text, "---@return Benchmark\n", format!("Benchmark:{setter}"));
    if !NOT_FOR_A_STATE.contains(&&*setter) {
        lua += &function(&format!("{text} Call it before `exec`."), "", format!("State:{setter}"));
    }
    lua
}

fn getter(name: &str, type_name: &str) -> String {
    let text = comment(&format!("The value of `bench.option.{name}` that is in force."));
    format!("\n{text}---@return {type_name}\nfunction State:get_{name}() end\n")
}

fn option_annotations() -> String {
    let quoted = |names: &[&str]| format!("\"{}\"", names.join("\"|\""));
    let parameters = PARAMETERS.iter().map(|(criterion, parameter)| {
        format!(
            "---@field [\"{}\"] number For {criterion}. {}\n",
            parameter.name,
            described(parameter)
        )
    });
    let mut lua = format!(
        "---@meta

-- Generated from src/model/options.rs and criterion.rs by `{REWRITE}`.

---A benchmark's options. A flag on the command line overrides them. On a `cpu` device the default
---time budgets are shorter, and under the precision criterion so is `batch_target_time`.
bench.option = {{}}

---@class Benchmark
local Benchmark = {{}}

---@class State
local State = {{}}

---The names that `criterion_param_int64`, `_float64` and `_string` take.
---@class CriterionParameters
{}",
        String::from_iter(parameters)
    );
    lua += &setters("name", "Names the benchmark.", &["name string"]);
    lua += &setters(
        "stopping_criterion",
        &format!(
            "Chooses when sampling stops: a rule by name, or a function that says whether the \
             samples so far are enough. The default is \"{}\".",
            NAMES[0]
        ),
        &[&format!("criterion {}|fun(samples: number[]): any", quoted(&NAMES))],
    );
    lua += &getter("stopping_criterion", "string");
    for (suffix, value) in [("int64", "Count"), ("float64", "number"), ("string", "string")] {
        lua += &setters(
            &format!("criterion_param_{suffix}"),
            "Sets a parameter of the stopping criterion. With none chosen, it chooses its own.",
            &["name string One of `CriterionParameters`.", &format!("value {value}")],
        );
    }
    lua += &setters(
        "start",
        "Names a configuration for a search to try first. Tuned axes that it leaves out are \
         chosen to fit. It may be given several times.",
        &["values Axes"],
    );
    for option in OPTIONS {
        let (parameter, result) = types(option.unit);
        lua += &setters(option.name, &described(option), &[&parameter]);
        if !OF_THE_SEARCH.contains(&option.name) {
            lua += &getter(option.name, &result);
        }
    }
    lua
}

fn reference() -> String {
    let mut markdown = format!(
        "<!-- Generated from src/lua/api/ by `{REWRITE}`. -->

# Lua reference

Scripts are Lua 5.5, with its standard library. The globals are `gpu`, `bench`, `timer`, `proc` and \
`help`, and `require \"moonwarp\"` returns the same five. `help(x)` gives any entry of this page, \
and `moonwarp init` sets up an editor with them.

"
    );
    let is_chapter = |entry: &&Entry| entry.members().next().is_some() || entry.name == "help";
    let chapters = Vec::from_iter(manual::entries().iter().filter(is_chapter));
    let links = chapters.iter().map(|Entry { name, .. }| {
        // A class with its module's name, as Timer has, gets the second anchor of that name.
        let anchor = name.replace('.', "").to_lowercase();
        let is_second = anchor != *name && manual::find(&anchor).is_some();
        format!("[{name}](#{anchor}{})", if is_second { "-1" } else { "" })
    });
    markdown += &format!("{} · [Types](#types)\n", Vec::from_iter(links).join(" · "));
    for chapter in chapters {
        markdown += &section("##", chapter);
        let is_listed = |entry: &&Entry| matches!(entry.form, Form::Function | Form::Constant);
        let (options, others): (Vec<_>, Vec<_>) =
            chapter.members().filter(is_listed).partition(|member| accesses_an_option(member));
        markdown.extend(others.into_iter().map(|member| section("###", member)));
        if !options.is_empty() {
            let names = Vec::from_iter(options.iter().map(|it| format!("`{}`", it.path().1)));
            let names = names.join(", ");
            markdown += &format!("\n### Options\n\nSee [bench.option](#benchoption): {names}.\n");
        }
    }
    markdown += "\n## Types\n";
    let is_type = |entry: &&Entry| matches!(entry.form, Form::Class | Form::Alias);
    let types = manual::entries().iter().filter(is_type).filter(|entry| !is_chapter(entry));
    markdown + &String::from_iter(types.map(|entry| section("###", entry)))
}

fn accesses_an_option(method: &Entry) -> bool {
    let key = method.path().1;
    let option = key.strip_prefix("set_").or(key.strip_prefix("get_").filter(|it| *it != "name"));
    option.is_some_and(|option| manual::find(&format!("bench.option.{option}")).is_some())
}

fn section(level: &str, entry: &Entry) -> String {
    let mut parts = vec![format!("{level} {}", entry.name)];
    if entry.form == Form::Function || !entry.target.is_empty() {
        parts.push(format!("```\n{}\n```", page::heading(entry)));
    }
    parts.push(page::description(entry));
    let item = |label: &str, slot: &Slot| {
        let mark = if slot.is_optional { ", optional" } else { "" };
        let text = if slot.text.is_empty() { String::new() } else { format!(": {}", slot.text) };
        format!("- {label}`{}` (`{}`{mark}){text}", slot.name, slot.type_name)
    };
    let results = entry.results.iter().filter(|result| !result.text.is_empty());
    let items = entry.slots.iter().map(|slot| item("", slot));
    parts.push(Vec::from_iter(items.chain(results.map(|it| item("Returns ", it)))).join("\n"));
    parts.retain(|part| !part.is_empty());
    format!("\n{}\n", parts.join("\n\n"))
}
