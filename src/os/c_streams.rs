//! C's own output buffers, through which Lua and kernels print.

pub fn flush() {
    // SAFETY: a null stream asks for all open streams to be flushed.
    unsafe { libc::fflush(std::ptr::null_mut()) };
}
