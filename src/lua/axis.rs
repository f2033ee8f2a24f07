//! Axis values and points as Lua sees them.

use mlua::{FromLua, IntoLua, Lua, Value};

use super::convert::expected;
use crate::model::axis::AxisValue;
use crate::model::space::Point;

impl FromLua for AxisValue {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        match value {
            Value::Integer(value) => Ok(Self::Int(value)),
            Value::Number(value) => Ok(Self::Float(value)),
            Value::String(text) => Ok(Self::Text((*text.to_str()?).into())),
            other => Err(expected("a number or a string", &other)),
        }
    }
}

impl IntoLua for &AxisValue {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        match self {
            AxisValue::Int(value) => Ok(Value::Integer(*value)),
            AxisValue::Float(value) => Ok(Value::Number(*value)),
            AxisValue::Text(text) => text.into_lua(lua),
            AxisValue::Bool(value) => Ok(Value::Boolean(*value)),
        }
    }
}

/// A table from each axis's name to its value.
impl IntoLua for &Point {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        let pairs = self.0.iter().map(|coordinate| (&*coordinate.name, &coordinate.value));
        lua.create_table_from(pairs).map(Value::Table)
    }
}
