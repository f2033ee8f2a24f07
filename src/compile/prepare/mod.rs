//! Source preparation: a file as its author keeps it becomes one that holds device code only.
//! Nothing moves to another line, so the compilers' messages stay true.

mod classify;
pub mod lexer;
mod macros;
mod outline;
mod split;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::ops::Range;

pub use classify::Role;
pub use outline::{Declaration, Inclusion, Outline};

/// The declarations that a kernel needs.
pub struct Selection<'a> {
    outline: &'a Outline,
    kept: Vec<bool>,
    /// Every word in them, and in the macros that they use.
    pub mentions: HashSet<&'a str>,
}

impl<'a> Selection<'a> {
    /// Keeps what `roots` name, what `also` asks for, what is not understood, and all they use.
    pub fn new(
        outline: &'a Outline,
        roots: impl Iterator<Item = &'a str>,
        also: impl Fn(&Declaration) -> bool,
    ) -> Self {
        let mut by_name: HashMap<&str, Vec<usize>> = HashMap::new();
        let mut to_keep = Vec::new();
        for (index, each) in outline.declarations.iter().enumerate() {
            if each.role == Role::Host {
                continue;
            }
            let is_implicit = each.names.is_empty() || classify::is_in_device_library(&each.scope);
            if is_implicit || also(each) {
                to_keep.push(index);
            }
            for name in each.names.iter().flat_map(|name| stems(name, outline.macros.pastes)) {
                by_name.entry(name).or_default().push(index);
            }
        }
        let mut kept = vec![false; outline.declarations.len()];
        let mut mentions = HashSet::new();
        // A range `for` and a structured binding call these without naming them.
        let mut words: Vec<&str> = roots.chain(["begin", "end", "get"]).collect();
        loop {
            if let Some(index) = to_keep.pop() {
                if !std::mem::replace(&mut kept[index], true) {
                    words.extend(outline.declarations[index].mentions.iter().map(String::as_str));
                }
            } else if let Some(word) = words.pop() {
                if mentions.insert(word) {
                    words.extend(outline.macros.body(word));
                    to_keep.extend(by_name.remove(word).unwrap_or_default());
                }
            } else {
                return Self { outline, kept, mentions };
            }
        }
    }

    pub fn declarations(&self) -> impl Iterator<Item = &'a Declaration> {
        let all = self.outline.declarations.iter().zip(&self.kept);
        all.filter_map(|(declaration, kept)| kept.then_some(declaration))
    }

    /// The text of `file` with spaces in place of all that is not needed. No byte moves.
    pub fn blank(&self, file: usize, text: &str) -> String {
        let all = &self.outline.declarations;
        let first = all.partition_point(|each| each.file < file);
        let mut ranges = Vec::new();
        for (each, kept) in all.iter().zip(&self.kept).skip(first) {
            match (each.file == file, kept) {
                (false, _) => break,
                (true, true) => ranges.extend(each.host_members.iter().cloned()),
                (true, false) => ranges.push(each.range.clone()),
            }
        }
        blank(text, &ranges)
    }
}

/// The words that may stand for `name`: itself and, where macros paste, each of its beginnings.
fn stems(name: &str, pastes: bool) -> impl Iterator<Item = &str> {
    const LENGTHS: Range<usize> = 3..64;
    let beginnings = LENGTHS.take_while(move |length| pastes && *length < name.len());
    beginnings.filter_map(|length| name.get(..length)).chain([name])
}

/// Directives stay, since they may pair with others outside. A loop's pragma goes with it, as
/// does an `#include` in a body.
fn blank(text: &str, sorted: &[Range<usize>]) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let mut depth = 0usize;
    for token in lexer::tokens(text) {
        let goes = outline::covers(sorted, token.start)
            && token
                .directive()
                .is_none_or(|(name, _)| name == "pragma" || name == "include" && depth > 0);
        if goes {
            let bytes = bytes[token.start..token.end()].iter_mut();
            bytes.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            depth = (depth + usize::from(token.text == "{"))
                .saturating_sub(usize::from(token.text == "}"));
        }
        if sorted.binary_search_by_key(&token.end(), |range| range.end).is_ok() {
            depth = 0;
        }
    }
    String::from_utf8(bytes).expect("whole tokens were replaced")
}
