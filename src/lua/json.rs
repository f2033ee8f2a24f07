//! The `moonwarp.json` module.

use std::collections::hash_map::{Entry, HashMap};
use std::ffi::c_void;

use mlua::{Lua, LuaString, Table, Value};
use serde_json::{Map, Value as Json};

use super::convert::{Fields, Flag, expected};
use crate::os::interrupt;

/// As deep as `serde_json` reads. A table that holds itself ends here too.
const MAX_LEVELS: usize = 127;
/// A table counts each time that it is held, so a few tables can make a text with no end in sight.
const MAX_VALUES: u64 = 100_000_000;
/// The `__name` of the metatable that keeps a decoded `[]` from coming back as `{}`.
const ARRAY: &str = "json.array";

pub fn module(lua: &Lua) -> mlua::Result<Table> {
    let encode = |_: &Lua, (value, options): (Value, Value)| {
        let pretty = Fields::new("json.encode", options, &["pretty"])?.get::<Flag>("pretty")?;
        let json = to_json(&value, MAX_VALUES)?;
        Ok(if pretty.is_some_and(|pretty| pretty.0) {
            format!("{json:#}")
        } else {
            json.to_string()
        })
    };
    let array = lua.create_table_from([("__name", ARRAY)])?;
    let decode = move |lua: &Lua, text: LuaString| {
        let bytes = text.as_bytes();
        let json =
            serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        let json: Json = json.map_err(|cause| error!(Value, "this is not JSON: {cause}"))?;
        if json.is_null() { Ok(Value::Nil) } else { from_json(lua, json, &array) }
    };
    let module = lua.create_table_from([
        ("encode", lua.create_function(encode)?),
        ("decode", lua.create_function(decode)?),
    ])?;
    module.set("null", Value::NULL)?;
    Ok(module)
}

pub fn to_json(value: &Value, most_values: u64) -> mlua::Result<Json> {
    if values_in(value, 0, &mut HashMap::new())? > most_values {
        bail!(Value, "this table would be written as more than {most_values} values");
    }
    converted(value, 0)
}

/// Reads each table once, however often it is held.
fn values_in(
    value: &Value,
    level: usize,
    counted: &mut HashMap<*const c_void, u64>,
) -> mlua::Result<u64> {
    let Some(table) = value.as_table().filter(|_| level < MAX_LEVELS) else { return Ok(1) };
    // Until it is counted, a table that holds itself is one value. `converted` refuses it.
    let mut count = match counted.entry(table.to_pointer()) {
        Entry::Occupied(known) => return Ok(*known.get()),
        Entry::Vacant(new) => *new.insert(1),
    };
    table.for_each(|_: Value, held: Value| {
        count = count.saturating_add(values_in(&held, level + 1, counted)?);
        Ok(())
    })?;
    counted.insert(table.to_pointer(), count);
    Ok(count)
}

fn converted(value: &Value, level: usize) -> mlua::Result<Json> {
    Ok(match value {
        _ if value.is_nil() || value.is_null() => Json::Null,
        Value::Boolean(value) => (*value).into(),
        Value::Integer(value) => (*value).into(),
        Value::Number(value) if value.is_finite() => (*value).into(),
        Value::Number(value) => {
            bail!(Value, "JSON has no {value}; leave it out, or make it a string")
        }
        Value::String(text) => utf8(text)?.into(),
        Value::Table(_) if level == MAX_LEVELS => {
            bail!(Value, "this table holds itself, or is more than {MAX_LEVELS} deep")
        }
        Value::Table(table) => table_to_json(table, level + 1)?,
        other => return Err(expected("a value that JSON can hold", other)),
    })
}

fn utf8(text: &LuaString) -> mlua::Result<String> {
    let text = text.to_str().map(|text| text.to_owned());
    Ok(text.map_err(|_| error!(Value, "JSON's text is UTF-8, and this string is not"))?)
}

/// Keys are sorted, since Lua's own order changes from run to run. The entries are not collected
/// first, as mlua can hold no more than a million tables and strings at a time.
fn table_to_json(table: &Table, level: usize) -> mlua::Result<Json> {
    interrupt::check()?;
    let length = table.sequence_values::<Value>().count();
    let is_marked = table
        .metatable()
        .is_some_and(|meta| meta.raw_get::<String>("__name").is_ok_and(|name| name == ARRAY));
    if (is_marked || length > 0) && length == table.pairs::<Value, Value>().count() {
        return table.sequence_values().map(|item| converted(&item?, level)).collect();
    }
    let mut object = Map::new();
    for pair in table.pairs() {
        let (Value::String(key), value) = pair? else {
            bail!(
                Value,
                "JSON has lists with no nil in them and tables with string keys, and this table is neither"
            );
        };
        object.insert(utf8(&key)?, converted(&value, level)?);
    }
    object.sort_keys();
    Ok(object.into())
}

/// A null is nil in an object, and `json.null` in a list, which nil would cut short.
fn from_json(lua: &Lua, json: Json, array: &Table) -> mlua::Result<Value> {
    Ok(match json {
        Json::Null => Value::NULL,
        Json::Bool(value) => Value::Boolean(value),
        Json::Number(number) => number
            .as_i64()
            .map_or(Value::Number(number.as_f64().unwrap_or_default()), Value::Integer),
        Json::String(text) => lua.pack(text)?,
        Json::Array(items) => {
            let list = lua.create_table_with_capacity(items.len(), 0)?;
            for item in items {
                list.raw_push(from_json(lua, item, array)?)?;
            }
            list.set_metatable(Some(array.clone()))?;
            Value::Table(list)
        }
        Json::Object(object) => {
            let table = lua.create_table_with_capacity(0, object.len())?;
            for (key, value) in object.into_iter().filter(|(_, value)| !value.is_null()) {
                table.raw_set(key, from_json(lua, value, array)?)?;
            }
            Value::Table(table)
        }
    })
}
