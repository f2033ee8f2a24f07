//! The `axes` table of a benchmark or a job.

use serde_json::{Value as Json, json};
use toml::de::DeValue;

use super::form::{At, Definitions, FromToml, Named, Node};
use super::formula::{Bindings, Formula};
use super::source::Location;
use crate::model::axis::{Axis, AxisKind, AxisValue};
use crate::model::element::Number;
use crate::model::space::Space;
use crate::model::{Result, axis_syntax};

pub struct Values {
    pub kind: AxisKind,
    pub values: Vec<AxisValue>,
    pub written: Location,
}

table! {
    struct Series {
        /// Exponents of two: a list, or a table with `from`, `to` and `step`
        pow2: Option<Exponents>,
        /// The first value of a range
        from: Option<Constant>,
        /// The last value of a range
        to: Option<Constant>,
        /// The distance between a range's values [default: 1]
        step: Option<Constant>,
    }
}

impl Named<Values> {
    pub fn space(&self) -> Result<Space> {
        let mut space = Space::default();
        for (name, Values { kind, values, written }) in &self.0 {
            written.blaming(|| space.add(Axis::new(name, *kind, values.clone())?))?;
        }
        Ok(space)
    }

    /// Places a fault of the whole space, such as a repeated value or too many states.
    pub fn blame(&self, outcome: Result<()>) -> Result<()> {
        outcome.map_err(|error| {
            let is_named = |name: &str| error.message.starts_with(&format!("axis '{name}'"));
            match self.0.iter().find(|(name, _)| is_named(name)).or(self.0.last()) {
                Some((_, values)) => values.written.blame(error),
                None => error,
            }
        })
    }
}

impl FromToml for Values {
    fn read(node: Node<'_>) -> Result<Self> {
        let values = match node.value() {
            DeValue::Table(_) => match Series::read(node)? {
                Series { pow2: Some(Exponents(values)), from: None, to: None, step: None } => {
                    return Ok(Self { kind: AxisKind::PowerOfTwo, values, written: node.place() });
                }
                Series { pow2: None, from: Some(from), to: Some(to), step } => {
                    let step = step.map_or(AxisValue::Int(1), |step| step.0);
                    axis_syntax::range(&from.0, &to.0, &step)?
                }
                _ => {
                    bail!(Value, "write {{ pow2 = [16, 20] }} or {{ from = 1, to = 9, step = 2 }}")
                }
            },
            _ if node.items().any(|item| item.value().is_bool()) => {
                Vec::<bool>::read(node)?.into_iter().map(AxisValue::Bool).collect()
            }
            _ if holds_labels(node) => (Vec::<String>::read(node)?.iter())
                .map(|text| AxisValue::Text(text.as_str().into()))
                .collect(),
            _ => Vec::<Constant>::read(node)?.into_iter().map(|constant| constant.0).collect(),
        };
        Ok(Self { kind: AxisKind::of(&values), values, written: node.place() })
    }

    fn schema(definitions: &mut Definitions) -> Json {
        json!({ "anyOf": [Vec::<Constant>::schema(definitions), Vec::<bool>::schema(definitions), Series::schema(definitions)] })
    }
}

/// Digits in quotes are a label, unless they stand beside a number or arithmetic.
fn holds_labels(list: Node<'_>) -> bool {
    let texts = || list.items().filter_map(|item| item.value().as_str());
    let is_numeral = |text: &str| text.replace('_', "").parse().is_ok_and(f64::is_finite);
    let has_arithmetic = texts().any(is_arithmetic);
    list.items().all(|item| item.number().is_none())
        && !texts().all(|text| is_arithmetic(text) || (has_arithmetic && is_numeral(text)))
}

/// Whether text such as "2^20" is plainly meant as a number, and not as a label.
pub fn is_arithmetic(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
        && text.contains(['^', '*', '<'])
        && text.chars().all(|letter| letter.is_ascii_digit() || "^*/<+-(). ".contains(letter))
}

/// A number that depends on no axis.
struct Constant(AxisValue);

impl FromToml for Constant {
    fn read(node: Node<'_>) -> Result<Self> {
        let number = match (node.number_as_meant(), node.value()) {
            (Some(number), _) => number,
            (_, DeValue::String(_)) => {
                let number = Formula::read(node).map_err(|error| {
                    error.context("among an axis's numbers, text is an expression")
                })?;
                let number = number.number(&Bindings::default())?;
                number.as_whole().map_or(number, Number::Int)
            }
            _ => return Err(node.expected("a number or text")),
        };
        Ok(Self(match number {
            Number::Float(value) => AxisValue::Float(value),
            Number::Int(whole) => AxisValue::Int(whole.try_into().map_err(|_| {
                error!(Value, "{whole} does not fit in an axis, whose integers are i64")
            })?),
        }))
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "type": ["number", "string"] })
    }
}

struct Exponents(Vec<AxisValue>);

impl FromToml for Exponents {
    fn read(node: Node<'_>) -> Result<Self> {
        Ok(Self(match node.value() {
            DeValue::Table(_) => Values::read(node)?.values,
            _ => Vec::<Constant>::read(node)?.into_iter().map(|constant| constant.0).collect(),
        }))
    }

    fn schema(definitions: &mut Definitions) -> Json {
        let series = json!({ "$ref": "#/definitions/Series" });
        json!({ "anyOf": [Vec::<Constant>::schema(definitions), series] })
    }
}

table! {
    pub struct Baseline {
        /// The axis whose values are compared
        pub axis: At<String>,
        /// The value that the others are compared with
        pub value: Values,
    }
}

/// The names of axes that advance together: one list, or several.
pub struct Zips(pub Vec<At<Vec<At<String>>>>);

impl FromToml for Zips {
    fn read(node: Node<'_>) -> Result<Self> {
        let is_nested = node.items().all(|item| item.value().is_array());
        Ok(Self(if is_nested { Vec::read(node)? } else { vec![At::read(node)?] }))
    }

    fn schema(definitions: &mut Definitions) -> Json {
        json!({ "type": "array", "items": Vec::<String>::schema(definitions) })
    }

    fn absent() -> Option<Self> {
        Some(Self(Vec::new()))
    }
}

/// All of a benchmark's axes, or some by name.
pub enum Selection {
    All,
    Named(Vec<At<String>>),
}

impl FromToml for Selection {
    fn read(node: Node<'_>) -> Result<Self> {
        Ok(match node.value().as_bool() {
            Some(true) => Self::All,
            Some(false) => Self::Named(Vec::new()),
            None => Self::Named(Vec::read(node)?),
        })
    }

    fn schema(definitions: &mut Definitions) -> Json {
        json!({ "anyOf": [bool::schema(definitions), Vec::<String>::schema(definitions)] })
    }

    fn absent() -> Option<Self> {
        Some(Self::Named(Vec::new()))
    }
}
