//! `os.execute` and `io.popen` as Lua has them, but through a keeper, so that they leave no orphan.

use std::ffi::{CStr, OsString, c_int};
use std::io;
use std::os::fd::{AsRawFd, IntoRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;

use mlua::{IntoLuaMulti, Lua, MultiValue, Table, Value, ffi};
use nix::errno::Errno;

use super::arguments::flush_output;
use crate::child::Streams;
use crate::jobs::Process;
use crate::model::{Error, Result};

pub fn install(lua: &Lua) -> mlua::Result<()> {
    lua.globals().get::<Table>("os")?.set("execute", lua.create_function(execute)?)?;
    lua.globals().get::<Table>("io")?.set("popen", lua.create_function(popen)?)
}

fn execute(lua: &Lua, command: Option<OsString>) -> mlua::Result<MultiValue> {
    let Some(command) = command else { return true.into_lua_multi(lua) };
    flush_output();
    let status = Process::shell(command, Streams::default()).and_then(wait)?;
    // SAFETY: `exec_raw` leaves room on the stack, and returns what is pushed.
    unsafe { lua.exec_raw((), |state| _ = push_status(state, status)) }
}

fn wait(mut process: Process) -> Result<c_int> {
    let exit = process.wait(None).inspect_err(|_| process.stop())?;
    Ok(exit.map_or(0, |exit| exit.status.into_raw()))
}

/// Pushes Lua's three results for a wait status.
unsafe fn push_status(state: *mut ffi::lua_State, status: c_int) -> c_int {
    // Lua takes a set errno to mean that the command could not be run.
    Errno::clear();
    // SAFETY: the caller passes a live state with three spare slots.
    unsafe { ffi::luaL_execresult(state, status) }
}

/// Lua's `luaL_Stream`, which its manual lets C code extend, and the process at the other end.
#[repr(C)]
struct PipeFile {
    file: *mut libc::FILE,
    close: ffi::lua_CFunction,
    process: Option<Process>,
    is_read: bool,
}

fn popen(lua: &Lua, (command, mode): (OsString, Option<String>)) -> mlua::Result<Value> {
    let failed = |cause| Error::io("open a pipe", cause);
    let (reader, writer) = io::pipe().map_err(failed)?;
    let (reader, writer) = (OwnedFd::from(reader), OwnedFd::from(writer));
    let (mode, ours, streams): (&CStr, _, _) = match mode.as_deref() {
        None | Some("r") => (c"r", reader, Streams { stdout: Some(writer), ..Streams::default() }),
        Some("w") => (c"w", writer, Streams { stdin: Some(reader), ..Streams::default() }),
        Some(other) => bail!(Value, "io.popen: invalid mode '{other}'; give \"r\" or \"w\""),
    };
    flush_output();
    let process = Some(Process::shell(command, streams)?);
    // SAFETY: the descriptor is open, and the mode is a C string.
    let file = unsafe { libc::fdopen(ours.as_raw_fd(), mode.as_ptr()) };
    if file.is_null() {
        return Err(failed(io::Error::last_os_error()).into());
    }
    let _owned_by_file = ours.into_raw_fd();
    // SAFETY: the new userdata is large and aligned enough, and is filled in before it gets the
    // metatable whose functions read it.
    unsafe {
        lua.exec_raw((), |state| {
            let place = ffi::lua_newuserdatauv(state, size_of::<PipeFile>(), 0);
            place.cast::<PipeFile>().write(PipeFile {
                file,
                close,
                process,
                is_read: mode == c"r",
            });
            ffi::luaL_setmetatable(state, c"FILE*".as_ptr());
        })
    }
}

unsafe extern "C-unwind" fn close(state: *mut ffi::lua_State) -> c_int {
    // SAFETY: Lua calls this once for a file, with the userdata that `popen` made as argument 1.
    unsafe {
        let pipe = &mut *ffi::lua_touserdata(state, 1).cast::<PipeFile>();
        libc::fclose(pipe.file);
        // `lua_gc` fails in a finaliser. A command that nobody reads must not hold up the host's end.
        pipe.process.take_if(|_| pipe.is_read && ffi::lua_gc(state, ffi::LUA_GCISRUNNING) < 0);
        // After an interrupt the script stops at its next instruction, whatever we return.
        let status = pipe.process.take().and_then(|process| wait(process).ok());
        push_status(state, status.unwrap_or(libc::SIGTERM))
    }
}
