//! Ctrl-C for Lua code. A standing hook would slow loops threefold, so the signal handler sets one.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

use mlua::{Function, Lua, Thread, ffi};

use super::error_text::EMBEDDED;
use crate::os::interrupt;

/// The main thread of the host's Lua state, or the coroutine that it is running.
static RUNNING: AtomicPtr<ffi::lua_State> = AtomicPtr::new(null_mut());
const CHECK: &std::ffi::CStr = c"moonwarp.check_interrupt";

/// Keeps the signal handler away from the Lua state once it is dropped.
pub struct Interruptible;

impl Drop for Interruptible {
    fn drop(&mut self) {
        RUNNING.store(null_mut(), SeqCst);
    }
}

pub fn install(lua: &Lua) -> mlua::Result<Interruptible> {
    let check = lua.create_function(|_, ()| Ok(interrupt::check()?))?;
    lua.set_named_registry_value(&CHECK.to_string_lossy(), check)?;
    let set_running: Function = lua.create_function(|_, thread: Thread| {
        watch(&thread);
        Ok(())
    })?;
    lua.load(include_str!("coroutine.lua")).set_name(EMBEDDED).call::<()>(set_running)?;
    watch(&lua.current_thread());
    interrupt::on_signal(arm);
    Ok(Interruptible)
}

fn watch(thread: &Thread) {
    RUNNING.store(thread.to_pointer().cast_mut().cast(), SeqCst);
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
