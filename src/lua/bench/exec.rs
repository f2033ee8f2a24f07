//! The function given to `exec`, and the Launch and Timer that it is handed.

use std::rc::Rc;
use std::time::{Duration, Instant};

use mlua::{
    Function, Lua, MetaMethod, MultiValue, UserData, UserDataFields, UserDataMethods,
    UserDataRegistry, Value, ffi,
};

use crate::lua::convert::{Fields, Flag};
use crate::lua::error;
use crate::measure::{ExecFunction, ExecOptions, State, TimerAction};
use crate::model::Result;

pub fn options(options: Value) -> mlua::Result<ExecOptions> {
    let fields = Fields::new("exec", options, &["sync", "timer", "batched"])?;
    let flag = |key| fields.get::<Flag>(key).map(|flag| flag.map(|flag| flag.0));
    Ok(ExecOptions {
        sync: flag("sync")? == Some(true),
        timer: flag("timer")? == Some(true),
        batched: flag("batched")?,
    })
}

pub fn run(lua: &Lua, state: &Rc<State>, function: Function, options: ExecOptions) -> Result<()> {
    let mut args = lua.pack_multi(Launch(state.clone()))?;
    if options.timer {
        args.push_back(lua.pack(SampleTimer(state.clone()))?);
    }
    state.exec(
        &mut LuaExecFunction { lua, function, args, memory_after_collection: lua.used_memory() },
        options,
    )
}

struct LuaExecFunction<'a> {
    lua: &'a Lua,
    function: Function,
    args: MultiValue,
    memory_after_collection: usize,
}

impl ExecFunction for LuaExecFunction<'_> {
    fn call(&mut self) -> Result<()> {
        error::call(self.lua, &self.function, self.args.clone())
    }

    /// The clock is read right around Lua's own call, and the collector runs between samples only.
    fn time(&mut self) -> Result<Duration> {
        let collector_was_on = self.lua.gc_is_running();
        self.lua.gc_stop();
        let mut time = Duration::ZERO;
        // SAFETY: the stack holds the function and its arguments, and `lua_pcall` does not unwind.
        // It leaves nothing, or what was thrown.
        let thrown: MultiValue = unsafe {
            self.lua.exec_raw((&self.function, self.args.clone()), |state| {
                let arguments = ffi::lua_gettop(state) - 1;
                let start = Instant::now();
                ffi::lua_pcall(state, arguments, 0, 0);
                time = start.elapsed();
            })?
        };
        if collector_was_on {
            self.lua.gc_restart();
            if self.lua.used_memory() > 2 * self.memory_after_collection {
                self.lua.gc_collect()?;
                self.memory_after_collection = self.lua.used_memory();
            }
        }
        thrown.into_iter().next().map_or(Ok(time), |thrown| Err(error::thrown(self.lua, thrown)))
    }
}

struct Launch(Rc<State>);

impl UserData for Launch {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("get_stream", |_, launch, ()| Ok(launch.0.stream()?));
    }
}

struct SampleTimer(Rc<State>);

impl UserData for SampleTimer {
    fn register(registry: &mut UserDataRegistry<Self>) {
        use TimerAction::*;
        registry.add_meta_field(MetaMethod::Type, "SampleTimer");
        for (name, action) in
            [("start", Start), ("pause", Pause), ("resume", Resume), ("stop", Stop)]
        {
            registry.add_method(name, move |_, timer, ()| Ok(timer.0.timer_act(action)?));
        }
    }
}
