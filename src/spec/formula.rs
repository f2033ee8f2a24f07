//! Values that may be given as expressions, and the variables that they are worked out with.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::form::{Definitions, FromToml, Node};
use super::source::Location;
use crate::lua::expression::{BufferName, Expression, Value};
use crate::model::axis::AxisValue;
use crate::model::element::Number;
use crate::model::space::Point;
use crate::model::{Error, Result};

/// Named values may stand on each other this deep.
const MAX_DEPTH: usize = 50;

#[derive(Default)]
pub struct Bindings {
    known: RefCell<HashMap<Arc<str>, Value>>,
    /// Each is worked out when it is first needed, as a `where` may guard it against a division by 0.
    named: Rc<HashMap<String, Formula>>,
    unfinished: RefCell<Vec<String>>,
    is_of_a_run: bool,
}

impl Bindings {
    pub fn of(point: &Point) -> Self {
        let variables = point.0.iter().map(|coordinate| {
            let value = match &coordinate.value {
                AxisValue::Int(value) => Value::Number(Number::Int((*value).into())),
                AxisValue::Float(value) => Value::Number(Number::Float(*value)),
                AxisValue::Text(text) => Value::Text(text.clone()),
                AxisValue::Bool(value) => Value::Bool(*value),
            };
            (coordinate.name.clone(), value)
        });
        Self { known: RefCell::new(variables.collect()), ..Self::default() }
    }

    /// A job has no buffers to tell of.
    pub fn of_run(point: &Point) -> Self {
        Self { is_of_a_run: true, ..Self::of(point) }
    }

    pub fn with(self, named: &Rc<HashMap<String, Formula>>) -> Self {
        Self { named: named.clone(), ..self }
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.known.get_mut().insert(name.into(), value);
    }

    pub fn get(&self, name: &str) -> Result<Value> {
        let known = self.known.borrow().get(name).cloned();
        if let (None, Some(formula)) = (&known, self.named.get(name)) {
            return self.work_out(name, formula);
        }
        known.ok_or_else(|| match self.known.borrow().is_empty() && self.named.is_empty() {
            true => error!(Value, "this key has one value for all runs, so it cannot use '{name}'"),
            false if self.is_of_a_run => error!(Value, "'{name}' is not an axis of this run"),
            false => error!(
                Value,
                "the buffer '{name}' is made after this is worked out; use axes, or buffers above"
            ),
        })
    }

    fn work_out(&self, name: &str, formula: &Formula) -> Result<Value> {
        let chain = self.unfinished.borrow().clone();
        if let Some(start) = chain.iter().position(|it| it == name) {
            bail!(Value, "'{name}' depends on itself: {} -> {name}", chain[start..].join(" -> "));
        } else if chain.len() == MAX_DEPTH {
            bail!(Value, "values can stand on each other at most {MAX_DEPTH} deep");
        }
        self.unfinished.borrow_mut().push(name.into());
        let value = formula.map(self, Ok);
        self.unfinished.borrow_mut().pop();
        value.inspect(|value| drop(self.known.borrow_mut().insert(name.into(), value.clone())))
    }
}

/// A number, a boolean, or a string that holds an expression.
#[derive(Clone)]
pub struct Formula {
    body: Body,
    pub place: Location,
}

#[derive(Clone)]
enum Body {
    Literal(Value),
    /// A bare name is looked up without Lua, which could not name a buffer called `in` or `end`.
    Variable(Rc<str>),
    Lua(Rc<Expression>),
}

impl Formula {
    pub fn parse(text: &str, node: Node<'_>) -> Result<Self> {
        let text = text.trim();
        let grouped = || text.replace('_', "").parse().ok().filter(|_| !text.starts_with('_'));
        let body = match grouped() {
            _ if node.names.contains(&text) => Body::Variable(text.into()),
            _ if text.is_empty() => bail!(Value, "the expression is empty"),
            Some(whole) => Body::Literal(Value::Number(Number::Int(whole))),
            None => Body::Lua(Rc::new(Expression::compile(text, node.names)?)),
        };
        Ok(Self { body, place: node.place() })
    }

