//! Calling a script's functions from Rust that does not know about Lua.

use mlua::{FromLuaMulti, Function, IntoLuaMulti, Lua};

use crate::lua::error;
use crate::model::Result;

#[derive(Clone)]
pub struct Callback {
    pub lua: mlua::WeakLua,
    function: Function,
}

impl Callback {
    pub fn new(lua: &Lua, function: Function) -> Self {
        Self { lua: lua.weak(), function }
    }

    /// As a `bool`, the result is whether Lua takes it for true.
    pub fn call<R: FromLuaMulti>(&self, args: impl IntoLuaMulti) -> Result<R> {
        error::call(&self.lua.upgrade(), &self.function, args)
    }
}
