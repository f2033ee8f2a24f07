//! Driving the binary through a real terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::LazyLock;

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::{Pid, setsid};
use regex::Regex;

use super::{Scratch, eventually};

/// The binary in the foreground of a terminal of its own.
pub struct Terminal {
    host: Child,
    keyboard: File,
    output: Vec<u8>,
    /// How much of the screen's text `shows` has passed.
    seen: usize,
}

impl Terminal {
    /// The REPL's history is kept in the scratch folder.
    pub fn start(scratch: &Scratch, args: &[&str]) -> Self {
        Self::of(
            scratch.command(args).env("XDG_STATE_HOME", scratch.path("state")).env("TERM", "xterm"),
        )
    }

    pub fn of(command: &mut Command) -> Self {
        let size = Winsize { ws_row: 50, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).unwrap();
        fcntl(&pty.master, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        // SAFETY: both calls are async-signal-safe, and TIOCSCTTY takes no pointer.
        unsafe {
            command.pre_exec(|| {
                setsid()?;
                Ok(nix::Error::result(libc::ioctl(0, libc::TIOCSCTTY, 0)).map(drop)?)
            })
        };
        let host = command.stdin(end()).stdout(end()).stderr(end()).spawn().unwrap();
        Self { host, keyboard: pty.master.into(), output: Vec::new(), seen: 0 }
    }

    /// All that was written so far, without colours and cursor moves.
    pub fn screen(&mut self) -> String {
        static ESCAPE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"\x1b(\[[0-9;?]*[a-zA-Z]?)?|\r").unwrap());
        let _ = self.keyboard.read_to_end(&mut self.output);
        ESCAPE.replace_all(&String::from_utf8_lossy(&self.output), "").into()
    }

    /// Waits for text that comes after the text last waited for.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        eventually(&format!("the screen shows {text:?}"), || {
            let found = self.screen()[self.seen..].find(text);
            found.map(|at| self.seen += at + text.len()).is_some()
        });
        self
    }

    pub fn types(&mut self, text: &str) -> &mut Self {
        self.keyboard.write_all(text.as_bytes()).unwrap();
        self
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill(Pid::from_raw(self.host.id() as i32), signal).unwrap();
        self
    }

    /// Also checks that the terminal is left fit for a shell.
    #[track_caller]
    pub fn exits(&mut self, code: i32) {
        eventually("the host ends", || {
            self.screen();
            self.host.try_wait().unwrap().is_some()
        });
        assert_eq!(self.host.wait().unwrap().code(), Some(code));
        let mode = tcgetattr(&self.keyboard).unwrap().local_flags;
        assert!(mode.contains(LocalFlags::ECHO | LocalFlags::ICANON | LocalFlags::ISIG));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.host.kill();
        let _ = self.host.wait();
        // The test runner shows this if the test has failed.
        println!("{}", self.screen());
    }
}
