//! A Lua state with moonwarp's modules in it.

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use mlua::{Function, Lua, Table};

use super::error;
use super::interrupt::{self, Interruptible};
use super::session::{self, FlagParser, Session};
use crate::model::{Error, Result};
use crate::sweep::Runner;
use crate::sweep::config::RunConfig;
use std::fs::File;

type Module = fn(&Lua) -> mlua::Result<Table>;

/// The globals, which `require "moonwarp"` returns too.
const MODULES: &[(&str, Module)] = &[
    ("gpu", super::gpu::module),
    ("bench", super::bench::module),
    ("timer", super::timer::module),
    ("proc", super::proc::module),
];

pub struct Host {
    // Dropped before the state that it points to.
    _interruptible: Option<Interruptible>,
    pub(super) lua: Lua,
}

pub struct Script {
    pub(super) chunk_name: String,
    pub(super) source: Vec<u8>,
    /// Its `arg[0]`.
    as_given: OsString,
}

impl Script {
    pub fn from_command_line(code: &str) -> Self {
        Self { chunk_name: "=(command line)".into(), source: code.into(), as_given: "-e".into() }
    }

    /// Adds to the error of a script that does not compile.
    fn explain(&self, mut error: Error) -> Error {
        // Lua gives no place for a binary file, or for nesting that is too deep.
        if !error.message.contains(':') {
            error = error.context(&self.chunk_name[1..]);
        }
        if Path::new(&self.as_given).extension().is_some_and(|ending| ending != "lua") {
            error.message += "; it was read as Lua, since its name does not end in .toml. \
                              For a kernel's file, `moonwarp init FILE.cu` writes a benchmark";
        }
        error
    }
}

impl Host {
    pub fn new(config: RunConfig, runner: Runner, parse_flags: FlagParser) -> Result<Self> {
        // SAFETY: scripts are the user's own programs, so they get `debug` and C modules too.
        let lua = unsafe { Lua::unsafe_new() };
        lua.set_app_data(Session::new(config, runner, parse_flags));
        error::install(&lua)?;
        let interruptible = interrupt::install(&lua)?;
        let moonwarp = lua.create_table()?;
        for (name, module) in MODULES {
            let module = module(&lua)?;
            lua.globals().set(*name, &module)?;
            moonwarp.set(*name, module)?;
        }
        super::watch::install(&lua, moonwarp.get("proc")?)?;
        super::help::install(&lua, &moonwarp)?;
        lua.register_module("moonwarp", moonwarp)?;
        lua.register_module("moonwarp.json", super::json::module(&lua)?)?;
        Ok(Self { _interruptible: interruptible, lua })
    }

    /// Runs a script, or standard input for `-`.
    pub fn run_file(&self, path: &Path, args: &[OsString]) -> Result<()> {
        self.run(&self.read_script(path)?, args)
    }

    pub fn run_code(&self, code: &str, args: &[OsString]) -> Result<()> {
        self.run(&Script::from_command_line(code), args)
    }

    /// From now on, running a benchmark only calls its `prepare` function.
    pub fn only_prepare(&self) {
        Session::of(&self.lua).only_prepares.set(true);
    }

    /// Runs the benchmarks that the script left to the host. Returns the exit code.
    pub fn finish(&self) -> Result<u8> {
        let session = Session::of(&self.lua);
        if session.unused_decorators.get() > 0 {
            notice!(
                "a call of bench.register was never given its function, so it registered nothing"
            );
        }
        session.write_runs(true)?;
        if !session.has_benchmarks() {
            session.plans.check_flags_were_used(&session.config)?;
        }
        let is_asked = !session.catalog.borrow().waiting().is_empty()
            || !session.config.scopes.selected.is_empty();
        if is_asked && !session.has_run.get() {
            super::bench::run_waiting(&self.lua, &session.config)?;
        }
        session.runner.borrow().finish(&session.config)
    }

    /// The script has ended with an error, so the results that it has written are not all.
    pub fn abandon(&self) {
        let session = Session::of(&self.lua);
        session.runner.borrow_mut().recorder.sinks.abandon();
        _ = session.write_runs(false).inspect_err(|error| notice!("{error}"));
    }

    /// Also lets `require` find the modules beside it.
    pub fn read_script(&self, path: &Path) -> Result<Script> {
        let unreadable = |cause| Error::io(format!("read {}", path.display()), cause).bad_input();
        let (chunk_name, file): (_, Box<dyn Read>) = if path == "-" {
            ("=stdin".into(), Box::new(std::io::stdin()))
        } else {
            self.find_modules_in(path.parent().unwrap_or(path))?;
            (format!("@{}", path.display()), Box::new(File::open(path).map_err(unreadable)?))
        };
        let mut source = Vec::new();
        DecodeReaderBytes::new(file).read_to_end(&mut source).map_err(unreadable)?;
        Ok(Script { chunk_name, source: without_preamble(&source).into(), as_given: path.into() })
    }

    fn run(&self, script: &Script, args: &[OsString]) -> Result<()> {
        self.call_as_script(script, &self.compile_script(script)?, args)
    }

    pub(super) fn compile_script(&self, script: &Script) -> Result<Function> {
        self.compile(&script.chunk_name, &script.source)
            .map_err(|error| script.explain(error.into()))
    }

    pub(super) fn compile(&self, name: &str, source: &[u8]) -> mlua::Result<Function> {
        self.lua.load(source).set_name(name).set_mode(mlua::chunk::ChunkMode::Text).into_function()
    }

    pub(super) fn call_as_script(
        &self,
        script: &Script,
        chunk: &Function,
        args: &[OsString],
    ) -> Result<()> {
        let session = Session::of(&self.lua);
        args.iter()
            .map(|arg| arg.as_encoded_bytes())
            .chain([&*script.source])
            .for_each(|bytes| session.add_source(bytes));
        let arg = self.lua.create_sequence_from(args.iter().cloned())?;
        arg.set(0, &*script.as_given)?;
        self.lua.globals().set("arg", arg)?;
        error::call(&self.lua, chunk, mlua::Variadic::from_iter(args.iter().cloned()))
    }

    fn find_modules_in(&self, directory: &Path) -> mlua::Result<()> {
        let package = session::package(&self.lua)?;
        let [file, folder] = ["?.lua", "?/init.lua"].map(|pattern| directory.join(pattern).into());
        let patterns: [OsString; 3] = [file, folder, package.get("path")?];
        package.set("path", patterns.join(";".as_ref()))
    }
}

/// Drops a byte-order mark and a `#!` line, but not that line's end, to keep the line numbers.
pub fn without_preamble(source: &[u8]) -> &[u8] {
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    if !source.starts_with(b"#") {
        return source;
    }
    &source[source.iter().position(|&byte| byte == b'\n').unwrap_or(source.len())..]
}
