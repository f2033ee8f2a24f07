//! Inputs from a terminal, with line editing and history.

use std::fs::DirBuilder;
use std::io::{IsTerminal, PipeReader, stdin, stdout};
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{LocalFlags, SetArg, SpecialCharacterIndices, tcgetattr, tcsetattr};
use nix::unistd::Pid;
use rustyline::config::{Behavior, BellStyle, CompletionType, Config};
use rustyline::error::ReadlineError;
use rustyline::history::FileHistory;

use super::assistant::Assistant;
use super::input::Input;
use crate::child;
use crate::lua::Prompt;
use crate::model::{Error, Result};
use crate::os::{self, interrupt};

const PROMPT: (&str, &str) = ("moonwarp> ", "\x1b[32mmoonwarp>\x1b[0m ");
const HISTORY_LENGTH: usize = 10_000;

pub struct Terminal<'a> {
    editor: rustyline::Editor<Assistant<'a>, FileHistory>,
    history: Option<PathBuf>,
}

impl<'a> Terminal<'a> {
    pub fn open(prompt: &'a Prompt<'a>) -> Result<Self> {
        let config = Config::builder()
            .max_history_size(HISTORY_LENGTH)
            .map_err(unreadable)?
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .bell_style(BellStyle::None)
            // Under `moonwarp | tee log`, the editing stays on the terminal.
            .behavior(if stdout().is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm });
        let mut editor = rustyline::Editor::with_config(config.build()).map_err(unreadable)?;
        editor.set_helper(Some(Assistant { prompt }));
        // Without its file, history still lasts for the session.
        let history = history_file();
        let _ = history.as_ref().map(|file| editor.load_history(file));
        notice!(
            "version {}, with Lua 5.5. help() explains, Tab completes, Ctrl-D leaves.",
            env!("CARGO_PKG_VERSION")
        );
        Ok(Self { editor, history })
    }

    pub fn read(&mut self) -> Result<Option<Input>> {
        self.leave_an_unfinished_line()?;
        let text = loop {
            // rustyline sets the terminal's mode right after its Ctrl-Z, so that cannot be put off.
            match until_a_signal(|| child::with_plain_ctrl_z(|| self.editor.readline(&PROMPT)))? {
                Ok(text) => break text,
                Err(ReadlineError::Interrupted) => {}
                Err(ReadlineError::Eof) => return Ok(None),
                Err(ReadlineError::Io(cause))
                    if cause.kind() == std::io::ErrorKind::InvalidData =>
                {
                    notice!("that input was not UTF-8, and was dropped")
                }
                Err(cause) => return Err(unreadable(cause)),
            }
        };
        // History is saved at once, since the input may be `os.exit()`.
        let _ = self.editor.add_history_entry(text.trim_end());
        let _ = self.history.as_ref().map(|file| self.editor.append_history(file));
        Ok(Some(Input { text: text.into(), line: 1 }))
    }

    /// The prompt wipes its line. A row of spaces wraps to the next only if this one has text.
    fn leave_an_unfinished_line(&mut self) -> Result<()> {
        let size = self.editor.dimensions().filter(|_| stdout().is_terminal());
        let Some((columns, _)) = size else { return Ok(()) };
        os::print(|out| write!(out, "{}\r", " ".repeat(columns.into())))
    }
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::io("read from the terminal", cause)
}

/// rustyline makes the file itself private.
fn history_file() -> Option<PathBuf> {
    let folder = |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
    let in_home = || Some(folder("HOME").filter(|home| home.is_dir())?.join(".local/state"));
    let folder = folder("XDG_STATE_HOME").or_else(in_home)?.join("moonwarp");
    DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    Some(folder.join("history"))
}

/// rustyline reads on after SIGTERM or SIGHUP, so another thread has to end its read.
fn until_a_signal<T>(read: impl FnOnce() -> T) -> Result<T> {
    let mode = tcgetattr(stdin());
    let (has_returned, reading) = std::io::pipe().map_err(unreadable)?;
    let value = std::thread::scope(|scope| {
        scope.spawn(|| end_the_read_at_a_signal(&has_returned));
        let _reading = reading;
        read()
    });
    if ending_signal().is_some() {
        let _ = mode.map(|mode| tcsetattr(stdin(), SetArg::TCSANOW, &mode));
    }
    interrupt::check().map(|()| value)
}

/// A Ctrl-C at the prompt has nothing to stop.
fn ending_signal() -> Option<Signal> {
    if interrupt::pending() == Some(Signal::SIGINT) {
        interrupt::clear();
    }
    interrupt::pending().filter(|signal| *signal != Signal::SIGINT)
}

fn end_the_read_at_a_signal(has_returned: &PipeReader) {
    let signal = loop {
        if interrupt::wait_readable(&[has_returned.as_fd()], None).is_ok() {
            return;
        }
        if let Some(signal) = ending_signal() {
            break signal;
        }
    };
    // A terminal that waits for no characters reads as ended, once the read under way is broken
    // off. This repeats, since rustyline may not have set its own mode yet.
    let mut watched = [PollFd::new(has_returned.as_fd(), PollFlags::POLLIN)];
    while poll(&mut watched, 10u8) != Ok(1) {
        if let Ok(mut mode) = tcgetattr(stdin()) {
            mode.local_flags.remove(LocalFlags::ICANON);
            mode.control_chars[SpecialCharacterIndices::VMIN as usize] = 0;
            let _ = tcsetattr(stdin(), SetArg::TCSANOW, &mode);
        }
        // Linux gives a process's signal to its main thread, which is the one that reads.
        let _ = kill(Pid::this(), signal);
    }
}
