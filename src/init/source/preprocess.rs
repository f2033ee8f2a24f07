//! Includes, conditions and macros, since launches and their constants often hide in these.
//! A compiler's own preprocessor would stop at the first missing header.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::Evaluator;
use super::code::{Code, is_word};
use crate::compile::lexer::{self, Class, Token};
use crate::compile::{self, KernelSpec};

const PREDEFINED: &str = "#define __CUDACC__ 1\n#define __CUDA_ARCH__ 800\n#define CUDART_VERSION 13000\n#define __cplusplus 201703\n";
/// The operators of two characters, but for `>>`, which may close two templates.
const PAIRS: [&str; 14] =
    ["<<", "<=", ">=", "==", "!=", "&&", "||", "##", "->", "+=", "-=", "*=", "++", "--"];
/// Beyond these limits, macros are left as they are.
const MAX_DEPTH: usize = 64;
const MAX_EXPANDED_TOKENS: usize = 2_000_000;

struct Macro {
    parameters: Option<Vec<String>>,
    body: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    Taken,
    NotYet,
    Over,
}

#[derive(Default)]
struct Preprocessor {
    macros: HashMap<String, Rc<Macro>>,
    /// The file's headers that have not been read yet.
    headers: Vec<PathBuf>,
    /// The macros that are being expanded.
    active: Vec<String>,
    expanded_tokens: usize,
    output: Vec<String>,
}

impl Code {
    pub fn read(path: &Path, spec: &KernelSpec) -> Self {
        let mut preprocessor =
            Preprocessor { headers: compile::headers_of(spec), ..Default::default() };
        preprocessor.read(PREDEFINED);
        let flags = spec.flags.iter().filter_map(|flag| flag.strip_prefix("-D"));
        let flags = flags.map(|define| define.split_once('=').unwrap_or((define, "1")));
        for (name, value) in
            spec.defines.iter().map(|(name, value)| (&**name, &**value)).chain(flags)
        {
            preprocessor.read(&format!("#define {name} {value}"));
        }
        preprocessor.read(spec.prelude.as_deref().unwrap_or_default());
        preprocessor.read_file(path);
        Self::new(preprocessor.output)
    }
}

