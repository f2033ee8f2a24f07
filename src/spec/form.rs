//! Reading TOML values into Rust types. A type says here both how it is read and its JSON Schema,
//! so the two cannot drift apart.

use std::collections::HashSet;
use std::ops::Deref;
use std::rc::Rc;

use serde_json::{Map, Value as Json, json};
use toml::Spanned;
use toml::de::DeValue;

use super::outer_keys::OuterKeys;
use super::source::{Location, Source};
use crate::model::element::Number;
use crate::model::{Error, Result, suggest};

/// Bounds the search for a name, and for the nearest one.
const MAX_KEYS: usize = 1000;
const MAX_KEY_LENGTH: usize = 1000;

/// The schemas of the tables, by name.
pub type Definitions = Map<String, Json>;

pub trait FromToml: Sized {
    fn read(node: Node<'_>) -> Result<Self>;

    fn schema(definitions: &mut Definitions) -> Json;

    /// The value of a key that is left out, or `None` if the key is required.
    fn absent() -> Option<Self> {
        None
    }
}

/// A value in a spec.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    pub spanned: &'a Spanned<DeValue<'a>>,
    pub source: &'a Rc<Source>,
    /// The variables that an expression here may use.
    pub names: &'a [&'a str],
    pub outer_keys: &'a OuterKeys,
}

impl<'a> Node<'a> {
    pub fn value(self) -> &'a DeValue<'a> {
        self.spanned.get_ref()
    }

    pub fn place(self) -> Location {
        Location { source: self.source.clone(), span: self.spanned.span() }
    }

    pub fn read<T: FromToml>(self) -> Result<T> {
        T::read(self).map_err(|error| self.place().blame(error))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.value().get(key).map(|spanned| Self { spanned, ..self })
    }

    /// A value that is not a list is a list of one.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let items = self.value().as_array().map_or(std::slice::from_ref(self.spanned), |all| all);
        items.iter().map(move |spanned| Self { spanned, ..self })
    }

    /// A table's keys and values, in written order.
    pub fn entries(self) -> Result<Vec<(At<&'a str>, Self)>> {
        let table = self.value().as_table();
        let table = table.ok_or_else(|| self.expected("a table, as in { name = value }"))?;
        let entries = table.iter().enumerate().map(|(position, (key, spanned))| {
            let place = Location { span: key.span(), ..self.place() };
            if position == MAX_KEYS || key.get_ref().len() > MAX_KEY_LENGTH {
                let limit = format!("{MAX_KEYS} keys of {MAX_KEY_LENGTH} bytes each");
                return Err(place.blame(error!(Value, "a table has at most {limit}")));
            }
            Ok((At { value: &**key.get_ref(), place }, Self { spanned, ..self }))
        });
        entries.collect()
    }

    /// The keys of the table at `key`, if there is one.
    pub fn keys_of(self, key: &str) -> Result<Vec<&'a str>> {
        let entries = self.get(key).map_or(Ok(Vec::new()), Self::entries)?;
        Ok(entries.into_iter().map(|(key, _)| key.value).collect())
    }

    pub fn number(self) -> Option<Number> {
        match self.value() {
            DeValue::Integer(digits) => {
                i128::from_str_radix(digits.as_str(), digits.radix()).ok().map(Number::Int)
            }
            DeValue::Float(digits) => {
                let overflows =
                    |value: &f64| value.is_infinite() && !digits.as_str().ends_with("inf");
                digits.as_str().parse().ok().filter(|value| !overflows(value)).map(Number::Float)
            }
            _ => None,
        }
    }

    /// As `number`, but `1e6` is an integer, which is what people mean by it. `2.0` stays a float.
    pub fn number_as_meant(self) -> Option<Number> {
        let number = self.number()?;
        let digits = self.value().as_float();
        let has_exponent = digits.is_some_and(|digits| digits.as_str().contains(['e', 'E']));
        let whole = number.as_exact().filter(|&whole| has_exponent && i64::try_from(whole).is_ok());
        Some(whole.map_or(number, Number::Int))
    }

    pub fn expected(self, what: &str) -> Error {
        let got = match self.value() {
            DeValue::String(_) => "text",
            DeValue::Integer(_) | DeValue::Float(_) if self.number().is_none() => {
                "a number that is too large"
            }
            DeValue::Integer(_) | DeValue::Float(_) => "a number",
            DeValue::Boolean(_) => "a boolean",
            DeValue::Datetime(_) => "a date or time; put it in quotes",
            DeValue::Array(_) => "a list",
            DeValue::Table(_) => "a table",
        };
        self.place().blame(error!(Type, "expected {what}, got {got}"))
    }

    pub fn check_keys(self, known: &[&str]) -> Result<()> {
        if !self.value().is_table() {
            return Err(self.expected(&format!("a table with keys among {}", known.join(", "))));
        }
        match self.entries()?.iter().find(|(key, _)| !known.contains(key)) {
            Some((key, _)) => {
                let unknown = || suggest::unknown("key", key, known.iter().copied());
                Err(key.blame(self.outer_keys.advice(key, known).unwrap_or_else(unknown)))
            }
            None => Ok(()),
        }
    }

    pub fn field<T: FromToml>(self, key: &str) -> Result<T> {
        match self.get(key) {
            Some(node) => node.read(),
            None => T::absent().ok_or_else(|| error!(Value, "this table needs the key '{key}'")),
        }
    }
}

/// A value, and where it was written.
pub struct At<T> {
    pub value: T,
    pub place: Location,
}

