//! Inputs from a pipe or a file: lines as if typed, with no prompts.

use super::input::Input;
use crate::lua::tokens::{self, Kind};
use crate::lua::{Prompt, without_preamble};
use crate::model::Result;

/// Compiling an input again at each line takes quadratic time. So from this many lines on, that is
/// done only where its blocks and brackets seem closed, and whenever its length has doubled.
const LONG_INPUT: usize = 256;

/// What is unfinished at the end is an input too, so that its error is shown.
pub fn read(prompt: &Prompt<'_>, lines_read: &mut usize) -> Result<Option<Input>> {
    let mut input = Input { text: Vec::new(), line: *lines_read + 1 };
    let mut nesting = Nesting::default();
    for length in 1.. {
        let Some(line) = prompt.read_line()? else { break };
        let line = if *lines_read == 0 { first_line(&line) } else { &line };
        *lines_read += 1;
        input.text.extend(line);
        nesting.follow(line);
        let may_end = length < LONG_INPUT || !nesting.is_open() || length.is_power_of_two();
        if may_end && !prompt.is_unfinished(&input.text) {
            break;
        }
    }
    Ok((*lines_read >= input.line).then_some(input))
}

/// What the lines so far have left open.
#[derive(Default)]
struct Nesting {
    depth: i64,
    /// The start of a long string or comment, such as `[=[`, whose words are not code.
    long_bracket: Vec<u8>,
    awaits_operand: bool,
}

impl Nesting {
    fn follow(&mut self, line: &[u8]) {
        let text = [&std::mem::take(&mut self.long_bracket), line].concat();
        for token in tokens::tokens(&text) {
            self.depth += token.nesting();
            let written = &text[token.span()];
            if written.ends_with(b"\n") && matches!(written[0], b'[' | b'-') {
                let mut brackets = (1..).zip(written).filter(|(_, byte)| **byte == b'[');
                self.long_bracket = written[..brackets.nth(1).map_or(0, |(end, _)| end)].into();
            } else if token.kind != Kind::Comment {
                let is_operator = token.kind == Kind::Symbol || matches!(token.text, "and" | "or");
                let may_be_last = token.ends_a_value() || matches!(token.text, ";" | "::" | ">");
                self.awaits_operand = is_operator && !may_be_last;
            }
        }
    }

    fn is_open(&self) -> bool {
        self.depth > 0 || !self.long_bracket.is_empty() || self.awaits_operand
    }
}

/// Unlike in a script, a `#` with no `!` is Lua's length operator.
fn first_line(line: &[u8]) -> &[u8] {
    if line.starts_with(b"#") && !line.starts_with(b"#!") { line } else { without_preamble(line) }
}
