//! Rewriting a chunk so that its top-level locals last.
//!
//! After each `local` statement the chunk hands over a closure for each variable. A later chunk
//! declares the same name outside itself, and has that upvalue joined to the closure's. So it is
//! the very same variable, and closures and shadowing work as in one script.

use std::collections::BTreeSet;

use super::tokens::{self, Kind, Token};

const KEEP: &str = "moonwarp_keep_local";

/// A chunk that takes the function that keeps a local, and returns `source` as a function.
/// `source` must compile, and its lines keep their numbers. `earlier` says whether a name is a kept
/// local, and if so whether it is constant.
pub fn rewrite(source: &[u8], earlier: impl Fn(&str) -> Option<bool>) -> Vec<u8> {
    let tokens = tokens::code(source);
    let mut chunk = format!("local {KEEP} = ...").into_bytes();
    // Only the locals that the source names are declared, since a function can have at most 200.
    let names = tokens.iter().filter(|token| token.kind == Kind::Name).map(|token| token.text);
    for name in BTreeSet::from_iter(names) {
        match earlier(name) {
            // `...` is not known when compiling, so the constant is a real upvalue.
            Some(true) => chunk.extend(format!(" local {name} <const> = ...").bytes()),
            Some(false) => chunk.extend(format!(" local {name}").bytes()),
            None => {}
        }
    }
    chunk.extend(b" return function(...) ");
    let mut copied = 0;
    for at in top_level(&tokens).filter(|&at| tokens[at].text == "local") {
        for (span, text) in edits(&tokens[at + 1..]) {
            chunk.extend(&source[copied..span.start]);
            chunk.extend(text.bytes());
            copied = span.end;
        }
    }
    [&chunk, &source[copied..], b"\nend"].concat()
}

/// The positions of the tokens that are in no block or bracket.
pub fn top_level(tokens: &[Token]) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    (0..tokens.len()).filter(move |&at| {
        depth += tokens[at].nesting();
        depth == tokens[at].nesting()
    })
}

/// The edits that make a statement's locals last. `tokens` starts after its `local`.
fn edits(tokens: &[Token]) -> Vec<(std::ops::Range<usize>, String)> {
    let (variables, after_names) = variables(tokens);
    let mut edits = Vec::new();
    let mut keeping = String::from(";");
    for (name, attribute) in variables {
        // The session closes a `<close>` variable, not the end of this chunk.
        edits.extend(attribute.map(|attribute| (attribute.span(), "const".into())));
        let attribute = attribute.map_or("nil".into(), |it| format!("'{}'", it.text));
        keeping += &format!("{KEEP}('{name}', function() return {name} end, {attribute});");
    }
    edits.sort_by_key(|(span, _)| span.start);
    edits.dedup();
    let has_values = tokens.get(after_names).is_some_and(|token| token.text == "=");
    let length = match tokens[0].text {
        "function" => top_level(tokens).nth(1).unwrap_or(tokens.len()),
        _ if has_values => after_names + length_of_values(&tokens[after_names..]),
        _ => after_names,
    };
    let end = tokens[length - 1].end;
    edits.push((end..end, keeping));
    edits
}

/// Each name with its attribute, and how many tokens they take.
fn variables<'a>(tokens: &[Token<'a>]) -> (Vec<(&'a str, Option<Token<'a>>)>, usize) {
    if tokens[0].text == "function" {
        return (vec![(tokens[1].text, None)], 2);
    }
    let attribute = |at: &mut usize| {
        tokens.get(*at).filter(|token| token.text == "<")?;
        *at += 3;
        Some(tokens[*at - 2])
    };
    let (mut variables, mut at) = (Vec::new(), 0);
    let for_all = attribute(&mut at);
    loop {
        let name = tokens[at].text;
        at += 1;
        variables.push((name, attribute(&mut at).or(for_all)));
        if tokens.get(at).is_none_or(|token| token.text != ",") {
            return (variables, at);
        }
        at += 1;
    }
}

/// Counts tokens from the `=`. After a value, any word but `and` and `or` starts a new statement.
fn length_of_values(tokens: &[Token]) -> usize {
    let starts_a_statement = |&at: &usize| {
        let is_word = matches!(tokens[at].kind, Kind::Name | Kind::Keyword);
        matches!(tokens[at].text, ";" | "::")
            || is_word && !matches!(tokens[at].text, "and" | "or") && tokens[at - 1].ends_a_value()
    };
    top_level(tokens).find(starts_a_statement).unwrap_or(tokens.len())
}
