//! Text with `{{ expressions }}` in it, and commands made of such words.

use std::path::PathBuf;
use std::str::FromStr;

use serde_json::{Value as Json, json};
use toml::de::DeValue;

use super::form::{Definitions, FromToml, Node};
use super::formula::{self, Bindings, Formula};
use super::source::Location;
use crate::lua::expression::Value;
use crate::model::axis::AxisValue;
use crate::model::element::Number;
use crate::model::{Error, Result};

const SHELL_OPERATORS: [&str; 9] = ["|", "||", "&&", "&", ";", "<", ">", ">>", "2>&1"];

#[derive(Clone)]
pub struct Text {
    parts: Vec<Part>,
    pub place: Location,
}

#[derive(Clone)]
enum Part {
    Plain(String),
    Formula(Formula),
}

impl Text {
    fn parse(mut rest: &str, node: Node<'_>) -> Result<Self> {
        let mut parts = Vec::new();
        while let Some(first) = rest.find("{{") {
            // In `${{{ x }}}`, the innermost braces are ours.
            let inside = rest[first..].trim_start_matches('{');
            let Some(end) = expression_end(inside) else {
                bail!(Value, "this {{{{ has no }}}}; for the braces themselves, write {ESCAPE}");
            };
            parts.push(Part::Plain(rest[..rest.len() - inside.len() - 2].into()));
            parts.push(Part::Formula(Formula::parse(&inside[..end], node)?));
            rest = &inside[end + 2..];
        }
        parts.push(Part::Plain(rest.into()));
        Ok(Self { parts, place: node.place() })
    }

    pub fn fill(&self, scope: &Bindings) -> Result<String> {
        let parts = self.parts.iter().map(|part| match part {
            Part::Plain(text) => Ok(text.clone()),
            Part::Formula(formula) => formula.map(scope, written),
        });
        parts.collect()
    }

    /// Fills the text in, and reads it as one of a set of names.
    pub fn parsed<T: FromStr<Err = Error>>(&self, scope: &Bindings) -> Result<T> {
        self.place.blaming(|| self.fill(scope)?.parse())
    }

    /// A file that is found relative to the spec.
    pub fn path(&self, scope: &Bindings) -> Result<PathBuf> {
        Ok(self.place.beside(self.fill(scope)?))
    }
}

const ESCAPE: &str = "{{ '{{' }}";

/// Where the closing braces are, outside any Lua string or table.
fn expression_end(text: &str) -> Option<usize> {
    let (mut quote, mut depth, mut letters) = (None, 0usize, text.char_indices());
    while let Some((at, letter)) = letters.next() {
        match (quote, letter) {
            (Some(_), '\\') => drop(letters.next()),
            (Some(open), _) if letter == open => quote = None,
            (None, '\'' | '"') => quote = Some(letter),
            (None, '{') => depth += 1,
            (None, '}') if depth == 0 && text[at..].starts_with("}}") => return Some(at),
            (None, '}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

pub fn written(value: Value) -> Result<String> {
    Ok(match value {
        Value::Bool(value) => value.to_string(),
        Value::Text(text) => text.to_string(),
        Value::Number(number) => match number.as_whole().filter(|_| number.as_f64().abs() < 1e30) {
            Some(whole) => whole.to_string(),
            None => AxisValue::Float(number.as_f64()).to_string(),
        },
        Value::Buffer(_) => return Err(formula::expected("a number or text", &value)),
    })
}

impl FromToml for Text {
    fn read(node: Node<'_>) -> Result<Self> {
        let plain = match (node.value(), node.number_as_meant()) {
            (DeValue::String(_), _) => return Self::parse(&String::read(node)?, node),
            (_, Some(Number::Int(whole))) => whole.to_string(),
            // A float stays as it was written, so that a version 3.10 is not 3.1.
            (DeValue::Float(digits), _) => digits.as_str().into(),
            (DeValue::Boolean(value), _) => value.to_string(),
            _ => return Err(node.expected("text or a number")),
        };
        Ok(Self { parts: vec![Part::Plain(plain)], place: node.place() })
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "type": ["string", "number", "boolean"] })
    }
}

/// Text that is the same for all runs.
pub struct FixedText(pub String);

impl FromToml for FixedText {
    fn read(node: Node<'_>) -> Result<Self> {
        Text::parse(&String::read(node)?, node)?.fill(&Bindings::default()).map(Self)
    }

    fn schema(definitions: &mut Definitions) -> Json {
        String::schema(definitions)
    }
}

/// Text in which an axis's bare name stands for its value, as in `type = "T"`.
pub struct TextOrAxis(pub Text);

impl FromToml for TextOrAxis {
    fn read(node: Node<'_>) -> Result<Self> {
        let part = match node.value() {
            DeValue::String(name) if node.names.contains(&&**name) => {
                Part::Formula(Formula::parse(name, node)?)
            }
            DeValue::Boolean(value) => Part::Plain(u8::from(*value).to_string()),
            _ => return Text::read(node).map(Self),
        };
        Ok(Self(Text { parts: vec![part], place: node.place() }))
    }

    fn schema(definitions: &mut Definitions) -> Json {
        Text::schema(definitions)
    }
}

/// A program and its arguments.
pub struct Command(pub Vec<Text>);

impl Command {
    /// Splits before the expressions are filled in, so that a value stays inside its one word.
    fn split(line: &Text) -> Result<Vec<Text>> {
        let mut marked = String::new();
        for (position, part) in line.parts.iter().enumerate() {
            match part {
                Part::Plain(text) if text.contains('\0') => {
                    bail!(Value, "a command cannot hold a NUL character")
                }
                Part::Plain(text) => marked += text,
                Part::Formula(_) => marked += &format!("\0{position}\0"),
            }
        }
        let Some(words) = shlex::split(&marked) else {
            bail!(
                Value,
                "a quote in this command is not closed; close it, or give a list of words"
            );
        };
        let is_bare = |operator: &&&str| {
            words.iter().any(|word| word == **operator)
                && marked.split_whitespace().any(|word| word == **operator)
        };
        if let Some(operator) = SHELL_OPERATORS.iter().find(is_bare) {
            let advice = r#"for a shell, write ["sh", "-c", "..."]"#;
            let warning = error!(Value, "no shell runs, so {operator} is an argument; {advice}");
            notice!("{}", line.place.blame(warning));
        }
        let restored = |word: &String| {
            let parts = word.split('\0').enumerate().map(|(at, piece)| match piece.parse() {
                Ok::<usize, _>(position) if at % 2 == 1 => line.parts[position].clone(),
                _ => Part::Plain(piece.into()),
            });
            Text { parts: parts.collect(), place: line.place.clone() }
        };
        Ok(words.iter().map(restored).collect())
    }
}

impl FromToml for Command {
    fn read(node: Node<'_>) -> Result<Self> {
        let words = match node.value() {
            DeValue::String(_) => Self::split(&Text::read(node)?)?,
            _ => Vec::read(node)?,
        };
        if words.is_empty() {
            bail!(Value, "the command is empty; give a program and its arguments");
        }
        Ok(Self(words))
    }

    fn schema(definitions: &mut Definitions) -> Json {
        Vec::<Text>::schema(definitions)
    }
}
