//! Ctrl-C for Lua code. A standing hook would slow loops threefold, so the signal handler sets one.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use mlua::{Function, Lua, Thread, ffi};

use super::error_text::EMBEDDED;
use crate::os::interrupt;

/// The main thread of the host's Lua state, or the coroutine that it is running.
static RUNNING: AtomicPtr<ffi::lua_State> = AtomicPtr::new(null_mut());
const CHECK: &std::ffi::CStr = c"moonwarp.check_interrupt";

/// When it is dropped, the signal handler goes back to the Lua state that ran before, if any.
pub struct Interruptible(*mut ffi::lua_State);

impl Drop for Interruptible {
    fn drop(&mut self) {
        watch(self.0);
    }
}

/// Has Ctrl-C stop `lua`. Under `--against` there are several states, and one calls the others.
pub fn enter(lua: &Lua) -> Interruptible {
    let outer = Interruptible(RUNNING.load(SeqCst));
    watch(lua.current_thread().to_pointer().cast_mut().cast());
    outer
}

/// The first state can be interrupted for as long as the result lives, and a later one in `enter`.
pub fn install(lua: &Lua) -> mlua::Result<Option<Interruptible>> {
    let check = lua.create_function(|_, ()| Ok(interrupt::check()?))?;
    lua.set_named_registry_value(&CHECK.to_string_lossy(), check)?;
    let set_running: Function = lua.create_function(|_, thread: Thread| {
        watch(thread.to_pointer().cast_mut().cast());
        Ok(())
    })?;
    lua.load(include_str!("coroutine.lua")).set_name(EMBEDDED).call::<()>(set_running)?;
    interrupt::on_signal(arm);
    Ok(RUNNING.load(SeqCst).is_null().then(|| enter(lua)))
}

fn watch(thread: *mut ffi::lua_State) {
    RUNNING.store(thread, SeqCst);
    if interrupt::pending().is_some() {
        arm();
    }
}

fn arm() {
    let state = RUNNING.load(SeqCst);
    if !state.is_null() {
        // SAFETY: Lua allows `lua_sethook` in a signal handler, and the state is alive: it is the
        // main thread, or a coroutine that the function resuming it still holds.
        unsafe { ffi::lua_sethook(state, Some(raise), ffi::LUA_MASKCOUNT, 1) }
    }
}

/// Raises at every instruction while the signal is pending, so that `pcall` cannot swallow it.
unsafe extern "C-unwind" fn raise(state: *mut ffi::lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: a hook may use the stack and raise, and this frame owns nothing to leak.
    unsafe {
        if interrupt::pending().is_none() {
            return ffi::lua_sethook(state, None, 0, 0);
        }
        ffi::lua_getfield(state, ffi::LUA_REGISTRYINDEX, CHECK.as_ptr());
        ffi::lua_call(state, 0, 0);
    }
}
