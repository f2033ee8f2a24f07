//! What a kernel's text tells of how to launch it. These are hints, so patterns are enough.

use std::collections::BTreeMap;

use regex::Regex;

pub struct Definition {
    /// The kernel's name, with a guess at each template argument that has no default.
    pub instance: String,
    /// Empty if the kernel is defined elsewhere, or by a macro.
    body: String,
    /// Macros, constants and template arguments that are plain numbers.
    constants: BTreeMap<String, u64>,
}

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the patterns here are valid")
}

pub fn without_comments(bytes: &[u8]) -> String {
    pattern(r"(?s)/\*.*?\*/|//[^\n]*").replace_all(&String::from_utf8_lossy(bytes), " ").into()
}

impl Definition {
    pub fn find(text: &str, name: &str, is_template: bool) -> Self {
        let base = name.split('(').next().and_then(|name| name.rsplit("::").next());
        let base = regex::escape(base.unwrap_or(name));
        let head = pattern(&format!(r"[^;{{}}]*__global__[^;{{}}]*\b{base}\s*\([^;{{}}]*\{{"));
        let head =
            head.find_iter(text).find(|head| head.as_str().contains("template") == is_template);
        let constant = pattern(
            r"(?:#\s*define\s+(\w+)[ \t]+\(?|\bconst[\w ]+ (\w+)\s*=\s*)(\d+)[uU)]*[ \t]*[;\r\n]",
        );
        let constants = constant.captures_iter(text).filter_map(|found| {
            Some((found.get(1).or(found.get(2))?.as_str().into(), found[3].parse().ok()?))
        });
        let mut definition = Self {
            instance: name.into(),
            body: head.map_or("", |head| up_to_closing(&text[head.end()..], '{', '}')).into(),
            constants: constants.collect(),
        };
        if let Some((_, rest)) = head.and_then(|head| head.as_str().split_once("template")) {
            let list = up_to_closing(rest.trim_start().trim_start_matches('<'), '<', '>');
            let arguments = definition.template_arguments(list).join(", ");
            definition.instance += &format!("<{arguments}>");
        }
        definition
    }

    fn template_arguments(&mut self, list: &str) -> Vec<String> {
        let mut arguments = Vec::new();
        for parameter in list.split(',') {
            let (declared, default) = parameter.split_once('=').unzip();
            let words: Vec<_> = declared.unwrap_or(parameter).split_whitespace().collect();
            let (Some(&kind), Some(&name)) = (words.first(), words.last()) else { continue };
            let argument = match (default, kind) {
                (Some(default), _) => default.trim().into(),
                (_, "typename" | "class") if is_like(name, "ind|idx|offset|size") => "int".into(),
                (_, "typename" | "class") => "float".into(),
                _ if words.contains(&"bool") => "false".into(),
                _ => self.likely_value(name).to_string(),
            };
            self.constants.extend(argument.parse().ok().map(|value| (name.into(), value)));
            arguments.extend(default.is_none().then_some(argument));
        }
        arguments
    }

    fn likely_value(&self, name: &str) -> u64 {
        match self.dimensions() {
            _ if is_like(name, "per|items|unroll|vec|pad|radius") => 1,
            _ if is_like(name, "warp") => 32,
            1 if is_like(name, "block|thread|^(bs|nt|tpb)$") => 256,
            _ if is_like(name, "block|thread|tile|dim|size|^b[smnk]$") => 16,
            _ => 4,
        }
    }

    pub fn has(&self, wanted: &str) -> bool {
        pattern(wanted).is_match(&self.body)
    }

    /// How many of x, y and z the kernel uses in `variable`, such as `threadIdx`.
    pub fn dimensions_of(&self, variable: &str) -> usize {
        let uses = |axis| self.has(&format!(r"{variable}\s*\.\s*{axis}\b"));
        if uses('z') { 3 } else { 1 + usize::from(uses('y')) }
    }

    pub fn dimensions(&self) -> usize {
        self.dimensions_of("(threadIdx|blockIdx)")
    }

    /// The largest small integer that anything is multiplied by, as an index is in `xyz[3 * i]`.
    pub fn largest_factor(&self) -> u64 {
        let factor = pattern(r"[^\w.](\d+)\s*\*|\*\s*(\d+)[^\w.]");
        let factors = (factor.captures_iter(&self.body))
            .filter_map(|found| found.get(1).or(found.get(2))?.as_str().parse().ok());
        factors.filter(|factor| (1..=16).contains(factor)).max().unwrap_or(1)
    }

    /// The value of a constant that the kernel uses, and whose name fits `wanted`.
    pub fn constant_like(&self, wanted: &str) -> Option<u64> {
        let wanted = pattern(wanted);
        let is_meant =
            |name: &str| wanted.is_match(&name.to_lowercase()) && self.has(&format!(r"\b{name}\b"));
        self.constants.iter().find(|(name, value)| **value > 1 && is_meant(name)).map(|it| *it.1)
    }

    /// The number of threads along a block's side, if the kernel is written for a certain one.
    pub fn block_side(&self) -> Option<u64> {
        let value = |word: &str| word.parse().ok().or(self.constants.get(word).copied());
        let first = |wanted: &str| value(&pattern(wanted).captures(&self.body)?[1]);
        first(r"blockIdx\.x\s*\*\s*(\w+)\s*\+\s*threadIdx\.x")
            .or_else(|| first(r"(\w+)\s*\*\s*blockIdx\.x\s*\+\s*threadIdx\.x"))
            .or_else(|| self.constant_like("(block|tile)_?(size|dim|width)?$|threads"))
            .or_else(|| first(r"__shared__[^;\[]*\[\s*(\w+)\s*\][^;]*;").filter(|&size| size != 32))
            .filter(|&side| side > 1)
    }
}

pub fn is_like(name: &str, wanted: &str) -> bool {
    pattern(wanted).is_match(&name.to_lowercase())
}

/// `text` begins just inside a bracket.
fn up_to_closing(text: &str, open: char, close: char) -> &str {
    let mut depth = 1;
    let end = text.find(|letter| {
        depth += i32::from(letter == open) - i32::from(letter == close);
        depth == 0
    });
    &text[..end.unwrap_or(text.len())]
}