    /// The name, if the formula is only that.
    pub fn variable(&self) -> Option<&str> {
        if let Body::Variable(name) = &self.body { Some(name) } else { None }
    }

    /// Works out the value and converts it. An error in either blames the formula.
    pub fn map<T>(&self, scope: &Bindings, convert: impl FnOnce(Value) -> Result<T>) -> Result<T> {
        self.place.blaming(|| match &self.body {
            Body::Literal(value) => convert(value.clone()),
            Body::Variable(name) => convert(scope.get(name)?),
            Body::Lua(expression) => convert(expression.evaluate(|name| scope.get(name))?),
        })
    }

    pub fn number(&self, scope: &Bindings) -> Result<Number> {
        self.map(scope, |value| match value {
            Value::Number(number) => Ok(number),
            other => Err(expected("a number", &other)),
        })
    }

    pub fn count<T: TryFrom<i128>>(&self, scope: &Bindings) -> Result<T> {
        let number = self.number(scope)?;
        self.place.blaming(|| match number.as_whole() {
            Some(..0) => bail!(Value, "expected a count from 0, got {number}"),
            Some(whole) => T::try_from(whole).map_err(|_| error!(Value, "{number} is too large")),
            None => Err(not_whole(number)),
        })
    }

    pub fn holds(&self, scope: &Bindings) -> Result<bool> {
        self.map(scope, |value| match value {
            Value::Bool(holds) => Ok(holds),
            other => Err(expected("a condition, such as \"N % Block == 0\"", &other)),
        })
    }

    pub fn buffer(&self, scope: &Bindings) -> Result<BufferName> {
        self.map(scope, |value| match value {
            Value::Buffer(buffer) => Ok(buffer),
            other => Err(expected("a buffer's name", &other)),
        })
    }
}

pub fn numbers(formulas: &[Formula], scope: &Bindings) -> Result<Vec<Number>> {
    formulas.iter().map(|formula| formula.number(scope)).collect()
}

/// Later conditions may rely on earlier ones, as a division does on a test for 0.
pub fn all_hold(conditions: &[Formula], scope: &Bindings) -> Result<bool> {
    conditions.iter().try_fold(true, |so_far, condition| Ok(so_far && condition.holds(scope)?))
}

pub fn not_whole(number: Number) -> Error {
    error!(Value, "{number} is not a whole number; divide with // to round down, or cdiv(a, b) up")
}

pub fn expected(what: &str, got: &Value) -> Error {
    let got = match got {
        Value::Bool(value) => value.to_string(),
        Value::Number(number) => format!("the number {number}"),
        Value::Text(text) => format!("the text \"{text}\""),
        Value::Buffer(_) => "a buffer (# before its name gives its count)".into(),
    };
    error!(Type, "expected {what}, got {got}")
}

impl FromToml for Formula {
    fn read(node: Node<'_>) -> Result<Self> {
        if let Some(text) = node.value().as_str() {
            // Braces are not needed here, but they mean the same as in text.
            let bare = text.replace("{{", "(").replace("}}", ")");
            return Self::parse(if text.contains("{{") { &bare } else { text }, node);
        }
        let value = node.number().map(Value::Number).or(node.value().as_bool().map(Value::Bool));
        let value = value.ok_or_else(|| node.expected("a number, or an expression in quotes"))?;
        Ok(Self { body: Body::Literal(value), place: node.place() })
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "type": ["number", "string", "boolean"] })
    }
}

/// A whole number that depends on no axis.
pub struct Count<T>(pub T);

impl<T: TryFrom<i128>> FromToml for Count<T> {
    fn read(node: Node<'_>) -> Result<Self> {
        Formula::read(node)?.count(&Bindings::default()).map(Self)
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "type": ["integer", "string"], "minimum": 0 })
    }
}
