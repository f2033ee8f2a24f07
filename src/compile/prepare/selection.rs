//! Which declarations stay for a kernel.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::classify::{self, IMPLIED, Role};
use super::host_function::HostFunction;
use super::macros::COUNTER;
use super::outline::{Declaration, Outline};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Unused,
    /// Only host code could use it. It stays so that a call which means it finds nothing else.
    Optional,
    Needed,
}

/// What the compiler has rejected so far.
#[derive(Clone, Default, PartialEq)]
pub struct Rejections {
    /// The rejected declarations and functions, each by its file and its first byte.
    pub(super) places: HashSet<(usize, usize)>,
    /// Whether to leave out the types that only host functions name, as one was rejected.
    pub(super) keeps_least: bool,
    /// For each rejected variable, the log in which that happened.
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

pub struct Selection<'a> {
    pub(super) outline: &'a Outline,
    pub(super) rejections: &'a Rejections,
    pub(super) needs: Vec<Need>,
    /// Every word in what is needed, and in the macros that it uses.
    pub mentions: HashSet<&'a str>,
    /// The functions in operands that are not evaluated, where device code may name host code.
    pub(super) asked: HashSet<&'a str>,
}

impl<'a> Selection<'a> {
    /// Keeps what `roots` name, what `also` asks for, what is not understood, and all they use.
    /// A host function named as one of `kernels` would make its address ambiguous.
    pub fn new(
        outline: &'a Outline,
        rejections: &'a Rejections,
        kernels: &[&str],
        roots: impl Iterator<Item = &'a str>,
        also: impl Fn(&Declaration) -> bool,
    ) -> Self {
        let mut walk = Walk::new(outline, rejections);
        walk.words.extend(roots.chain(IMPLIED));
        for (index, each) in outline.declarations.iter().enumerate() {
            let is_implicit = each.names.is_empty() || classify::is_in_device_library(&each.scope);
            if !each.role.is_host() && (is_implicit || also(each)) {
                walk.pending.push(index);
            }
        }
        walk.finish();
        let (mentions, asked) = (walk.mentions.clone(), walk.asked.clone());

        walk.level = Need::Optional;
        for (index, each) in outline.declarations.iter().enumerate() {
            let is_named = |name: &String| !kernels.contains(&&**name) && walk.can_spell(name);
            let stays = match each.role {
                Role::HostFunction => each.names.is_empty() || each.names.iter().any(is_named),
                role => role == Role::Stray,
            };
            if walk.needs[index] == Need::Needed {
                walk.follow_signatures(each);
            } else if stays {
                walk.pending.push(index);
            }
        }
        walk.finish();
        Self { outline, rejections, needs: walk.needs, mentions, asked }
    }

    /// The declarations that are needed.
    pub fn declarations(&self) -> impl Iterator<Item = &'a Declaration> {
        let all = self.outline.declarations.iter().zip(&self.needs);
        all.filter_map(|(declaration, need)| (*need == Need::Needed).then_some(declaration))
    }
}

