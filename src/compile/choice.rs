//! Which of a file's kernels a name means.

use std::collections::BTreeSet;

use super::prepare::lexer::{self, Class, after_group, spell};
use super::prepare::{Declaration, Outline, Role};
use super::sources::{MAIN, Sources};
use crate::model::{Error, Result, suggest};

const MAX_LISTED: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct KernelName {
    /// The name with its namespaces and, if the kernel is overloaded, its parameters.
    pub name: String,
    pub is_template: bool,
    /// Not all of its template's parameters have defaults.
    pub needs_arguments: bool,
}

pub(super) fn names_in(outline: &Outline) -> Vec<KernelName> {
    let name = |each: &Declaration| each.qualified_names().collect::<String>();
    let plain: BTreeSet<_> = (outline.kernels().filter(|(each, _)| !each.is_template))
        .map(|(each, kernel)| (name(each), &kernel.parameter_list))
        .collect();
    let pairs = plain.iter().zip(plain.iter().skip(1));
    let overloaded: BTreeSet<_> = pairs.filter(|(a, b)| a.0 == b.0).map(|(a, _)| &a.0).collect();
    let mut seen = BTreeSet::new();
    let mut names = Vec::new();
    for (each, kernel) in outline.kernels() {
        let mut name = name(each);
        if !each.is_template && overloaded.contains(&name) {
            name += &kernel.parameter_list;
        }
        if seen.insert((name.clone(), each.is_template)) {
            names.push(KernelName {
                name,
                is_template: each.is_template,
                needs_arguments: kernel.needs_template_arguments,
            });
        }
    }
    names
}

pub struct Choice {
    /// The kernel's name as the user would write it.
    pub name: String,
    /// The qualified name, with no template arguments or parameters.
    pub base: String,
    /// A C++ constant expression for the kernel's address.
    pub address: String,
    /// For a host function, its own address. `address` then has a kernel's type, for the signature.
    pub function: Option<String>,
    has_template_arguments: bool,
    has_parameters: bool,
}

impl Choice {
    pub fn new(name: Option<&str>, file: &str, outline: &Outline) -> Result<Self> {
        let known = names_in(outline);
        let bases: BTreeSet<_> = known.iter().map(|each| base_of(&each.name)).collect();
        // A file's headers may bring more kernels than the one that the file is about.
        let own = outline.kernels().filter(|(each, _)| each.file == MAIN);
        let own: BTreeSet<_> = own.flat_map(|(each, _)| each.qualified_names()).collect();
        let name = match (name, bases.first()) {
            (Some(name), _) => name,
            (None, Some(only)) if bases.len() == 1 => only,
            (None, _) if own.len() == 1 => own.first().map_or("", String::as_str),
            (None, _) => return Err(no_name(file, &known)),
        };
        let malformed =
            || error!(Value, "'{name}' is not a kernel's name, such as ns::gemm<float, 32>");
        let (mut base, arguments, parameters) = parts(name).ok_or_else(malformed)?;
        let inner = candidates(&base, outline);
        match &inner[..] {
            _ if bases.contains(base.as_str()) => {}
            [only] => base.clone_from(only),
            [] if may_come_from_a_macro(&base, outline) => {}
            // A macro or an including file may have put the kernel in a namespace.
            [] if bases.iter().any(|known| is_within(&base, known)) => {}
            [] => return Err(not_found(name, file, &known)),
            _ => bail!(Value, "'{name}' could be several kernels of {file}: {}", list(&known)),
        }
        let is_only_template = known
            .iter()
            .filter(|each| base_of(&each.name) == base)
            .map(|each| each.is_template)
            .eq([true]);
        let defaults = if is_only_template && arguments.is_empty() { "<>" } else { "" };
        let mut address = format!("&{base}{arguments}{defaults}");
        if !parameters.is_empty() {
            address = format!("static_cast<void (*){parameters}>({address})");
        }
        Ok(Self {
            name: format!("{base}{arguments}{parameters}"),
            base,
            address,
            function: None,
            has_template_arguments: !arguments.is_empty(),
            has_parameters: !parameters.is_empty(),
        })
    }

