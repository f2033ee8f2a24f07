//! One named list of values that a benchmark or a job is swept over.

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Result, suggest};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum AxisValue {
    Int(i64),
    Float(f64),
    Text(Arc<str>),
    /// Only on a job's axes, as NVBench's files have no such type.
    Bool(bool),
}

impl AxisValue {
    pub fn number(&self) -> Option<f64> {
        match self {
            Self::Int(value) => Some(*value as f64),
            Self::Float(value) => Some(*value),
            Self::Text(_) | Self::Bool(_) => None,
        }
    }

    pub(super) fn label(&self, is_pow2: bool) -> String {
        match self {
            Self::Int(value) if is_pow2 => format!("2^{}", value.trailing_zeros()),
            value => value.to_string(),
        }
    }

    /// NVBench's name for the value's type.
    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Int(_) => "int64",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::Bool(_) => "boolean",
        }
    }
}

impl Display for AxisValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => write!(f, "{value}"),
            Self::Float(value) if *value != 0.0 && !(1e-5..1e16).contains(&value.abs()) => {
                write!(f, "{value:e}")
            }
            Self::Float(value) => write!(f, "{value}"),
            Self::Text(value) => f.write_str(value),
            Self::Bool(value) => write!(f, "{value}"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum AxisKind {
    Int64,
    /// Integers that are given, and shown, as exponents of two.
    PowerOfTwo,
    Float64,
    String,
    Bool,
}

impl AxisKind {
    /// The kind that a list of values is meant as.
    pub fn of(values: &[AxisValue]) -> Self {
        match values.iter().find(|value| !matches!(value, AxisValue::Int(_))) {
            None => Self::Int64,
            Some(AxisValue::Text(_)) => Self::String,
            Some(AxisValue::Bool(_)) => Self::Bool,
            Some(_) => Self::Float64,
        }
    }

    pub fn type_name(self) -> &'static str {
        match self {
            Self::Int64 | Self::PowerOfTwo => "int64",
            Self::Float64 => "float64",
            Self::String => "string",
            Self::Bool => "boolean",
        }
    }

    pub(super) fn accept(self, given: AxisValue) -> Result<AxisValue> {
        use AxisValue::*;
        Ok(match (self, given) {
            (Self::Int64 | Self::PowerOfTwo, Float(value))
                if value.fract() == 0.0 && value.abs() < 2f64.powi(63) =>
            {
                self.accept(Int(value as i64))?
            }
            (Self::Int64, Int(value)) => Int(value),
            (Self::PowerOfTwo, Int(exponent @ 0..=62)) => Int(1 << exponent),
            (Self::PowerOfTwo, Int(exponent)) => {
                bail!(Value, "{exponent} is not an exponent from 0 to 62; give 20 for 2^20")
            }
            (Self::Float64, Int(value)) => Float(value as f64),
            (Self::Float64, Float(value)) if value.is_finite() => Float(value),
            (Self::Float64, Float(value)) => bail!(Value, "{value} is not a finite number"),
            (Self::String, value @ Text(_)) | (Self::Bool, value @ Bool(_)) => value,
            (_, other) => bail!(
                Type,
                "it takes {} values, and '{other}' is of type {}",
                self.type_name(),
                other.type_name()
            ),
        })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    pub name: Arc<str>,
    pub kind: AxisKind,
    pub values: Vec<AxisValue>,
}

impl Axis {
    /// `given` holds exponents for a power-of-two axis.
    pub fn new(name: &str, kind: AxisKind, given: Vec<AxisValue>) -> Result<Self> {
        if name.is_empty() {
            bail!(Value, "an axis needs a name");
        }
        if given.is_empty() {
            bail!(Value, "axis '{name}' is empty; give it at least one value");
        }
        let values = given
            .into_iter()
            .map(|value| kind.accept(value))
            .collect::<Result<_>>()
            .map_err(|error| error.context(format!("axis '{name}'")))?;
        Ok(Self { name: name.into(), kind, values })
    }

    fn label(&self, step: usize) -> String {
        self.values[step].label(self.kind == AxisKind::PowerOfTwo)
    }

    /// Where a value lies along the axis. On a power-of-two axis, an exponent will do.
    pub fn step_of(&self, wanted: &AxisValue) -> Result<usize> {
        let (wanted, labels) =
            (wanted.to_string(), (0..self.values.len()).map(|it| self.label(it)));
        let as_power = format!("2^{wanted}");
        (self.values.iter().position(|value| value.to_string() == wanted))
            .or_else(|| labels.clone().position(|label| label == wanted || label == as_power))
            .ok_or_else(|| {
                let (what, labels) = (format!("value of {}", self.name), Vec::from_iter(labels));
                suggest::unknown(&what, &wanted, labels.iter().map(String::as_str))
            })
    }
}

/// The first item of `items` that was seen before.
pub(super) fn first_repeat(items: impl IntoIterator<Item = String>) -> Option<String> {
    let mut seen = HashSet::new();
    items.into_iter().find_map(|item| seen.replace(item))
}
