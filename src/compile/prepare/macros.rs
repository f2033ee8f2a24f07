//! What the unit's macros can expand to, whichever of their definitions is in force.

use std::collections::{HashMap, HashSet};

use super::lexer::{Token, after_group, mentions};

#[derive(Default)]
pub struct Macros {
    /// For each macro, the [`SIGNS`] that it can expand to.
    signs: HashMap<String, Vec<&'static str>>,
    macros: HashMap<String, Macro>,
    /// Some macro makes new names with `##`.
    pub pastes: bool,
}

#[derive(Default)]
struct Macro {
    takes_arguments: bool,
    words: HashSet<String>,
    /// Some definition has more than specifiers and attributes.
    has_other_tokens: bool,
    /// It opens or closes a scope, as `BEGIN_NAMESPACE` does.
    has_lone_brace: bool,
}

/// Words that are no part of a type or a name.
const SPECIFIERS: &[&str] = &[
    "__host__",
    "__device__",
    "__global__",
    "__constant__",
    "__managed__",
    "__shared__",
    "__grid_constant__",
    "__forceinline__",
    "__inline__",
    "__noinline__",
    "__restrict__",
    "inline",
    "static",
    "extern",
    "\"C\"",
    "constexpr",
    "CUDART_CB",
];

/// The words that tell what a declaration is. Each but `const` keeps a member function.
const SIGNS: &[&str] = &[
    "__global__",
    "__device__",
    "__constant__",
    "__managed__",
    "__shared__",
    "const",
    "constexpr",
    "consteval",
    "virtual",
    "override",
    "default",
    "delete",
];
/// The sign of a launch, or of any other call that only the host makes.
pub const HOST_CALL: &str = "<<<";

fn sign(word: &str) -> Option<&'static str> {
    const HOST_CALLS: &[&str] = &[
        "<<<",
        "cudaMalloc",
        "cudaMemcpy",
        "cudaFree",
        "cudaDevice",
        "cudaStream",
        "cudaGet",
        "PYBIND11",
        "TORCH_LIBRARY",
    ];
    let host_call = || HOST_CALLS.iter().any(|start| word.starts_with(start)).then_some(HOST_CALL);
    SIGNS.iter().copied().find(|sign| *sign == word).or_else(host_call)
}

impl Macros {
    pub fn of<'a>(files: impl Iterator<Item = &'a [Token<'a>]>) -> Self {
        let mut all = Self::default();
        files.for_each(|tokens| all.read(tokens));
        let mut users: HashMap<&str, Vec<&str>> = HashMap::new();
        for (name, entry) in &all.macros {
            entry.words.iter().for_each(|word| users.entry(word).or_default().push(name));
        }
        let mut pending: Vec<_> =
            users.keys().filter_map(|word| Some((*word, sign(word)?))).collect();
        while let Some((word, sign)) = pending.pop() {
            for user in users.get(word).into_iter().flatten() {
                let signs = all.signs.entry((*user).into()).or_default();
                if !signs.contains(&sign) {
                    signs.push(sign);
                    pending.push((user, sign));
                }
            }
        }
        all
    }

    /// The signs among `words`, and among all that they can expand to.
    pub fn signs<'a>(&self, words: impl Iterator<Item = &'a str>) -> HashSet<&'static str> {
        let of = |word| self.signs.get(word).into_iter().flatten().copied().chain(sign(word));
        words.flat_map(of).collect()
    }

    fn read(&mut self, tokens: &[Token<'_>]) {
        for (directive, operands) in tokens.iter().filter_map(Token::directive) {
            let ("define", [name, rest @ ..]) = (directive, &operands[..]) else { continue };
            let takes_arguments =
                rest.first().is_some_and(|open| open.text == "(" && open.start == name.end());
            let body = &rest[if takes_arguments { after_group(rest, 0) } else { 0 }..];
            self.pastes |= body.windows(2).any(|pair| pair[0].text == "#" && pair[1].text == "#");
            let entry = self.macros.entry(name.text.into()).or_default();
            entry.takes_arguments |= takes_arguments;
            entry.words.extend(mentions(body));
            entry.has_other_tokens |= !is_decoration(body);
            let count = |brace| body.iter().filter(|token| token.text == brace).count();
            entry.has_lone_brace |= count("{") != count("}");
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.macros.keys().map(String::as_str)
    }

    pub fn is_defined(&self, word: &str) -> bool {
        self.macros.contains_key(word)
    }

    pub fn stands_alone(&self, word: &str) -> bool {
        self.macros.get(word).is_some_and(|entry| entry.has_lone_brace && !entry.takes_arguments)
    }

    pub fn takes_arguments(&self, word: &str) -> bool {
        self.macros.get(word).is_some_and(|entry| entry.takes_arguments)
    }

    /// Whether the parser should not see `word`, as it is no part of a type or a name.
    pub fn is_decoration(&self, word: &str) -> bool {
        SPECIFIERS.contains(&word) || self.macros.get(word).is_some_and(|m| !m.has_other_tokens)
    }

    /// The words in the definitions of `word`.
    pub fn body(&self, word: &str) -> impl Iterator<Item = &str> {
        self.macros.get(word).into_iter().flat_map(|entry| entry.words.iter().map(String::as_str))
    }

    /// `words`, and all that they can expand to.
    pub fn expand<'a>(&'a self, words: impl Iterator<Item = &'a str>) -> HashSet<&'a str> {
        let mut pending: Vec<_> = words.collect();
        let mut seen = HashSet::new();
        while let Some(word) = pending.pop() {
            if seen.insert(word) {
                pending.extend(self.body(word));
            }
        }
        seen
    }
}

fn is_decoration(body: &[Token<'_>]) -> bool {
    let mut at = 0;
    while let Some(token) = body.get(at) {
        at = if super::split::ATTRIBUTES.contains(&token.text) {
            after_group(body, at + 1)
        } else if SPECIFIERS.contains(&token.text) {
            at + 1
        } else {
            return false;
        };
    }
    true
}
