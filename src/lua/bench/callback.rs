//! Calling a script's functions from Rust that does not know about Lua.

use mlua::Function;
use mlua::Lua;
use mlua::MultiValue;
use mlua::Value;

use crate::lua::error;
use crate::model::Result;

/// A script's function, callable from Rust that does not know about Lua.
#[derive(Clone)]
pub struct Callback {
    pub lua: mlua::WeakLua,
    function: Function,
}

impl Callback {
    pub fn new(lua: &Lua, function: Function) -> Self {
        Self { lua: lua.weak(), function }
    }

    pub fn call<A: mlua::IntoLuaMulti>(
        &self,
        args: impl FnOnce(&Lua) -> mlua::Result<A>,
    ) -> Result<MultiValue> {
        let lua = self.lua.upgrade();
        error::call(&lua, &self.function, args(&lua)?)
    }

    pub fn is_true_for<A: mlua::IntoLuaMulti>(
        &self,
        args: impl FnOnce(&Lua) -> mlua::Result<A>,
    ) -> Result<bool> {
        Ok(is_true(self.call(args)?.front()))
    }
}

fn is_true(returned: Option<&Value>) -> bool {
    !matches!(returned, None | Some(Value::Nil | Value::Boolean(false)))
}
