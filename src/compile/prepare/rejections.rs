//! What the compiler has rejected, and can go without a kernel being able to tell.

use std::collections::HashSet;
use std::ops::Range;

use super::host_function::{Form, HostFunction};
use super::outline::Declaration;
use super::selection::{Need, Rejections, Selection};

/// An error of the compiler's.
pub struct Complaint<'a> {
    pub file: usize,
    /// The bytes of the line that it is about.
    pub line: Range<usize>,
    /// The words that it quotes.
    pub words: HashSet<&'a str>,
}

impl Selection<'_> {
    /// These rejections, and whatever more `complaints`, which come from `log`, allow.
    pub fn reject(&self, complaints: &[Complaint<'_>], log: &str) -> Rejections {
        let mut rejections = self.rejections.clone();
        for complaint in complaints {
            let all = self.outline.declarations.iter().zip(&self.needs);
            let on_line = Vec::from_iter(all.filter(|(each, need)| {
                let is_here = each.file == complaint.file && overlap(&each.range, &complaint.line);
                is_here && **need != Need::Unused
            }));
            let functions = on_line.iter().flat_map(|(each, _)| &each.host_functions);
            let functions = functions.filter(|it| overlap(&it.range, &complaint.line));
            let is_alone = functions.clone().count() == 1;
            for function in functions.filter(|it| self.can_lose(it, complaint, is_alone)) {
                rejections.places.insert((complaint.file, function.range.start));
            }
            for (each, need) in on_line {
                if self.can_lose_whole(each) {
                    rejections.places.insert((each.file, each.range.start));
                    let logs = each.names.iter().map(|name| (name.clone(), log.to_owned()));
                    rejections.variables.extend(logs);
                } else if *need == Need::Optional && !each.role.is_host() {
                    rejections.keeps_least = true;
                }
            }
        }
        rejections
    }

    /// Device code has no value of the types that such a function takes, so no call would pick it.
    fn can_lose(&self, function: &HostFunction, complaint: &Complaint<'_>, is_alone: bool) -> bool {
        let name = function.name.as_deref();
        // Traits find these without naming them, so sharing a line with the culprit is not enough.
        let is_culprit = || {
            let is_own = |word: &&str| Some(*word) != name && function.mentions.contains(*word);
            is_alone || complaint.words.iter().any(is_own)
        };
        match (function.form, name) {
            (Form::Destructor, _) => false,
            (Form::Virtual, _) => true,
            (Form::Constructor { .. }, _) | (_, None) => is_culprit(),
            (_, Some(name)) => !self.asked.contains(name),
        }
    }

    /// A use of what has gone must be an error, and not find the same name in an outer namespace.
    fn can_lose_whole(&self, declaration: &Declaration) -> bool {
        let shadows = |other: &Declaration| {
            other.scope != declaration.scope
                && other.names.iter().any(|name| declaration.names.contains(name))
        };
        declaration.is_dispensable && !self.outline.declarations.iter().any(shadows)
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}
