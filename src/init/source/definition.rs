//! What a kernel's own text tells of how to launch it. These are hints, so patterns are enough.

use super::code::{Code, Span, is_like, is_match};
use super::scope::{Declarator, Function};
use super::{Evaluator, LaunchSite, types};
use crate::compile::{Parameter, ParameterKind};
use crate::init::formula::Formula;
use crate::model::element::ElementType;

pub struct Definition<'a> {
    pub code: &'a Code,
    /// `None` if the kernel is compiled already, or an `#if` hides it.
    function: Option<Function>,
    body: Span,
    text: String,
}

/// A template's arguments, up to the last that is given or has no default.
#[derive(Clone, Default, PartialEq)]
pub struct TemplateArguments {
    pub values: Vec<String>,
    pub has_guess: bool,
}

impl<'a> Definition<'a> {
    /// Finds the kernel called `name`, which may have namespaces and parameters.
    pub fn find(code: &'a Code, name: &str, is_template: bool) -> Self {
        let definition = |at: usize| {
            let brace = code.after(at + 1);
            let is_kernel =
                || code.words(code.statement_start(at)..at).any(|it| it == "__global__");
            (code.token(brace) == "{" && is_kernel())
                .then(|| Some((code.function(brace)?, code.inside(brace))))?
        };
        let wanted = name.replace(' ', "");
        let misfit = |(function, _): &(Function, Span)| {
            let has_type = |it: &Declarator| {
                wanted.contains(&code.base_type(it.span.start..it.span.end - 1).replace(' ', ""))
            };
            let parameters = function.parameters.iter().filter(|it| !it.span.is_empty());
            let is_other = name.contains('(') && !parameters.into_iter().all(has_type);
            (function.template_parameters.is_empty() == is_template, is_other)
        };
        let found = code.mentions(Self::bare(name)).filter_map(definition).min_by_key(misfit);
        let (function, body) = found.unzip();
        let body = body.unwrap_or_default();
        Self { code, function, text: code.text(body.clone()), body }
    }

    /// `name` without namespaces, template arguments and parameters.
    pub fn bare(name: &str) -> &str {
        let base = name.split(['<', '(']).next().unwrap_or(name);
        base.rsplit("::").next().unwrap_or(base).trim()
    }

    pub fn is_found(&self) -> bool {
        self.function.is_some()
    }

    fn template_parameters(&self) -> &[Declarator] {
        self.function.as_ref().map_or(&[], |function| &function.template_parameters)
    }

    fn declared_parameters(&self) -> &[Declarator] {
        self.function.as_ref().map_or(&[], |function| &function.parameters)
    }

    /// Whether `launch` may be of this kernel, and not of an overload.
    pub fn accepts(&self, launch: &LaunchSite) -> bool {
        let parameters = self.declared_parameters();
        let required = parameters.iter().filter(|each| each.default.is_none()).count();
        launch.template_arguments.len() <= self.template_parameters().len()
            && (launch.configuration.is_empty()
                || (required..=parameters.len()).contains(&launch.arguments.len()))
    }

    /// The template arguments that `launch` gives or implies, and guesses for the rest.
    pub fn template_arguments(&self, launch: &LaunchSite) -> TemplateArguments {
        let mut arguments = TemplateArguments::default();
        for (position, parameter) in self.template_parameters().iter().enumerate() {
            let given = launch.template_arguments.get(position);
            let kind = self.code.text(parameter.span.start..parameter.span.end.saturating_sub(1));
            if given.is_none() && (parameter.default.is_some() || kind.ends_with('.')) {
                break;
            }
            let known = match given {
                Some(given) => Evaluator::new(self.code).global_text(given.clone()),
                None => self.deduce(&parameter.name, launch),
            };
            arguments.has_guess |= known.is_none();
            let value = known.unwrap_or_else(|| self.likely_value(&kind, &parameter.name));
            arguments.values.push(match kind.ends_with("bool") {
                true if value == "0" || value == "1" => (value == "1").to_string(),
                _ => value,
            });
        }
        arguments
    }

    fn deduce(&self, name: &str, launch: &LaunchSite) -> Option<String> {
        let pairs = self.declared_parameters().iter().zip(&launch.arguments);
        let mut typed =
            pairs.filter(|(it, _)| self.code.words(it.span.clone()).any(|word| word == name));
        typed.find_map(|(_, argument)| self.code.number_type(argument.clone()))
    }

