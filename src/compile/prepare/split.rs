//! Cuts a file into its declarations by brackets alone, so that one which the parser cannot read
//! never spoils its neighbours.

use super::lexer::{ATTRIBUTES, Class, Token, after_group, spell};
use super::macros::Macros;

/// A declaration or definition, without the directives among its lines.
pub struct Item<'a> {
    pub tokens: Vec<Token<'a>>,
    /// The namespaces around it, as `a::b::`.
    pub scope: String,
    /// `scope` without its inline namespaces.
    pub short_scope: String,
    pub is_extern_c: bool,
}

impl<'a> Item<'a> {
    pub fn is_template(&self) -> bool {
        self.tokens.windows(2).next().is_some_and(|t| t[0].text == "template" && t[1].text == "<")
    }

    /// Whether it is a template with a parameter that has no default.
    pub fn needs_template_arguments(&self) -> bool {
        if !self.is_template() {
            return false;
        }
        let (mut at, end, mut has_default) = (2, after_group(&self.tokens, 1) - 1, false);
        while at < end {
            match self.tokens[at].text {
                "," if !has_default => return true,
                "," | "=" => has_default = self.tokens[at].text == "=",
                _ => {}
            }
            let opens = matches!(self.tokens[at].text, "(" | "{")
                || self.tokens[at].text == "<" && self.tokens[at - 1].class == Class::Word;
            at = if opens { after_group(&self.tokens, at) } else { at + 1 };
        }
        !has_default
    }

    /// The index of the first `{` outside parentheses and template parameters.
    pub fn body(&self) -> Option<usize> {
        let mut at = after_template_parameters(&self.tokens);
        loop {
            match self.tokens.get(at)?.text {
                "{" => return Some(at),
                "(" | "[" => at = after_group(&self.tokens, at),
                _ => at += 1,
            }
        }
    }

    /// What stands between the template parameters and the body.
    pub fn head(&self) -> &[Token<'a>] {
        let end = self.body().unwrap_or(self.tokens.len());
        &self.tokens[after_template_parameters(&self.tokens)..end]
    }

    /// Whether the head has a token spelt `text`.
    pub fn has(&self, text: &str) -> bool {
        self.head().iter().any(|token| token.text == text)
    }

    pub fn defines_type(&self) -> bool {
        defines_type(&self.tokens)
    }

    /// What stands between the braces of the body.
    pub fn inside(&self) -> &[Token<'a>] {
        let Some(open) = self.body() else { return &[] };
        &self.tokens[open + 1..(after_group(&self.tokens, open) - 1).max(open + 1)]
    }
}

/// The index after each `template <...>` that `tokens` start with, and its requires clause.
fn after_template_parameters(tokens: &[Token<'_>]) -> usize {
    let mut at = 0;
    while matches!(&tokens[at..], [a, b, ..] if a.text == "template" && b.text == "<") {
        at = after_group(tokens, at + 1);
        while tokens.get(at).is_some_and(|token| matches!(token.text, "requires" | "&" | "|")) {
            at = after_constraint(tokens, at + 1);
        }
    }
    at
}

/// Passes over the `(...)` or `ns::concept<...>` at `at` in a requires clause, if there is one.
fn after_constraint(tokens: &[Token<'_>], mut at: usize) -> usize {
    loop {
        match &tokens[at..] {
            [Token { text: "(" | "<", .. }, ..] => return after_group(tokens, at),
            [Token { text: "::", .. }, ..] => at += 1,
            [Token { class: Class::Word, .. }, Token { text: "::" | "<", .. }, ..] => at += 1,
            _ => return at,
        }
    }
}

#[derive(Clone)]
enum Enclosure {
    Namespace { name: String, is_inline: bool },
    Linkage { is_c: bool },
}

/// Where the cut stands. Each branch of an `#if` starts from the same place.
#[derive(Clone, Default)]
struct Position {
    scopes: Vec<Enclosure>,
    depth: usize,
}

#[derive(Default)]
struct Splitter<'a> {
    items: Vec<Item<'a>>,
    open: Vec<Token<'a>>,
    /// The open item defines a type, so only a `;` ends it.
    defines_type: Option<bool>,
    place: Position,
    conditionals: Vec<Position>,
    /// The nesting of the `#if 0` that is being passed over.
    disabled_at: Option<usize>,
}

/// The deepest nesting of namespaces that C++ compilers must take.
const DEEPEST_NESTING: usize = 256;

pub fn split<'a>(text: &str, tokens: &[Token<'a>], macros: &Macros) -> Vec<Item<'a>> {
    let mut splitter = Splitter::default();
    for (index, token) in tokens.iter().enumerate() {
        if token.class == Class::Directive {
            splitter.directive(token);
        } else if splitter.disabled_at.is_none() {
            splitter.token(text, *token, tokens.get(index + 1), macros);
        }
    }
    splitter.finish();
    splitter.items
}

impl<'a> Splitter<'a> {
    fn directive(&mut self, token: &Token<'a>) {
        let Some((name, operands)) = token.directive() else { return };
        if name.starts_with("if") {
            self.conditionals.push(self.place.clone());
            if name == "if" && matches!(&*spell(&operands), "0" | "(0)" | "false") {
                self.disabled_at.get_or_insert(self.conditionals.len());
            }
        } else if name.starts_with("el") || name == "endif" {
            self.disabled_at.take_if(|nesting| *nesting == self.conditionals.len());
            if name == "endif" {
                self.conditionals.pop();
            } else if let Some(place) = self.conditionals.last() {
                self.place = place.clone();
            }
        }
    }

