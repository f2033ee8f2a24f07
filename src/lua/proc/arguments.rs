//! What the functions of `proc` take from a script.

use std::ffi::OsString;

use mlua::{FromLua, Lua, Table, Value};

use crate::lua::convert::{Fields, Seconds, expected};
use crate::model::axis::AxisValue;
use crate::model::seconds;
use crate::os::c_streams;

/// An argument or a variable's value: a string, or a number, with no `.0` if it is whole.
pub struct Word(pub OsString);

impl FromLua for Word {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        match &value {
            Value::String(text) if text.as_bytes().contains(&0) => {
                bail!(Value, "a program cannot be given a string with a zero byte in it")
            }
            Value::String(_) => OsString::from_lua(value, lua).map(Self),
            Value::Integer(_) | Value::Number(_) => {
                Ok(Self(AxisValue::from_lua(value, lua)?.to_string().into()))
            }
            Value::Boolean(value) => Ok(Self(value.to_string().into())),
            other => Err(expected("a string or a number", other)),
        }
    }
}

pub struct Span(pub std::time::Duration);

impl FromLua for Span {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        match Seconds::from_lua(value, lua)? {
            Seconds(time @ 0.0..) => Ok(Self(seconds::duration(time))),
            Seconds(time) => bail!(Value, "{time} seconds is negative; give a time from 0"),
        }
    }
}

/// A key such as `env`, in order of name.
pub fn named<T: FromLua>(fields: &Fields, key: &str) -> mlua::Result<Vec<(String, T)>> {
    let named = |pair| match pair? {
        (Value::String(name), value) => Ok((name.to_str()?.to_owned(), value)),
        (other, _) => Err(expected("a name as each key", &other)),
    };
    let read = |table: Table| table.pairs().map(named).collect();
    let mut variables: Vec<_> = fields.get_with(key, read)?.unwrap_or_default();
    variables.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(variables)
}

/// What the script has written must come before what a child writes.
pub fn flush_output() {
    c_streams::flush();
}
