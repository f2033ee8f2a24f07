//! A Lua state with moonwarp's modules in it.

use std::ffi::OsString;
use std::io::Read;
use std::path::Path;

use mlua::{Lua, Table};

use super::interrupt::Interruptible;
use super::{error, interrupt};
use crate::model::{Error, Result};

type Module = fn(&Lua) -> mlua::Result<Table>;

/// The globals, which `require "moonwarp"` returns too.
const MODULES: &[(&str, Module)] = &[("timer", super::timer::module)];

pub struct Host {
    // Dropped before the state that it points to.
    _interruptible: Interruptible,
    lua: Lua,
}

impl Host {
    pub fn new() -> Result<Self> {
        // SAFETY: scripts are the user's own programs, so they get `debug` and C modules too.
        let lua = unsafe { Lua::unsafe_new() };
        error::install(&lua)?;
        let interruptible = interrupt::install(&lua)?;
        let moonwarp = lua.create_table()?;
        for (name, module) in MODULES {
            let module = module(&lua)?;
            lua.globals().set(*name, &module)?;
            moonwarp.set(*name, module)?;
        }
        lua.register_module("moonwarp", moonwarp)?;
        Ok(Self { _interruptible: interruptible, lua })
    }

    /// Runs a script, or standard input for `-`.
    pub fn run_file(&self, path: &Path, args: &[OsString]) -> Result<()> {
        let unreadable = |cause| Error::io(format!("read {}", path.display()), cause).bad_input();
        let (name, source) = if path == "-" {
            let mut source = Vec::new();
            std::io::stdin().read_to_end(&mut source).map_err(unreadable)?;
            ("=stdin".into(), source)
        } else {
            self.find_modules_in(path.parent().unwrap_or(path))?;
            (format!("@{}", path.display()), std::fs::read(path).map_err(unreadable)?)
        };
        self.run(&name, without_preamble(&source), path.as_os_str().into(), args)
    }

    pub fn run_code(&self, code: &str, args: &[OsString]) -> Result<()> {
        self.run("=(command line)", code.as_bytes(), "-e".into(), args)
    }

    fn run(&self, name: &str, source: &[u8], script: OsString, args: &[OsString]) -> Result<()> {
        let arg = self.lua.create_sequence_from(args.iter().cloned())?;
        arg.set(0, script)?;
        self.lua.globals().set("arg", arg)?;
        let chunk = self.lua.load(source).set_name(name).set_mode(mlua::chunk::ChunkMode::Text);
        let args = mlua::Variadic::from_iter(args.iter().cloned());
        error::call(&self.lua, &chunk.into_function()?, args)
    }

    fn find_modules_in(&self, directory: &Path) -> mlua::Result<()> {
        let package: Table = self.lua.globals().get("package")?;
        let [file, folder] = ["?.lua", "?/init.lua"].map(|pattern| directory.join(pattern));
        let others: String = package.get("path")?;
        package.set("path", format!("{};{};{others}", file.display(), folder.display()))
    }
}

/// Drops a byte-order mark and a `#!` line, but not that line's end, to keep the line numbers.
fn without_preamble(source: &[u8]) -> &[u8] {
    let source = source.strip_prefix("\u{feff}".as_bytes()).unwrap_or(source);
    if !source.starts_with(b"#") {
        return source;
    }
    &source[source.iter().position(|&byte| byte == b'\n').unwrap_or(source.len())..]
}
