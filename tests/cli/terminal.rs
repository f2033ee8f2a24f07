//! Children and the terminal: who reads it, and who gets its Ctrl-C.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};

use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};

use crate::support::{Scratch, eventually};

/// The binary in the foreground of a terminal of its own.
struct Terminal {
    host: Child,
    keyboard: File,
    screen: Vec<u8>,
}

impl Terminal {
    fn start(scratch: &Scratch, args: &[&str]) -> Self {
        let pty = nix::pty::openpty(None, None).unwrap();
        fcntl(&pty.master, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK)).unwrap();
        let end = || pty.slave.try_clone().unwrap();
        let mut setsid = Command::new("setsid");
        setsid.args(["--ctty", env!("CARGO_BIN_EXE_moonwarp")]).args(args);
        setsid.current_dir(scratch.path("")).stdin(end()).stdout(end()).stderr(end());
        Self { host: setsid.spawn().unwrap(), keyboard: pty.master.into(), screen: Vec::new() }
    }

    fn shows(&mut self, text: &str) -> &mut Self {
        eventually(&format!("the screen shows {text:?}"), || {
            let _ = self.keyboard.read_to_end(&mut self.screen);
            String::from_utf8_lossy(&self.screen).contains(text)
        });
        self
    }

    fn types(&mut self, text: &str) -> &mut Self {
        self.keyboard.write_all(text.as_bytes()).unwrap();
        self
    }

    fn exits(&mut self, code: i32) {
        assert_eq!(self.host.wait().unwrap().code(), Some(code));
    }
}

#[test]
fn a_debuggers_prompt_appears_and_can_be_answered() {
    let worker = "[ $RANK = 1 ] || { printf '(Pdb) '; read line; echo; echo got $line; }";
    let scratch = Scratch::new();
    let mut terminal = Terminal::start(&scratch, &["launch", "-n", "2", "sh", "-c", worker]);
    terminal.shows("[0] (Pdb) ").types("next\n").shows("[0] got next").exits(0);
}

#[test]
fn ctrl_c_reaches_workers_as_sigterm() {
    let worker = "trap 'echo got TERM; exit' TERM; trap 'exit' INT; echo up; sleep 300 & wait";
    let scratch = Scratch::new();
    let mut terminal = Terminal::start(&scratch, &["launch", "sh", "-c", worker]);
    terminal.shows("up").types("\x03").shows("got TERM").exits(130);
}

#[test]
fn a_shell_command_has_the_terminal() {
    let code = "os.execute 'echo name?; read name </dev/tty; echo hello $name'";
    let scratch = Scratch::new();
    Terminal::start(&scratch, &["-e", code])
        .shows("name?")
        .types("you\n")
        .shows("hello you")
        .exits(0);
}