    fn likely_value(&self, kind: &str, name: &str) -> String {
        let value = match kind {
            "typename" | "class" if is_like(name, "ind|idx|offset|size") => "int",
            "typename" | "class" | "" => "float",
            _ if kind.ends_with("bool") => "false",
            // It is most likely an enum.
            _ if types::size_of(kind).is_none() && kind != "auto" => return format!("{kind}(0)"),
            _ if is_like(name, "per|items|unroll|vec|pad|radius") => "1",
            _ if is_like(name, "warp") => "32",
            _ if self.dimensions() == 1 && is_like(name, "block|thread|^(bs|nt|tpb)$") => "256",
            _ if is_like(name, "block|thread|tile|dim|size|^b[smnk]$") => "16",
            _ => "4",
        };
        value.into()
    }

    /// The parameters as far as the text tells them, for a kernel that does not compile.
    pub fn parameters(&self, arguments: &TemplateArguments) -> Vec<Parameter> {
        let parameter = |declared: &Declarator| {
            let Declarator { name, span, .. } = declared;
            let end = span.clone().rev().find(|&at| self.code.token(at) == name && at > span.start);
            let type_span = span.start..end.unwrap_or(span.end);
            let base = self.code.base_type(type_span.clone());
            let mut given = self.template_parameters().iter().zip(&arguments.values);
            let base = given.find(|(it, _)| it.name == base).map_or(&base, |(_, value)| value);
            let is_pointer = self.code.words(span.clone()).any(|word| word == "*" || word == "[");
            let kind = match types::kind(base, is_pointer) {
                // A type that is not known yet is more often a typedef of a number than a struct.
                ParameterKind::Struct => ParameterKind::Scalar(ElementType::I32),
                kind => kind,
            };
            let name = end.map(|_| name.clone());
            Parameter { name, type_name: self.code.text(type_span), size: 0, kind, layout: None }
        };
        self.declared_parameters().iter().map(parameter).collect()
    }

    pub fn has(&self, wanted: &str) -> bool {
        is_match(&self.text, wanted)
    }

    /// How many of x, y and z the kernel uses in `variable`, such as `threadIdx`.
    pub fn dimensions_of(&self, variable: &str) -> usize {
        let uses = |axis| self.has(&format!(r"{variable}\.{axis}\b"));
        if uses('z') { 3 } else { 1 + usize::from(uses('y')) }
    }

    pub fn dimensions(&self) -> usize {
        self.dimensions_of("(threadIdx|blockIdx)")
    }

    /// An evaluator for expressions in the body. The caller binds the kernel's parameters.
    pub fn evaluator<'b>(&'b self, arguments: &TemplateArguments) -> Evaluator<'b> {
        let mut evaluator = Evaluator::new(self.code);
        for (parameter, value) in self.template_parameters().iter().zip(&arguments.values) {
            if let Ok(value) = value.parse() {
                evaluator.bind([&*parameter.name], Formula::Number(value));
            }
        }
        evaluator
    }

    /// The positions just after each run of `words` in the body.
    fn after<'b>(&'b self, words: &'b [&str]) -> impl Iterator<Item = usize> + 'b {
        let is_there =
            |&at: &usize| self.code.words(at..at + words.len()).eq(words.iter().copied());
        self.body.clone().filter(is_there).map(|at| at + words.len())
    }

    /// The number of threads along a block's side, if the kernel is written for a certain one.
    pub fn block_side(&self, evaluator: &Evaluator<'_>) -> Option<i64> {
        let code = self.code;
        let adds_thread = |at: usize| code.words(at..at + 4).eq(["+", "threadIdx", ".", "x"]);
        let right =
            self.after(&["blockIdx", ".", "x", "*"]).map(|at| (at..code.after(at), code.after(at)));
        let left = self
            .after(&["*", "blockIdx", ".", "x"])
            .map(|at| (code.partners[at - 5].min(at - 5)..at - 4, at));
        let factors = right.chain(left).filter(|(_, next)| adds_thread(*next)).map(|(it, _)| it);
        let arrays = self.after(&["__shared__"]).filter_map(|at| {
            let open = code.onwards(at).find(|&at| matches!(code.token(at), "[" | ";"))?;
            // A short array has an element for each warp, or a few for the whole block.
            let least = if self.dimensions() == 1 { 64 } else { 8 };
            evaluator.constant(code.inside(open)).filter(|&size| size >= least)
        });
        factors.filter_map(|factor| evaluator.constant(factor)).chain(arrays).find(|&side| side > 1)
    }

    /// What the first `if (i < …)` or `if (i >= …)` compares with.
    pub fn first_bound(&self, evaluator: &Evaluator<'_>) -> Option<Formula> {
        let compares = |&at: &usize| matches!(self.code.token(at + 1), "<" | ">=");
        let index = self.after(&["if", "("]).find(compares)?;
        evaluator.value(index + 2..self.code.inside(index - 1).end)
    }
}
