//! What the unit's macros can expand to, whichever of their definitions is in force.

use std::collections::{HashMap, HashSet};

use super::lexer::{self, Token, after_group, mentions};

#[derive(Default)]
pub struct Macros {
    macros: HashMap<String, Macro>,
    undefined: Macro,
    /// For each macro, the signs that it can expand to: anywhere, and outside all brackets.
    signs: Signs,
    outer_signs: Signs,
}

type Signs = HashMap<String, Vec<&'static str>>;

#[derive(Default)]
pub struct Macro {
    pub takes_arguments: bool,
    words: HashSet<String>,
    outer_words: HashSet<String>,
    asked: HashSet<(String, bool)>,
    /// It makes new names with `##`.
    pub pastes: bool,
    /// Some definition has more than specifiers and attributes.
    has_other_tokens: bool,
    /// A declaration of its name may really declare something else: some definition is not just a
    /// call of that name, as `f(x, __LINE__)` is for `f`.
    pub renames: bool,
    /// Some definition ends in the middle of a declaration.
    is_open_ended: bool,
    /// Not 0 if it opens or closes a scope, as `BEGIN_NAMESPACE` does.
    pub brace_balance: isize,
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

/// The words that tell what a declaration is.
const SIGNS: &[&str] = &[
    "__global__",
    "__device__",
    "__constant__",
    "__managed__",
    "__shared__",
    "const",
    "constexpr",
    "consteval",
    "_Pragma",
    COUNTER,
];
/// The macro that changes its value with each use.
pub const COUNTER: &str = "__COUNTER__";
/// The sign of what may declare a type, or tell something about one.
pub const TYPE: &str = "struct";
/// The sign of an operand that is not evaluated.
pub const QUESTION: &str = "decltype";
/// The sign of a pragma that holds beyond the function that it is in.
pub const LASTING: &str = "pack";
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
    match word {
        "struct" | "class" | "union" | "enum" | "typedef" | "using" | "namespace" | "concept"
        | "static_assert" => Some(TYPE),
        "decltype" | "sizeof" | "alignof" | "noexcept" | "requires" | "typeof" | "__typeof__"
        | "__typeof" => Some(QUESTION),
        _ if matches!(word.trim_start_matches('"'), "pack" | "push_macro" | "pop_macro") => {
            Some(LASTING)
        }
        _ if HOST_CALLS.iter().any(|start| word.starts_with(start)) => Some(HOST_CALL),
        _ => SIGNS.iter().copied().find(|sign| *sign == word),
    }
}

fn signs_among<'a>(signs: &Signs, words: impl Iterator<Item = &'a str>) -> HashSet<&'static str> {
    let of = |word| signs.get(word).into_iter().flatten().copied().chain(sign(word));
    words.flat_map(of).collect()
}

impl Macros {
    pub fn of<'a>(files: impl Iterator<Item = &'a [Token<'a>]> + Clone) -> Self {
        let mut all = Self::default();
        let definitions = files.flatten().filter_map(definition);
        definitions.clone().for_each(|(name, takes, body)| all.read(name, takes, &body));
        all.signs = all.spread(|entry| &entry.words);
        all.outer_signs = all.spread(|entry| &entry.outer_words);
        for (name, _, body) in definitions {
            let asked = lexer::asked(&body, |word| all.asks(word));
            all.macros.entry(name.into()).or_default().asked.extend(asked);
        }
        all
    }

