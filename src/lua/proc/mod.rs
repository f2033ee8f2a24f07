//! The `proc` module.

mod plan;
mod process;
mod shell;

use std::ffi::OsString;

use mlua::{FromLua, Lua, Table, Value};

pub use process::waiter;

use super::convert::{Count, Fields, List, Seconds, expected};
use super::error::Rethrowing;
use crate::jobs::{holders, pids};
use crate::model::axis::AxisValue;
use crate::model::element::Number;
use crate::model::seconds;
use crate::os::c_streams;

pub fn module(lua: &Lua) -> mlua::Result<Table> {
    shell::install(lua)?;
    let module = lua.create_table()?;
    module.set("spawn", lua.create_function(process::spawn)?)?;
    module.set("run", lua.create_function(process::run)?)?;
    module.set("launch", Rethrowing(plan::launch))?;
    module.set("filter_pids", lua.create_function(filter_pids)?)?;
    module.set("terminate_processes", lua.create_function(terminate_processes)?)?;
    module.set("gpu_holders", lua.create_function(gpu_holders)?)?;
    Ok(module)
}

fn filter_pids(_: &Lua, (List(words), own): (List<Word>, Option<Count>)) -> mlua::Result<Vec<i64>> {
    let texts: Vec<_> = words.iter().map(|Word(word)| word.to_string_lossy()).collect();
    Ok(pids::filter(&texts, own.map_or(std::process::id().into(), |Count(own)| own as i64)))
}

fn terminate_processes(_: &Lua, List(numbers): List<Number>) -> mlua::Result<bool> {
    let whole = |number: &Number| {
        number.as_whole().ok_or_else(|| error!(Value, "{number} is not a process id"))
    };
    Ok(pids::terminate(&numbers.iter().map(whole).collect::<Result<Vec<_>, _>>()?)?)
}

fn gpu_holders(lua: &Lua, (): ()) -> mlua::Result<Vec<Table>> {
    let describe = |holder: holders::Holder| {
        let row = lua.create_table()?;
        row.set("pid", holder.pid)?;
        row.set("user", holder.user)?;
        row.set("command", holder.command)?;
        row.set("devices", Vec::from_iter(holder.devices))?;
        row.set("memory", holder.memory)?;
        Ok(row)
    };
    holders::find()?.into_iter().map(describe).collect()
}

/// An argument or a variable's value: a string, or a number, with no `.0` if it is whole.
struct Word(OsString);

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
            other => Err(expected("a string or a number", other)),
        }
    }
}

struct Span(std::time::Duration);

impl FromLua for Span {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        match Seconds::from_lua(value, lua)? {
            Seconds(time @ 0.0..) => Ok(Self(seconds::duration(time))),
            Seconds(time) => bail!(Value, "{time} seconds is negative; give a time from 0"),
        }
    }
}

/// The `env` key, in order of name.
fn variables<T: FromLua>(fields: &Fields) -> mlua::Result<Vec<(String, T)>> {
    struct Variables<T>(Vec<(String, T)>);

    impl<T: FromLua> FromLua for Variables<T> {
        fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
            let named = |pair| match pair? {
                (Value::String(name), value) => Ok((name.to_str()?.to_owned(), value)),
                (other, _) => Err(expected("a variable's name as each key", &other)),
            };
            Table::from_lua(value, lua)?.pairs().map(named).collect::<Result<_, _>>().map(Self)
        }
    }

    let mut variables = fields.get("env")?.map_or_else(Vec::new, |Variables(pairs)| pairs);
    variables.sort_by(|(a, _), (b, _)| a.cmp(b));
    Ok(variables)
}

/// What the script has written must come before what a child writes.
fn flush_output() {
    c_streams::flush();
}
