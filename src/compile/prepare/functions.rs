//! A file's host functions, and what one of them needs.

use std::collections::{HashMap, HashSet};

use super::classify::{Classifier, IMPLIED, Role};
use super::host_function::Form;
use super::lexer::{self, Token, after_group, spell};
use super::outline::{Declaration, Outline};

pub struct FunctionDefinition {
    /// With its namespaces.
    pub name: String,
    pub is_template: bool,
    /// The parameters with their parentheses, and without their defaults.
    pub types: String,
    pub parameter_names: Vec<Option<String>>,
    /// The words of its body, with all that they expand to.
    pub words: HashSet<String>,
}

fn without_defaults(list: &[Token<'_>]) -> String {
    let (mut kept, mut at, mut is_default) = (Vec::new(), 1, false);
    while at + 1 < list.len() {
        let end =
            if matches!(list[at].text, "(" | "{" | "<") { after_group(list, at) } else { at + 1 };
        is_default = list[at].text == "=" || is_default && list[at].text != ",";
        kept.extend(list[at..end].iter().filter(|_| !is_default));
        at = end;
    }
    format!("({})", spell(&kept))
}

impl Outline {
    /// The host functions that are defined outside classes. `texts` are those that it was made of.
    pub fn functions(&self, texts: &[&str]) -> Vec<FunctionDefinition> {
        let mut classifier = Classifier::new(&self.macros);
        let definition = |each: &Declaration| {
            let function =
                each.host_functions.first().filter(|_| each.role == Role::HostFunction)?;
            let (text, name) = (&texts[each.file][each.range.clone()], function.name.as_deref()?);
            let tokens = lexer::tokens(text);
            let open =
                tokens.windows(2).position(|pair| pair[0].text == name && pair[1].text == "(")? + 1;
            let (list, body) = tokens[open..].split_at(after_group(&tokens, open) - open);
            let mentions = lexer::mentions(body);
            body.iter().any(|token| token.text == "{").then(|| FunctionDefinition {
                name: each.qualified_names().collect(),
                is_template: each.is_template,
                types: without_defaults(list),
                parameter_names: classifier.parameter_names(list),
                words: self
                    .macros
                    .expand(mentions.iter().map(String::as_str))
                    .into_iter()
                    .map(Into::into)
                    .collect(),
            })
        };
        self.declarations.iter().filter_map(definition).collect()
    }

    /// For each declaration, whether code that has `roots` in it may use it, and all the words of
    /// those. What is `rejected` does not count.
    pub fn reach<'a>(
        &'a self,
        texts: &[&'a str],
        roots: &'a str,
        rejected: &HashSet<usize>,
    ) -> (Vec<bool>, HashSet<&'a str>) {
        let (mut named, mut pending) = (HashMap::<&str, Vec<usize>>::new(), Vec::new());
        for (index, each) in
            self.declarations.iter().enumerate().filter(|(index, _)| !rejected.contains(index))
        {
            let is_member = each.host_functions.first().is_some_and(|it| it.form == Form::Outside);
            let goes_by_name = match each.role {
                Role::Kernel | Role::DeviceFunction => true,
                Role::HostFunction => !is_member,
                // Its initialiser may do something.
                Role::HostVariable => !texts[each.file][each.range.clone()].contains('('),
                _ => false,
            };
            match goes_by_name && !each.names.is_empty() {
                true => {
                    each.names.iter().for_each(|name| named.entry(name).or_default().push(index))
                }
                false => pending.push(index),
            }
        }
        let (mut is_kept, mut seen) = (vec![false; self.declarations.len()], HashSet::new());
        let mut words = Vec::from_iter(lexer::words(&lexer::tokens(roots)).chain(IMPLIED));
        let mut pastes = false;
        loop {
            while !pending.is_empty() || !words.is_empty() {
                for index in std::mem::take(&mut pending) {
                    let each = &self.declarations[index];
                    if !std::mem::replace(&mut is_kept[index], true) {
                        words.extend(lexer::words(&lexer::tokens(
                            &texts[each.file][each.range.clone()],
                        )));
                    }
                }
                while let Some(word) = words.pop() {
                    if seen.insert(word) {
                        pastes |= self.macros.get(word).pastes;
                        words.extend(self.macros.body(word));
                        pending.extend(named.remove(word).unwrap_or_default());
                    }
                }
            }
            // A name that `##` makes starts and ends with pieces that are written somewhere.
            let is_pasted = |name: &&str| {
                let is_piece = |piece: &str| seen.contains(piece) || piece.parse::<u64>().is_ok();
                let cuts = || (1..name.len()).filter_map(|at| name.split_at_checked(at));
                pastes
                    && cuts().any(|(start, _)| is_piece(start))
                    && cuts().any(|(_, end)| is_piece(end))
            };
            words = named.keys().copied().filter(is_pasted).collect();
            if words.is_empty() {
                return (is_kept, seen);
            }
        }
    }
}
