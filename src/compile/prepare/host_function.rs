//! A function that only the host can call. Its declaration is all that device code can know of it.

use std::collections::BTreeSet;
use std::ops::Range;

use super::lexer::{Token, after_group, mentions, range};
use super::split::Item;

pub struct HostFunction {
    /// The function's name. An operator has none.
    pub name: Option<String>,
    pub range: Range<usize>,
    /// Each `__host__`, which NVRTC refuses.
    pub marks: Vec<Range<usize>>,
    /// The body to cut out. It is empty if there is none, or if the declaration's meaning needs it.
    pub body: Range<usize>,
    /// The words outside `body`, and those inside too if the function is virtual.
    pub mentions: BTreeSet<String>,
    pub form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Ordinary,
    /// It defines a member outside its class or namespace, which has the declaration.
    Outside,
    /// `optional_from` is where the parameters with defaults begin, if a call can do without them.
    Constructor {
        optional_from: Option<usize>,
    },
    /// A table of the class refers to it, so it keeps its body while it can.
    Virtual,
    /// Its presence alone makes a type another kind of type.
    Destructor,
}

impl HostFunction {
    /// `class` names the one that `item` is a member of.
    pub fn of(item: &Item<'_>, name: Option<String>, class: Option<&str>) -> Self {
        let tokens = &item.tokens[..];
        let body = body_start(item).filter(|&start| {
            // CUDA lets a variable have a constructor only if it can see that it is empty.
            let is_empty = matches!(&tokens[start..], [_, Token { text: "}", .. }, ..]);
            !is_empty && !deduces_its_type(&tokens[..start])
        });
        let signature = &tokens[..body.unwrap_or(tokens.len())];
        let marks = signature.iter().filter(|token| token.text == "__host__");
        let range = range(tokens);
        let form = match form(item.head(), name.as_deref(), class) {
            _ if item.has("virtual") || item.has("override") => Form::Virtual,
            // No class has the declaration of a member's specialisation.
            Form::Outside if item.is_template() && tokens[2].text == ">" => Form::Ordinary,
            form => form,
        };
        Self {
            form,
            name,
            marks: marks.map(|token| token.start..token.end()).collect(),
            body: body.map_or(range.end, |start| tokens[start].start)..range.end,
            range,
            mentions: mentions(if form == Form::Virtual { tokens } else { signature }),
        }
    }
}

/// The index of a function's `{`, or of a `try` or a constructor's `:` before that.
fn body_start(item: &Item<'_>) -> Option<usize> {
    let brace = item.body()?;
    let mut at = brace - item.head().len();
    while at < brace && !matches!(item.tokens[at].text, ":" | "try") {
        at = if item.tokens[at].text == "(" { after_group(&item.tokens, at) } else { at + 1 };
    }
    Some(at.min(brace))
}

fn deduces_its_type(signature: &[Token<'_>]) -> bool {
    let has_arrow = |tokens: &[Token<'_>]| {
        tokens.windows(2).any(|pair| pair[0].text == "-" && pair[1].text == ">")
    };
    let last = signature.iter().rposition(|token| token.text == "auto");
    last.is_some_and(|at| !has_arrow(&signature[at..]))
}

fn form(head: &[Token<'_>], name: Option<&str>, class: Option<&str>) -> Form {
    let word = name.unwrap_or("operator");
    let opens = |at: usize| head.get(at + 1).is_some_and(|next| matches!(next.text, "(" | "<"));
    let at = (0..head.len()).find(|&at| head[at].text == word && (name.is_none() || opens(at)));
    let Some(at) = at else { return Form::Ordinary };
    let before = |steps| at.checked_sub(steps).map(|at: usize| head[at].text);
    match (before(2), before(1)) {
        (_, Some("::")) | (Some("::"), Some("~")) if class.is_none() => Form::Outside,
        (_, Some("~")) => Form::Destructor,
        _ if name.is_some() && name == class => {
            let parameters = &head[at + 1..after_group(head, at + 1)];
            let default = parameters.iter().position(|token| token.text == "=");
            let required = default.map(|at| {
                &parameters[..parameters[..at].iter().rposition(|it| it.text == ",").unwrap_or(1)]
            });
            let required = required.filter(|tokens| tokens.iter().all(|token| token.text != "::"));
            Form::Constructor { optional_from: required.and_then(<[_]>::last).map(Token::end) }
        }
        _ => Form::Ordinary,
    }
}
