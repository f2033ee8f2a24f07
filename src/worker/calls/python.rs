//! Asking the interpreter that has loaded this library. `host.py` is the other side.

use std::ffi::{CStr, c_char};
use std::path::PathBuf;
use std::sync::OnceLock;

use serde::Deserialize;

use crate::device::protocol::{Imported, Reply};
use crate::model::{Error, Result};
use crate::worker::socket;

/// Mirrors the order of `operations` in host.py.
#[repr(C)]
pub enum Operation {
    Import,
    Prepare,
    Call,
    Collect,
    Forget,
}

/// Takes a request and a stream. Returns JSON that lasts until the next call, or null for no news.
pub type Handler = unsafe extern "C" fn(Operation, *const c_char, usize) -> *const c_char;

pub static HANDLER: OnceLock<Handler> = OnceLock::new();

#[derive(Default, Deserialize)]
#[serde(default)]
struct Answer {
    imported: Option<Imported>,
    read: Vec<PathBuf>,
    error: Option<String>,
    unsupported: bool,
}

fn ask(operation: Operation, request: &CStr, stream: usize) -> Result<Option<Imported>> {
    let Some(handler) = HANDLER.get() else { bail!(Usage, "this worker is not Python") };
    // SAFETY: the handler keeps to its type's contract.
    let answer = unsafe {
        handler(operation, request.as_ptr(), stream).as_ref().map(|it| CStr::from_ptr(it))
    };
    let Some(answer) = answer else { return Ok(None) };
    let Answer { imported, read, error, unsupported } =
        serde_json::from_slice(answer.to_bytes())
            .map_err(|cause| Error::io("read Python's answer", cause))?;
    if !read.is_empty() {
        socket::notify(&Reply::HasRead(read));
    }
    error.map_or(Ok(imported), |message| Err(Error { unsupported, ..error!(Script, "{message}") }))
}

pub fn import(request: &CStr) -> Result<Imported> {
    ask(Operation::Import, request, 0)?.ok_or_else(|| error!(Script, "Python did not answer"))
}

pub fn prepare(request: &CStr) -> Result<()> {
    ask(Operation::Prepare, request, 0).map(drop)
}

pub fn call(request: &CStr, stream: usize) -> Result<()> {
    ask(Operation::Call, request, stream).map(drop)
}

pub fn collect(stream: usize) -> Result<()> {
    ask(Operation::Collect, c"", stream).map(drop)
}

/// Has Python drop its views of the buffers, one of which is about to be freed.
pub fn forget_arrays() -> Result<()> {
    HANDLER.get().map_or(Ok(()), |_| ask(Operation::Forget, c"", 0).map(drop))
}
