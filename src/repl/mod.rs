//! The REPL: reading inputs from a terminal or a pipe, running them and printing what they give.

mod assistant;
mod input;
mod piped;
mod terminal;

use std::ffi::OsString;
use std::io::{IsTerminal, Write};

use nix::sys::signal::Signal;

use self::input::Input;
use crate::device;
use crate::lua::{Host, Prompt, Script};
use crate::model::{Error, Result, exit};
use crate::os::{self, interrupt};

struct Repl<'a> {
    prompt: &'a Prompt<'a>,
    is_at_terminal: bool,
    has_failed: bool,
}

/// Runs the scripts first. Returns the exit code.
pub fn main(host: &Host, scripts: &[Script], args: &[OsString]) -> Result<u8> {
    let prompt = &Prompt::new(host)?;
    let is_at_terminal = std::io::stdin().is_terminal();
    let mut repl = Repl { prompt, is_at_terminal, has_failed: false };
    for script in scripts {
        repl.settle(prompt.run_script(script, args), None)?;
    }
    if is_at_terminal {
        repl.mention_waiting_benchmarks();
        let mut terminal = terminal::Terminal::open(prompt)?;
        repl.run_all(|| terminal.read())?;
    } else {
        let mut lines_read = 0;
        repl.run_all(|| piped::read(prompt, &mut lines_read))?;
        repl.mention_waiting_benchmarks();
    }
    repl.settle(prompt.close_variables(), None)?;
    // Someone at a terminal has seen each error, and has dealt with it.
    let has_failed = !is_at_terminal && (repl.has_failed || prompt.has_a_failed_benchmark());
    Ok(if has_failed { exit::FAILURE } else { exit::SUCCESS })
}

impl Repl<'_> {
    fn run_all(&mut self, mut read: impl FnMut() -> Result<Option<Input>>) -> Result<()> {
        while let Some(Input { text, line }) = read()? {
            if self.asks_to_leave(&text) {
                break;
            }
            let values = self.prompt.run(&with_help_spelt_out(text), line);
            let values = self.settle(values, Some(format!("stdin:{line}")))?;
            let shown = values.and_then(|values| self.prompt.show(&values));
            // This runs even with nothing to show, to flush what `io.write` has left in its buffer.
            let printed = os::print(|out| shown.iter().try_for_each(|it| writeln!(out, "{it}")));
            self.report(printed)?;
        }
        Ok(())
    }

    fn asks_to_leave(&self, text: &[u8]) -> bool {
        let word = str::from_utf8(text).unwrap_or_default().trim().trim_end_matches("()");
        matches!(word, "exit" | "quit") && !self.prompt.is_defined(word)
    }

    /// Reports how a chunk ended, and any fault in the work that it only queued.
    fn settle<T>(&mut self, outcome: Result<T>, location: Option<String>) -> Result<Option<T>> {
        let value = self.report(outcome)?;
        let queued = device::finish_queued_work().map_err(|error| Error { location, ..error });
        Ok(self.report(queued)?.and(value))
    }

    /// Fails only for a signal that ends the session. With no prompt to go back to, Ctrl-C does.
    fn report<T>(&mut self, outcome: Result<T>) -> Result<Option<T>> {
        // A call such as `io.read` returns at a signal, and may have been the chunk's last step.
        let outcome = outcome.and_then(|value| interrupt::check().map(|()| value));
        if self.is_at_terminal && interrupt::pending() == Some(Signal::SIGINT) {
            interrupt::clear();
            // Past the terminal's own "^C".
            let _ = writeln!(std::io::stderr());
        }
        interrupt::check()?;
        if let Err(error) = &outcome {
            self.has_failed = true;
            let _ = os::print(|_| Ok(()));
            notice!("{error}");
        }
        Ok(outcome.ok())
    }

    fn mention_waiting_benchmarks(&self) {
        let names = self.prompt.waiting_benchmarks();
        if !names.is_empty() {
            notice!(
                "registered, and not run until bench.run_all_benchmarks(): {}",
                names.join(", ")
            );
        }
    }
}

/// `gpu.buffer?` and `?gpu.buffer` stand for `help(gpu.buffer)`, and `?` for `help()`.
/// A path with no value is looked up as a name, which finds `Buffer:read` or suggests another.
fn with_help_spelt_out(text: Vec<u8>) -> Vec<u8> {
    let typed = str::from_utf8(&text).unwrap_or_default().trim();
    let is_in_path = |it: char| it.is_ascii_alphanumeric() || "_.:[]".contains(it);
    let topic = typed.trim_matches('?').trim_end_matches(['.', ':']);
    if typed.trim_matches('?') == typed || !topic.chars().all(is_in_path) {
        return text;
    }
    if topic.is_empty() {
        return "require('moonwarp').help()".into();
    }
    let path = topic.replace(':', ".");
    let value = format!("pcall(function() return {path} end) and {path}");
    format!("require('moonwarp').help({value} or '{topic}')").into()
}
