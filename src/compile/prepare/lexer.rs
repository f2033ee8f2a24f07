//! C++ text as tokens, before preprocessing. Comments are dropped and any text is accepted.

use std::collections::BTreeSet;
use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Word,
    /// A number, a string or a character.
    Literal,
    /// One character, or `::`.
    Mark,
    /// A whole preprocessor line, with its continuations.
    Directive,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub class: Class,
    pub text: &'a str,
    pub start: usize,
}

impl<'a> Token<'a> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// The name and the operands of a directive.
    pub fn directive(&self) -> Option<(&'a str, Vec<Token<'a>>)> {
        if self.class != Class::Directive {
            return None;
        }
        let mut operands = scan(self.text, 1, false);
        operands.iter_mut().for_each(|token| token.start += self.start);
        (!operands.is_empty()).then(|| (operands.remove(0).text, operands))
    }
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    scan(text, 0, true)
}

pub fn words<'a>(tokens: &[Token<'a>]) -> impl Iterator<Item = &'a str> {
    tokens.iter().filter(|token| token.class == Class::Word).map(|token| token.text)
}

pub fn range(tokens: &[Token<'_>]) -> Range<usize> {
    tokens.first().map_or(0, |token| token.start)..tokens.last().map_or(0, Token::end)
}

/// A word that counts as mentioned wherever one of the standard library's traits is.
pub const ANY_TRAIT: &str = "std::is_";

/// The words and numbers, a string's first word with its quote, and also `std::name`, `<<<` and
/// `using namespace std` wherever the tokens say so.
pub fn mentions(tokens: &[Token<'_>]) -> BTreeSet<String> {
    let words = tokens.iter().filter_map(|token| match token.class {
        Class::Word => Some(token.text),
        Class::Literal => {
            let rest = token.text.bytes().skip(1).take_while(|byte| is_word_byte(*byte));
            token.text.get(..1 + rest.count())
        }
        Class::Mark | Class::Directive => None,
    });
    let words: BTreeSet<_> = words.collect();
    let phrases = tokens.windows(3).filter_map(|three| match [0, 1, 2].map(|at| three[at].text) {
        ["std", "::", name] => Some(format!("std::{name}")),
        ["<", "<", "<"] => Some("<<<".into()),
        ["using", "namespace", "std"] => Some("using namespace std".into()),
        _ => None,
    });
    let mut all: BTreeSet<_> = words.into_iter().map(String::from).chain(phrases).collect();
    if all.iter().any(|word| word.starts_with(ANY_TRAIT)) {
        all.insert(ANY_TRAIT.into());
    }
    all
}

/// The words in the operand of each word that `asks`, with that word, and the members in `&T::name`.
/// Each comes with whether it is used as a function can be.
pub fn asked(tokens: &[Token<'_>], asks: impl Fn(&str) -> bool) -> BTreeSet<(String, bool)> {
    /// As in `sizeof *table`.
    const LONGEST_BARE_OPERAND: usize = 4;
    let opens = |at: usize, bracket| tokens.get(at).is_some_and(|token| token.text == bracket);
    let (mut found, mut end) = (BTreeSet::new(), 0);
    for (at, token) in tokens.iter().enumerate().filter(|(_, token)| token.class == Class::Word) {
        if at >= end && asks(token.text) {
            end = if opens(at + 1, "(") { after_group(tokens, at + 1) } else { at + 1 };
            if token.text == "requires" && opens(end, "{") {
                end = after_group(tokens, end);
            } else if end == at + 1 && token.text == "sizeof" {
                end += LONGEST_BARE_OPERAND;
            }
        }
        if at < end || at >= 3 && opens(at - 3, "&") && opens(at - 1, "::") {
            let follows = |mark| at > 0 && opens(at - 1, mark);
            let is_call = opens(at + 1, "(") || opens(at + 1, "<");
            found.insert((token.text, is_call || follows("&") || follows("::")));
        }
    }
    found.into_iter().map(|(word, may_be_function)| (word.into(), may_be_function)).collect()
}

/// The words that no bracket among `brackets`, such as "{}", encloses.
pub fn outer_words<'a>(tokens: &[Token<'a>], brackets: &str) -> Vec<&'a str> {
    let mut depth = 0usize;
    let is_outer = |token: &&Token<'a>| {
        match brackets.find(token.text).filter(|_| token.class == Class::Mark) {
            Some(at) if at % 2 == 0 => depth += 1,
            Some(_) => depth = depth.saturating_sub(1),
            None => {}
        }
        depth == 0 && token.class == Class::Word
    };
    tokens.iter().filter(is_outer).map(|token| token.text).collect()
}

