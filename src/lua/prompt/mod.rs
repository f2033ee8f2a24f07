//! What the REPL needs of Lua: judging and running typed code, showing values, completing names.

mod input;
mod locals;
mod names;
mod rows;
mod show;
pub mod tokens;

use std::ffi::OsString;

use mlua::{FromLuaMulti, Function, IntoLuaMulti, LuaString, MultiValue, Table, Value};

use super::error_text::EMBEDDED;
use super::session::Session;
use super::{Host, Script, error};
use crate::model::{Error, Result};
use crate::os::interrupt;

pub struct Prompt<'a> {
    host: &'a Host,
    /// What `prompt.lua` returns.
    helpers: Table,
}

/// What an input returned.
pub struct Values(MultiValue);

impl<'a> Prompt<'a> {
    pub fn new(host: &'a Host) -> Result<Self> {
        Session::of(&host.lua).catalog.borrow_mut().replaces_namesakes = true;
        let helpers = host.lua.load(include_str!("prompt.lua")).set_name(EMBEDDED).call(())?;
        Ok(Self { host, helpers })
    }

    /// Runs a script so that its top-level locals last, as an input's do.
    pub fn run_script(&self, script: &Script, args: &[OsString]) -> Result<()> {
        let Script { chunk_name, source, .. } = script;
        self.host.compile_script(script)?;
        self.host.call_as_script(script, &self.with_lasting_locals(chunk_name, source)?, args)
    }

    /// Runs an input that began on line `line`, counted from 1.
    pub fn run(&self, typed: &[u8], line: usize) -> Result<Values> {
        // Lua counts lines only from a chunk's start, and padding far would take quadratic time.
        let (name, padding) = match line - 1 {
            before @ ..10_000 => ("=stdin".into(), before),
            before => (format!("=stdin+{before}"), 0),
        };
        Session::of(&self.host.lua).add_source(typed);
        Session::of(&self.host.lua).is_interrupted.set(false);
        let source = self.as_chunk(&name, &[&b"\n".repeat(padding), typed].concat())?;
        let chunk = self.with_lasting_locals(&name, &source)?;
        let values: MultiValue = error::call(&self.host.lua, &chunk, ())
            .map_err(|error| self.with_thrown_table_shown(error))?;
        if let Some(first) = values.front().filter(|first| !first.is_nil()) {
            self.host.lua.globals().raw_set("_", first)?;
        }
        let is_silenced = tokens::code(typed).last().is_some_and(|token| token.text == ";");
        Ok(Values(if is_silenced { MultiValue::new() } else { values }))
    }

    fn with_lasting_locals(&self, name: &str, source: &[u8]) -> Result<Function> {
        let is_constant: Table = self.helpers.raw_get("is_constant")?;
        let rewritten = locals::rewrite(source, |local| is_constant.raw_get(local).ok()?);
        let keep: Function = self.helpers.raw_get("keep")?;
        let chunk: Function = self.host.compile(name, &rewritten)?.call(keep)?;
        self.helper::<()>("join", &chunk).map(|()| chunk)
    }

    fn helper<R: FromLuaMulti>(&self, name: &str, args: impl IntoLuaMulti) -> Result<R> {
        error::call(&self.host.lua, &self.helpers.raw_get(name)?, args)
    }

    /// The local of this name, or else the global.
    fn variable(&self, name: &str) -> Option<Value> {
        match self.helpers.raw_get::<Table>("locals").ok()?.raw_get::<Function>(name) {
            Ok(read) => read.call(()).ok(),
            Err(_) => self.host.lua.globals().raw_get(name).ok(),
        }
    }

    pub fn is_defined(&self, name: &str) -> bool {
        self.variable(name).is_some_and(|value| !value.is_nil())
    }

    /// The next line of standard input, with its end.
    pub fn read_line(&self) -> Result<Option<Vec<u8>>> {
        let (line, cause): (Option<LuaString>, Option<String>) = self.helper("read_line", ())?;
        interrupt::check()?;
        match cause {
            Some(cause) => Err(Error::io("read standard input", cause).bad_input()),
            None => Ok(line.map(|line| line.as_bytes().to_vec())),
        }
    }

    /// Closes the top-level `<close>` variables, as the end of a script would.
    pub fn close_variables(&self) -> Result<()> {
        let closers: Vec<Function> = self.helpers.raw_get("closers")?;
        let outcomes = closers.iter().rev().map(|close| error::call(&self.host.lua, close, ()));
        outcomes.fold(Ok(()), Result::and)
    }

    /// The names of the benchmarks that have not run.
    pub fn waiting_benchmarks(&self) -> Vec<String> {
        let session = Session::of(&self.host.lua);
        let catalog = session.catalog.borrow();
        catalog.waiting().into_iter().map(|at| catalog.benchmarks[at].name.clone()).collect()
    }

    pub fn has_a_failed_benchmark(&self) -> bool {
        Session::of(&self.host.lua).runner.borrow().recorder.has_failed()
    }
}
