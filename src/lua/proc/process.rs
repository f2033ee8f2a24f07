//! `proc.spawn`, `proc.run` and the Process type.

use std::os::unix::process::ExitStatusExt;

use mlua::{IntoLua, Lua, Table, UserData, UserDataMethods, Value};
use nix::sys::signal::Signal;

use super::arguments::{Span, Word, flush_output, named};
use crate::child::{Program, Streams};
use crate::jobs::{DEFAULT_GRACE, Exit, Process, Spawn, exit_code};
use crate::lua::convert::Fields;
use crate::model::{Result, exit, suggest};
use crate::os::reads;

pub fn spawn(_: &Lua, options: Value) -> mlua::Result<Process> {
    let spawn = describe("proc.spawn", options)?;
    flush_output();
    Ok(Process::spawn(spawn, Streams::default())?)
}

pub fn run(lua: &Lua, options: Value) -> mlua::Result<Table> {
    let captured = Process::capture(describe("proc.run", options)?)?;
    let result = exit_table(lua, captured.exit)?;
    result.set("stdout", lua.create_string(captured.stdout)?)?;
    result.set("stderr", lua.create_string(captured.stderr)?)?;
    result.set("elapsed", captured.elapsed)?;
    Ok(result)
}

/// What a timer's `pause` does for a Process.
pub fn waiter(value: &Value) -> Option<Box<dyn Fn() -> Result<()>>> {
    let process = value.as_userdata().filter(|data| data.is::<Process>())?.clone();
    Some(Box::new(move || process.borrow_mut::<Process>()?.wait(None).map(drop)))
}

fn describe(owner: &'static str, options: Value) -> mlua::Result<Spawn> {
    let fields = Fields::with_items(owner, options, &["env", "cwd", "timeout", "grace"])?;
    let env =
        named(&fields, "env")?.into_iter().map(|(name, Word(value))| (name.into(), Some(value)));
    Ok(Spawn {
        program: Program {
            argv: fields.items()?.into_iter().map(|Word(word)| word).collect(),
            env: env.collect(),
            cwd: fields.get("cwd")?.map(|Word(cwd)| cwd),
            cpus: Vec::new(),
        },
        timeout: fields.get("timeout")?.map(|Span(timeout)| timeout),
        grace: fields.get("grace")?.map_or(DEFAULT_GRACE, |Span(grace)| grace),
    })
}

fn exit_table(lua: &Lua, Exit { status, timed_out }: Exit) -> mlua::Result<Table> {
    let table = lua.create_table()?;
    table.set("ok", status.success() && !timed_out)?;
    table.set("code", if timed_out { exit::TIMEOUT } else { exit_code(status) })?;
    table.set("signal", status.signal())?;
    table.set("timed_out", timed_out)?;
    Ok(table)
}

impl IntoLua for Exit {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        reads::note_got(
            "the exit code of a spawned process",
            &exit_code(self.status).to_le_bytes(),
        );
        exit_table(lua, self).map(Value::Table)
    }
}

/// `TERM`, `SIGTERM` or `15`.
fn signal_named(name: &str) -> Result<Signal> {
    let full = format!("SIG{}", name.to_uppercase().trim_start_matches("SIG"));
    let signal = name.parse::<i32>().map_or_else(|_| full.parse(), Signal::try_from);
    signal.map_err(|_| suggest::unknown("signal", name, Signal::iterator().map(Signal::as_str)))
}

impl UserData for Process {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("pid", |_, process, ()| Ok(process.pid()));
        methods.add_method_mut("wait", |_, process, timeout: Option<Span>| {
            Ok(process.wait(timeout.map(|Span(timeout)| timeout))?)
        });
        methods.add_method("signal", |_, process, name: String| {
            process.signal(signal_named(&name)?);
            Ok(())
        });
        methods.add_method_mut("terminate", |_, process, grace: Option<Span>| {
            Ok(process.terminate(grace.map(|Span(grace)| grace))?)
        });
    }
}
