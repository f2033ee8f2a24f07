//! The declarations of a file and its local headers.

use std::collections::BTreeSet;
use std::ops::Range;

use super::classify::{Classifier, Role};
use super::lexer::{self, Class, Token, after_group, mentions, spell};
use super::macros::Macros;
use super::split::{Item, split};

pub struct Outline {
    pub declarations: Vec<Declaration>,
    pub macros: Macros,
}

pub struct Declaration {
    /// An index into the texts that the outline was made of.
    pub file: usize,
    pub range: Range<usize>,
    pub role: Role,
    pub scope: String,
    pub names: Vec<String>,
    pub mentions: BTreeSet<String>,
    pub is_template: bool,
    pub is_extern_c: bool,
    /// It is `extern` and gives no value, so its definition may be in another file.
    pub is_only_declared: bool,
    /// Its member functions that only the host can call.
    pub host_members: Vec<Range<usize>>,
    pub kernel: Option<KernelDefinition>,
}

pub struct KernelDefinition {
    pub parameter_names: Vec<Option<String>>,
    /// As written, with the parentheses.
    pub parameter_list: String,
    /// The arguments of `__launch_bounds__`, with the parentheses, unless an `#if` may change them.
    pub launch_bounds: Option<String>,
    /// Just after the opening brace.
    pub body_start: usize,
}

/// An `#include` at `offset` in the text `from`, of the text `to`.
pub struct Inclusion {
    pub from: usize,
    pub offset: usize,
    pub to: usize,
}

impl Outline {
    /// `defines` holds the `#define` lines that the command line adds.
    pub fn of(texts: &[&str], inclusions: &[Inclusion], defines: &str) -> Self {
        let tokens: Vec<_> = texts.iter().map(|text| lexer::tokens(text)).collect();
        let defines = lexer::tokens(defines);
        let macros = Macros::of(tokens.iter().chain([&defines]).map(Vec::as_slice));
        let mut classifier = Classifier::new(&macros);
        let mut declarations = Vec::new();
        let items: Vec<_> =
            texts.iter().zip(&tokens).map(|(text, tokens)| split(text, tokens, &macros)).collect();
        let fragments = fragments(&items, inclusions);
        for (file, items) in items.iter().enumerate() {
            for item in items {
                let class = match fragments.contains(&file) {
                    true => (Role::Unknown, Vec::new()),
                    false => classifier.classify(item),
                };
                declarations.push(declaration(file, texts[file], item, class, &mut classifier));
            }
        }
        Self { declarations, macros }
    }

    pub fn kernels(&self) -> impl Iterator<Item = (&Declaration, &KernelDefinition)> {
        self.declarations.iter().filter_map(|each| Some((each, each.kernel.as_ref()?)))
    }
}

impl Declaration {
    pub fn qualified_names(&self) -> impl Iterator<Item = String> {
        self.names.iter().map(|name| format!("{}{name}", self.scope))
    }
}

fn range(tokens: &[Token<'_>]) -> Range<usize> {
    tokens.first().map_or(0, |token| token.start)..tokens.last().map_or(0, Token::end)
}

/// The files that are included inside braces, whose statements only look like declarations.
fn fragments(items: &[Vec<Item<'_>>], inclusions: &[Inclusion]) -> BTreeSet<usize> {
    let bodies = |items: &Vec<Item<'_>>| -> Vec<_> {
        items.iter().filter_map(|item| Some(range(&item.tokens[item.body()?..]))).collect()
    };
    let bodies: Vec<_> = items.iter().map(bodies).collect();
    let inside = inclusions.iter().filter(|each| covers(&bodies[each.from], each.offset));
    let mut pending: Vec<_> = inside.map(|each| each.to).collect();
    let mut found = BTreeSet::new();
    while let Some(file) = pending.pop() {
        if found.insert(file) {
            pending.extend(inclusions.iter().filter(|each| each.from == file).map(|each| each.to));
        }
    }
    found
}

pub fn covers(sorted: &[Range<usize>], offset: usize) -> bool {
    let at = sorted.partition_point(|range| range.end <= offset);
    sorted.get(at).is_some_and(|range| range.contains(&offset))
}

fn declaration(
    file: usize,
    text: &str,
    item: &Item<'_>,
    (role, mut names): (Role, Vec<String>),
    by: &mut Classifier<'_>,
) -> Declaration {
    let mut host_members = Vec::new();
    if role == Role::Shared && item.has("enum") {
        let enumerators = item.inside().split(|token| token.text == ",").filter_map(<[_]>::first);
        names.extend(enumerators.map(|token| token.text.to_owned()));
    } else if role == Role::Shared && ["struct", "class", "union"].iter().any(|key| item.has(key)) {
        // Nested classes stay whole: traits probe their members, and blanking one changes the answer.
        let members = split(text, item.inside(), by.macros);
        let on_host = members.iter().filter(|member| by.is_host_member(member));
        host_members = on_host.map(|member| range(&member.tokens)).collect();
    }
    let kept = item.tokens.iter().copied().filter(|token| !covers(&host_members, token.start));
    let kept: Vec<_> = kept.collect();
    Declaration {
        file,
        range: range(&item.tokens),
        role,
        scope: item.scope.clone(),
        names,
        mentions: if role == Role::Host { BTreeSet::new() } else { mentions(&kept) },
        is_template: item.is_template(),
        is_extern_c: item.is_extern_c,
        is_only_declared: item.has("extern") && !item.has("=") && item.body().is_none(),
        kernel: (role == Role::Kernel).then(|| kernel_definition(text, item, by)).flatten(),
        host_members,
    }
}

fn kernel_definition(
    text: &str,
    item: &Item<'_>,
    by: &mut Classifier<'_>,
) -> Option<KernelDefinition> {
    let body_start = item.tokens[item.body()?].end();
    let head = item.head();
    let group = |open: usize| &head[open..after_group(head, open)];
    let parameters = group(by.kernel_name(item)?.1);
    let bounds = head.iter().position(|token| token.text == "__launch_bounds__");
    let written = lexer::tokens(&text[item.tokens[0].start..body_start]);
    let bounds = bounds.filter(|_| written.iter().all(|token| token.class != Class::Directive));
    Some(KernelDefinition {
        parameter_names: by.parameter_names(parameters),
        parameter_list: spell(parameters),
        launch_bounds: bounds.map(|at| spell(group(at + 1))),
        body_start,
    })
}