fn joined(tokens: &[Token<'_>]) -> Vec<String> {
    let (mut all, mut end) = (Vec::<String>::new(), 0);
    for token in tokens {
        let pairs_with = |last: &&mut String| PAIRS.contains(&&*format!("{last}{}", token.text));
        match all
            .last_mut()
            .filter(|_| token.class == Class::Mark && end == token.start)
            .filter(pairs_with)
        {
            Some(last) => last.push_str(token.text),
            None => all.push(token.text.into()),
        }
        end = token.end();
    }
    all
}

/// The arguments of the call whose `(` is the first token, and how many tokens it has.
fn arguments(tokens: &[String]) -> Option<(Vec<&[String]>, usize)> {
    let (mut arguments, mut start, mut depth) = (Vec::new(), 1, 0);
    for (at, token) in tokens.iter().enumerate() {
        match token.as_str() {
            "(" => depth += 1,
            _ if at == 0 => break,
            "," | ")" if depth == 1 => {
                arguments.push(&tokens[start..at]);
                start = at + 1;
                if token == ")" {
                    return Some((arguments, start));
                }
            }
            ")" => depth -= 1,
            _ => {}
        }
    }
    None
}

impl Preprocessor {
    fn read_file(&mut self, path: &Path) {
        // A compiled kernel is no text, and tells nothing.
        let bytes = std::fs::read(path).ok().filter(|bytes| !bytes.starts_with(b"\x7fELF"));
        let text = String::from_utf8_lossy(&bytes.unwrap_or_default()).replace("\r\n", "\n");
        self.read(text.trim_start_matches('\u{feff}'));
    }

    fn read(&mut self, text: &str) {
        let mut branches = Vec::new();
        for run in lexer::tokens(text)
            .chunk_by(|a, b| a.class != Class::Directive && b.class != Class::Directive)
        {
            let is_on = branches.last().is_none_or(|branch| *branch == Branch::Taken);
            match run[0].directive() {
                Some((name @ ("if" | "ifdef" | "ifndef"), operands)) => {
                    branches.push(if is_on { self.branch(name, &operands) } else { Branch::Over });
                }
                Some((name @ ("elif" | "else"), operands)) => match branches.last_mut() {
                    Some(last @ Branch::NotYet) => *last = self.branch(name, &operands),
                    Some(last) => *last = Branch::Over,
                    None => {}
                },
                Some(("endif", _)) => drop(branches.pop()),
                _ if !is_on => {}
                Some(("define", operands)) => self.define(&operands),
                Some(("undef", operands)) => drop(self.macros.remove(&lexer::spell(&operands))),
                Some(("include", operands)) => self.include(&lexer::spell(&operands)),
                Some(_) => {}
                None => {
                    let expanded = self.expand(&joined(run), 0);
                    self.output.extend(expanded);
                }
            }
        }
    }

    fn branch(&mut self, directive: &str, operands: &[Token<'_>]) -> Branch {
        let mut tokens = joined(operands);
        let holds = match directive {
            "else" => true,
            "ifdef" | "ifndef" => {
                self.macros.contains_key(&tokens.concat()) == (directive == "ifdef")
            }
            _ => {
                while let Some(at) = tokens.iter().position(|token| token == "defined") {
                    tokens.remove(at);
                    if let Some(name) = tokens[at..].iter_mut().find(|token| *token != "(") {
                        *name = u8::from(self.macros.contains_key(name)).to_string();
                    }
                }
                let zeroed =
                    |it: String| if is_word(&it) && it != "true" { "0".into() } else { it };
                let code = Code::new(self.expand(&tokens, 0).into_iter().map(zeroed).collect());
                Evaluator::new(&code).constant(0..code.tokens.len()).is_some_and(|value| value != 0)
            }
        };
        if holds { Branch::Taken } else { Branch::NotYet }
    }

    fn include(&mut self, operand: &str) {
        let name = operand.trim_matches(['"', '<', '>']);
        let name = name.rsplit("./").next().unwrap_or(name);
        if let Some(at) = self.headers.iter().position(|header| header.ends_with(name)) {
            let header = self.headers.remove(at);
            self.read_file(&header);
        }
    }

    fn define(&mut self, operands: &[Token<'_>]) {
        let [name, rest @ ..] = operands else { return };
        let tokens = joined(rest);
        let is_call = rest.first().is_some_and(|first| first.start == name.end());
        let list = arguments(&tokens).filter(|_| is_call);
        let body = tokens[list.as_ref().map_or(0, |(_, length)| *length)..].to_vec();
        let parameter = |tokens: &&[String]| tokens.concat().replace("...", "__VA_ARGS__");
        let parameters = list.map(|(list, _)| list.iter().map(parameter).collect());
        self.macros.insert(name.text.into(), Rc::new(Macro { parameters, body }));
    }

    fn expand(&mut self, mut tokens: &[String], depth: usize) -> Vec<String> {
        let mut output = Vec::new();
        while let [name, rest @ ..] = tokens {
            tokens = rest;
            let may_expand = depth < MAX_DEPTH
                && self.expanded_tokens < MAX_EXPANDED_TOKENS
                && !self.active.contains(name);
            let call = self.macros.get(name).filter(|_| may_expand).and_then(|found| {
                let call =
                    if found.parameters.is_some() { arguments(rest)? } else { (Vec::new(), 0) };
                Some((found.clone(), call))
            });
            let Some((found, (arguments, length))) = call else {
                output.push(name.clone());
                continue;
            };
            tokens = &rest[length..];
            let body = self.substitute(&found, &arguments, depth);
            self.expanded_tokens += body.len() + 1;
            self.active.push(name.clone());
            output.extend(self.expand(&body, depth + 1));
            self.active.pop();
        }
        output
    }

    fn substitute(&mut self, called: &Macro, arguments: &[&[String]], depth: usize) -> Vec<String> {
        let mut output = Vec::<String>::new();
        let neighbour = |at: usize| called.body.get(at).map_or("", String::as_str);
        for (at, token) in called.body.iter().enumerate().filter(|(_, it)| !it.starts_with('#')) {
            let (before, after) = (neighbour(at.wrapping_sub(1)), neighbour(at + 1));
            let position = called.parameters.iter().flatten().position(|name| name == token);
            let mut piece = match position.map(|at| arguments.get(at..).unwrap_or_default()) {
                None => vec![token.clone()],
                Some(_) if before == "#" => vec!["\"\"".into()],
                Some(rest) => {
                    let count = if token == "__VA_ARGS__" { rest.len() } else { rest.len().min(1) };
                    let given = rest[..count].join(&",".to_owned());
                    if before == "##" || after == "##" {
                        given
                    } else {
                        self.expand(&given, depth + 1)
                    }
                }
            };
            if let Some(last) = output.last_mut().filter(|last| is_word(last))
                && before == "##"
                && !piece.is_empty()
            {
                last.push_str(&piece.remove(0));
            }
            output.extend(piece);
        }
        output
    }
}
