//! Deciding whether typed text is an expression, statements, or not yet finished.

use super::tokens::{self, Kind};
use super::{Prompt, locals};
use crate::model::Result;

/// How many of an input's last lines are tried as the start of a closing expression.
const MAX_TRIES: usize = 4;

impl Prompt<'_> {
    /// Whether the input is not valid yet, and more lines could make it so.
    pub fn is_unfinished(&self, typed: &[u8]) -> bool {
        // With the line's end, an unclosed quote is an error and not a wish for more.
        let typed = [typed, b"\n"].concat();
        let mut wants_more = false;
        for form in forms(&typed) {
            match self.host.compile("=", &form) {
                Ok(_) => return false,
                Err(mlua::Error::SyntaxError { incomplete_input: true, .. }) => wants_more = true,
                Err(_) => {}
            }
        }
        wants_more
    }

    /// The input as a chunk that compiles, and returns the values of a closing expression.
    pub(super) fn as_chunk(&self, name: &str, typed: &[u8]) -> Result<Vec<u8>> {
        let mut errors = Vec::new();
        for form in forms(typed) {
            match self.host.compile(name, &form) {
                Ok(_) => return Ok(form),
                Err(error) => errors.push(error),
            }
        }
        // `1 + + 2` is best explained as an expression, and `x = = 1` as a statement.
        let is_statement = tokens::code(typed).first().is_some_and(|it| it.kind == Kind::Keyword)
            || errors[0].to_string().contains("<eof> expected");
        Err(errors.swap_remove(if is_statement { errors.len() - 1 } else { 0 }).into())
    }
}

/// The ways to read an input, best first: an expression, statements and an expression, statements.
fn forms(typed: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    let tokens = tokens::code(typed);
    // A token after a `;`, or a name or number that starts a line after a value, cannot continue
    // the statement before it. So a `return` there changes no meaning.
    let may_start_a_statement = |&at: &usize| {
        let (before, token) = (tokens[at - 1], tokens[at]);
        let starts_a_line = typed[before.end..token.start].contains(&b'\n');
        before.text == ";" && token.text != ";"
            || starts_a_line
                && before.ends_a_value()
                && matches!(token.kind, Kind::Name | Kind::Number)
    };
    let starts = Vec::from_iter(locals::top_level(&tokens).skip(1).filter(may_start_a_statement));
    let starts = Vec::from_iter(starts.iter().rev().take(MAX_TRIES).map(|&at| tokens[at].start));
    let returning = |start| [&typed[..start], b"return ", &typed[start..]].concat();
    [0].into_iter().chain(starts).map(returning).chain([typed.to_vec()])
}
