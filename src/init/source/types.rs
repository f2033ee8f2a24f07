//! What a type's spelling tells, where no compiler does.

use super::code::{Code, Span, is_word, spell};
use super::scope::Meaning;
use crate::compile::{ParameterKind, kind_by_name};

pub const QUALIFIERS: [&str; 7] =
    ["const", "volatile", "__restrict__", "__restrict", "__grid_constant__", "std", "::"];

/// A type's name as a demangler would spell it.
fn canonical(name: &str) -> String {
    let words = name.trim_start_matches("std::").split(' ').filter(|it| !QUALIFIERS.contains(it));
    match &*spell(words) {
        "unsigned" | "uint" | "uint32_t" => "unsigned int",
        "size_t" | "uint64_t" | "unsigned long int" | "unsigned long long int" => "unsigned long",
        "int64_t" | "ptrdiff_t" | "long int" | "long long int" => "long",
        "int32_t" => "int",
        "int16_t" => "short",
        "uint16_t" | "ushort" => "unsigned short",
        "int8_t" => "signed char",
        "uint8_t" | "uchar" => "unsigned char",
        "half" => "__half",
        "half2" => "__half2",
        "nv_bfloat16" => "__nv_bfloat16",
        other => other,
    }
    .into()
}

pub fn kind(name: &str, is_pointer: bool) -> ParameterKind {
    kind_by_name(&(canonical(name) + if is_pointer { "*" } else { "" }))
}

/// The size of a number or a vector.
pub fn size_of(name: &str) -> Option<i64> {
    match kind(name, false) {
        ParameterKind::Bool => Some(1),
        ParameterKind::Scalar(element) => Some(element.size() as i64),
        ParameterKind::Vector { element, lanes } => Some((element.size() * lanes) as i64),
        _ => None,
    }
}

impl Code {
    /// The type's name without qualifiers or pointers, and with its aliases followed.
    pub(super) fn base_type(&self, mut span: Span) -> String {
        const MAX_ALIASES: usize = 8;
        let is_name =
            |at: &usize| is_word(self.token(*at)) && !QUALIFIERS.contains(&self.token(*at));
        for _ in 0..MAX_ALIASES {
            match span.clone().find(is_name).and_then(|name| self.meaning(name)) {
                Some(Meaning::Alias { target, .. }) => span = target,
                _ => break,
            }
        }
        spell(span.filter(is_name).map(|at| self.token(at)))
    }

    /// The size of the type, if `span` names a number's or a vector's type and nothing else.
    pub(super) fn size_of(&self, span: Span) -> Option<i64> {
        let is_name = self.words(span.clone()).all(|word| is_word(word) || word == "::");
        is_name.then(|| size_of(&self.base_type(span))).flatten()
    }

    /// The type of number that an argument is or points to, by its cast or its declaration.
    pub(super) fn number_type(&self, argument: Span) -> Option<String> {
        let ending_at = |last: usize| {
            let is_part = |&at: &usize| size_of(self.token(at)).is_some();
            let first = (0..last).rev().take_while(is_part).last().unwrap_or(last);
            Some(self.base_type(first..last + 1)).filter(|name| size_of(name).is_some())
        };
        let declared = |at: usize| {
            let is_skipped = |it: &str| matches!(it, "*" | "&") || QUALIFIERS.contains(&it);
            let previous = (0..at).rev().find(|&at| !is_skipped(self.token(at)))?;
            match self.token(previous) {
                // As in `float *a, *b;`
                "," => (self.statement_start(at)..at).take(2).rev().find_map(ending_at),
                _ => ending_at(previous),
            }
        };
        argument.clone().rev().find_map(ending_at).or_else(|| {
            let name = self.token(argument.start);
            self.backwards(argument.start).filter(|&at| self.token(at) == name).find_map(declared)
        })
    }
}
