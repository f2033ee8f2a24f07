//! The host's side of `watch.lua`, which reports what a script reads, and when it exits.

use std::ffi::c_int;
use std::path::PathBuf;

use mlua::{Function, Lua, LuaString, Table, Value, Variadic, ffi};

use super::error_text::EMBEDDED;
use super::session::Session;
use crate::os::output_file;
use crate::os::reads::{self, Source};

pub fn install(lua: &Lua, proc: Table) -> mlua::Result<()> {
    let read_variable = |_: &Lua, name: LuaString| {
        reads::note(Source::Variable(name.to_string_lossy()));
        Ok(())
    };
    let wrote = |_: &Lua, path: PathBuf| {
        reads::note_written(&path);
        Ok(())
    };
    let begin_command = |_: &Lua, command: LuaString| Ok(reads::begin_command(&command.as_bytes()));
    let end_command = |_: &Lua, ()| {
        reads::end_command();
        Ok(())
    };
    let host = lua.create_table_from([
        ("around", lua.create_function(around)?),
        ("read_file", lua.create_function(read_file)?),
        ("read_variable", lua.create_function(read_variable)?),
        ("wrote", lua.create_function(wrote)?),
        ("begin_command", lua.create_function(begin_command)?),
        ("end_command", lua.create_function(end_command)?),
        ("exit_code", lua.create_function(exit_code)?),
        ("got", lua.create_function(got)?),
    ])?;
    lua.load(include_str!("watch.lua")).set_name(EMBEDDED).call((host, proc))
}

/// For a pipe or a device, it returns the name of the stream that what is got must be noted under.
fn read_file(_: &Lua, (path, as_stream): (PathBuf, bool)) -> mlua::Result<Option<String>> {
    if !as_stream && !output_file::is_special(&path) && !reads::is_of_the_machine(&path) {
        reads::note(Source::File(path));
        return Ok(None);
    }
    let name = path.display().to_string();
    reads::begin_stream(&name);
    Ok(Some(name))
}

fn got(_: &Lua, (stream, values): (String, Variadic<Value>)) -> mlua::Result<()> {
    for value in values {
        match value {
            Value::String(text) => reads::note_got(&stream, &text.as_bytes()),
            other => reads::note_got(&stream, other.to_string()?.as_bytes()),
        }
    }
    Ok(())
}

/// What `os.exit` is to end the process with. A state that calls it leaves its run unfinished.
fn exit_code(lua: &Lua, asked: i32) -> mlua::Result<i32> {
    let session = Session::of(lua);
    let Ok(mut runner) = session.runner.try_borrow_mut() else { return Ok(asked) };
    session.write_runs(true)?;
    Ok(runner.exit(asked, &session.config)?)
}

fn around(lua: &Lua, (original, before): (Function, Function)) -> mlua::Result<Function> {
    // SAFETY: the three arguments on the stack become the upvalues that `call_watched` uses.
    unsafe {
        lua.exec_raw((original, before, Value::Nil), |state| {
            ffi::lua_pushcclosure(state, call_watched, 3)
        })
    }
}

/// In C, and where it can in the original's own frame, so that errors still name the function and
/// the caller's line, and `dofile` can still yield.
unsafe extern "C-unwind" fn call_watched(state: *mut ffi::lua_State) -> c_int {
    let [original, before, after] = [1, 2, 3].map(ffi::lua_upvalueindex);
    // SAFETY: the stack is grown before each push, and the frame owns nothing that an error would
    // leak. A C function with no upvalues of its own sees only the stack, which is as it was given.
    unsafe {
        let arguments = ffi::lua_gettop(state);
        ffi::luaL_checkstack(state, arguments + ffi::LUA_MINSTACK, std::ptr::null());
        ffi::lua_pushvalue(state, before);
        (1..=arguments).for_each(|position| ffi::lua_pushvalue(state, position));
        ffi::lua_call(state, arguments, 1);
        let has_after = ffi::lua_type(state, -1) == ffi::LUA_TFUNCTION;
        ffi::lua_replace(state, after);
        let is_closure = !ffi::lua_getupvalue(state, original, 1).is_null();
        ffi::lua_settop(state, arguments);
        let results = match ffi::lua_tocfunction(state, original).filter(|_| !is_closure) {
            Some(plain) => plain(state),
            None => {
                ffi::lua_pushvalue(state, original);
                ffi::lua_insert(state, 1);
                ffi::lua_call(state, arguments, ffi::LUA_MULTRET);
                ffi::lua_gettop(state)
            }
        };
        if !has_after {
            return results;
        }
        let below = ffi::lua_gettop(state) - results;
        ffi::luaL_checkstack(state, 1, std::ptr::null());
        ffi::lua_pushvalue(state, after);
        ffi::lua_insert(state, below + 1);
        ffi::lua_call(state, results, ffi::LUA_MULTRET);
        ffi::lua_gettop(state) - below
    }
}
