//! The `bench` module.

mod benchmark;
mod callback;
mod decorator;
mod exec;
mod modifier;
mod row;
mod search;
pub(super) mod state;

use std::cell::RefCell;
use std::rc::Rc;

use mlua::{Function, Lua, Table, Value};

use self::modifier::Builder;
use super::convert::{List, expected};
use super::error::rethrowing;
use super::session::Session;
use crate::model::Result;
use crate::results::BenchmarkResult;
use crate::sweep::config::RunConfig;
use crate::sweep::{Benchmark, local, validate};

pub fn module(lua: &Lua) -> mlua::Result<Table> {
    let (bench, axis, option) = (lua.create_table()?, lua.create_table()?, lua.create_table()?);
    for Builder { group, names, build, .. } in modifier::builders() {
        let table = match group {
            "axis" => &axis,
            "option" => &option,
            _ => &bench,
        };
        let function = lua.create_function(move |lua, args| build(lua, args))?;
        names.iter().try_for_each(|name| table.set(name.as_str(), &function))?;
    }
    bench.set("axis", axis)?;
    bench.set("option", option)?;
    bench.set("register", lua.create_function(benchmark::register)?)?;
    bench.set("run_all_benchmarks", rethrowing(lua, run_all_benchmarks)?)?;
    bench.set("search", rethrowing(lua, search::search)?)?;
    bench.set("time", rethrowing(lua, time)?)?;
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

/// Runs the benchmarks that `config` selects, or else those that have not run.
pub fn run_waiting(lua: &Lua, config: &RunConfig) -> Result<Vec<Rc<BenchmarkResult>>> {
    let session = Session::of(lua);
    let mut runner = session.runner.try_borrow_mut().map_err(|_| nested())?;
    session.has_run.set(true);
    let rest = session.plans.rest_of(config, &session.catalog.borrow());
    let Some(config) = &rest else { return Ok(Vec::new()) };
    let positions = session.catalog.borrow().select(config)?;
    let mut selected = session.catalog.borrow().copies(&positions);
    if session.only_prepares.get() {
        return validate::prepare_all(&selected).map(|()| Vec::new());
    }
    let digest = session.source_digest();
    selected.iter_mut().for_each(|(benchmark, _)| benchmark.source_digest.clone_from(&digest));
    let results = runner.run(&selected, config)?;
    // A script may list its benchmarks and then run them. Under the command line's --list, each
    // call lists what it would have run.
    if config.only_lists() == session.config.only_lists() {
        session.catalog.borrow_mut().mark_run(positions.into_iter().map(|(position, _)| position));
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
    let session = Session::of(lua);
    let config = (session.parse_flags)(&words).map_err(|it| it.context("run_all_benchmarks"))?;
    let config = config.over(&session.config);
    let results = run_waiting(lua, &config)?;
    session.runner.borrow_mut().recorder.sinks.release_rows(&config.outputs);
    Ok(row::rows(lua, results)?)
}

fn time(lua: &Lua, (function, options): (Function, Value)) -> Result<Value> {
    let session = Session::of(lua);
    let _running = session.runner.try_borrow_mut().map_err(|_| nested())?;
    if session.config.only_lists() {
        return Ok(Value::Table(row::unmeasured(lua)?));
    }
    let options = exec::options(options)?;
    let failure = Rc::new(RefCell::new(None));
    let (weak, kept) = (lua.weak(), failure.clone());
    let benchmark = Benchmark::new("time".into(), move |state, _| {
        let outcome = exec::run(&weak.upgrade(), state, function.clone(), options);
        outcome.inspect_err(|error| drop(kept.replace(Some(error.clone()))))
    });
    let result = local::measure_quietly(&benchmark, &session.config)?;
    // There is no sweep to carry on with, so a failure is the caller's to see.
    failure.take().map_or(Ok(()), Err)?;
    Ok(row::rows(lua, vec![Rc::new(result)])?.get(1)?)
}
