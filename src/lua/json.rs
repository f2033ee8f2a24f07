//! The `moonwarp.json` module.

use mlua::{Lua, Table, Value};
use serde_json::{Map, Value as Json};

use super::convert::{Fields, Flag, expected};

/// As deep as `serde_json` reads. A table that holds itself ends here too.
const MOST_LEVELS: usize = 127;
/// The `__name` of the metatable that keeps a decoded `[]` from coming back as `{}`.
const ARRAY: &str = "json.array";

pub fn module(lua: &Lua) -> mlua::Result<Table> {
    let encode = |_: &Lua, (value, options): (Value, Value)| {
        let pretty = Fields::new("json.encode", options, &["pretty"])?.get::<Flag>("pretty")?;
        let json = to_json(&value, 0)?;
        Ok(if pretty.is_some_and(|pretty| pretty.0) {
            format!("{json:#}")
        } else {
            json.to_string()
        })
    };
    let array = lua.create_table_from([("__name", ARRAY)])?;
    let decode = move |lua: &Lua, text: mlua::LuaString| {
        let bytes = text.as_bytes();
        let json =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        from_json(lua, json.map_err(|cause| error!(Value, "this is not JSON: {cause}"))?, &array)
    };
    let module = lua.create_table_from([
        ("encode", lua.create_function(encode)?),
        ("decode", lua.create_function(decode)?),
    ])?;
    module.set("null", Value::NULL)?;
    Ok(module)
}

pub fn to_json(value: &Value, level: usize) -> mlua::Result<Json> {
    Ok(match value {
        _ if value.is_nil() || value.is_null() => Json::Null,
        Value::Boolean(value) => (*value).into(),
        Value::Integer(value) => (*value).into(),
        Value::Number(value) if value.is_finite() => (*value).into(),
        Value::Number(value) => {
            bail!(Value, "JSON has no {value}; leave it out, or make it a string")
        }
        Value::String(text) => text
            .to_str()
            .map_err(|_| error!(Value, "JSON's text is UTF-8, and this string is not"))?
            .to_owned()
            .into(),
        Value::Table(_) if level == MOST_LEVELS => {
            bail!(Value, "this table holds itself, or is more than {MOST_LEVELS} deep")
        }
        Value::Table(table) => table_to_json(table, level + 1)?,
        other => return Err(expected("a value that JSON can hold", other)),
    })
}

/// Keys are sorted, since Lua's own order changes from run to run.
fn table_to_json(table: &Table, level: usize) -> mlua::Result<Json> {
    let pairs: Vec<(Value, Value)> = table.pairs().collect::<mlua::Result<_>>()?;
    let items: Vec<Value> = table.sequence_values().collect::<mlua::Result<_>>()?;
    let is_marked = table
        .metatable()
        .is_some_and(|meta| meta.get::<String>("__name").is_ok_and(|name| name == ARRAY));
    if items.len() == pairs.len() && (is_marked || !items.is_empty()) {
        return items.iter().map(|item| to_json(item, level)).collect();
    }
    let mut object = Map::new();
    for (key, value) in pairs {
        let Value::String(key) = key else {
            bail!(
                Value,
                "JSON has lists with no nil in them and tables with string keys, and this table is neither"
            );
        };
        object.insert(key.to_string_lossy(), to_json(&value, level)?);
    }
    object.sort_keys();
    Ok(object.into())
}

/// A null is nil in an object, and `json.null` in a list, which nil would cut short.
fn from_json(lua: &Lua, json: Json, array: &Table) -> mlua::Result<Value> {
    Ok(match json {
        Json::Null => Value::Nil,
        Json::Bool(value) => Value::Boolean(value),
        Json::Number(number) => number
            .as_i64()
            .map_or(Value::Number(number.as_f64().unwrap_or_default()), Value::Integer),
        Json::String(text) => lua.pack(text)?,
        Json::Array(items) => {
            let list = lua.create_table_with_capacity(items.len(), 0)?;
            for item in items {
                list.raw_push(if item.is_null() {
                    Value::NULL
                } else {
                    from_json(lua, item, array)?
                })?;
            }
            list.set_metatable(Some(array.clone()))?;
            Value::Table(list)
        }
        Json::Object(object) => {
            let table = lua.create_table_with_capacity(0, object.len())?;
            object
                .into_iter()
                .try_for_each(|(key, value)| table.raw_set(key, from_json(lua, value, array)?))?;
            Value::Table(table)
        }
    })
}
