//! What can follow the text before the cursor. It is found without running any of the user's code.

use std::collections::BTreeSet;

use mlua::{ObjectLike, Table, Value};

use super::Prompt;
use super::tokens::{self, KEYWORDS, Kind, Token};
use crate::lua::help;
use crate::lua::help::manual::{self, Entry, Form};

/// How many keys are read in one table, and along a chain of `__index` tables.
const MAX_KEYS: usize = 100_000;
const MAX_PARENTS: usize = 16;

impl Prompt<'_> {
    /// Where the word before the cursor starts, and the names that it may be the start of.
    pub fn completions(&self, before: &str) -> (usize, Vec<String>) {
        let mut tokens = tokens::code(before.as_bytes());
        let is_word = |it: &mut Token| matches!(it.kind, Kind::Name | Kind::Keyword);
        let word = tokens.pop_if(|last| is_word(last) && last.end == before.len());
        let word = word.map_or("", |word| word.text);
        let fitting = |names: Vec<String>| {
            BTreeSet::from_iter(names.into_iter().filter(|name| name.starts_with(word)))
        };
        let names = match tokens.split_last() {
            Some((last, owner)) if matches!(last.text, "." | ":") => {
                let owner = self.value_ending(owner).unwrap_or_default();
                fitting(self.members(&owner, last.text == ":"))
            }
            _ => Some(fitting(self.option_keys(&tokens)))
                .filter(|keys| !keys.is_empty())
                .unwrap_or_else(|| fitting(self.variables())),
        };
        (before.len() - word.len(), Vec::from_iter(names))
    }

    /// The parameters of the function whose `(` ends the text.
    pub fn parameters(&self, before: &str) -> Option<String> {
        let callee = tokens::code(before.strip_suffix('(')?.as_bytes());
        let function = self.value_ending(&callee).filter(Value::is_function)?;
        Some(help::entry_of(&self.host.lua, &function)?.call().split_once('(')?.1.into())
    }

    fn variables(&self) -> Vec<String> {
        let locals = self.helpers.raw_get("locals").unwrap_or_default();
        let mut names = self.members(&Value::Table(self.host.lua.globals()), false);
        names.extend(self.members(&locals, false));
        names.extend(KEYWORDS.map(String::from));
        names
    }

    fn members(&self, owner: &Value, only_methods: bool) -> Vec<String> {
        let class = help::entry_of(&self.host.lua, owner).filter(|it| it.form == Form::Class);
        if let Some(class) = class.filter(|class| class.members().next().is_some()) {
            let fields = class.slots.iter().map(|field| field.name).filter(|_| !only_methods);
            let methods = class.members().map(|method| method.path().1);
            return methods.chain(fields).map(String::from).collect();
        }
        let pairs = self.lookup_chain(owner).flat_map(|table| {
            Vec::from_iter(table.pairs::<Value, Value>().flatten().take(MAX_KEYS))
        });
        (pairs.filter(|(_, value)| !only_methods || value.is_function()))
            .filter_map(|(key, _)| Some(key.as_string()?.to_string_lossy()))
            .filter(|name| tokens::is_name(name))
            .collect()
    }

    /// The tables in which a key of `owner` is looked up.
    fn lookup_chain(&self, owner: &Value) -> impl Iterator<Item = Table> + use<> {
        let parent = |metatable: Option<Table>| metatable?.raw_get::<Table>("__index").ok();
        let first = match owner {
            Value::String(_) => parent(self.host.lua.type_metatable::<mlua::LuaString>()),
            _ => owner.as_table().cloned(),
        };
        std::iter::successors(first, move |table| parent(table.metatable())).take(MAX_PARENTS)
    }

    /// The value of the path, such as `rows[1].batch`, that the tokens end with.
    fn value_ending(&self, mut tokens: &[Token]) -> Option<Value> {
        let lua = &self.host.lua;
        let mut keys = Vec::new();
        let root = loop {
            let (owner, key) = match tokens {
                [owner @ .., Token { text: "." | ":", .. }, key] => (owner, lua.pack(key.text)),
                [owner @ .., Token { text: "[", .. }, key, Token { text: "]", .. }] => {
                    match key.kind {
                        Kind::Number => (owner, lua.pack(key.text.parse::<i64>().ok()?)),
                        Kind::Text => (owner, lua.pack(key.text.trim_matches(['"', '\'']))),
                        _ => (owner, Ok(self.variable(key.text)?)),
                    }
                }
                [.., name] if name.kind == Kind::Name => break self.variable(name.text)?,
                _ => return None,
            };
            keys.push(key.ok()?);
            tokens = owner;
        };
        keys.iter().rev().try_fold(root, |owner, key| match &owner {
            Value::UserData(object) if help::entry_of(lua, &owner).is_some() => {
                object.get(key).ok()
            }
            _ => self.lookup_chain(&owner).find_map(|table| table.raw_get(key).ok()?),
        })
    }

    /// Where a key would stand in a table that is given to a documented function, its options.
    fn option_keys(&self, tokens: &[Token]) -> Vec<String> {
        let function = || {
            tokens.last().filter(|last| matches!(last.text, "{" | ","))?;
            let brace = innermost_opening(tokens).filter(|&at| tokens[at].text == "{")?;
            let call = match tokens[..brace].last()?.text {
                "(" | "," => {
                    innermost_opening(&tokens[..brace]).filter(|&at| tokens[at].text == "(")?
                }
                _ => brace,
            };
            help::entry_of(&self.host.lua, &self.value_ending(&tokens[..call])?)
        };
        let parameters = function().into_iter().flat_map(|function| &function.slots);
        let fields = parameters.filter_map(|it| manual::find(it.type_name)).flat_map(Entry::fields);
        fields.filter(|it| tokens::is_name(it.name)).map(|it| format!("{} = ", it.name)).collect()
    }
}

fn innermost_opening(tokens: &[Token]) -> Option<usize> {
    let mut depth = 0;
    tokens.iter().rposition(|token| {
        depth += token.nesting();
        depth > 0
    })
}
