//! A launch's `args`.

use serde_json::{Value as Json, json};
use toml::de::DeValue;

use super::form::{At, Definitions, FromToml, Named, Node};
use super::formula::{self, Bindings, Formula};
use crate::compile::{Parameter, ParameterKind};
use crate::device::{self, StructField, pack_struct};
use crate::lua::expression::{BufferName, Value};
use crate::model::Result;
use crate::model::element::{ElementType, Number};

pub enum Argument {
    Null,
    One(Formula),
    /// A vector's lanes, or an array's elements.
    List(Vec<Argument>),
    Members(Named<Argument>),
    Fields(Vec<Field>),
}

/// Such as `["f32", 1.5]`, `["i32", [1, 2]]` or `["ptr", "x"]`.
pub enum Field {
    Numbers(ElementType, Vec<Formula>),
    Bool(Formula),
    Pointer(Option<Formula>),
}

table! {
    struct Struct {
        /// A struct that is passed by value: its members by name, as in { n = "N", x = "x" }, or its fields in order, as in [["i32", "N"], ["ptr", "x"]]
        r#struct: At<Contents>,
    }
}

/// What the key `struct` holds.
struct Contents(Argument);

/// An argument in one state. A buffer is known by its position until it is made.
pub enum ArgumentPlan {
    Ready(device::Argument),
    Buffer(BufferName),
    List(Vec<ArgumentPlan>),
    Members(Vec<(String, ArgumentPlan)>),
    Fields(Vec<FieldPlan>),
}

pub enum FieldPlan {
    Numbers(ElementType, Vec<Number>),
    Bool(bool),
    Pointer(Option<BufferName>),
}

impl Argument {
    pub fn plan(&self, scope: &Bindings, takes_text: bool) -> Result<ArgumentPlan> {
        use ArgumentPlan::Ready;
        match self {
            Self::Null => Ok(Ready(device::Argument::Null)),
            Self::List(items) => items
                .iter()
                .map(|item| item.plan(scope, takes_text))
                .collect::<Result<_>>()
                .map(ArgumentPlan::List),
            Self::Members(members) => (members.0.iter())
                .map(|(name, value)| Ok((name.value.clone(), value.plan(scope, takes_text)?)))
                .collect::<Result<_>>()
                .map(ArgumentPlan::Members),
            Self::Fields(fields) => (fields.iter().map(|field| field.plan(scope)))
                .collect::<Result<_>>()
                .map(ArgumentPlan::Fields),
            Self::One(formula) => formula.map(scope, |value| match value {
                Value::Bool(value) => Ok(Ready(device::Argument::Bool(value))),
                Value::Number(number) => Ok(Ready(device::Argument::Number(number))),
                Value::Buffer(name) => Ok(ArgumentPlan::Buffer(name)),
                Value::Text(text) if takes_text => {
                    Ok(Ready(device::Argument::Text((*text).into())))
                }
                Value::Text(_) => Err(formula::expected("a number or a buffer", &value)),
            }),
        }
    }
}

impl Field {
    fn plan(&self, scope: &Bindings) -> Result<FieldPlan> {
        Ok(match self {
            Self::Numbers(element, items) => {
                FieldPlan::Numbers(*element, formula::numbers(items, scope)?)
            }
            Self::Bool(value) => FieldPlan::Bool(value.holds(scope)?),
            Self::Pointer(None) => FieldPlan::Pointer(None),
            Self::Pointer(Some(name)) => FieldPlan::Pointer(Some(name.buffer(scope)?)),
        })
    }
}

impl ArgumentPlan {
    /// `buffer` gives the argument that a buffer's name stands for.
    pub fn make(
        &self,
        buffer: &dyn Fn(BufferName) -> Result<device::Argument>,
    ) -> Result<device::Argument> {
        let field = |plan: &FieldPlan| {
            Ok(match plan {
                FieldPlan::Numbers(element, numbers) => {
                    StructField::Numbers(*element, numbers.clone())
                }
                FieldPlan::Bool(value) => StructField::Bool(*value),
                FieldPlan::Pointer(to) => {
                    StructField::Pointer(to.map_or(Ok(device::Argument::Null), buffer)?)
                }
            })
        };
        match self {
            Self::Ready(argument) => Ok(argument.clone()),
            Self::Buffer(name) => buffer(*name),
            Self::List(items) => (items.iter().map(|item| item.make(buffer)))
                .collect::<Result<_>>()
                .map(device::Argument::List),
            Self::Members(members) => (members.iter())
                .map(|(name, value)| Ok((name.clone(), value.make(buffer)?)))
                .collect::<Result<_>>()
                .map(device::Argument::Members),
            Self::Fields(fields) => pack_struct(fields.iter().map(field).collect::<Result<_>>()?),
        }
    }

    /// The common mistakes, in a spec's own terms. Encoding the argument finds the rest.
    pub fn check(&self, parameter: &Parameter) -> Result<()> {
        use device::Argument::{Null, Number};
        let (wanted, given) = match (parameter.kind, self) {
            (ParameterKind::Scalar(element), Self::Ready(Number(number)))
                if !element.is_float() && number.as_whole().is_none() =>
            {
                return Err(formula::not_whole(*number));
            }
            (ParameterKind::Pointer { .. }, Self::Ready(given)) if !matches!(given, Null) => {
                ("a buffer's name, or \"nil\"", given.describe())
            }
            (ParameterKind::Struct, Self::Ready(given)) if parameter.layout.is_none() => {
                ("{ struct = [[\"f32\", 1.5], ...] }", given.describe())
            }
            _ => return Ok(()),
        };
        bail!(Type, "it takes {wanted}, not {given}")
    }
}

fn is_null(node: Node<'_>) -> bool {
    matches!(node.value().as_str(), Some("nil" | "nullptr"))
}

impl FromToml for Argument {
    fn read(node: Node<'_>) -> Result<Self> {
        match node.value() {
            _ if is_null(node) => Ok(Self::Null),
            DeValue::Array(_) => Vec::read(node).map(Self::List),
            // No member can have the name `struct`.
            DeValue::Table(_) if node.get("struct").is_some() => {
                Ok(Struct::read(node)?.r#struct.value.0)
            }
            DeValue::Table(_) => Named::read(node).map(Self::Members),
            _ => Formula::read(node).map(Self::One),
        }
    }

    fn schema(definitions: &mut Definitions) -> Json {
        let any = json!({ "$ref": "#/definitions/Argument" });
        let forms = json!({ "anyOf": [
            Formula::schema(definitions),
            { "type": "array", "items": any },
            Struct::schema(definitions),
            { "type": "object", "additionalProperties": any },
        ] });
        definitions.insert("Argument".into(), forms);
        any
    }
}

impl FromToml for Contents {
    fn read(node: Node<'_>) -> Result<Self> {
        Ok(Self(match node.value() {
            DeValue::Table(_) => Argument::Members(Named::read(node)?),
            _ => Argument::Fields(Vec::read(node)?),
        }))
    }

    fn schema(definitions: &mut Definitions) -> Json {
        let member = json!({ "$ref": "#/definitions/Argument" });
        let by_name = json!({ "type": "object", "additionalProperties": member });
        json!({ "anyOf": [by_name, Vec::<Field>::schema(definitions)] })
    }
}

impl FromToml for Field {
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
