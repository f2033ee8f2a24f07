//! Modifiers as decorators, which wait on a function until it is registered.

use mlua::{Function, Lua, Table, UserData, Value};

use crate::lua::convert::expected;
use crate::lua::session::Session;
use crate::sweep::Modifier;

/// A weak table from a function to its `Decorated`.
fn decorations(lua: &Lua) -> mlua::Result<Table> {
    const KEY: &str = "moonwarp.decorations";
    if let Some(table) = lua.named_registry_value(KEY)? {
        return Ok(table);
    }
    let table = lua.create_table()?;
    table.set_metatable(Some(lua.create_table_from([("__mode", "k")])?))?;
    lua.set_named_registry_value(KEY, &table).map(|()| table)
}

/// What is known of a function that a modifier or `register` has seen.
#[derive(Clone, Default)]
pub struct Decorated {
    /// The function's modifiers, the innermost first.
    pub modifiers: Vec<Modifier>,
    pub is_registered: bool,
}

impl UserData for Decorated {}

pub fn decorated(lua: &Lua, function: &Function) -> mlua::Result<mlua::UserDataRefMut<Decorated>> {
    let all = decorations(lua)?;
    if !all.contains_key(function)? {
        all.set(function, Decorated::default())?;
    }
    all.get(function)
}

pub fn decorate(lua: &Lua, modifier: &Modifier, target: Value) -> mlua::Result<Function> {
    let too_late = || {
        error!(
            Usage,
            "this function is already registered, so a modifier comes too late; make bench.register the outermost call"
        )
    };
    let function = match target {
        Value::Function(function) => function,
        Value::UserData(object) if object.is::<Registered>() => return Err(too_late().into()),
        other => return Err(expected("the benchmark's function", &other)),
    };
    let mut decorated = decorated(lua, &function)?;
    if decorated.is_registered {
        return Err(too_late().into());
    }
    decorated.modifiers.push(modifier.clone());
    Ok(function)
}

/// A position among the session's benchmarks.
#[derive(Clone, Copy)]
pub struct Registered(pub usize);

impl Registered {
    pub fn name(self, lua: &Lua) -> String {
        Session::of(lua).catalog.borrow().benchmarks[self.0].name.clone()
    }
}
