//! Which parameters and variables are texture or surface objects. To the compiler those are plain
//! integers, so this reads how their types are written.

use std::collections::HashSet;

use super::Layout;
use crate::compile::prepare::Declaration;
use crate::compile::prepare::lexer::{self, Class, Token};
use crate::compile::signature::Signature;
use crate::compile::unit::Unit;
use crate::compile::{Parameter, ParameterKind};
use crate::model::element::ElementType::U64;

pub const TYPES: [&str; 4] =
    ["cudaTextureObject_t", "cudaSurfaceObject_t", "CUtexObject", "CUsurfObject"];

/// The words that stand for one of [`TYPES`].
type Aliases<'a> = HashSet<&'a str>;

pub fn mark(signature: &mut Signature, unit: &Unit<'_>) {
    let files = &unit.job.sources.files;
    let defines = unit.job.options.define_lines(|_| true);
    let texts = files.iter().map(|file| file.text.as_str());
    let texts = Vec::from_iter(texts.chain([defines.as_str(), unit.choice.name.as_str()]));
    if !texts.iter().any(|text| TYPES.iter().any(|name| text.contains(name))) {
        return;
    }
    let aliases = aliases(&texts);
    let tokens_of = |each: &Declaration| lexer::tokens(&files[each.file].text[each.range.clone()]);
    let name = lexer::tokens(&unit.choice.name);
    for (each, kernel) in unit.outline.kernels().filter(|(each, _)| unit.choice.is(each)) {
        let mut aliases = aliases.clone();
        aliases.extend(template_aliases(&tokens_of(each), &name, &aliases));
        let list = lexer::tokens(&kernel.parameter_list);
        let written = first_list(&list, "(");
        if written.len() == signature.parameters.len() {
            for (parameter, tokens) in signature.parameters.iter_mut().zip(written) {
                mark_if_written(parameter, tokens, &aliases);
            }
        }
    }
    for each in &unit.outline.declarations {
        for name in each.qualified_names() {
            if let Some(variable) = signature.variables.get_mut(&name) {
                mark_if_written(variable, &tokens_of(each), &aliases);
            }
        }
    }
}

fn mark_if_written(parameter: &mut Parameter, written: &[Token<'_>], aliases: &Aliases<'_>) {
    let may_be_one = matches!(
        parameter.kind,
        ParameterKind::Scalar(U64) | ParameterKind::Pointer { element: Some(U64), .. }
    );
    let declared = written.split(|token| token.text == "=").next().unwrap_or_default();
    if may_be_one && names_one(declared, aliases) {
        parameter.layout = Some(Layout::TEXTURE.into());
    }
}

/// Whether `tokens` name a texture type, outside the operands of `sizeof` and its like.
fn names_one(tokens: &[Token<'_>], aliases: &Aliases<'_>) -> bool {
    lexer::outer_words(tokens, "(){}").iter().any(|word| aliases.contains(word))
}

/// Finds the aliases that `typedef`, `using` and `#define` make, in any scope.
fn aliases<'a>(texts: &[&'a str]) -> Aliases<'a> {
    let tokens = Vec::from_iter(texts.iter().flat_map(|text| lexer::tokens(text)));
    let mut meanings: Vec<(&str, Vec<Token<'_>>)> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let rest = || tokens[at + 1..].split(|it| matches!(it.text, ";" | "{")).next();
        match (token.text, token.directive()) {
            (_, Some(("define", operands))) => {
                meanings.extend(operands.split_first().map(|(name, body)| (name.text, body.into())))
            }
            ("using", _) => {
                if let Some([name, Token { text: "=", .. }, meaning @ ..]) = rest() {
                    meanings.push((name.text, meaning.into()));
                }
            }
            ("typedef", _) => {
                let rest = rest().unwrap_or_default();
                let names = rest.split(|it| it.text == ",");
                let names = names.filter_map(|part| lexer::outer_words(part, "[]").pop());
                meanings.extend(names.map(|name| (name, rest.into())));
            }
            _ => {}
        }
    }
    let mut aliases = Aliases::from(TYPES);
    loop {
        let count = aliases.len();
        for (name, meaning) in &meanings {
            if names_one(meaning, &aliases) {
                aliases.insert(name);
            }
        }
        if aliases.len() == count {
            return aliases;
        }
    }
}

/// The kernel's template parameters whose argument in `name`, or else whose default, is a texture.
fn template_aliases<'a>(
    definition: &[Token<'a>],
    name: &[Token<'_>],
    aliases: &Aliases<'_>,
) -> Vec<&'a str> {
    if definition.first().is_none_or(|first| first.text != "template") {
        return Vec::new();
    }
    let mut arguments = first_list(name, "<").into_iter();
    let parameters = first_list(definition, "<").into_iter().filter_map(|parameter| {
        let argument = arguments.next().filter(|it| !it.is_empty()).unwrap_or(parameter);
        let declared = parameter.split(|token| token.text == "=").next()?;
        let own = declared.last().filter(|token| token.class == Class::Word)?;
        names_one(argument, aliases).then_some(own.text)
    });
    parameters.collect()
}

/// The items of the first list that starts with `bracket`.
fn first_list<'t, 'a>(tokens: &'t [Token<'a>], bracket: &str) -> Vec<&'t [Token<'a>]> {
    let Some(open) = tokens.iter().position(|token| token.text == bracket) else {
        return Vec::new();
    };
    let inside = tokens.get(open + 1..lexer::after_group(tokens, open) - 1).unwrap_or_default();
    let (mut items, mut start, mut at) = (Vec::new(), 0, 0);
    while let Some(token) = inside.get(at) {
        at = match token.text {
            "(" | "<" | "[" | "{" => lexer::after_group(inside, at).max(at + 1),
            _ => at + 1,
        };
        if token.text == "," {
            items.push(&inside[start..at - 1]);
            start = at;
        }
    }
    items.push(&inside[start..]);
    items
}
