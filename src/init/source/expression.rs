//! The value of a C++ integer expression, with its names followed to constants or to the axes.

use std::cell::Cell;

use super::code::{Code, Span, is_like, is_word, spell};
use super::scope::Meaning;
use crate::init::formula::Formula::{self, Number};
use crate::init::formula::Operator;

/// Names may lead in a circle, or to very many callers.
const MAX_DEPTH: usize = 48;
const MAX_STEPS: usize = 2000;

/// The binary operators, from the loosest to the tightest.
const BINARY: [&[&str]; 9] = [
    &["||"],
    &["&&"],
    &["|"],
    &["&"],
    &["==", "!="],
    &["<", ">", "<=", ">="],
    &["<<", ">>"],
    &["+", "-"],
    &["*", "/", "%"],
];

pub struct Evaluator<'a> {
    code: &'a Code,
    /// Runs of tokens that stand for a value, whatever the code gives them.
    bindings: Vec<(Vec<&'a str>, Formula)>,
    depth: Cell<usize>,
    steps: Cell<usize>,
}

impl<'a> Evaluator<'a> {
    pub fn new(code: &'a Code) -> Self {
        Self { code, bindings: Vec::new(), depth: Cell::new(0), steps: Cell::new(0) }
    }

    pub fn bind(&mut self, words: impl IntoIterator<Item = &'a str>, value: Formula) {
        let words = Vec::from_iter(words);
        if words.iter().any(|word| is_word(word)) {
            self.bindings.push((words, value));
        }
    }

    pub fn constant(&self, span: Span) -> Option<i64> {
        self.value(span)?.constant()
    }

    pub fn value(&self, mut span: Span) -> Option<Formula> {
        self.deeper(|| self.conditional(&mut span).filter(|_| span.is_empty()))
    }

    fn deeper<T>(&self, work: impl FnOnce() -> Option<T>) -> Option<T> {
        let depth = self.depth.get();
        self.steps.set(if depth == 0 { 0 } else { self.steps.get() + 1 });
        if depth > MAX_DEPTH || self.steps.get() > MAX_STEPS {
            return None;
        }
        self.depth.set(depth + 1);
        let outcome = work();
        self.depth.set(depth);
        outcome
    }

    /// The sides of a `dim3`, or one number.
    pub fn sides(&self, span: Span) -> Option<Vec<Formula>> {
        let code = self.code;
        let list = |span| code.list(span).into_iter().map(|side| self.value(side)).collect();
        let open = span.start + usize::from(code.token(span.start) == "dim3");
        let is_enclosed = code.after(open) == span.end && matches!(code.token(open), "(" | "{");
        self.deeper(|| match span.len() {
            _ if is_enclosed => self.sides(code.inside(open)),
            1 if is_word(code.token(span.start)) && self.binding(&span).is_none() => {
                self.named_sides(span.start)
            }
            _ => list(span.clone()),
        })
        .filter(|sides| (1..=3).contains(&sides.len()))
    }

    fn named_sides(&self, name: usize) -> Option<Vec<Formula>> {
        let code = self.code;
        let meaning = code.meaning(name);
        let declared_at = match &meaning {
            Some(Meaning::Variable { value, .. }) => value.start,
            _ => 0,
        };
        // As in `dim3 block; block.x = 256;`
        let assigned = ["x", "y", "z"].map(|axis| {
            let assigns =
                |&at: &usize| code.words(at..at + 4).eq([code.token(name), ".", axis, "="]);
            let at = code.backwards(name).take_while(|&at| at > declared_at).find(assigns)?;
            Some(code.initializer(at + 4)).filter(|value| !value.contains(&name))
        });
        let is_flat = !matches!(&meaning, Some(Meaning::Variable { value, .. })
            if code.list(value.clone()).len() > 1 || matches!(code.token(value.start), "dim3" | "{"));
        let declared = match meaning {
            Some(Meaning::Variable { value, .. }) => self.sides(value),
            Some(Meaning::Parameter(given)) => given.into_iter().find_map(|it| self.sides(it)),
            _ => None,
        };
        if assigned.iter().all(Option::is_none) {
            return declared.or_else(|| Some(vec![self.unknown(name).filter(|_| is_flat)?]));
        }
        let side = |(axis, value): (usize, Option<Span>)| match value {
            Some(value) => self.value(value),
            None => Some(declared.iter().flatten().nth(axis).cloned().unwrap_or(Number(1))),
        };
        assigned.into_iter().enumerate().map(side).collect()
    }

