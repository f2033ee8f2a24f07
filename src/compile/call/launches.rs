//! Turning `kernel<<<grid, block>>>(arguments)` into C++, with no need to know where the kernel's
//! name begins or which overload it means. Called as a plain function, the kernel only hands over
//! its body as a closure. The configuration, moved behind the call, then runs that.

use crate::compile::prepare::lexer::{self, Token, after_group, spell};
use crate::compile::prepare::{Declaration, Edit, Role, definition};

const OPENING: &str = " moonwarp::hand_over([=]() mutable {";
const CLOSING: &str = "}); ";

/// The edits to `text`, which has the `kept` declarations.
pub fn edits<'a>(text: &str, kept: impl Iterator<Item = &'a Declaration>) -> Vec<Edit> {
    let (tokens, mut edits) = (lexer::tokens(text), Vec::new());
    for each in kept {
        if let Some(kernel) = &each.kernel {
            let end = text[..each.range.end].rfind('}').filter(|end| *end >= kernel.body_start);
            edits.extend(end.into_iter().flat_map(|end| wrap(kernel.body_start, end)));
        } else if each.role == Role::Unknown {
            let [start, end] = [each.range.start, each.range.end]
                .map(|at| tokens.partition_point(|it| it.start < at));
            wrap_kernels(&tokens[start..end], &mut edits);
        }
    }
    move_configurations(&tokens, &mut edits);
    for (.., body) in tokens.iter().filter_map(definition) {
        wrap_kernels(&body, &mut edits);
        move_configurations(&body, &mut edits);
    }
    edits
}

fn wrap(start: usize, end: usize) -> [Edit; 2] {
    [(start..start, OPENING.into()), (end..end, CLOSING.into())]
}

fn wrap_kernels(tokens: &[Token<'_>], edits: &mut Vec<Edit>) {
    for mut at in (0..tokens.len()).filter(|&at| tokens[at].text == "__global__") {
        while tokens.get(at).is_some_and(|token| !matches!(token.text, "{" | ";")) {
            at = if tokens[at].text == "(" { after_group(tokens, at) } else { at + 1 };
        }
        if let Some(open) = tokens.get(at).filter(|token| token.text == "{") {
            let close = tokens[after_group(tokens, at) - 1];
            edits.extend(
                (close.text == "}").then(|| wrap(open.end(), close.start)).into_iter().flatten(),
            );
        }
    }
}

fn move_configurations(tokens: &[Token<'_>], edits: &mut Vec<Edit>) {
    let spells = |at: usize, marks: &str| {
        tokens.get(at..at + marks.len()).is_some_and(|run| {
            run.iter().zip(marks.as_bytes()).all(|(it, mark)| it.text.as_bytes() == [*mark])
        })
    };
    for open in
        (1..tokens.len()).filter(|&at| spells(at, "<<<") && tokens[at - 1].text != "operator")
    {
        let mut close = open + 3;
        while close < tokens.len() && tokens[close].text != ";" && !spells(close, ">>>(") {
            close = if tokens[close].text == "(" { after_group(tokens, close) } else { close + 1 };
        }
        if spells(close, ">>>(") {
            let end = tokens[after_group(tokens, close + 3) - 1].end();
            edits.extend(
                tokens[open..close + 3]
                    .iter()
                    .map(|token| (token.start..token.end(), String::new())),
            );
            edits.push((
                end..end,
                format!(", moonwarp::launch({})", spell(&tokens[open + 3..close])),
            ));
        }
    }
}