    fn token(&mut self, text: &str, token: Token<'a>, next: Option<&Token<'a>>, macros: &Macros) {
        if self.place.depth == 0 && self.changes_scope(token) {
            return;
        }
        self.open.push(token);
        let (was_inside, braces) = (self.place.depth > 0, macros.get(token.text).brace_balance);
        self.place.depth = self.place.depth.saturating_add_signed(match token.text {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ if was_inside => braces,
            _ => 0,
        });
        let ends = self.place.depth == 0
            && match token.text {
                ";" => true,
                "}" => !next.is_some_and(continues) && !self.defines_type(),
                ")" => next.is_some_and(|next| self.is_macro_line(text, next, macros)),
                ":" => matches!(self.open[0].text, "public" | "protected" | "private"),
                word => {
                    let stands_alone = self.open.len() == 1 && !macros.get(word).takes_arguments;
                    braces != 0 && (was_inside || stands_alone)
                }
            };
        if ends {
            self.finish();
        }
    }

    fn changes_scope(&mut self, token: Token<'a>) -> bool {
        if token.text == "}" {
            self.finish();
            self.place.scopes.pop();
            return true;
        }
        if token.text != "{" || self.place.scopes.len() >= DEEPEST_NESTING {
            return false;
        }
        // A macro with no semicolon may stand before the keyword.
        let recent = self.open.len().saturating_sub(DEEPEST_NESTING);
        let keyword = self.open[recent..].iter().rposition(|token| token.text == "namespace");
        let (start, scope) = match (keyword.map(|at| recent + at), &self.open[..]) {
            (Some(at), open) => {
                let is_inline = open[..at].last().is_some_and(|token| token.text == "inline");
                (at, Enclosure::Namespace { name: namespace_name(&open[at + 1..]), is_inline })
            }
            (_, [.., a, b]) if a.text == "extern" && b.class == Class::Literal => {
                (self.open.len() - 2, Enclosure::Linkage { is_c: b.text == "\"C\"" })
            }
            _ => return false,
        };
        self.open.truncate(start);
        self.finish();
        self.place.scopes.push(scope);
        true
    }

    fn defines_type(&mut self) -> bool {
        *self.defines_type.get_or_insert_with(|| defines_type(&self.open))
    }

    /// Whether the open item is a pragma, or `MACRO(...)` with neither a semicolon nor a body.
    fn is_macro_line(&self, text: &str, next: &Token<'_>, macros: &Macros) -> bool {
        let [name, open, .., close] = &self.open[..] else { return false };
        let is_pragma = || macros.outer_signs([name.text].into_iter()).contains("_Pragma");
        let ends_line = || {
            is_macro_like(name.text)
                && (!macros.is_decoration(name.text)
                    || macros.is_complete(name.text)
                    || is_pragma())
                && (next.class != Class::Mark || next.text == "}")
                && text[close.end()..next.start].contains('\n')
        };
        open.text == "("
            && (name.text == "_Pragma" || ends_line())
            && after_group(&self.open, 1) == self.open.len()
    }

    fn finish(&mut self) {
        self.defines_type = None;
        let tokens = std::mem::take(&mut self.open);
        if tokens.is_empty() {
            return;
        }
        let mut is_extern_c = tokens.iter().take(8).any(|token| token.text == "\"C\"");
        let (mut scope, mut short_scope) = (String::new(), String::new());
        for around in &self.place.scopes {
            match around {
                Enclosure::Namespace { name, .. } if name.is_empty() => {}
                Enclosure::Namespace { name, is_inline } => {
                    scope += &format!("{name}::");
                    short_scope.extend((!is_inline).then(|| format!("{name}::")));
                }
                Enclosure::Linkage { is_c } => is_extern_c |= is_c,
            }
        }
        self.items.push(Item { tokens, scope, short_scope, is_extern_c });
    }
}

/// Whether the first brace in `tokens` opens a type's body, and not a function's.
fn defines_type(tokens: &[Token<'_>]) -> bool {
    let tokens = &tokens[after_template_parameters(tokens)..];
    let (mut at, mut has_key) = (0, false);
    while let Some(token) = tokens.get(at).filter(|token| token.text != "{") {
        let opens = tokens.get(at + 1).is_some_and(|token| token.text == "(");
        match token.text {
            "struct" | "class" | "union" | "enum" => has_key = true,
            "(" => return false,
            ":" => break,
            word if opens && (ATTRIBUTES.contains(&word) || has_key && is_macro_like(word)) => {
                at = after_group(tokens, at + 1) - 1;
            }
            _ => {}
        }
        at += 1;
    }
    has_key
}

fn namespace_name(tokens: &[Token<'_>]) -> String {
    tokens.iter().map(|token| token.text).take_while(|text| !ATTRIBUTES.contains(text)).collect()
}

/// Whether `next`, after a closing brace, belongs to the same declaration.
fn continues(next: &Token<'_>) -> bool {
    match next.class {
        Class::Mark => !matches!(next.text, "}" | "[" | "~" | "::"),
        _ => next.text == "catch",
    }
}

pub fn is_macro_like(word: &str) -> bool {
    word.len() > 2
        && word.bytes().any(|byte| byte.is_ascii_uppercase())
        && !word.bytes().any(|byte| byte.is_ascii_lowercase())
}