    pub fn of_function(name: &str, sources: &Sources, outline: &Outline) -> Result<Self> {
        let malformed =
            || error!(Value, "'{name}' is not a function's name, such as ns::run<float>");
        let (mut base, arguments, mut parameters) = parts(name).ok_or_else(malformed)?;
        let all = outline.functions(&sources.texts());
        let same = Vec::from_iter(all.iter().filter(|each| is_within(&each.name, &base)));
        if let Some(first) =
            same.first().filter(|first| same.iter().all(|it| it.name == first.name))
        {
            base.clone_from(&first.name);
        }
        let name = format!("{base}{arguments}{parameters}");
        let is_a_kernels_too =
            outline.kernels().any(|(each, _)| each.qualified_names().any(|it| it == base));
        match same[..] {
            [only] if is_a_kernels_too && parameters.is_empty() && !only.is_template => {
                parameters.clone_from(&only.types)
            }
            [] if is_a_kernels_too => bail!(
                Value,
                "{name} in {} is a kernel; launch it with gpu.kernel, or in a spec with 'kernel'",
                sources.name()
            ),
            _ => {}
        }
        let function = match parameters.is_empty() {
            true => format!("&{base}{arguments}"),
            false => format!(
                "moonwarp_calling::moonwarp_overload<void{parameters}>::moonwarp_of(&{base}{arguments})"
            ),
        };
        Ok(Self {
            name,
            base,
            address: format!("moonwarp_calling::moonwarp_as_kernel({function})"),
            function: Some(function),
            has_template_arguments: !arguments.is_empty(),
            has_parameters: !parameters.is_empty(),
        })
    }

    /// In a file that is not prepared, a launcher may have the kernel's name.
    pub fn tell_from_host_functions(&mut self, outline: &Outline) {
        let word = self.base.rsplit("::").next().unwrap_or_default();
        let mut all = outline.declarations.iter();
        let has_twin =
            all.any(|it| it.role == Role::HostFunction && it.names.iter().any(|it| it == word));
        let definition = outline.kernels().find(|(each, _)| self.is(each) && !each.is_template);
        if let Some((_, kernel)) = definition.filter(|_| has_twin && !self.has_parameters) {
            self.address =
                format!("static_cast<void (*){}>({})", kernel.parameter_list, self.address);
        }
    }

    pub fn is(&self, declaration: &Declaration) -> bool {
        declaration.role == Role::Kernel
            && declaration.qualified_names().any(|name| is_within(&self.base, &name))
    }

    /// Why the compiler, which said `complaint`, could not take this kernel's address.
    pub fn rejected(&self, file: &str, outline: &Outline, complaint: &str) -> Error {
        let all = names_in(outline);
        let (same, others): (Vec<_>, Vec<_>) =
            all.into_iter().partition(|each| base_of(&each.name) == self.base);
        let (name, is_template) = (&self.name, same.iter().any(|each| each.is_template));
        if same.is_empty() {
            not_found(name, file, &others)
        } else if same.len() > 1 && !self.has_template_arguments && !self.has_parameters {
            error!(Value, "{name} is overloaded in {file}; name one of {}", list(&same))
        } else if is_template && !self.has_template_arguments && !self.has_parameters {
            error!(
                Value,
                "{name} in {file} is a template; give its arguments, as in {name}<float, 32>"
            )
        } else if is_template || self.has_template_arguments || self.has_parameters {
            error!(NotFound, "{file} has no kernel {name} ({complaint}); it has {}", list(&same))
        } else {
            error!(NotFound, "{file} has no kernel {name} with these defines ({complaint})")
        }
    }
}

