//! Finding what a name stands for at a place in the code.

use super::code::{Code, Span, is_word};

pub struct Function {
    /// The position of its name.
    pub name: usize,
    pub parameters: Vec<Declarator>,
    pub template_parameters: Vec<Declarator>,
}

/// A parameter of a function or of a template.
pub struct Declarator {
    pub name: String,
    /// All that stands before its default, the name included.
    pub span: Span,
    pub default: Option<Span>,
}

pub enum Meaning {
    /// What a variable was last given: an expression, or a constructor's arguments.
    Variable {
        value: Span,
        is_local: bool,
    },
    Alias {
        target: Span,
        is_local: bool,
    },
    /// What the function's callers pass, and then its default.
    Parameter(Vec<Span>),
}

/// A name, with the brackets that follow it.
pub struct Mention {
    pub template_arguments: Vec<Span>,
    /// The position after the name and its template arguments.
    pub end: usize,
}

impl Code {
    pub(super) fn mention(&self, name: usize) -> Mention {
        match self.angles(name + 1) {
            Some(span) => Mention { end: span.end + 1, template_arguments: self.list(span) },
            None => Mention { end: name + 1, template_arguments: Vec::new() },
        }
    }

    /// The function whose body opens at `brace`, if it is one.
    pub(super) fn function(&self, brace: usize) -> Option<Function> {
        let close = (0..brace).rev().find(|&at| !matches!(self.token(at), "const" | "noexcept"))?;
        let open = self.partners[close];
        let name = open.checked_sub(1).filter(|_| self.token(close) == ")")?;
        let is_statement =
            matches!(self.token(name), "if" | "for" | "while" | "switch" | "constexpr" | "catch");
        if is_statement || !is_word(self.token(name)) {
            return None;
        }
        let template = (self.statement_start(name)..name).find(|&at| self.token(at) == "template");
        let template = template.and_then(|at| self.angles(at + 1)).unwrap_or_default();
        let mut parameters = self.declarators(self.inside(open));
        parameters.retain(|each| each.name != "void" || each.span.len() > 1);
        Some(Function { name, parameters, template_parameters: self.declarators(template) })
    }

    fn declarators(&self, list: Span) -> Vec<Declarator> {
        let declarator = |item: Span| {
            let outer = || self.onwards(item.start).take_while(|&at| at < item.end);
            let equals = outer().find(|&at| self.token(at) == "=");
            let span = item.start..equals.unwrap_or(item.end);
            let words = outer().filter(|at| span.contains(at)).map(|at| self.token(at));
            let name = words.filter(|word| is_word(word)).last().unwrap_or_default().into();
            Declarator { name, span, default: equals.map(|at| at + 1..item.end) }
        };
        self.list(list).into_iter().map(declarator).collect()
    }

    /// The positions before `from`, nearest first, without the blocks that have closed since.
    pub(super) fn backwards(&self, from: usize) -> impl Iterator<Item = usize> {
        let previous = |&at: &usize| match self.token(at) {
            "}" => {
                // The parameters of a function go with its body.
                let open = self.partners[at];
                let start = if self.before(open) == ")" { self.partners[open - 1] } else { open };
                start.checked_sub(1)
            }
            _ => at.checked_sub(1),
        };
        std::iter::successors(from.checked_sub(1), previous)
    }

    fn is_in_a_function(&self, at: usize) -> bool {
        self.backwards(at).any(|at| self.token(at) == "{" && self.function(at).is_some())
    }

    /// What the name at `from` stands for.
    pub(super) fn meaning(&self, from: usize) -> Option<Meaning> {
        let name = self.token(from);
        if self.before(from) == "::" {
            let is_constant = |&at: &usize| {
                self.words(self.statement_start(at)..at).any(|word| word.starts_with("const"))
            };
            return self.mentions(name).filter(is_constant).find_map(|at| self.declaration(at));
        }
        self.backwards(from).find_map(|at| match self.token(at) {
            "{" => self.parameter(&self.function(at)?, name),
            token if token == name => self.declaration(at).filter(|found| {
                // In `n = n / 2`, the second `n` has its value from an earlier statement.
                !matches!(found, Meaning::Variable { value, .. } if value.contains(&from))
            }),
            _ => None,
        })
    }

    /// What the name at `at` means, if it is declared or assigned there.
    fn declaration(&self, at: usize) -> Option<Meaning> {
        let (before, next) = (self.before(at), self.token(at + 1));
        let start = self.statement_start(at);
        let has_type = is_word(before) && !matches!(before, "return" | "else");
        let is_constructed =
            has_type || before == "," && self.words(start..at).any(|it| it == "dim3");
        let value = match next {
            ";" if self.token(start) == "typedef" => {
                return Some(Meaning::Alias {
                    target: start + 1..at,
                    is_local: self.is_in_a_function(at),
                });
            }
            "=" if has_type || matches!(before, "," | ";" | "{" | "}") => self.initializer(at + 2),
            "(" | "{" if is_constructed && matches!(self.token(self.after(at + 1)), ";" | ",") => {
                self.inside(at + 1)
            }
            _ => return None,
        };
        let is_local = self.is_in_a_function(at);
        Some(match before {
            "using" => Meaning::Alias { target: value, is_local },
            _ => Meaning::Variable { value, is_local },
        })
    }

    /// The expression that begins at `start`, up to the end of its declarator.
    pub(super) fn initializer(&self, start: usize) -> Span {
        let end = self.onwards(start).find(|&at| matches!(self.token(at), ";" | ")" | "}"));
        self.list(start..end.unwrap_or(start)).into_iter().next().unwrap_or(start..start)
    }

    fn parameter(&self, function: &Function, name: &str) -> Option<Meaning> {
        let find = |list: &[Declarator]| list.iter().position(|each| each.name == name);
        let calls = self.mentions(self.token(function.name)).filter(|&at| {
            let before = self.before(at);
            !is_word(before) || matches!(before, "return" | "else") || self.token(at + 1) == "<"
        });
        let calls = calls.map(|at| self.mention(at));
        let (given, declared): (Vec<_>, _) = match find(&function.parameters) {
            Some(nth) => {
                let calls = calls.filter(|call| self.token(call.end) == "(");
                let given =
                    calls.filter_map(|call| self.list(self.inside(call.end)).get(nth).cloned());
                (given.collect(), &function.parameters[nth])
            }
            None => {
                let nth = find(&function.template_parameters)?;
                let given = calls.filter_map(|call| call.template_arguments.get(nth).cloned());
                (given.collect(), &function.template_parameters[nth])
            }
        };
        Some(Meaning::Parameter(given.into_iter().chain(declared.default.clone()).collect()))
    }
}
