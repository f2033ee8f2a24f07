//! Errors across the boundary: ours get `kind`, file and line; a script's own pass unchanged.

use std::ffi::c_int;
use std::sync::Arc;

use mlua::{
    FromLuaMulti, Function, IntoLua, IntoLuaMulti, Lua, MultiValue, RegistryKey, Table,
    UserDataFields, Value, ffi,
};

use super::json::to_json;
use crate::model::{Error, Kind, Result};

/// The chunk name of Lua that ships in the binary. Errors never point into it.
pub const EMBEDDED: &str = "=[moonwarp]";
/// Of the values in a thrown table.
const MAX_SHOWN: u64 = 10_000;

impl From<Error> for mlua::Error {
    fn from(error: Error) -> Self {
        Self::external(error)
    }
}

impl From<mlua::Error> for Error {
    fn from(error: mlua::Error) -> Self {
        unwrap(&error)
    }
}

fn unwrap(error: &mlua::Error) -> Error {
    use mlua::Error::*;
    match error {
        CallbackError { traceback, cause } => {
            let mut error = unwrap(cause);
            // Lua has already put the place into a script's own message.
            if error.location.is_none() && error.kind != Kind::Script {
                error.location = innermost_script_line(traceback);
            }
            error
        }
        BadArgument { to, pos, cause, .. } => {
            let to = to.as_deref().unwrap_or_default();
            let (is_method, function) = to.split_once('.').map_or((false, to), |(_, f)| (true, f));
            if is_method && *pos == 1 {
                return error!(Type, "'{function}' is a method; call it as object:{function}(...)");
            }
            let place = if is_method {
                format!("argument {} of {function}", pos - 1)
            } else {
                format!("argument {pos}")
            };
            unwrap(cause).context(place)
        }
        FromLuaConversionError { from: "string", to, .. } if plain_type_name(to) == "a string" => {
            error!(Value, "expected text in UTF-8, and this string is not")
        }
        FromLuaConversionError { from, to, .. } => {
            error!(Type, "expected {}, got {from}", plain_type_name(to))
        }
        UserDataTypeMismatch => error!(Type, "this is another kind of object than is needed here"),
        UserDataBorrowError | UserDataBorrowMutError | RecursiveMutCallback => {
            error!(Usage, "this object is in use by a call that has not returned")
        }
        SyntaxError { message, .. } => Error::new(Kind::Script, with_advice(message)),
        RuntimeError(message) | MemoryError(message) => {
            let message = message.split("\nstack traceback:").next().unwrap_or_default();
            Error::new(Kind::Script, message)
        }
        other => match other.downcast_ref::<Error>() {
            Some(error) => error.clone(),
            None => Error::new(Kind::Value, other.to_string()),
        },
    }
}

fn with_advice(syntax_error: &str) -> String {
    let near = syntax_error.rsplit_once(" near ").map_or("", |(_, near)| near);
    let byte = near.strip_prefix("'<\\").and_then(|rest| rest.strip_suffix(">'")?.parse().ok());
    let advice = match (near, byte) {
        ("'!'", _) => "; for '!=', Lua has '~=', and for '!', 'not'",
        (_, Some(128u8..)) => "; that is not ASCII: is it a curly quote, or a no-break space?",
        _ => "",
    };
    format!("{syntax_error}{advice}")
}

fn plain_type_name(rust_name: &str) -> &str {
    match rust_name {
        "f64" => "a number",
        "i32" | "i64" | "u32" | "u64" | "usize" => "an integer",
        "String" | "string" | "BorrowedStr" | "&str" | "PathBuf" => "a string",
        "function" => "a function",
        "table" => "a table",
        other => other,
    }
}

/// mlua's own argument errors tell the place only through the traceback, so all are read from it.
fn innermost_script_line(traceback: &str) -> Option<String> {
    let frames = traceback.lines().skip(1).filter_map(|frame| frame.trim().split_once(": in "));
    let ours = |place: &str| place.starts_with("[C]") || place.starts_with(&EMBEDDED[1..]);
    frames.map(|(place, _)| place).find(|place| !ours(place)).map(Into::into)
}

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

/// What a `__tostring` throws is unwrapped. Passed on whole, such errors could nest without end.
pub fn text_of(value: &Value) -> Result<String> {
    match value {
        Value::Error(error) => Ok(unwrap(error).to_string()),
        Value::String(text) => Ok(text.to_string_lossy()),
        other => Ok(other.to_string()?),
    }
}

/// Calls a script's function. Unlike `Function::call`, this keeps the very value that it throws.
pub fn call<R: FromLuaMulti>(lua: &Lua, function: &Function, args: impl IntoLuaMulti) -> Result<R> {
    let pcall: Function = lua.named_registry_value("pcall")?;
    let (ok, mut values): (bool, MultiValue) = pcall.call((function, args))?;
    if ok {
        return Ok(R::from_lua_multi(values, lua)?);
    }
    Err(thrown(lua, values.pop_front().unwrap_or_default()))
}

/// The error for a value that a script threw. It keeps the value, for [`Rethrowing`].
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

/// A Lua function for Rust code that runs a script's functions through [`call`]: what they throw
/// comes out of it unchanged.
pub struct Rethrowing<A, R>(pub fn(&Lua, A) -> Result<R>);

impl<A: FromLuaMulti + 'static, R: IntoLuaMulti + 'static> IntoLua for Rethrowing<A, R> {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        rethrowing(lua, self.0)
    }
}

/// As [`Rethrowing`], for the field of a userdata that serves as the method of this name.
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

fn rethrowing<A: FromLuaMulti, R: IntoLuaMulti>(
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

/// In C, not Lua, so that `return f()` keeps the caller's line.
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
