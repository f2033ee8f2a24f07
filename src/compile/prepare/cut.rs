//! A file's text without what a selection leaves out.

use std::ops::Range;

use super::host_function::{Form, HostFunction};
use super::lexer::{self, Token};
use super::outline::{self, Declaration};
use super::selection::{Need, Selection};

/// Text to put in the place of some bytes.
pub type Edit = (Range<usize>, String);

/// Makes the edits, and keeps every line at its number.
pub fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut at) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        // A platform's macro may be a part of a header's name, and nonsense may ask for two changes
        // to one token. The first edit wins.
        if range.start < at {
            continue;
        }
        result += &text[at..range.start];
        result += &replacement;
        result.extend(text[range.clone()].matches('\n').map(|_| "\\\n"));
        at = range.end;
    }
    result + &text[at..]
}

#[derive(Default)]
struct Cuts {
    blanks: Vec<Range<usize>>,
    edits: Vec<Edit>,
}

impl Selection<'_> {
    /// The text of `file` with spaces in place of all that goes, and what to change in that.
    pub fn cut(&self, file: usize, text: &str) -> (String, Vec<Edit>) {
        let all = &self.outline.declarations;
        let first = all.partition_point(|each| each.file < file);
        let own = all.iter().zip(&self.needs).skip(first).take_while(|(it, _)| it.file == file);
        let mut cuts = Cuts::default();
        for (each, need) in own {
            if *need == Need::Unused {
                cuts.remove(&each.range, "");
                continue;
            }
            for function in &each.host_functions {
                cuts.declare(function, self.rejections.has(file, &function.range));
            }
            cuts.rename_builtin_type(each, text);
        }
        (blank(text, &cuts.blanks), cuts.edits)
    }
}

impl Cuts {
    /// The semicolon keeps an attribute or a macro before it from landing on what follows.
    fn remove(&mut self, range: &Range<usize>, stand_in: &str) {
        self.blanks.push(range.clone());
        self.edits.push((range.end..range.end, format!("{stand_in};")));
    }

    fn declare(&mut self, function: &HostFunction, is_rejected: bool) {
        let (name, range) = (function.name.as_deref().unwrap_or_default(), &function.range);
        match (function.form, is_rejected) {
            // Without a constructor the class could become an aggregate, or gain a default one.
            (Form::Constructor { optional_from: None }, true) => {
                self.remove(range, &format!("{name}(struct moonwarp_host_{}&)", range.start));
            }
            (Form::Constructor { optional_from: Some(start) }, true) => {
                self.blanks.extend(function.marks.iter().cloned());
                self.remove(&(start..range.end), ")");
            }
            (Form::Virtual, false) => self.blanks.extend(function.marks.iter().cloned()),
            (form, true) if form != Form::Virtual => self.remove(range, ""),
            (Form::Outside, _) if !function.body.is_empty() => self.remove(range, ""),
            _ => {
                self.blanks.extend(function.marks.iter().cloned());
                if !function.body.is_empty() {
                    self.remove(&function.body, "");
                }
            }
        }
    }

    /// Files written for NVRTC define `uint64_t` and its like, not always as the headers do.
    fn rename_builtin_type(&mut self, declaration: &Declaration, text: &str) {
        let Some(place) = declaration.builtin_type.clone() else { return };
        let (name, end) = (&text[place.clone()], declaration.range.end);
        let own = format!("own_{name}_{}_{}", declaration.file, place.start);
        let check = format!(
            " static_assert(sizeof({own}) == sizeof({name}) && ({own}(-1) < 0) == ({name}(-1) < 0), \
             \"this is not the standard {name}; give the type another name\");"
        );
        self.edits.extend([(place, own), (end..end, check)]);
    }
}

/// Directives stay, as they reach beyond a declaration, but for those that are about its statements.
pub fn blank(text: &str, sorted: &[Range<usize>]) -> String {
    let mut bytes = text.as_bytes().to_vec();
    let mut depth = 0usize;
    for token in lexer::tokens(text) {
        let goes = outline::covers(sorted, token.start)
            && token.directive().is_none_or(|(name, operands)| {
                name == "pragma" && is_about_what_follows(&operands)
                    || name == "include" && depth > 0
            });
        if goes {
            let bytes = bytes[token.start..token.end()].iter_mut();
            bytes.filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            depth = (depth + usize::from(token.text == "{"))
                .saturating_sub(usize::from(token.text == "}"));
        }
        if sorted.binary_search_by_key(&token.end(), |range| range.end).is_ok() {
            depth = 0;
        }
    }
    String::from_utf8(bytes).expect("whole tokens were replaced")
}

fn is_about_what_follows(pragma: &[Token<'_>]) -> bool {
    const WORDS: &str =
        "unroll nounroll omp acc simd ivdep vector loop nv_exec_check_disable hd_warning_disable";
    pragma.iter().take(2).any(|token| WORDS.split(' ').any(|word| word == token.text))
}