    fn read(&mut self, name: &str, takes_arguments: bool, body: &[Token<'_>]) {
        let entry = self.macros.entry(name.into()).or_default();
        entry.takes_arguments |= takes_arguments;
        entry.words.extend(mentions(body));
        entry.outer_words.extend(lexer::outer_words(body, "{}()").into_iter().map(String::from));
        entry.pastes |= body.windows(2).any(|pair| pair[0].text == "#" && pair[1].text == "#");
        entry.has_other_tokens |= !is_decoration(body);
        entry.renames |= !(takes_arguments && is_call_of(name, body));
        entry.is_open_ended |= body.last().is_some_and(|last| !matches!(last.text, ";" | "}"));
        if lexer::brace_balance(body) != 0 {
            entry.brace_balance = lexer::brace_balance(body);
        }
    }

    /// Gives each macro the signs among its `words`, and those of the macros among them.
    fn spread(&self, words: impl Fn(&Macro) -> &HashSet<String>) -> Signs {
        let mut users: HashMap<&str, Vec<&str>> = HashMap::new();
        for (name, entry) in &self.macros {
            words(entry).iter().for_each(|word| users.entry(word).or_default().push(name));
        }
        let mut pending: Vec<_> =
            users.keys().filter_map(|word| Some((*word, sign(word)?))).collect();
        let mut all = Signs::new();
        while let Some((word, sign)) = pending.pop() {
            for user in users.get(word).into_iter().flatten() {
                let signs = all.entry((*user).into()).or_default();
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
        signs_among(&self.signs, words)
    }

    pub fn outer_signs<'a>(&self, words: impl Iterator<Item = &'a str>) -> HashSet<&'static str> {
        signs_among(&self.outer_signs, words)
    }

    /// Whether what follows `word` may be an operand that is not evaluated.
    pub fn asks(&self, word: &str) -> bool {
        sign(word) == Some(QUESTION)
            || self.signs.get(word).is_some_and(|it| it.contains(&QUESTION))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.macros.keys().map(String::as_str)
    }

    pub fn is_defined(&self, word: &str) -> bool {
        self.macros.contains_key(word)
    }

    /// What is known of the macro `word`. For any other word, that is nothing.
    pub fn get(&self, word: &str) -> &Macro {
        self.macros.get(word).unwrap_or(&self.undefined)
    }

    /// Whether `word` is a macro that makes whole declarations, or nothing.
    pub fn is_complete(&self, word: &str) -> bool {
        self.macros.get(word).is_some_and(|entry| !entry.is_open_ended)
    }

    /// Whether the parser should not see `word`, as it is no part of a type or a name.
    pub fn is_decoration(&self, word: &str) -> bool {
        SPECIFIERS.contains(&word) || self.macros.get(word).is_some_and(|m| !m.has_other_tokens)
    }

    /// The words in the definitions of `word`.
    pub fn body(&self, word: &str) -> impl Iterator<Item = &str> {
        self.get(word).words.iter().map(String::as_str)
    }

    /// The words in the definitions of `word` that are in operands which are not evaluated.
    pub fn asked(&self, word: &str) -> impl Iterator<Item = (&str, bool)> {
        self.get(word).asked.iter().map(|(word, may_be_function)| (&**word, *may_be_function))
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

/// The name that a `#define` line defines, whether that takes arguments, and its body.
pub fn definition<'a>(line: &Token<'a>) -> Option<(&'a str, bool, Vec<Token<'a>>)> {
    let (directive, operands) = line.directive()?;
    let ("define", [name, rest @ ..]) = (directive, &operands[..]) else { return None };
    let takes_arguments =
        rest.first().is_some_and(|open| open.text == "(" && open.start == name.end());
    let body = &rest[if takes_arguments { after_group(rest, 0) } else { 0 }..];
    Some((name.text, takes_arguments, body.to_vec()))
}

fn is_call_of(name: &str, body: &[Token<'_>]) -> bool {
    let ends_body = |open| after_group(body, open) == body.len();
    match body {
        [Token { text: "(", .. }, inside @ .., _] => ends_body(0) && is_call_of(name, inside),
        [called, Token { text: "(", .. }, ..] => called.text == name && ends_body(1),
        _ => false,
    }
}

fn is_decoration(body: &[Token<'_>]) -> bool {
    let mut at = 0;
    while let Some(token) = body.get(at) {
        at = if lexer::ATTRIBUTES.contains(&token.text) {
            after_group(body, at + 1)
        } else if SPECIFIERS.contains(&token.text) {
            at + 1
        } else {
            return false;
        };
    }
    true
}
