//! Rewrites the CUDA syntax that no macro can turn into C++.

use std::ops::Range;

use crate::compile::prepare::lexer::{self, Class, Token, after_group, spell};
use crate::compile::prepare::{Edit, definition, edited};

/// Turns CUDA's syntax into C++, and keeps every line at its number.
pub fn adapt(source: &str) -> String {
    let mut edits = Edits::default();
    edits.visit(&lexer::tokens(source), false);
    edited(source, edits.0)
}

/// Each edit replaces one token, or inserts between two.
#[derive(Default)]
struct Edits(Vec<Edit>);

impl Edits {
    /// A macro's body counts as being inside a function.
    fn visit(&mut self, tokens: &[Token<'_>], in_macro: bool) {
        let mut body_depth = usize::from(in_macro);
        let mut statement = 0;
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let mut next = at + 1;
            match token.text {
                "{" if body_depth > 0 || !opens_namespace(&tokens[statement..at]) => {
                    body_depth += 1
                }
                "}" => body_depth = body_depth.saturating_sub(1),
                "asm" | "__asm" | "__asm__" => next = at + self.assembly(&tokens[at..]),
                "__shared__" => next = self.shared(tokens, statement..at, body_depth > 0),
                // A macro of this name would break the C++ library, where it names an attribute.
                "__noinline__" => self.replace(token, ""),
                _ => {}
            }
            if let Some((.., body)) = definition(token) {
                self.visit(&body, true);
            }
            if matches!(token.text, "{" | "}" | ";") || token.class == Class::Directive {
                statement = next;
            }
            at = next;
        }
    }

    /// Rewrites the `asm` statement that `tokens` start with, and returns its length.
    fn assembly(&mut self, tokens: &[Token<'_>]) -> usize {
        let is_qualifier =
            |token: &&Token<'_>| matches!(token.text, "volatile" | "__volatile__" | "inline");
        let open = 1 + tokens[1..].iter().take_while(is_qualifier).count();
        let statement = match tokens.get(open..) {
            Some([Token { text: "(", .. }, ..]) => &tokens[..after_group(tokens, open)],
            _ => return 1,
        };
        // An `asm` with no instruction only stops the optimiser from moving code.
        let mut template = statement[open + 1..]
            .iter()
            .take_while(|token| !matches!(token.text, ":" | "::" | ")"));
        let call = match template.all(|token| token.text == "\"\"") {
            true => "__atomic_signal_fence(__ATOMIC_SEQ_CST)",
            false => "moonwarp::inline_ptx()",
        };
        self.replace(&statement[0], call);
        self.remove(&statement[1..]);
        statement.len()
    }

    /// Rewrites the declaration in which `__shared__` follows the tokens `before`. Returns its end.
    fn shared(&mut self, tokens: &[Token<'_>], before: Range<usize>, in_function: bool) -> usize {
        let is_end = |token: &Token<'_>| {
            matches!(token.text, ";" | "{" | "}") || token.class == Class::Directive
        };
        let end = tokens[before.end..]
            .iter()
            .position(is_end)
            .map_or(tokens.len(), |length| before.end + length);
        let declaration = &tokens[before.start..end];
        // CUDA takes `alignas` anywhere, C++ only in front.
        if let Some(at) =
            declaration.iter().position(|token| token.text == "alignas").filter(|at| *at > 0)
        {
            let alignment = &declaration[at..after_group(declaration, at + 1)];
            self.insert(declaration[0].start, spell(alignment) + " ");
            self.remove(alignment);
        }
        if declaration.iter().any(|token| token.text == "extern") {
            self.dynamic_shared(declaration, in_function);
        }
        end
    }

    /// `extern __shared__ T name[]` becomes `T (&name)[] = moonwarp::DynamicShared{}`.
    fn dynamic_shared(&mut self, declaration: &[Token<'_>], in_function: bool) {
        for token in declaration {
            match token.text {
                "extern" if in_function => self.replace(token, ""),
                "extern" => self.replace(token, "static"),
                "__shared__" if in_function => self.replace(token, ""),
                "__shared__" => self.replace(token, "MOONWARP_BOUND_PER_CORE"),
                _ => {}
            }
        }
        let mut pins = String::new();
        for (name, last) in array_declarators(declaration) {
            self.replace(name, format!("(&{})", name.text));
            self.insert(last.end(), " = moonwarp::DynamicShared{}");
            pins += &format!(
                "; static bool moonwarp_pins_{} = moonwarp::pin_dynamic_shared()",
                name.text
            );
        }
        if let (false, Some(last)) = (in_function, declaration.last()) {
            self.insert(last.end(), pins);
        }
    }

    fn replace(&mut self, token: &Token<'_>, text: impl Into<String>) {
        self.0.push((token.start..token.end(), text.into()));
    }

    fn insert(&mut self, at: usize, text: impl Into<String>) {
        self.0.push((at..at, text.into()));
    }

    /// Directives stay, since they may pair with others.
    fn remove(&mut self, tokens: &[Token<'_>]) {
        for token in tokens.iter().filter(|token| token.class != Class::Directive) {
            self.replace(token, "");
        }
    }
}

fn opens_namespace(head: &[Token<'_>]) -> bool {
    let is_linkage =
        matches!(head, [Token { text: "extern", .. }, Token { class: Class::Literal, .. }]);
    is_linkage || head.iter().any(|token| token.text == "namespace")
}

/// The name and the last token of each `name[]...` in a declaration.
fn array_declarators<'a, 'b>(
    declaration: &'a [Token<'b>],
) -> impl Iterator<Item = (&'a Token<'b>, &'a Token<'b>)> {
    declaration.split(|token| token.text == ",").filter_map(|part| {
        let named =
            part.windows(2).find(|pair| pair[0].class == Class::Word && pair[1].text == "[")?;
        Some((&named[0], part.last()?))
    })
}
