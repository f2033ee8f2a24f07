//! The numbers in a buffer, to and from Lua. Only `u64` needs care.

use std::sync::Once;

use mlua::{FromLua, IntoLua, Lua, Value};

use crate::lua::convert::{Count, List};
use crate::model::element::{ElementType, Number};
use crate::model::unsigned;

/// An element of a `u64` buffer: a number, the 64 bits of an integer, or a string of digits.
pub struct Unsigned(pub Number);

impl FromLua for Unsigned {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        static WARNED: Once = Once::new();
        Ok(Self(match value {
            // What `read` gives must be taken back, so a doubt is no error here.
            Value::Integer(bits) => {
                if let Some(doubt) = unsigned::doubt(bits) {
                    let value = unsigned::from_bits(bits);
                    WARNED.call_once(|| notice!("{bits} becomes {value} in a u64; {doubt}"));
                }
                unsigned::from_bits(bits)
            }
            Value::String(digits) => unsigned::parse(&digits.to_string_lossy())?,
            other => lua.unpack(other)?,
        }))
    }
}

/// A seed, for which any 64 bits will do.
pub fn seed(lua: &Lua, value: Value) -> mlua::Result<u64> {
    let count = match value {
        Value::Integer(bits) if unsigned::doubt(bits).is_none() => Count(bits.cast_unsigned()),
        Value::String(digits) => Count::of(unsigned::parse(&digits.to_string_lossy())?)?,
        other => lua.unpack(other)?,
    };
    Ok(count.0)
}

pub fn list(lua: &Lua, element: ElementType, value: Value) -> mlua::Result<Vec<Number>> {
    Ok(match element {
        ElementType::U64 => {
            List::from_lua(value, lua)?.0.into_iter().map(|Unsigned(it)| it).collect()
        }
        _ => List::from_lua(value, lua)?.0,
    })
}

/// Reads a `T`, such as a fill, with its `one` number or its `many` taken as `element`s.
pub fn or_other<T: FromLua>(
    lua: &Lua,
    element: ElementType,
    value: Value,
    one: fn(Number) -> T,
    many: fn(Vec<Number>) -> T,
) -> mlua::Result<T> {
    let is_numeral =
        |text: &[u8]| matches!(text.first(), Some(b'-' | b'0'..=b'9')) && !text.contains(&b'.');
    match &value {
        _ if element != ElementType::U64 => lua.unpack(value),
        Value::Table(_) => list(lua, element, value).map(many),
        Value::String(text) if !is_numeral(&text.as_bytes()) => lua.unpack(value),
        Value::Integer(_) | Value::String(_) => Ok(one(lua.unpack::<Unsigned>(value)?.0)),
        _ => lua.unpack(value),
    }
}

/// A `u64` from 2^63 on keeps its bits, which no float would.
pub fn to_lua(lua: &Lua, number: Number) -> mlua::Result<Value> {
    match number {
        Number::Int(whole) => Ok(Value::Integer(whole as i64)),
        float => float.into_lua(lua),
    }
}
