//! Splitting Lua into tokens, whether or not it is finished or valid.

use std::ops::Range;

pub const KEYWORDS: [&str; 22] = [
    "and", "break", "do", "else", "elseif", "end", "false", "for", "function", "goto", "if", "in",
    "local", "nil", "not", "or", "repeat", "return", "then", "true", "until", "while",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kind {
    Name,
    Keyword,
    Number,
    Text,
    /// A string with no end.
    OpenText,
    Comment,
    Symbol,
}

#[derive(Debug, Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Empty if it is not UTF-8, as a string or a comment may not be.
    pub text: &'a str,
    pub start: usize,
    pub end: usize,
}

impl Token<'_> {
    pub fn span(&self) -> Range<usize> {
        self.start..self.end
    }

    /// How it changes the number of open blocks and brackets.
    pub fn nesting(&self) -> i64 {
        match self.text {
            "(" | "[" | "{" | "do" | "if" | "function" | "repeat" => 1,
            ")" | "]" | "}" | "end" | "until" => -1,
            _ => 0,
        }
    }

    pub fn ends_a_value(&self) -> bool {
        matches!(self.kind, Kind::Name | Kind::Number | Kind::Text)
            || matches!(self.text, ")" | "]" | "}" | "..." | "end" | "nil" | "true" | "false")
    }
}

pub fn is_name(text: &str) -> bool {
    tokens(text.as_bytes()).next().is_some_and(|it| it.kind == Kind::Name && it.text == text)
}

pub fn tokens(source: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start =
            end + source[end..].iter().position(|byte| !b" \t\n\r\x0b\x0c".contains(byte))?;
        let (kind, length) = first_token(&source[start..]);
        end = start + length;
        Some(Token { kind, text: str::from_utf8(&source[start..end]).unwrap_or(""), start, end })
    })
}

/// The tokens that are not comments.
pub fn code(source: &[u8]) -> Vec<Token<'_>> {
    tokens(source).filter(|token| token.kind != Kind::Comment).collect()
}

fn first_token(rest: &[u8]) -> (Kind, usize) {
    let run = |fits: fn(&u8) -> bool| rest.iter().take_while(|byte| fits(byte)).count();
    match rest {
        [b'-', b'-', after @ ..] => match long_bracket(after) {
            Some((_, length)) => (Kind::Comment, 2 + length),
            None => (Kind::Comment, run(|byte| !matches!(byte, b'\n' | b'\r'))),
        },
        [b'"' | b'\'', ..] => quoted(rest),
        [b'[', ..] => long_bracket(rest).unwrap_or((Kind::Symbol, 1)),
        [b'0'..=b'9', ..] => {
            (Kind::Number, run(|byte| byte.is_ascii_alphanumeric() || *byte == b'.'))
        }
        [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => {
            let word = &rest[..run(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')];
            let is_keyword = KEYWORDS.iter().any(|keyword| keyword.as_bytes() == word);
            (if is_keyword { Kind::Keyword } else { Kind::Name }, word.len())
        }
        [b'.', ..] => (Kind::Symbol, run(|byte| *byte == b'.')),
        [b':', b':', ..] => (Kind::Symbol, 2),
        _ => (Kind::Symbol, run(|byte| !byte.is_ascii()).max(1)),
    }
}

fn quoted(rest: &[u8]) -> (Kind, usize) {
    let mut at = 1;
    while let Some(&byte) = rest.get(at) {
        if byte == rest[0] {
            return (Kind::Text, at + 1);
        }
        at += if byte == b'\\' { 2 } else { 1 };
    }
    (Kind::OpenText, rest.len())
}

/// `[[ … ]]` or `[=[ … ]=]`
fn long_bracket(rest: &[u8]) -> Option<(Kind, usize)> {
    let level = rest.strip_prefix(b"[")?.iter().take_while(|byte| **byte == b'=').count();
    let body = rest[1 + level..].strip_prefix(b"[")?;
    let close = format!("]{}]", "=".repeat(level));
    Some(match body.windows(close.len()).position(|window| window == close.as_bytes()) {
        Some(length) => (Kind::Text, length + 2 * close.len()),
        None => (Kind::OpenText, rest.len()),
    })
}
