//! What the modules of one Lua state share: the flags, and the benchmarks with their runner.

use std::cell::{Cell, RefCell};

use mlua::{AppDataRef, Lua, Table};

use crate::jobs::Plans;
use crate::model::Result;
use crate::sweep::Runner;
use crate::sweep::catalog::Catalog;
use crate::sweep::config::RunConfig;

/// Reads the flags that a script passes to `run_all_benchmarks`.
pub type FlagParser = fn(&[String]) -> Result<RunConfig>;

pub struct Session {
    pub config: RunConfig,
    pub runner: RefCell<Runner>,
    pub parse_flags: FlagParser,
    pub catalog: RefCell<Catalog>,
    pub plans: Plans,
    /// At the prompt: Ctrl-C has cut a plan of this input short.
    pub is_interrupted: Cell<bool>,
    /// The script has called `run_all_benchmarks`, which cancels the run at its end.
    pub has_run: Cell<bool>,
    /// Decorators from `bench.register` that have not been given a function.
    pub unused_decorators: Cell<usize>,
    /// Under `moonwarp check`: a run calls the `prepare` functions, and nothing else.
    pub only_prepares: Cell<bool>,
    /// A hash of every chunk that the host has run, with its arguments.
    source: RefCell<blake3::Hasher>,
}

impl Session {
    pub fn new(config: RunConfig, runner: Runner, parse_flags: FlagParser) -> Self {
        let (catalog, plans, is_interrupted, has_run, unused_decorators, only_prepares, source) =
            Default::default();
        let runner = RefCell::new(runner);
        Self {
            config,
            runner,
            parse_flags,
            catalog,
            plans,
            is_interrupted,
            has_run,
            unused_decorators,
            only_prepares,
            source,
        }
    }

    pub fn of(lua: &Lua) -> AppDataRef<'_, Self> {
        lua.app_data_ref().expect("the host gives every state a session")
    }

    pub fn has_benchmarks(&self) -> bool {
        !self.catalog.borrow().benchmarks.is_empty()
    }

    /// Writes the runs of the plans so far to the outputs.
    pub fn write_runs(&self, has_ended_well: bool) -> Result<()> {
        self.plans.write(&self.config, self.has_benchmarks(), has_ended_well)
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

    /// A benchmark's function can depend on anything in the script.
    pub fn source_digest(&self) -> String {
        self.source.borrow().finalize().to_hex()[..32].into()
    }
}

/// Lua's library, which a script may have hidden behind a global `package` of its own.
pub fn package(lua: &Lua) -> mlua::Result<Table> {
    lua.named_registry_value::<Table>("_LOADED")?.get("package")
}
