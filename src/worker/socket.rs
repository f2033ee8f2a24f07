//! The socket of a worker that is a process, for what it says outside its answers.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

use crate::child;
use crate::device::protocol::{self, Reply};
use crate::model::{Overrun, exit};

/// It closes only with the process, which is how the host knows of the end.
static SOCKET: OnceLock<UnixStream> = OnceLock::new();

/// Takes the socket from standard input, where the user's code could read from it.
pub fn take_from_stdin() -> io::Result<UnixStream> {
    let socket = child::stdin_socket()?;
    nix::unistd::dup2_stdin(File::open("/dev/null")?)?;
    SOCKET.get_or_init(|| socket).try_clone()
}

/// No answer may be on its way meanwhile.
pub fn notify(news: &Reply<()>) {
    let mut frame = Vec::new();
    protocol::encode(news, &mut frame);
    _ = SOCKET.get().map(|mut socket| socket.write_all(&frame));
}

pub fn report_fault(cause: &str, overrun: Option<Overrun>) -> ! {
    let mut space = [0; 1024];
    let frame = protocol::encode_crash(cause, overrun, &mut space);
    // SAFETY: both calls are async-signal-safe, and `frame` is alive for the write.
    unsafe {
        libc::write(
            SOCKET.get().map_or(-1, AsRawFd::as_raw_fd),
            frame.as_ptr().cast(),
            frame.len(),
        );
        libc::_exit(exit::FAILURE.into())
    }
}