/// How many more braces `tokens` open than they close.
pub fn brace_balance(tokens: &[Token<'_>]) -> isize {
    tokens.iter().map(|token| isize::from(token.text == "{") - isize::from(token.text == "}")).sum()
}

/// The tokens on one line, with a space wherever the source had a gap.
pub fn spell(tokens: &[Token<'_>]) -> String {
    let mut text = String::new();
    for (index, token) in tokens.iter().enumerate() {
        if index > 0 && tokens[index - 1].end() != token.start {
            text.push(' ');
        }
        text.push_str(token.text);
    }
    text
}

/// The index after the bracket that closes the one at `open`, or the end.
pub fn after_group(tokens: &[Token<'_>], open: usize) -> usize {
    let is_angle = tokens.get(open).is_some_and(|token| token.text == "<");
    let mut depth = 0;
    // For each open `<`, whether it has a gap on both sides.
    let mut angles = Vec::new();
    for (index, token) in tokens.iter().enumerate().skip(open) {
        match token.text {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" => depth -= 1,
            "<" if index == open => angles.push(false),
            "<" | ">" if is_angle && depth == 0 => count_angle(tokens, index, &mut angles),
            _ => {}
        }
        if depth <= 0 && angles.is_empty() {
            return index + 1;
        }
    }
    tokens.len()
}

/// Only a compiler knows which `<` and `>` are brackets, so this goes by how people space them.
fn count_angle(tokens: &[Token<'_>], at: usize, angles: &mut Vec<bool>) {
    let token = tokens[at];
    let before = Some(tokens[at - 1]).filter(|before| before.end() == token.start);
    let after = tokens.get(at + 1).filter(|after| after.start == token.end());
    match (before.map(|before| before.text), token.text, after.map(|after| after.text)) {
        (Some("<"), "<", _) | (_, "<", Some("<" | "=")) => {}
        (Some("-"), ">", _) | (_, ">", Some("=")) => {}
        (before, "<", after) => angles.push(before.is_none() && after.is_none()),
        (before, ..) => {
            // In `enable_if<N < 8>`, the second `<` was a comparison.
            while angles.pop().is_some_and(|is_spaced| is_spaced && before.is_some()) {}
        }
    }
}

fn scan(text: &str, mut at: usize, with_directives: bool) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut starts_line = with_directives;
    while at < text.len() {
        let (mut class, mut length) = next(&text[at..]);
        if starts_line && text[at..].starts_with('#') {
            (class, length) = (Some(Class::Directive), directive_length(&text[at..]));
        }
        if let Some(class) = class {
            tokens.push(Token { class, text: &text[at..at + length], start: at });
            starts_line = false;
        } else if text[at..].starts_with('\n') {
            starts_line = with_directives;
        }
        at += length;
    }
    tokens
}

fn directive_length(text: &str) -> usize {
    let mut at = 0;
    while at < text.len() && !text[at..].starts_with('\n') {
        at += next(&text[at..]).1;
    }
    at
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The class (none for space or a comment) and length of what `text` starts with.
fn next(text: &str) -> (Option<Class>, usize) {
    let bytes = text.as_bytes();
    match bytes {
        [b'\\', b'\n', ..] => (None, 2),
        [b'/', b'/', ..] => {
            let mut ends = text.match_indices('\n').map(|(at, _)| at);
            (None, ends.find(|at| bytes[at - 1] != b'\\').unwrap_or(text.len()))
        }
        [b'/', b'*', ..] => (None, text[2..].find("*/").map_or(text.len(), |at| at + 4)),
        [b':', b':', ..] => (Some(Class::Mark), 2),
        [b'"' | b'\'', ..] => (Some(Class::Literal), quoted_length(bytes)),
        [b'0'..=b'9', ..] => {
            let in_number = |byte: &&u8| is_word_byte(**byte) || matches!(byte, b'.' | b'\'');
            (Some(Class::Literal), bytes.iter().take_while(in_number).count())
        }
        [first, ..] if is_word_byte(*first) => {
            let length = bytes.iter().take_while(|byte| is_word_byte(**byte)).count();
            match raw_string_length(text, length) {
                Some(length) => (Some(Class::Literal), length),
                None => (Some(Class::Word), length),
            }
        }
        [first, ..] if first.is_ascii_whitespace() => (None, 1),
        _ => (Some(Class::Mark), 1),
    }
}

/// A quote that is never closed, as in `#error don't`, ends with its line.
fn quoted_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        match byte {
            b'\n' => return at,
            b'\\' => at += 2,
            _ if byte == bytes[0] => return at + 1,
            _ => at += 1,
        }
    }
    bytes.len()
}

fn raw_string_length(text: &str, prefix: usize) -> Option<usize> {
    const LONGEST_DELIMITER: usize = 16;
    if !matches!(&text[..prefix], "R" | "LR" | "uR" | "UR" | "u8R") {
        return None;
    }
    let rest = text[prefix..].strip_prefix('"')?;
    let open = rest.bytes().take(LONGEST_DELIMITER + 1).position(|byte| byte == b'(')?;
    let close = format!("){}\"", &rest[..open]);
    Some(rest.find(&close).map_or(text.len(), |at| prefix + 1 + at + close.len()))
}

/// Words whose parentheses are not a function's parameters.
pub const ATTRIBUTES: &[&str] = &[
    "__launch_bounds__",
    "__cluster_dims__",
    "__maxnreg__",
    "__block_size__",
    "__attribute__",
    "__declspec",
    "__align__",
    "__builtin_align__",
    "alignas",
    "_Pragma",
];
