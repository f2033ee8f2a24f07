//! A file as a flat list of tokens.

use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use regex::Regex;

/// Positions of tokens.
pub type Span = Range<usize>;

/// A file and its headers, as tokens with the macros expanded.
pub struct Code {
    pub(super) tokens: Vec<String>,
    /// For a bracket, the position of its other half. For any other token, its own.
    pub(super) partners: Vec<usize>,
}

impl Code {
    pub(super) fn new(tokens: Vec<String>) -> Self {
        let (mut partners, mut open) = (Vec::from_iter(0..tokens.len()), Vec::new());
        for (at, token) in tokens.iter().enumerate() {
            match token.as_str() {
                "(" | "[" | "{" => open.push(at),
                ")" | "]" | "}" => partners.swap(open.pop().unwrap_or(at), at),
                _ => {}
            }
        }
        Self { tokens, partners }
    }

    /// The token at `at`, or an empty one outside the code.
    pub(super) fn token(&self, at: usize) -> &str {
        self.tokens.get(at).map_or("", String::as_str)
    }

    pub(super) fn before(&self, at: usize) -> &str {
        self.token(at.wrapping_sub(1))
    }

    pub fn words(&self, span: Span) -> impl DoubleEndedIterator<Item = &str> {
        span.map(|at| self.token(at))
    }

    pub(super) fn text(&self, span: Span) -> String {
        spell(self.words(span))
    }

    pub(super) fn mentions<'a>(&'a self, name: &'a str) -> impl Iterator<Item = usize> + 'a {
        (0..self.tokens.len()).filter(move |&at| self.tokens[at] == name)
    }

    /// The position after the token at `at`, or after the bracket that closes it.
    pub(super) fn after(&self, at: usize) -> usize {
        self.partners.get(at).map_or(at, |&partner| partner.max(at)) + 1
    }

    /// What the bracket at `open` encloses.
    pub(super) fn inside(&self, open: usize) -> Span {
        open + 1..(self.after(open) - 1).max(open + 1)
    }

    /// The positions from `start` on, without those inside brackets.
    pub(super) fn onwards(&self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |&at| Some(self.after(at)))
            .take_while(|&at| at < self.tokens.len())
    }

    /// What the `<` at `open` encloses, if it may begin a template's arguments.
    pub(super) fn angles(&self, open: usize) -> Option<Span> {
        let mut depth = 0;
        for at in self.onwards(open) {
            match self.token(at) {
                "<" => depth += 1,
                _ if at == open => break,
                ">" if depth == 1 => return Some(open + 1..at),
                ">" => depth -= 1,
                ";" | ")" | "]" | "}" | "{" => break,
                _ => {}
            }
        }
        None
    }

    /// The parts of `span` between its commas.
    pub(super) fn list(&self, span: Span) -> Vec<Span> {
        let (mut items, mut start, mut skipped) = (Vec::new(), span.start, 0);
        for at in self.onwards(span.start).take_while(|&at| at < span.end) {
            if at >= skipped && self.token(at) == "," {
                items.push(start..at);
                start = at + 1;
            } else if let Some(arguments) = self.angles(at).filter(|it| it.end < span.end) {
                skipped = skipped.max(arguments.end);
            }
        }
        items.extend((start < span.end).then_some(start..span.end));
        items
    }

    /// Where the statement or declaration around `at` begins.
    pub(super) fn statement_start(&self, at: usize) -> usize {
        (0..=at).rev().find(|&at| matches!(self.before(at), ";" | "{" | "}")).unwrap_or(0)
    }
}

pub fn is_match(text: &str, pattern: &str) -> bool {
    thread_local! {
        /// The same few patterns are tried on every name.
        static COMPILED: RefCell<HashMap<String, Option<Regex>>> = RefCell::default();
    }
    COMPILED.with_borrow_mut(|compiled| {
        let regex = compiled.entry(pattern.into()).or_insert_with(|| Regex::new(pattern).ok());
        regex.as_ref().is_some_and(|regex| regex.is_match(text))
    })
}

pub fn is_like(name: &str, wanted: &str) -> bool {
    is_match(&name.to_lowercase(), wanted)
}

pub fn is_word(token: &str) -> bool {
    token.starts_with(|first: char| first.is_alphabetic() || matches!(first, '_' | '$'))
}

/// Joins tokens, with a space only between words and after a comma.
pub fn spell<'a>(tokens: impl IntoIterator<Item = &'a str>) -> String {
    let is_letter = |letter: char| letter.is_alphanumeric() || letter == '_';
    tokens.into_iter().fold(String::new(), |text, token| {
        let has_gap =
            text.ends_with(',') || text.ends_with(is_letter) && token.starts_with(is_letter);
        text + if has_gap { " " } else { "" } + token
    })
}
