//! `{{ }}` in the words of a sweep's command line.

use std::ffi::OsString;
use std::rc::Rc;
use std::str::FromStr;

use crate::jobs::{PerRun, Template, Variables};
use crate::lua::expression::{Expression, Value};
use crate::model::element::Number;
use crate::model::space::{Filter, Point, Space};
use crate::model::{Error, Result};
use crate::spec::written;

/// The names that a template may use. With no axis there are none, and all words stay untouched.
pub struct Templates(Vec<String>);

enum Part {
    Plain(String),
    /// Its value is put in as it was written.
    Axis(String),
    Expression(Expression),
}

impl Templates {
    pub fn of(axes: &Space) -> Self {
        Self(axes.axes().iter().map(|axis| axis.name.to_string()).collect())
    }

    fn compile(&self, text: &str) -> Result<Expression> {
        Expression::compile(
            text,
            &Vec::from_iter(self.0.iter().map(String::as_str).chain(Variables::NAMES)),
        )
    }

    /// Braces that hold no expression of ours may be another program's, and are left alone.
    fn parts(&self, mut text: &str) -> Vec<Part> {
        let mut parts = Vec::new();
        while let Some(end) = text.find("}}").filter(|_| !self.0.is_empty()) {
            let (before, inside) = text[..end].rsplit_once("{{").unwrap_or_default();
            let part = match inside.trim() {
                "" => Err(None),
                name if self.0.iter().any(|axis| axis == name) => Ok(Part::Axis(name.into())),
                inside => self.compile(inside).map(Part::Expression).map_err(Some),
            };
            match part {
                Ok(part) => parts.extend([Part::Plain(before.into()), part]),
                Err(error) => {
                    error
                        .iter()
                        .for_each(|error| notice!("{{{{{inside}}}}} is left as it is: {error}"));
                    parts.push(Part::Plain(text[..end + 2].into()));
                }
            }
            text = &text[end + 2..];
        }
        parts.push(Part::Plain(text.into()));
        parts
    }

    pub fn word<T: From<OsString> + Clone + 'static>(&self, word: OsString) -> Template<T> {
        let Some(parts) = word.to_str().map(|text| self.parts(text)) else {
            return Template::fixed(word.into());
        };
        Template::new(move |worker| {
            Ok(OsString::from(fill(&parts, worker.point, Some(worker))?).into())
        })
    }

    pub fn per_run<T: FromStr<Err = Error> + Clone + 'static>(
        &self,
        text: &str,
    ) -> Result<PerRun<T>> {
        match self.parts(text) {
            parts if parts.len() == 1 => text.parse().map(PerRun::fixed),
            parts => Ok(PerRun::new(move |point| fill(&parts, point, None)?.parse())),
        }
    }

    pub fn filter(&self, condition: &str) -> Result<Filter> {
        let condition = self.compile(condition).map_err(|error| error.context("--where"))?;
        Ok(Rc::new(move |point| match condition.evaluate(|name| value(name, point, None))? {
            Value::Bool(holds) => Ok(holds),
            _ => bail!(Type, "--where takes a condition, such as 'lr < 0.1'"),
        }))
    }
}

fn fill(parts: &[Part], point: &Point, worker: Option<&Variables<'_>>) -> Result<String> {
    let text = |part: &Part| match part {
        Part::Plain(text) => Ok(text.clone()),
        Part::Axis(name) => Ok(point.get(name)?.to_string()),
        Part::Expression(expression) => {
            written(expression.evaluate(|name| value(name, point, worker))?)
        }
    };
    parts.iter().map(text).collect()
}

/// An axis of the command line holds text, which an expression takes for what it looks like.
fn value(name: &str, point: &Point, worker: Option<&Variables<'_>>) -> Result<Value> {
    if let Some((place, worker)) = Variables::NAMES.iter().position(|it| *it == name).zip(worker) {
        return Ok(Value::Number(Number::Int(worker.numbers()[place] as i128)));
    }
    let text = point.get(name)?.to_string();
    let number = text.parse().map(Number::Int).or_else(|_| text.parse().map(Number::Float));
    Ok(number
        .map(Value::Number)
        .or_else(|_| text.parse().map(Value::Bool))
        .unwrap_or(Value::Text(text.as_str().into())))
}