    /// A block size that the program picks as it runs is one to sweep.
    fn unknown(&self, name: usize) -> Option<Formula> {
        let block_size = "^(block_?size|(n|num)?_?threads(_?per_?block)?)$";
        is_like(self.code.token(name), block_size).then_some(Formula::Block)
    }

    /// A template argument as it can be written outside any function.
    pub fn global_text(&self, span: Span) -> Option<String> {
        let code = self.code;
        if let Some(value) = self.constant(span.clone()) {
            return Some(value.to_string());
        }
        let word = |at: usize| match is_word(code.token(at)).then(|| code.meaning(at)).flatten() {
            Some(
                Meaning::Variable { value: local, is_local: true }
                | Meaning::Alias { target: local, is_local: true },
            ) => self.global_text(local),
            Some(Meaning::Parameter(given)) => {
                given.into_iter().find_map(|it| self.global_text(it))
            }
            _ => Some(code.token(at).to_owned()),
        };
        let words: Vec<_> = self.deeper(|| span.map(word).collect())?;
        Some(spell(words.iter().map(String::as_str))).filter(|text| !text.is_empty())
    }

    /// Takes `wanted` from the start of `rest`, if it is there.
    fn take(&self, rest: &mut Span, wanted: &str) -> bool {
        let tokens = if wanted == ">>" { &[">", ">"] } else { std::slice::from_ref(&wanted) };
        let is_there = self.code.words(rest.clone()).take(tokens.len()).eq(tokens.iter().copied());
        rest.start += if is_there { tokens.len() } else { 0 };
        is_there
    }

    fn conditional(&self, rest: &mut Span) -> Option<Formula> {
        let first = self.binary(rest, 0)?;
        if !self.take(rest, "?") {
            return Some(first);
        }
        let colon = self.code.onwards(rest.start).find(|&at| self.code.token(at) == ":")?;
        let chosen = if first.constant()? != 0 { rest.start..colon } else { colon + 1..rest.end };
        rest.start = rest.end;
        self.value(chosen)
    }

    fn binary(&self, rest: &mut Span, level: usize) -> Option<Formula> {
        let Some(signs) = BINARY.get(level) else { return self.deeper(|| self.unary(rest)) };
        let mut left = self.binary(rest, level + 1)?;
        while let Some(sign) = signs.iter().find(|sign| self.take(rest, sign)) {
            // Each term counts as a step, which bounds the depth of the formula.
            self.deeper(|| Some(()))?;
            left = combine(left, sign, self.binary(rest, level + 1)?)?;
        }
        Some(left)
    }

    fn binding(&self, rest: &Span) -> Option<&(Vec<&'a str>, Formula)> {
        let begins = |words: &[&str]| {
            self.code.words(rest.clone()).take(words.len()).eq(words.iter().copied())
        };
        self.bindings.iter().filter(|(words, _)| begins(words)).max_by_key(|(words, _)| words.len())
    }

    fn unary(&self, rest: &mut Span) -> Option<Formula> {
        let code = self.code;
        if let Some((words, value)) = self.binding(rest) {
            rest.start += words.len();
            return Some(value.clone());
        }
        let at = rest.next()?;
        let mut operand = || self.binary(rest, BINARY.len());
        match code.token(at) {
            "-" => Some(Number(operand()?.constant()?.checked_neg()?)),
            "!" => Some(Number((operand()?.constant()? == 0).into())),
            "true" | "false" => Some(Number((code.token(at) == "true").into())),
            "(" => {
                rest.start = code.after(at);
                match code.size_of(code.inside(at)) {
                    Some(_) => self.binary(rest, BINARY.len()),
                    None => self.value(code.inside(at)),
                }
            }
            word if is_word(word) => self.named(at, rest),
            literal => number(literal).map(Number),
        }
    }

