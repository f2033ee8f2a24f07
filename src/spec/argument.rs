//! A launch's `args`.

use serde_json::{Value as Json, json};
use toml::de::DeValue;

use super::buffer::BufferPlan;
use super::form::{At, Definitions, Form, Node};
use super::formula::{self, Formula, Scope};
use crate::compile::{Parameter, ParameterKind};
use crate::device::{self, Buffer, StructField, pack_struct};
use crate::lua::expression::Value;
use crate::model::Result;
use crate::model::element::{ElementType, Number};

pub enum Argument {
    Null,
    One(Formula),
    Lanes(Vec<Formula>),
    Struct(Vec<Field>),
}

/// Such as `["f32", 1.5]`, `["i32", [1, 2]]` or `["ptr", "x"]`.
pub enum Field {
    Numbers(ElementType, Vec<Formula>),
    Bool(Formula),
    Pointer(Option<Formula>),
}

table! {
    struct Struct {
        /// The fields of a struct that is passed by value, such as [["f32", 1.5], ["ptr", "x"]]
        r#struct: At<Vec<Field>>,
    }
}

/// An argument in one state. A buffer is known by its position until it is made.
pub enum ArgumentPlan {
    Ready(device::Argument),
    Buffer(usize, Option<ElementType>),
    Struct(Vec<FieldPlan>),
}

pub enum FieldPlan {
    Numbers(ElementType, Vec<Number>),
    Bool(bool),
    Pointer(Option<usize>),
}

fn numbers(formulas: &[Formula], scope: &Scope) -> Result<Vec<Number>> {
    formulas.iter().map(|formula| formula.number(scope)).collect()
}

impl Argument {
    pub fn plan(&self, scope: &Scope, buffers: &[BufferPlan]) -> Result<ArgumentPlan> {
        use ArgumentPlan::Ready;
        match self {
            Self::Null => Ok(Ready(device::Argument::Null)),
            Self::Lanes(lanes) => Ok(Ready(device::Argument::List(numbers(lanes, scope)?))),
            Self::Struct(fields) => (fields.iter().map(|field| field.plan(scope)))
                .collect::<Result<_>>()
                .map(ArgumentPlan::Struct),
            Self::One(formula) => formula.map(scope, |value| match value {
                Value::Bool(value) => Ok(Ready(device::Argument::Bool(value))),
                Value::Number(number) => Ok(Ready(device::Argument::Number(number))),
                Value::Buffer(name) => {
                    Ok(ArgumentPlan::Buffer(name.position, buffers[name.position].element))
                }
                Value::Text(_) => Err(formula::expected("a number or a buffer", &value)),
            }),
        }
    }
}

impl Field {
    fn plan(&self, scope: &Scope) -> Result<FieldPlan> {
        Ok(match self {
            Self::Numbers(element, items) => FieldPlan::Numbers(*element, numbers(items, scope)?),
            Self::Bool(value) => FieldPlan::Bool(value.holds(scope)?),
            Self::Pointer(None) => FieldPlan::Pointer(None),
            Self::Pointer(Some(name)) => FieldPlan::Pointer(Some(name.buffer(scope)?.position)),
        })
    }
}

impl ArgumentPlan {
    /// Where `buffer` gives none for a position, the pointer is null.
    pub fn make(&self, buffer: impl Fn(usize) -> Option<Buffer>) -> Result<device::Argument> {
        let field = |plan: &FieldPlan| match plan {
            FieldPlan::Numbers(element, numbers) => StructField::Numbers(*element, numbers.clone()),
            FieldPlan::Bool(value) => StructField::Bool(*value),
            FieldPlan::Pointer(to) => StructField::Pointer(to.and_then(&buffer)),
        };
        match self {
            Self::Ready(argument) => Ok(argument.clone()),
            Self::Buffer(position, _) => {
                Ok(buffer(*position).map_or(device::Argument::Null, device::Argument::Buffer))
            }
            Self::Struct(fields) => pack_struct(fields.iter().map(field).collect()),
        }
    }

    /// The common mistakes, in a spec's own terms. The launch itself checks the rest.
    pub fn check(&self, parameter: &Parameter) -> Result<()> {
        use ParameterKind::{Bool, Pointer, Scalar, Untyped, Vector};
        match (self, parameter.kind) {
            (Self::Ready(device::Argument::Number(number)), Scalar(element)) => {
                if !element.is_float() && number.as_whole().is_none() {
                    return Err(formula::not_whole(*number));
                }
                element.round(*number).map(drop)
            }
            (Self::Buffer(_, Some(held)), Pointer { element: Some(wanted), .. })
                if *held != wanted =>
            {
                bail!(Type, "it takes a buffer of {wanted}, and this one holds {held}")
            }
            (Self::Buffer(..), Untyped { .. }) if parameter.size != 8 => self.refuse("a number"),
            (Self::Ready(device::Argument::List(values)), Vector { lanes, .. })
                if values.len() == lanes =>
            {
                Ok(())
            }
            (Self::Buffer(..) | Self::Ready(device::Argument::Null), Pointer { .. })
            | (Self::Ready(device::Argument::Bool(_) | device::Argument::Number(_)), Bool)
            | (Self::Struct(_), ParameterKind::Struct | Vector { .. })
            | (_, Untyped { .. }) => Ok(()),
            (_, Scalar(_)) => self.refuse("a number"),
            (_, Bool) => self.refuse("true or false"),
            (_, Pointer { .. }) => self.refuse("a buffer's name, or \"nil\""),
            (_, Vector { lanes, .. }) => self.refuse(&format!("a list of {lanes} numbers")),
            (_, ParameterKind::Struct) => self.refuse("{ struct = [[\"f32\", 1.5], ...] }"),
        }
    }

    fn refuse(&self, wanted: &str) -> Result<()> {
        let given = match self {
            Self::Ready(argument) => argument.describe(),
            Self::Buffer(..) => "a buffer".into(),
            Self::Struct(_) => "a struct".into(),
        };
        bail!(Type, "it takes {wanted}, not {given}")
    }
}

fn is_null(node: Node<'_>) -> bool {
    matches!(node.value().as_str(), Some("nil" | "nullptr"))
}

impl Form for Argument {
    fn read(node: Node<'_>) -> Result<Self> {
        match node.value() {
            _ if is_null(node) => Ok(Self::Null),
            DeValue::Array(_) => Vec::read(node).map(Self::Lanes),
            DeValue::Table(_) => Ok(Self::Struct(Struct::read(node)?.r#struct.value)),
            _ => Formula::read(node).map(Self::One),
        }
    }

    fn schema(definitions: &mut Definitions) -> Json {
        json!({ "anyOf": [Vec::<Formula>::schema(definitions), Struct::schema(definitions)] })
    }
}

impl Form for Field {
    fn read(node: Node<'_>) -> Result<Self> {
        let [kind, value] = node.items().collect::<Vec<_>>()[..] else {
            bail!(Value, r#"a field is a type and a value, as in ["f32", 1.5] or ["ptr", "x"]"#)
        };
        Ok(match kind.read::<String>()?.as_str() {
            "ptr" if is_null(value) => Self::Pointer(None),
            "ptr" => Self::Pointer(value.read()?),
            "bool" => Self::Bool(value.read()?),
            element => Self::Numbers(element.parse()?, value.read()?),
        })
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "type": "array", "minItems": 2, "maxItems": 2 })
    }
}
