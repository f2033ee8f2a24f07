//! Reading the annotation files, as far as they use LuaLS's syntax.

use std::sync::LazyLock;

use crate::lua::api::FILES;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Form {
    #[default]
    Module,
    Class,
    Function,
    /// A name for the type in `target`.
    Alias,
    /// A constant of the type in `target`.
    Constant,
    /// Another name for the entry in `target`.
    Synonym,
}

/// A parameter, a result or a field.
#[derive(Debug)]
pub struct Slot {
    pub name: &'static str,
    pub is_optional: bool,
    pub type_name: &'static str,
    pub text: &'static str,
}

#[derive(Debug, Default)]
pub struct Entry {
    /// Such as `gpu`, `gpu.buffer`, `Buffer` or `Buffer:read`.
    pub name: &'static str,
    pub form: Form,
    pub text: String,
    /// An alias's or a constant's type, the entry that a synonym stands for, or a class's parent.
    pub target: &'static str,
    /// A function's parameters, or a class's fields.
    pub slots: Vec<Slot>,
    pub results: Vec<Slot>,
    pub overloads: Vec<&'static str>,
}

/// The entries are read on first use, so that a script that asks for no help pays nothing.
pub fn entries() -> &'static [Entry] {
    static ENTRIES: LazyLock<Vec<Entry>> = LazyLock::new(|| {
        let mut entries: Vec<Entry> = Vec::new();
        for entry in FILES.iter().flat_map(|(_, text)| parse(text)) {
            // A class is declared again by each file that adds methods to it.
            if entries.iter().all(|known| known.name != entry.name) {
                entries.push(entry);
            }
        }
        entries
    });
    &ENTRIES
}

/// The entry called `name`, or the one that it is a synonym of.
pub fn find(name: &str) -> Option<&'static Entry> {
    let entry = entries().iter().find(|entry| entry.name == name)?;
    if entry.form == Form::Synonym { find(entry.target) } else { Some(entry) }
}

impl Entry {
    /// The name of its module or class, which may be empty, and its own.
    pub fn path(&self) -> (&'static str, &'static str) {
        self.name.rsplit_once(['.', ':']).unwrap_or(("", self.name))
    }

    pub fn members(&self) -> impl Iterator<Item = &'static Self> {
        entries().iter().filter(|entry| entry.path().0 == self.name)
    }

    pub fn synonyms(&self) -> impl Iterator<Item = &'static str> {
        let is_synonym = |entry: &&Self| entry.form == Form::Synonym && entry.target == self.name;
        entries().iter().filter(is_synonym).map(|entry| entry.name)
    }

    /// A class's own fields, and then its parent's.
    pub fn fields(&'static self) -> impl Iterator<Item = &'static Slot> {
        std::iter::successors(Some(self), |class| find(class.target)).flat_map(|class| &class.slots)
    }

    pub fn first_sentence(&self) -> &str {
        self.text.find(". ").map_or(&self.text, |end| &self.text[..=end])
    }

    /// Such as `Buffer:read([offset], [count])`.
    pub fn call(&self) -> String {
        let parameter = |slot: &Slot| match slot.is_optional {
            true => format!("[{}]", slot.name),
            false => slot.name.into(),
        };
        format!("{}({})", self.name, Vec::from_iter(self.slots.iter().map(parameter)).join(", "))
    }

    fn annotate(&mut self, tag: &str, rest: &'static str) {
        let (word, after_word) = rest.split_once(' ').unwrap_or((rest, ""));
        match tag {
            "class" => {
                (self.form, self.name) = (Form::Class, word.trim_end_matches(':'));
                self.target = after_word;
            }
            "alias" => (self.form, self.name, self.target) = (Form::Alias, word, after_word),
            "type" => (self.form, self.target) = (Form::Constant, rest),
            "overload" => self.overloads.push(rest),
            "param" | "field" => {
                let (type_name, text) = split_type(after_word);
                let (name, is_optional) = (word.trim_end_matches('?'), word.ends_with('?'));
                self.slots.push(Slot { name, is_optional, type_name, text });
            }
            "return" => {
                let (type_name, named) = split_type(rest);
                let (name, text) = named.split_once(' ').unwrap_or((named, ""));
                self.results.push(Slot { name, is_optional: false, type_name, text });
            }
            _ => {}
        }
    }

    fn declare(&mut self, code: &'static str) {
        let code = code.strip_prefix("local ").unwrap_or(code);
        if let Some((name, _)) = code.strip_prefix("function ").and_then(|f| f.split_once('(')) {
            (self.form, self.name) = (Form::Function, name);
        } else if let Some((name, value)) = code.split_once(" = ")
            && !code.starts_with("return ")
        {
            self.name = name;
            if !matches!(value, "{}" | "nil") {
                (self.form, self.target) = (Form::Synonym, value);
            }
        }
    }
}

/// Each run of comments describes the line after it.
fn parse(text: &'static str) -> Vec<Entry> {
    let (mut entries, mut entry) = (Vec::new(), Entry::default());
    for line in text.lines().chain([""]) {
        if let Some(annotation) = line.strip_prefix("---@") {
            let (tag, rest) = annotation.split_once(' ').unwrap_or((annotation, ""));
            entry.annotate(tag, rest);
        } else if let Some(words) = line.strip_prefix("---") {
            entry.text = format!("{} {words}", entry.text).trim().into();
        } else if !line.starts_with("--") {
            entry.declare(line);
            entries.extend(Some(std::mem::take(&mut entry)).filter(|entry| !entry.name.is_empty()));
        }
    }
    entries
}

/// A type, which may hold spaces as `fun(a: A, b: B): C` does, and the text after it.
fn split_type(text: &str) -> (&str, &str) {
    let mut depth = 0;
    for (at, character) in text.char_indices() {
        match character {
            '(' | '[' | '{' | '<' => depth += 1,
            ')' | ']' | '}' | '>' => depth -= 1,
            ' ' if depth == 0 && !text[..at].ends_with(':') => {
                return (&text[..at], &text[at + 1..]);
            }
            _ => {}
        }
    }
    (text, "")
}
