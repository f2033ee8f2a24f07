//! The `bench` module.

mod benchmark;
mod exec;
mod modifier;
mod row;
pub(super) mod state;

use std::cell::RefCell;
use std::collections::HashSet;
use std::rc::Rc;

use mlua::{Function, Lua, MultiValue, Table, Value};

use self::modifier::Builder;
pub use self::modifier::space_of;
use super::convert::{List, expected};
use super::error::Rethrowing;
use super::session::Session;
use crate::model::Result;
use crate::model::flags::RunFlags;
use crate::results::BenchmarkResult;
use crate::sweep::{Benchmark, Runner, select, validate};

pub fn module(lua: &Lua) -> mlua::Result<Table> {
    let (bench, axis, option) = (lua.create_table()?, lua.create_table()?, lua.create_table()?);
    for builder in modifier::builders() {
        let Builder { group, names, .. } = &builder;
        let table = match *group {
            "axis" => &axis,
            "option" => &option,
            _ => &bench,
        };
        let (names, function) = (names.clone(), builder.into_function(lua)?);
        names.iter().try_for_each(|name| table.set(name.as_str(), &function))?;
    }
    bench.set("axis", axis)?;
    bench.set("option", option)?;
    bench.set("register", lua.create_function(benchmark::register)?)?;
    bench.set("run_all_benchmarks", Rethrowing(run_all_benchmarks))?;
    bench.set("time", Rethrowing(time))?;
    for class in ["State", "Launch", "Benchmark", "CudaStream"] {
        bench.set(class, class_table(lua, class)?)?;
    }
    Ok(bench)
}

/// Stands for a class in `help`, as NVBench's Python classes do.
fn class_table(lua: &Lua, class: &'static str) -> mlua::Result<Table> {
    let refuse = move |_: &Lua, ()| -> mlua::Result<()> {
        bail!(
            Type,
            "bench.{class} cannot be called: moonwarp makes these objects and hands them to your functions"
        )
    };
    let metatable = lua.create_table_from([("__call", lua.create_function(refuse)?)])?;
    metatable.set("__name", format!("bench.{class}"))?;
    let table = lua.create_table()?;
    table.set_metatable(Some(metatable))?;
    Ok(table)
}

/// Runs the benchmarks that `flags` select, or else those that have not run.
pub fn run_waiting(lua: &Lua, flags: &RunFlags) -> Result<Vec<Rc<BenchmarkResult>>> {
    let session = Session::of(lua);
    let mut runner = session.runner.try_borrow_mut().map_err(|_| nested())?;
    session.has_run.set(true);
    session.drop_listed_namesakes();
    let standing = session.standing();
    let among_standing = |position: &usize| standing.binary_search(position).ok();
    let waiting = Vec::from_iter(session.waiting.borrow().iter().filter_map(among_standing));
    // What runs is copied, as its functions may register or change benchmarks.
    let all = session.benchmarks.borrow();
    let benchmarks = Vec::from_iter(standing.iter().map(|&at| &all[at]));
    if session.only_prepares.get() {
        let benchmarks = Vec::from_iter(benchmarks.into_iter().cloned());
        drop(all);
        return validate::prepare_all(&benchmarks, &waiting, flags).map(|()| Vec::new());
    }
    let (ran, mut selected): (HashSet<_>, Vec<_>) = (select(&benchmarks, &waiting, flags)?
        .into_iter())
    .map(|(at, scope)| (at, (benchmarks[at].clone(), scope)))
    .unzip();
    drop(all);
    let digest = session.source_digest(lua)?;
    selected.iter_mut().for_each(|(benchmark, _)| benchmark.source_digest.clone_from(&digest));
    let results = runner.run_selected(&selected, flags)?;
    let still_waits = |at: &usize| among_standing(at).is_none_or(|at| !ran.contains(&at));
    // A script may list its benchmarks and then run them. Under the command line's --list, each
    // call lists what it would have run.
    if flags.only_lists() == session.flags.only_lists() {
        session.waiting.borrow_mut().retain(still_waits);
    } else {
        session.listed.borrow_mut().extend(ran.iter().map(|&at| standing[at]));
    }
    Ok(results)
}

fn nested() -> crate::model::Error {
    error!(Usage, "a benchmark is running, and another cannot start inside it")
}

fn run_all_benchmarks(lua: &Lua, argv: Value) -> Result<Table> {
    let words = match argv {
        Value::Nil => Vec::new(),
        // Not `List`, so that the script's own `arg`, with its entry 0, can be passed on.
        Value::Table(list) if list.contains_key(0)? => {
            list.sequence_values().collect::<mlua::Result<_>>()?
        }
        Value::Table(_) => lua.unpack::<List<String>>(argv)?.0,
        other => {
            return Err(
                expected("a list of flags, such as { \"--json\", \"out.json\" }", &other).into()
            );
        }
    };
    let flags = RunFlags::parse(&words).map_err(|error| error.context("run_all_benchmarks"))?;
    let flags = flags.over(&Session::of(lua).flags);
    let results = run_waiting(lua, &flags)?;
    Session::of(lua).runner.borrow_mut().outputs.release_rows(&flags);
    Ok(row::rows(lua, results)?)
}

fn time(lua: &Lua, (function, options): (Function, Value)) -> Result<Value> {
    let session = Session::of(lua);
    let _running = session.runner.try_borrow_mut().map_err(|_| nested())?;
    if session.flags.only_lists() {
        return Ok(Value::Table(row::unmeasured(lua)?));
    }
    let options = exec::options(options)?;
    let failure = Rc::new(RefCell::new(None));
    let (weak, kept) = (lua.weak(), failure.clone());
    let benchmark = Benchmark::new("time".into(), move |state, _| {
        let outcome = exec::run(&weak.upgrade(), state, function.clone(), options);
        outcome.inspect_err(|error| drop(kept.replace(Some(error.clone()))))
    });
    let result = Runner::run_quietly(&benchmark, &session.flags)?;
    // There is no sweep to carry on with, so a failure is the caller's to see.
    failure.take().map_or(Ok(()), Err)?;
    Ok(row::rows(lua, vec![Rc::new(result)])?.get(1)?)
}

/// A script's function, callable from Rust that does not know about Lua.
#[derive(Clone)]
struct Callback {
    lua: mlua::WeakLua,
    function: Function,
}

impl Callback {
    fn new(lua: &Lua, function: Function) -> Self {
        Self { lua: lua.weak(), function }
    }

    fn call<A: mlua::IntoLuaMulti>(
        &self,
        args: impl FnOnce(&Lua) -> mlua::Result<A>,
    ) -> Result<MultiValue> {
        let lua = self.lua.upgrade();
        super::error::call(&lua, &self.function, args(&lua)?)
    }

    fn is_true_for<A: mlua::IntoLuaMulti>(
        &self,
        args: impl FnOnce(&Lua) -> mlua::Result<A>,
    ) -> Result<bool> {
        Ok(is_true(self.call(args)?.front()))
    }
}

fn is_true(returned: Option<&Value>) -> bool {
    !matches!(returned, None | Some(Value::Nil | Value::Boolean(false)))
}
