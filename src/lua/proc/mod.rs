//! The `proc` module.

mod arguments;
mod plan;
mod process;
mod shell;

use mlua::{Lua, Table};

pub use process::waiter;

use self::arguments::Word;
use super::convert::{Count, List};
use super::error::rethrowing;
use crate::jobs::{holders, pids};
use crate::model::element::Number;

pub fn module(lua: &Lua) -> mlua::Result<Table> {
    shell::install(lua)?;
    let module = lua.create_table()?;
    module.set("spawn", lua.create_function(process::spawn)?)?;
    module.set("run", lua.create_function(process::run)?)?;
    module.set("launch", rethrowing(lua, plan::launch)?)?;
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