/// The kernels that C++ would find as `name`, or else those that it is the end of.
fn candidates(name: &str, outline: &Outline) -> Vec<String> {
    let (mut exact, mut inner) = (BTreeSet::new(), BTreeSet::new());
    for (each, _) in outline.kernels() {
        let full: String = each.qualified_names().collect();
        let short = format!("{}{}", each.short_scope, each.names.concat());
        if short == name {
            exact.insert(full);
        } else if is_within(&full, name) || is_within(&short, name) {
            inner.insert(full);
        }
    }
    Vec::from_iter(if exact.is_empty() { inner } else { exact })
}

/// Whether `qualified` is `name`, perhaps in further namespaces.
pub fn is_within(qualified: &str, name: &str) -> bool {
    qualified.strip_suffix(name).is_some_and(|scope| scope.is_empty() || scope.ends_with("::"))
}

fn may_come_from_a_macro(base: &str, outline: &Outline) -> bool {
    let word = base.rsplit("::").next().unwrap_or(base);
    outline.may_declare(word)
        || outline.macros.is_defined(word)
        || outline
            .kernels()
            .any(|(each, _)| each.names.iter().any(|name| outline.macros.is_defined(name)))
}

pub fn base_of(name: &str) -> &str {
    name.split(['<', '(']).next().unwrap_or(name)
}

/// `name` if it is spelt like `table<float, 4>`, and so can go into C++ text.
pub fn variable_instance(name: &str) -> Result<String> {
    let is_instance = parts(name).is_some_and(|(_, _, parameters)| parameters.is_empty());
    if !is_instance || name.contains(['\n', '\r']) {
        bail!(Value, "'{name}' is not a variable's name, such as ns::table<float>");
    }
    Ok(name.into())
}

/// Splits a name into `a::b`, `<arguments>` and `(parameters)`. The last two may be empty.
fn parts(name: &str) -> Option<(String, String, String)> {
    let tokens = lexer::tokens(name);
    let tokens = &tokens[usize::from(tokens.first()?.text == "::")..];
    let expected = |(at, token): &(usize, &lexer::Token<'_>)| {
        if at % 2 == 0 { token.class == Class::Word } else { token.text == "::" }
    };
    let base_end = tokens.iter().enumerate().take_while(expected).count();
    let group = |at: usize, open, close| match tokens.get(at) {
        Some(token) if token.text == open => {
            Some(after_group(tokens, at)).filter(|end| tokens[end - 1].text == close)
        }
        _ => Some(at),
    };
    let arguments_end = group(base_end, "<", ">")?;
    (base_end % 2 == 1 && group(arguments_end, "(", ")")? == tokens.len()).then(|| {
        let base = spell(&tokens[..base_end]).replace(' ', "");
        (base, spell(&tokens[base_end..arguments_end]), spell(&tokens[arguments_end..]))
    })
}

fn list(known: &[KernelName]) -> String {
    let show =
        |each: &KernelName| format!("{}{}", each.name, if each.is_template { "<...>" } else { "" });
    let more = (known.len() > MAX_LISTED).then(|| format!("and {} more", known.len() - MAX_LISTED));
    known.iter().take(MAX_LISTED).map(show).chain(more).collect::<Vec<_>>().join(", ")
}

pub fn no_name(file: &str, known: &[KernelName]) -> Error {
    match known.len() {
        0 => error!(
            NotFound,
            "found no __global__ function in {file}; if a macro makes it, give its name"
        ),
        count => {
            error!(Value, "{file} has {count} kernels, so give the name of one: {}", list(known))
        }
    }
}

pub fn not_found(name: &str, file: &str, known: &[KernelName]) -> Error {
    let near = suggest::nearest(base_of(name), known.iter().map(|each| base_of(&each.name)));
    let near = near.map(|near| format!(" (did you mean '{near}'?)")).unwrap_or_default();
    let has = if known.is_empty() { "no __global__ function".into() } else { list(known) };
    error!(NotFound, "no kernel '{name}' in {file}{near}; it has {has}")
}