    fn named(&self, mut name: usize, rest: &mut Span) -> Option<Formula> {
        let code = self.code;
        while self.take(rest, "::") {
            name = rest.next()?;
        }
        let open = code.mention(name).end;
        if open < rest.end && code.token(open) == "(" {
            rest.start = code.after(open);
            return self.call(name, code.inside(open));
        }
        if self.take(rest, ".") {
            let member = code.token(rest.next()?);
            let axis = ["x", "y", "z"].iter().position(|axis| *axis == member)?;
            return Some(self.named_sides(name)?.get(axis).cloned().unwrap_or(Number(1)));
        }
        let value = match code.meaning(name) {
            Some(Meaning::Variable { value, .. }) => self.value(value),
            Some(Meaning::Parameter(given)) => given.into_iter().find_map(|it| self.value(it)),
            _ => None,
        };
        value.or_else(|| self.unknown(name))
    }

    fn call(&self, name: usize, inside: Span) -> Option<Formula> {
        let function = self.code.token(name);
        if function == "sizeof" {
            let text =
                self.global_text(inside.clone()).and_then(|text| super::types::size_of(&text));
            return text.or(self.code.size_of(inside)).map(Number);
        }
        let arguments = self.code.list(inside).into_iter().map(|argument| self.value(argument));
        let mut arguments = arguments.collect::<Option<Vec<_>>>()?.into_iter();
        let (first, second) = (arguments.next()?, arguments.next());
        let operator = match (function, &second) {
            ("ceil" | "ceilf", None) => return Some(first.rounded_up()),
            ("static_cast", None) => return Some(first),
            (_, None) => return self.code.size_of(name..name + 1).map(|_| first),
            ("min", _) => Operator::Min,
            ("max", _) => Operator::Max,
            _ if is_like(function, "^cdiv$|ceil_?div|div_?(round_?)?(up|ceil)") => {
                Operator::DivideUp
            }
            _ => return None,
        };
        Some(first.with(operator, second?))
    }
}

/// A whole literal. `256.0f` counts as one, for the sake of `ceil(n / 256.0f)`.
fn number(literal: &str) -> Option<i64> {
    let text = literal.replace('\'', "").to_lowercase();
    let text = text.trim_end_matches(['u', 'l']);
    match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => {
            let value: f64 = text.trim_end_matches('f').parse().ok()?;
            (value.fract() == 0.0 && value < 1e15).then_some(value as i64)
        }
    }
}

fn combine(left: Formula, sign: &str, right: Formula) -> Option<Formula> {
    let power = || Some(Number(2i64.checked_pow(right.constant()?.try_into().ok()?)?));
    Some(match sign {
        "+" => left.with(Operator::Add, right),
        "-" => left.with(Operator::Subtract, right),
        "*" => left.with(Operator::Multiply, right),
        "/" => left.with(Operator::Divide, right),
        "<<" => left.with(Operator::Multiply, power()?),
        ">>" => left.with(Operator::Divide, power()?),
        _ => {
            let (a, b) = (left.constant()?, right.constant()?);
            Number(match sign {
                "%" => a.checked_rem(b)?,
                "&" => a & b,
                "|" => a | b,
                "||" => (a != 0 || b != 0).into(),
                "&&" => (a != 0 && b != 0).into(),
                "==" => (a == b).into(),
                "!=" => (a != b).into(),
                "<" => (a < b).into(),
                ">" => (a > b).into(),
                "<=" => (a <= b).into(),
                _ => (a >= b).into(),
            })
        }
    })
}