impl<T> At<T> {
    pub fn blame(&self, error: Error) -> Error {
        self.place.blame(error)
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: FromToml> FromToml for At<T> {
    fn read(node: Node<'_>) -> Result<Self> {
        Ok(Self { value: T::read(node)?, place: node.place() })
    }

    fn schema(definitions: &mut Definitions) -> Json {
        T::schema(definitions)
    }
}

impl<T: FromToml> FromToml for Option<T> {
    fn read(node: Node<'_>) -> Result<Self> {
        T::read(node).map(Some)
    }

    fn schema(definitions: &mut Definitions) -> Json {
        T::schema(definitions)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

impl<T: FromToml> FromToml for Vec<T> {
    fn read(node: Node<'_>) -> Result<Self> {
        node.items().map(Node::read).collect()
    }

    fn schema(definitions: &mut Definitions) -> Json {
        let item = T::schema(definitions);
        json!({ "anyOf": [{ "type": "array", "items": item }, item] })
    }

    fn absent() -> Option<Self> {
        Some(Vec::new())
    }
}

/// A table whose keys the user chooses, in written order.
pub struct Named<T>(pub Vec<(At<String>, T)>);

impl<T: FromToml> FromToml for Named<T> {
    fn read(node: Node<'_>) -> Result<Self> {
        let entries = node.entries()?.into_iter().map(|(At { value, place }, node)| {
            Ok((At { value: value.into(), place }, node.read()?))
        });
        entries.collect::<Result<_>>().map(Self)
    }

    fn schema(definitions: &mut Definitions) -> Json {
        json!({ "type": "object", "additionalProperties": T::schema(definitions) })
    }

    fn absent() -> Option<Self> {
        Some(Self(Vec::new()))
    }
}

impl FromToml for bool {
    fn read(node: Node<'_>) -> Result<Self> {
        node.value().as_bool().ok_or_else(|| node.expected("true or false, with no quotes"))
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "type": "boolean" })
    }

    fn absent() -> Option<Self> {
        Some(false)
    }
}

/// Text that is taken as it is. A line ends the same way whichever system saved the file.
impl FromToml for String {
    fn read(node: Node<'_>) -> Result<Self> {
        let text = node.value().as_str().ok_or_else(|| node.expected("text in quotes"))?;
        let has_crlf = node.source.text[node.spanned.span()].contains("\r\n");
        Ok(if has_crlf { text.replace("\r\n", "\n") } else { text.into() })
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "type": "string" })
    }
}

/// A table with fixed keys. `table!` implements this.
pub trait Table: Sized {
    /// The type's name. The schema leaves out a final `Table`.
    const NAME: &'static str;

    fn keys() -> Vec<&'static str>;

    fn from_fields(node: Node<'_>) -> Result<Self>;

    fn properties(definitions: &mut Definitions) -> Vec<Property>;
}

pub struct Property {
    pub key: &'static str,
    pub schema: Json,
    pub is_required: bool,
}

impl Property {
    pub fn of<T: FromToml>(key: &'static str, help: &str, definitions: &mut Definitions) -> Self {
        let mut schema = T::schema(definitions);
        schema["description"] = help.trim().into();
        Self { key, schema, is_required: T::absent().is_none() }
    }
}

pub fn object_schema(properties: Vec<Property>) -> Json {
    let required = properties.iter().filter(|each| each.is_required).map(|each| each.key);
    let required: Vec<_> = required.collect();
    let properties: Map<_, _> =
        properties.into_iter().map(|each| (each.key.into(), each.schema)).collect();
    json!({
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": false,
    })
}

impl<T: Table> FromToml for T {
    fn read(node: Node<'_>) -> Result<Self> {
        node.check_keys(&T::keys())?;
        T::from_fields(node)
    }

    fn schema(definitions: &mut Definitions) -> Json {
        let schema = object_schema(T::properties(definitions));
        let name = T::NAME.trim_end_matches("Table");
        definitions.insert(name.into(), schema);
        json!({ "$ref": format!("#/definitions/{name}") })
    }
}

/// Declares a table. Each field is a key, and its doc comment the help that editors show.
/// `..field: Other` takes in the keys of another table.
macro_rules! table {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident {
            $($(#[doc = $help:literal])+ $access:vis $key:ident: $form:ty,)+
            $(..$rest:ident: $other:ty,)?
        }
    ) => {
        $(#[$meta])*
        $visibility struct $name {
            $($(#[doc = $help])+ $access $key: $form,)+
            $($rest: $other,)?
        }

        const _: () = {
            use $crate::spec::form::{Definitions, Node, Property, Table};

            impl Table for $name {
                const NAME: &'static str = stringify!($name);

                fn keys() -> Vec<&'static str> {
                    [vec![$(key!($key)),+], $(<$other>::keys())?].concat()
                }

                fn from_fields(node: Node<'_>) -> $crate::model::Result<Self> {
                    Ok(Self {
                        $($key: node.field(key!($key))?,)+
                        $($rest: <$other>::from_fields(node)?,)?
                    })
                }

                fn properties(definitions: &mut Definitions) -> Vec<Property> {
                    [$(Property::of::<$form>(key!($key), concat!($($help),+), definitions)),+]
                        .into_iter()
                        $(.chain(<$other>::properties(definitions)))?
                        .collect()
                }
            }
        };
    };
}

macro_rules! key {
    ($field:ident) => {
        stringify!($field).trim_start_matches("r#")
    };
}

pub fn distinct<'a>(
    what: &str,
    names: impl Iterator<Item = (&'a String, &'a Location)>,
) -> Result<HashSet<&'a String>> {
    let mut seen = HashSet::new();
    for (name, place) in names {
        if name.trim().is_empty() {
            return Err(place.blame(error!(Value, "the name is empty; give one, or leave it out")));
        }
        if !seen.insert(name) {
            let error = error!(Value, "two {what} are called '{name}'; give each its own name");
            return Err(place.blame(error));
        }
    }
    Ok(seen)
}
