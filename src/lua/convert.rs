//! Strict conversions of arguments. mlua's own would take `"12"` for 12, and any value for true.

use std::path::{Path, PathBuf};

use mlua::{FromLua, IntoLua, Lua, Table, Value};

use super::error_text::text_of;
use crate::model::element::Number;
use crate::model::{Error, seconds, suggest};

/// A `type` error that reads "expected `what`, got …".
pub fn expected(what: &str, got: &Value) -> mlua::Error {
    let got = match got {
        Value::String(text) => format!("the string \"{}\"", text.display()),
        Value::Integer(_) | Value::Number(_) | Value::Boolean(_) | Value::UserData(_) => {
            got.to_string().unwrap_or_default()
        }
        Value::Nil => "nil".into(),
        other => format!("a {}", other.type_name()),
    };
    error!(Type, "expected {what}, got {got}").into()
}

/// A copy of the Rust value in a userdata, which messages call `what`.
pub fn object<T: Clone + 'static>(what: &str, value: &Value) -> mlua::Result<T> {
    let found = value.as_userdata().and_then(|object| object.borrow::<T>().ok());
    found.map(|object| object.clone()).ok_or_else(|| expected(what, value))
}

/// As `Lua::to_value`, but `None` becomes nil, not a truthy null.
pub fn to_lua(lua: &Lua, value: &impl serde::Serialize) -> mlua::Result<Value> {
    let options = mlua::serde::SerializeOptions::new()
        .serialize_none_to_null(false)
        .set_array_metatable(false);
    mlua::LuaSerdeExt::to_value_with(lua, value, options)
}

impl FromLua for Number {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        match value {
            Value::Integer(value) => Ok(Self::Int(value.into())),
            Value::Number(value) => Ok(Self::Float(value)),
            other => Err(expected("a number", &other)),
        }
    }
}

impl IntoLua for Number {
    fn into_lua(self, _: &Lua) -> mlua::Result<Value> {
        Ok(match self {
            Self::Int(value) => {
                value.try_into().map_or(Value::Number(value as f64), Value::Integer)
            }
            Self::Float(value) => Value::Number(value),
        })
    }
}

/// A whole number from 0, which may be given as a float such as `2^20`.
pub struct Count(pub u64);

impl FromLua for Count {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        Self::of(Number::from_lua(value, lua)?)
    }
}

impl Count {
    pub fn of(number: Number) -> mlua::Result<Self> {
        match number.as_whole().map(u64::try_from) {
            Some(Ok(count)) => Ok(Self(count)),
            Some(Err(_)) => bail!(Value, "{number} is not a count, which is from 0 to 2^64 - 1"),
            None => bail!(Value, "{number} is not a whole number; divide with // or gpu.cdiv"),
        }
    }
}

/// Seconds, or a time with a unit such as `"500ms"`.
pub struct Seconds(pub f64);

impl FromLua for Seconds {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        match value {
            Value::Integer(value) => Ok(Self(value as f64)),
            Value::Number(value) if !value.is_nan() => Ok(Self(value)),
            Value::String(text) => Ok(Self(seconds::parse(&text.to_str()?)?)),
            other => Err(expected("a time in seconds", &other)),
        }
    }
}

pub struct Flag(pub bool);

impl FromLua for Flag {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        value.as_boolean().map(Self).ok_or_else(|| expected("true or false", &value))
    }
}

/// A list with no holes and no other keys. A value that is not a table is a list of one.
pub struct List<T>(pub Vec<T>);

impl<T: FromLua> FromLua for List<T> {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        let table = match value {
            Value::Table(table) => table,
            Value::Nil => return Err(expected("a list", &value)),
            single => return Ok(Self(vec![T::from_lua(single, lua)?])),
        };
        let items = items_of(&table)?;
        let is_item =
            |key: &Value| key.as_usize().is_some_and(|at| (1..=items.len()).contains(&at));
        match table.pairs::<Value, Value>().flatten().find(|(key, _)| !is_item(key)) {
            None => Ok(Self(items)),
            Some((Value::Integer(1..), _)) => {
                bail!(Value, "expected a plain list, but item {} is nil", items.len() + 1)
            }
            Some((key, _)) => {
                bail!(Value, "expected a plain list, but this has the key '{}'", text_of(&key)?)
            }
        }
    }
}

