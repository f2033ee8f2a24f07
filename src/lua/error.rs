//! Errors across the boundary: ours get `kind`, file and line; a script's own pass unchanged.

use std::ffi::c_int;
use std::sync::Arc;

use mlua::{
    FromLuaMulti, Function, IntoLua, IntoLuaMulti, Lua, MultiValue, RegistryKey, Table,
    UserDataFields, Value, ffi,
};

use super::error_text::{text_of, unwrap};
use super::json::to_json;
use crate::model::{Error, Kind, Result};

/// How many values of a thrown table are shown.
const MAX_SHOWN: u64 = 10_000;

/// Gives error values `kind` and `message`, and lets them print and concatenate as text.
pub fn install(lua: &Lua) -> mlua::Result<()> {
    let sample = Value::Error(Box::new(mlua::Error::runtime("")));
    // SAFETY: the one argument is a userdata of mlua's, which always has a metatable.
    let metatable: Table = unsafe {
        lua.exec_raw(sample, |state| {
            ffi::lua_getmetatable(state, 1);
            ffi::lua_remove(state, 1);
        })?
    };
    let index = |_: &Lua, (error, key): (mlua::Error, String)| {
        let error = unwrap(&error);
        Ok(match key.as_str() {
            "kind" => Some(error.kind.name().into()),
            "message" => Some(error.message),
            _ => None,
        })
    };
    let concat = |_: &Lua, (left, right): (Value, Value)| Ok(text_of(&left)? + &text_of(&right)?);
    metatable.set("__index", lua.create_function(index)?)?;
    metatable.set("__concat", lua.create_function(concat)?)?;
    metatable.set("__tostring", lua.create_function(|_, error: Value| Ok(text_of(&error)?))?)?;
    lua.set_named_registry_value("pcall", lua.globals().get::<Function>("pcall")?)
}

/// Calls a script's function. Unlike `Function::call`, this keeps the very value that it throws.
pub fn call<R: FromLuaMulti>(lua: &Lua, function: &Function, args: impl IntoLuaMulti) -> Result<R> {
    let _interruptible = super::interrupt::enter(lua);
    let pcall: Function = lua.named_registry_value("pcall")?;
    let (ok, mut values): (bool, MultiValue) = pcall.call((function, args))?;
    if ok {
        return Ok(R::from_lua_multi(values, lua)?);
    }
    Err(thrown(lua, values.pop_front().unwrap_or_default()))
}

/// The error for a value that a script threw. It keeps the value, for [`rethrowing`].
pub fn thrown(lua: &Lua, value: Value) -> Error {
    let mut error = match &value {
        Value::Error(error) => unwrap(error),
        other => Error::new(Kind::Script, describe_thrown(other)),
    };
    error.cause = lua.create_registry_value(value).ok().map(|key| Arc::new(key) as _);
    error
}

fn describe_thrown(value: &Value) -> String {
    let message = match value {
        Value::Table(table) if table.metatable().is_none() => {
            let fields = || to_json(value, MAX_SHOWN).ok().map(|json| format!("error {json}"));
            table.raw_get("message").ok().or_else(fields)
        }
        _ => None,
    };
    message
        .or_else(|| text_of(value).ok())
        .unwrap_or_else(|| "an error that cannot be shown".into())
}

/// As [`rethrowing`], for the field of a userdata that serves as the method of this name.
pub struct RethrowingMethod<A, R>(pub &'static str, pub fn(&Lua, A) -> Result<R>);

impl<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static> RethrowingMethod<A, R> {
    pub fn add_to<T>(self, fields: &mut impl UserDataFields<T>) {
        fields.add_field(self.0, self);
    }
}

impl<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static> IntoLua for RethrowingMethod<A, R> {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        // As mlua names its own methods, so that messages do not count the object as an argument.
        let name = format!("object.{}", self.0);
        rethrowing(lua, move |lua, args| self.1(lua, A::from_lua_args(args, 1, Some(&name), lua)?))
    }
}

/// A Lua function for Rust code that runs a script's functions through [`call`]: what they throw
/// comes out of it unchanged.
pub fn rethrowing<A: FromLuaMulti, R: IntoLuaMulti>(
    lua: &Lua,
    body: impl Fn(&Lua, A) -> Result<R> + 'static,
) -> mlua::Result<Value> {
    let flagged = lua.create_function(move |lua, args: A| match body(lua, args) {
        Ok(results) => (true, results).into_lua_multi(lua),
        Err(error) => match error.cause.as_ref().and_then(|it| it.downcast_ref::<RegistryKey>()) {
            Some(thrown) => (false, lua.registry_value::<Value>(thrown)?).into_lua_multi(lua),
            None => Err(error.into()),
        },
    })?;
    // SAFETY: the one argument on the stack becomes the upvalue that `throw_if_flagged` reads.
    unsafe { lua.exec_raw(flagged, |state| ffi::lua_pushcclosure(state, throw_if_flagged, 1)) }
}

/// Throws what its upvalue flags. As a C function, it lets `return f()` keep the caller's line.
unsafe extern "C-unwind" fn throw_if_flagged(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: Lua calls this with spare stack slots, and the frame owns nothing that a jump out of
    // `lua_call` or `lua_error` would leak. The upvalue returns a flag, and a value if it is false.
    unsafe {
        ffi::lua_pushvalue(state, ffi::lua_upvalueindex(1));
        ffi::lua_insert(state, 1);
        ffi::lua_call(state, ffi::lua_gettop(state) - 1, ffi::LUA_MULTRET);
        if ffi::lua_toboolean(state, 1) == 0 {
            ffi::lua_error(state);
        }
        ffi::lua_gettop(state) - 1
    }
}
