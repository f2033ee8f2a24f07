//! What the modules of one Lua state share: the flags, and the benchmarks with their runner.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use mlua::{AppDataRef, Function, Lua, LuaString, Table, Value};

use crate::model::flags::RunFlags;
use crate::sweep::{Benchmark, Runner};

#[derive(Default)]
pub struct Session {
    pub flags: RunFlags,
    pub runner: RefCell<Runner>,
    pub benchmarks: RefCell<Vec<Benchmark>>,
    /// The positions of the benchmarks that have not run.
    pub waiting: RefCell<Vec<usize>>,
    /// Those of them that the script has listed. Registering one's name again replaces it.
    pub listed: RefCell<BTreeSet<usize>>,
    /// The script has called `run_all_benchmarks`, which cancels the run at its end.
    pub has_run: Cell<bool>,
    /// Decorators from `bench.register` that have not been given a function.
    pub unused_decorators: Cell<usize>,
    /// Under `moonwarp check`: a run calls the `prepare` functions, and nothing else.
    pub only_prepares: Cell<bool>,
    /// In the REPL, a benchmark replaces the earlier ones of its name.
    pub replaces_namesakes: Cell<bool>,
    /// Of every chunk that the host has run, with its arguments.
    source: RefCell<blake3::Hasher>,
}

impl Session {
    pub fn new(flags: RunFlags) -> Self {
        Self { flags, ..Self::default() }
    }

    pub fn of(lua: &Lua) -> AppDataRef<'_, Self> {
        lua.app_data_ref().expect("the host gives every state a session")
    }

    pub fn starts_plans(&self) -> bool {
        !self.flags.only_lists()
    }

    pub fn dry_run(&self) -> bool {
        self.flags.dry_run
    }

    /// The positions of the benchmarks that have not been replaced. A method can still rename one,
    /// so this is not settled when they are registered.
    pub fn standing(&self) -> Vec<usize> {
        let benchmarks = self.benchmarks.borrow();
        if !self.replaces_namesakes.get() {
            return (0..benchmarks.len()).collect();
        }
        let latest: HashMap<_, _> = benchmarks.iter().map(|it| &it.name).zip(0..).collect();
        let stands = |at: &usize| latest[&benchmarks[*at].name] == *at;
        (0..benchmarks.len()).filter(stands).collect()
    }

    pub fn drop_listed_namesakes(&self) {
        let (benchmarks, listed) = (self.benchmarks.borrow(), self.listed.borrow());
        let mut waiting = self.waiting.borrow_mut();
        let latest: HashMap<_, _> = waiting.iter().map(|&at| (&benchmarks[at].name, at)).collect();
        waiting.retain(|at| !listed.contains(at) || latest[&benchmarks[*at].name] == *at);
    }

    pub fn add_source(&self, bytes: &[u8]) {
        self.source.borrow_mut().update(&bytes.len().to_le_bytes()).update(bytes);
    }

    /// For what the script brings in from elsewhere. A running state keeps track of its own.
    pub fn add_top_level_input(&self, bytes: &[u8]) {
        if self.runner.try_borrow().is_ok() {
            self.add_source(bytes);
        }
    }

    /// A benchmark's function can depend on anything in the script and the modules that it loaded.
    pub fn source_digest(&self, lua: &Lua) -> mlua::Result<String> {
        let mut hasher = self.source.borrow().clone();
        let package = package(lua)?;
        let (search, patterns): (Function, LuaString) =
            (package.get("searchpath")?, package.get("path")?);
        let modules = loaded(lua)?;
        for module in BTreeSet::from_iter(modules.pairs::<String, Value>().flatten().map(|it| it.0))
        {
            let file: Option<PathBuf> = search.call((module, &patterns))?;
            hasher.update(&file.and_then(|file| std::fs::read(file).ok()).unwrap_or_default());
        }
        Ok(hasher.finalize().to_hex()[..32].into())
    }
}

/// Lua's library, which a script may have hidden behind a global `package` of its own.
pub fn package(lua: &Lua) -> mlua::Result<Table> {
    loaded(lua)?.get("package")
}

fn loaded(lua: &Lua) -> mlua::Result<Table> {
    lua.named_registry_value("_LOADED")
}
