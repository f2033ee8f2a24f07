//! Inputs from a pipe or a file: lines as if typed, with no prompts.

use super::Input;
use crate::lua::{Prompt, tokens, without_preamble};
use crate::model::Result;

/// Compiling an input again at each line takes quadratic time. So from this many lines on, that is
/// done only where its blocks and brackets seem closed, and whenever its length has doubled.
const LONG_INPUT: usize = 256;

pub struct Piped<'a> {
    prompt: &'a Prompt<'a>,
    lines_read: usize,
}

impl<'a> Piped<'a> {
    pub fn new(prompt: &'a Prompt<'a>) -> Self {
        Self { prompt, lines_read: 0 }
    }

    /// What is unfinished at the end is an input too, so that its error is shown.
    fn read(&mut self) -> Result<Option<Input>> {
        let mut input = Input { text: Vec::new(), line: self.lines_read + 1 };
        let mut depth = 0;
        for length in 1.. {
            let Some(line) = self.prompt.read_line()? else { break };
            let line = if self.lines_read == 0 { first_line(&line) } else { &line };
            self.lines_read += 1;
            input.text.extend(line);
            depth += tokens::tokens(line).map(|token| token.nesting()).sum::<i64>();
            let may_end = length < LONG_INPUT || depth <= 0 || length.is_power_of_two();
            if may_end && !self.prompt.is_unfinished(&input.text) {
                break;
            }
        }
        Ok((self.lines_read >= input.line).then_some(input))
    }
}

impl Iterator for Piped<'_> {
    type Item = Result<Input>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().transpose()
    }
}

/// Unlike in a script, a `#` with no `!` is Lua's length operator.
fn first_line(line: &[u8]) -> &[u8] {
    if line.starts_with(b"#") && !line.starts_with(b"#!") { line } else { without_preamble(line) }
}