/// Follows names from what stays to what that uses.
struct Walk<'a> {
    outline: &'a Outline,
    rejections: &'a Rejections,
    /// What a declaration that is reached now becomes.
    level: Need,
    needs: Vec<Need>,
    /// Declarations by name, until that is mentioned or, for the host's, asked about.
    unmentioned: HashMap<&'a str, Vec<usize>>,
    unasked: HashMap<&'a str, Vec<usize>>,
    unasked_members: HashMap<&'a str, Vec<&'a HostFunction>>,
    mentions: HashSet<&'a str>,
    asked: HashSet<&'a str>,
    questioned: HashSet<(&'a str, bool)>,
    pastes: bool,
    pending: Vec<usize>,
    words: Vec<&'a str>,
    /// Words in unevaluated operands that are yet to be followed, and if each may be a function.
    questions: Vec<(&'a str, bool)>,
}

impl<'a> Walk<'a> {
    fn new(outline: &'a Outline, rejections: &'a Rejections) -> Self {
        let (mut unmentioned, mut unasked) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
        let mut scopes: HashMap<&str, HashSet<&str>> = HashMap::new();
        for each in &outline.declarations {
            for name in &each.names {
                scopes.entry(name).or_default().insert(&each.scope);
            }
        }
        for (index, each) in outline.declarations.iter().enumerate() {
            // Without this variable, a use of its name would find the one in another scope.
            let hides = each.role == Role::HostVariable
                && each.names.iter().any(|it| scopes[&**it].len() > 1);
            let by_name =
                if each.role.is_host() && !hides { &mut unasked } else { &mut unmentioned };
            let names = each.names.iter().map(String::as_str);
            for name in names.chain(each.uses_counter.then_some(COUNTER)) {
                by_name.entry(name).or_default().push(index);
            }
        }
        Self {
            outline,
            rejections,
            level: Need::Needed,
            needs: vec![Need::Unused; outline.declarations.len()],
            unmentioned,
            unasked,
            unasked_members: HashMap::new(),
            mentions: HashSet::new(),
            asked: HashSet::new(),
            questioned: HashSet::new(),
            pastes: false,
            pending: Vec::new(),
            words: Vec::new(),
            questions: Vec::new(),
        }
    }

    fn finish(&mut self) {
        /// Each pass finds the names that are pasted in code which the pass before found.
        const MAX_PASSES: usize = 16;
        for _ in 0..MAX_PASSES {
            while self.step() {}
            let names = self.unmentioned.keys().copied().filter(|name| self.can_spell(name));
            self.words = names.collect();
            if self.words.is_empty() {
                break;
            }
        }
    }

    fn step(&mut self) -> bool {
        let macros = &self.outline.macros;
        if let Some(index) = self.pending.pop() {
            self.keep(index);
        } else if let Some(word) = self.words.pop() {
            if self.mentions.insert(word) {
                self.pastes |= macros.get(word).pastes;
                self.words.extend(macros.body(word));
                self.questions.extend(macros.asked(word));
                self.pending.extend(self.unmentioned.remove(word).unwrap_or_default());
            }
        } else if let Some((word, may_be_function)) = self.questions.pop() {
            if self.level == Need::Needed && self.questioned.insert((word, may_be_function)) {
                self.ask(word, may_be_function);
            }
        } else {
            return false;
        }
        true
    }

    fn ask(&mut self, word: &'a str, may_be_function: bool) {
        self.questions.extend(self.outline.macros.body(word).map(|word| (word, true)));
        let all = &self.outline.declarations;
        let named = self.unasked.get(word).into_iter().flatten().copied();
        self.pending
            .extend(named.filter(|at| may_be_function || all[*at].role == Role::HostVariable));
        if may_be_function {
            self.asked.insert(word);
            let members = self.unasked_members.remove(word).unwrap_or_default();
            members.into_iter().for_each(|member| self.follow(&member.mentions));
        }
    }

    fn keep(&mut self, index: usize) {
        let each = &self.outline.declarations[index];
        if self.needs[index] != Need::Unused || self.rejections.has(each.file, &each.range) {
            return;
        }
        self.needs[index] = self.level;
        if self.level == Need::Optional {
            if !self.rejections.keeps_least {
                self.follow(&each.mentions);
            }
            return self.follow_signatures(each);
        }
        self.follow(&each.mentions);
        self.questions.extend(each.asked.iter().map(|(word, is_call)| (&**word, *is_call)));
        for function in &each.host_functions {
            let Some(name) = function.name.as_deref() else { continue };
            if self.asked.contains(name) {
                self.follow(&function.mentions);
            } else {
                self.unasked_members.entry(name).or_default().push(function);
            }
        }
    }

    fn follow_signatures(&mut self, of: &'a Declaration) {
        for function in &of.host_functions {
            if !self.rejections.keeps_least && !self.rejections.has(of.file, &function.range) {
                self.follow(&function.mentions);
            }
        }
    }

    fn follow(&mut self, words: impl IntoIterator<Item = &'a String>) {
        self.words.extend(words.into_iter().map(String::as_str));
    }

    /// Whether the code names it, or could by pasting words and digits together with `##`.
    fn can_spell(&self, name: &str) -> bool {
        const LONGEST_PASTED: usize = 256;
        if !self.pastes || name.len() > LONGEST_PASTED {
            return self.mentions.contains(name);
        }
        let is_piece = |piece: &str| {
            self.mentions.contains(piece) || piece.bytes().all(|byte| byte.is_ascii_digit())
        };
        let mut ends = vec![0];
        for end in 1..=name.len() {
            if ends.iter().any(|&start| name.get(start..end).is_some_and(is_piece)) {
                ends.push(end);
            }
        }
        ends.last() == Some(&name.len())
    }
}
