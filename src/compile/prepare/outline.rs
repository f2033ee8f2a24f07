//! The declarations of a file and its local headers.

use std::collections::BTreeSet;
use std::ops::Range;

use super::classify::{self, Classified, Classifier, Role, Storage};
use super::host_function::HostFunction;
use super::lexer::{self, Class, Token, after_group, mentions, range, spell};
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
    /// `scope` without its inline namespaces.
    pub short_scope: String,
    pub names: Vec<String>,
    /// The declaration's words, less a class's host members or a host function's body.
    pub(super) mentions: BTreeSet<String>,
    /// The words of `mentions` that are in operands which are not evaluated.
    pub(super) asked: BTreeSet<(String, bool)>,
    pub(super) is_dispensable: bool,
    pub(super) uses_counter: bool,
    pub storage: Storage,
    pub is_template: bool,
    pub is_extern_c: bool,
    /// It is `extern` and gives no value, so its definition may be in another file.
    pub is_only_declared: bool,
    /// The declaration itself if it is a host function, or else its members that are, in order.
    pub host_functions: Vec<HostFunction>,
    /// The place of the name, if it declares `uint64_t` or its like.
    pub(super) builtin_type: Option<Range<usize>>,
    pub kernel: Option<KernelDefinition>,
}

pub struct KernelDefinition {
    pub needs_template_arguments: bool,
    pub parameter_names: Vec<Option<String>>,
    /// The parameters as written, with the parentheses.
    pub parameter_list: String,
    /// The arguments of `__launch_bounds__`, with the parentheses, unless an `#if` may change them.
    pub launch_bounds: Option<String>,
    /// The offset just after the body's opening brace.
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
        // An `#include` in a body goes with that body, so its macros would go too.
        let defines_macros = |file: usize| {
            let mut directives = tokens[file].iter().filter_map(Token::directive);
            directives.any(|(name, _)| matches!(name, "define" | "undef"))
        };
        let lasting = inclusions.iter().filter(|it| fragments.contains(&it.to));
        let lasting = Vec::from_iter(lasting.filter(|it| defines_macros(it.to)));
        for (file, items) in items.iter().enumerate() {
            for item in items {
                let holds =
                    |it: &&Inclusion| it.from == file && range(&item.tokens).contains(&it.offset);
                let mut class = classifier.classify(item);
                if fragments.contains(&file)
                    || class.role != Role::Kernel && lasting.iter().any(holds)
                {
                    class = Role::Unknown.into();
                }
                declarations.push(declaration(file, texts[file], item, class, &mut classifier));
            }
        }
        Self { declarations, macros }
    }

    /// Whether the part that is not understood has `word` in it, or could make it with macros.
    pub fn may_declare(&self, word: &str) -> bool {
        let unknown = self.declarations.iter().filter(|each| each.role == Role::Unknown);
        let words =
            self.macros.expand(unknown.flat_map(|it| it.mentions.iter().map(String::as_str)));
        words.contains(word) || self.macros.names().any(|name| self.macros.get(name).pastes)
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
    Classified { role, names, is_dispensable, uses_counter }: Classified,
    by: &mut Classifier<'_>,
) -> Declaration {
    let mut host_functions = Vec::new();
    match role {
        Role::HostFunction => {
            host_functions.push(HostFunction::of(item, names.first().cloned(), None))
        }
        Role::Shared => find_host_members(text, item, by, 0, &mut host_functions),
        _ => {}
    }
    let is_class = role != Role::HostFunction;
    let others =
        host_functions.iter().map(|it| if is_class { it.range.clone() } else { it.body.clone() });
    let others: Vec<_> = others.collect();
    let own = Vec::from_iter(item.tokens.iter().copied().filter(|it| !covers(&others, it.start)));
    Declaration {
        file,
        range: range(&item.tokens),
        role,
        scope: item.scope.clone(),
        short_scope: item.short_scope.clone(),
        names,
        mentions: mentions(&own),
        asked: lexer::asked(&own, |word| by.macros.asks(word)),
        is_dispensable,
        uses_counter,
        storage: by.storage(item, role),
        is_template: item.is_template(),
        is_extern_c: item.is_extern_c,
        is_only_declared: item.has("extern") && !item.has("=") && item.body().is_none(),
        kernel: (role == Role::Kernel).then(|| kernel_definition(text, item, by)).flatten(),
        host_functions,
        builtin_type: classify::builtin_type(item).map(|name| name.start..name.end()),
    }
}

/// Finds the host members of the class that `item` defines, if it defines one, and of the classes in that.
fn find_host_members(
    text: &str,
    item: &Item<'_>,
    by: &mut Classifier<'_>,
    depth: usize,
    found: &mut Vec<HostFunction>,
) {
    const DEEPEST: usize = 8;
    if depth > DEEPEST || !item.defines_type() || item.has("enum") {
        return;
    }
    let head = lexer::words(item.head()).collect::<Vec<_>>();
    for member in split(text, item.inside(), by.macros) {
        match by.host_member(&member) {
            Some(name) => {
                let is_own = |name: &&str| head.contains(name);
                let class = name.as_deref().filter(is_own).unwrap_or_default().to_owned();
                found.push(HostFunction::of(&member, name, Some(&class)));
            }
            None => find_host_members(text, &member, by, depth + 1, found),
        }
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
        needs_template_arguments: item.needs_template_arguments(),
        parameter_names: by.parameter_names(parameters),
        parameter_list: spell(parameters),
        launch_bounds: bounds.map(|at| spell(group(at + 1))),
        body_start,
    })
}
