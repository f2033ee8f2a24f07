//! What the line editor asks while the user types: completions, hints, colours, and what Enter does.

use std::borrow::Cow;

use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{Context, Helper};

use crate::lua::Prompt;
use crate::lua::tokens::{Kind, tokens};

const INDENT: &str = "  ";

pub struct Assistant<'a> {
    pub prompt: &'a Prompt<'a>,
}

impl Helper for Assistant<'_> {}

impl Validator for Assistant<'_> {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(match self.prompt.is_unfinished(context.input().as_bytes()) {
            true => ValidationResult::Incomplete,
            false => ValidationResult::Valid(None),
        })
    }
}

impl Completer for Assistant<'_> {
    type Candidate = Pair;

    fn complete(
        &self,
        line: &str,
        at: usize,
        _: &Context,
    ) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &line[..at];
        let last_line = before.rsplit('\n').next().unwrap_or_default();
        let last = tokens(before.as_bytes()).last().filter(|token| token.end == at);
        let (start, words) = match last.map(|token| (token.kind, token.start)) {
            _ if last_line.trim().is_empty() => (at, vec![INDENT.into()]),
            // The completer starts at the string's quote, so no earlier apostrophe misleads it.
            Some((Kind::OpenText, quote)) if !before[quote..].starts_with('[') => {
                let (start, files) =
                    FilenameCompleter::new().complete_path(&before[quote..], at - quote)?;
                return Ok((quote + start, files));
            }
            Some((Kind::OpenText | Kind::Text | Kind::Comment | Kind::Number, _)) => {
                (at, Vec::new())
            }
            _ => self.prompt.completions(before),
        };
        let pair = |word: String| Pair { display: word.clone(), replacement: word };
        Ok((start, words.into_iter().map(pair).collect()))
    }
}

/// Dim text after the cursor, which no key turns into input.
pub struct Reminder(String);

impl Hint for Reminder {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Assistant<'_> {
    type Hint = Reminder;

    fn hint(&self, line: &str, at: usize, _: &Context) -> Option<Reminder> {
        match line {
            _ if at < line.len() => None,
            // rustyline has no second prompt, so this shows that the input goes on.
            _ if line.trim_end_matches(' ').ends_with('\n') => Some(Reminder("...".into())),
            _ => self.prompt.parameters(line).map(Reminder),
        }
    }
}

impl Highlighter for Assistant<'_> {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        let (mut styled, mut copied) = (String::new(), 0);
        for token in tokens(line.as_bytes()) {
            let style = match token.kind {
                Kind::Keyword => 35,
                Kind::Number => 36,
                Kind::Text | Kind::OpenText => 33,
                Kind::Comment => 2,
                Kind::Name | Kind::Symbol => continue,
            };
            styled += &format!("{}\x1b[{style}m{}\x1b[0m", &line[copied..token.start], token.text);
            copied = token.end;
        }
        (styled + &line[copied..]).into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        format!("\x1b[2m{hint}\x1b[0m").into()
    }

    /// Redrawing a long input at each character would make pasting it slow.
    fn highlight_char(&self, line: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor && line.len() < 400
    }
}