impl List<Count> {
    pub fn counts(self) -> Vec<u64> {
        self.0.into_iter().map(|count| count.0).collect()
    }
}

fn items_of<T: FromLua>(table: &Table) -> mlua::Result<Vec<T>> {
    let in_place =
        |position| move |error| Error::from(error).context(format!("item {position}")).into();
    (1..)
        .zip(table.sequence_values())
        .map(|(position, item)| item.map_err(in_place(position)))
        .collect()
}

/// A table of options whose keys have been checked.
pub struct Fields {
    owner: &'static str,
    table: Option<Table>,
}

impl Fields {
    /// `owner` names the call in messages. `value` may be nil, for no options.
    pub fn new(owner: &'static str, value: Value, keys: &[&str]) -> mlua::Result<Self> {
        Self::check(owner, value, keys, false)
    }

    /// For a table that has a list part too, which `items` reads.
    pub fn with_items(owner: &'static str, value: Value, keys: &[&str]) -> mlua::Result<Self> {
        Self::check(owner, value, keys, true)
    }

    fn check(
        owner: &'static str,
        value: Value,
        keys: &[&str],
        has_items: bool,
    ) -> mlua::Result<Self> {
        let in_owner = |error: Error| mlua::Error::from(error.context(owner));
        let table = match value {
            Value::Nil => return Ok(Self { owner, table: None }),
            Value::Table(table) => table,
            other => return Err(in_owner(expected(&table_of(keys), &other).into())),
        };
        let items = if has_items { table.sequence_values::<Value>().count() as i64 } else { 0 };
        table.for_each(|key: Value, _: Value| match &key {
            Value::String(name) if keys.iter().any(|known| name == known) => Ok(()),
            Value::Integer(position) if (1..=items).contains(position) => Ok(()),
            Value::Integer(_) if has_items => {
                Err(in_owner(error!(Value, "item {} is nil", items + 1)))
            }
            Value::Integer(_) => {
                Err(in_owner(error!(Value, "expected {}, but an item has no key", table_of(keys))))
            }
            _ => Err(in_owner(suggest::unknown("key", &text_of(&key)?, keys.iter().copied()))),
        })?;
        Ok(Self { owner, table: Some(table) })
    }

    pub fn get<T: FromLua>(&self, key: &str) -> mlua::Result<Option<T>> {
        let Some(table) = &self.table else { return Ok(None) };
        table.raw_get(key).map_err(|error| self.in_key(key, error))
    }

    /// As `get`, where the value's type alone does not say how to read it.
    pub fn get_with<V: FromLua, T>(
        &self,
        key: &str,
        read: impl FnOnce(V) -> mlua::Result<T>,
    ) -> mlua::Result<Option<T>> {
        self.get(key)?.map(read).transpose().map_err(|error| self.in_key(key, error))
    }

    fn in_key(&self, key: &str, error: mlua::Error) -> mlua::Error {
        Error::from(error).context(format!("{}: '{key}'", self.owner)).into()
    }

    pub fn require<T: FromLua>(&self, key: &str) -> mlua::Result<T> {
        self.get(key)?.ok_or_else(|| error!(Value, "{} needs '{key}'", self.owner).into())
    }

    pub fn items<T: FromLua>(&self) -> mlua::Result<Vec<T>> {
        let items = self.table.as_ref().map_or(Ok(Vec::new()), items_of);
        items.map_err(|error| Error::from(error).context(self.owner).into())
    }
}

fn table_of(keys: &[&str]) -> String {
    format!("a table with keys among {}", keys.join(", "))
}

/// Finds `path` relative to the script or module that is calling.
pub fn beside_script(lua: &Lua, path: impl AsRef<Path>) -> PathBuf {
    let source_at =
        |level| lua.inspect_stack(level, |frame| frame.source().source.map(String::from));
    let script = (1..)
        .map_while(source_at)
        .flatten()
        .find_map(|source| source.strip_prefix('@').map(PathBuf::from));
    script.as_deref().and_then(Path::parent).unwrap_or(Path::new("")).join(path)
}
