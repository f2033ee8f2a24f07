//! What the compiler has rejected so far.

use std::collections::HashMap;
use std::collections::HashSet;
use std::ops::Range;

#[derive(Clone, Default, PartialEq)]
pub struct Rejections {
    /// Each by its file and its first byte.
    pub(super) places: HashSet<(usize, usize)>,
    /// Whether to leave out the types that only host functions name, as one was rejected.
    pub(super) keeps_least: bool,
    /// For each variable among them, the log in which it was rejected.
    pub(super) variables: HashMap<String, String>,
}

impl Rejections {
    pub(super) fn has(&self, file: usize, range: &Range<usize>) -> bool {
        self.places.contains(&(file, range.start))
    }

    /// If the kernel turns out to use a variable that went, the first error is the one to show.
    pub fn log_of(&self, variable: &str) -> Option<&str> {
        self.variables.get(variable).map(String::as_str)
    }
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}
