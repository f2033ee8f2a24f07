//! `.ptx` and `.cubin` files, which load as they are.

use std::path::Path;

use super::arch::Arch;
use super::dependencies::Dependencies;
use super::prepare::lexer::{self, Token, after_group, spell};
use super::request::CompileRequest;
use super::{
    CompiledKernel, KernelName, Parameter, ParameterKind, Resources, Target, VariableUse, cache,
    choice, cubin, signature,
};
use crate::model::Result;
use crate::model::element::ElementType;

struct Module {
    arch: Arch,
    entries: Vec<Entry>,
    variables: Vec<String>,
}

/// A cubin's entries hold only their symbols, since the rest takes a search of the file for each.
#[derive(Clone, Default)]
struct Entry {
    symbol: String,
    /// The parameters as the file describes them. A C++ symbol also gives their types.
    parameters: Vec<Parameter>,
    max_threads: Option<u32>,
    resources: Option<Resources>,
}

pub fn kernel_names(file: &str, image: &[u8]) -> Result<Vec<KernelName>> {
    Ok(Module::read(file, image)?.names())
}

/// The GPU that the file was compiled for.
pub fn arch(file: &str, image: &[u8]) -> Result<Arch> {
    Ok(Module::read(file, image)?.arch)
}

pub fn load(job: &CompileRequest, image: &[u8], work: &Path) -> Result<CompiledKernel> {
    let file = job.sources.name();
    let module = Module::read(file, image)?;
    if job.target == Target::Cpu {
        return Err(
            error!(Compile, "{file} needs a GPU: it is already compiled for one").unsupported()
        );
    }
    if module.arch.fitted_to(job.target).map_err(|error| error.context(file))? != module.arch {
        let arch = module.arch;
        return Err(error!(Compile, "{file} is a cubin for {arch}, which this GPU cannot load")
            .unsupported());
    }
    let (name, entry) = module.find(file, job.name.as_deref())?;
    let entry = match module.arch.as_ptx {
        true => entry.clone(),
        false => cubin_entry(&cubin::parse(image)?, &entry.symbol, module.arch),
    };
    let format = if module.arch.as_ptx { "ptx" } else { "cubin" };
    let path = work.join("image").with_extension(format);
    cache::write(&path, image)?;
    let companions =
        job.companions.iter().map(|name| Ok(module.find(file, Some(name))?.1.symbol.clone()));
    let has_any = !module.variables.is_empty();
    Ok(CompiledKernel {
        name,
        program: job.program.to_hex().to_string(),
        uses: VariableUse { names: Vec::new(), may_write: has_any, has_unnamed: has_any },
        companions: companions.collect::<Result<_>>()?,
        dependencies: Dependencies::none(),
        symbol: entry.symbol.clone(),
        image: path,
        digest: job.digest.to_hex().to_string(),
        compiler: format!("a .{format} file"),
        arch: module.arch.to_string(),
        parameters: entry.typed_parameters(),
        variables: cubin::by_source_name(module.variables.iter().map(String::as_str)),
        max_threads: entry.max_threads,
        resources: entry.resources,
        ..CompiledKernel::default()
    })
}

impl Module {
    fn read(file: &str, image: &[u8]) -> Result<Self> {
        let (module, format) = match file.ends_with(".ptx") {
            true => (Self::of_ptx(&String::from_utf8_lossy(image)), "ptx"),
            false => (Self::of_cubin(image), "cubin"),
        };
        module.ok_or_else(|| {
            error!(Io, "{file} is not what `nvcc -{format}` writes, or is cut short").bad_input()
        })
    }

    fn of_cubin(image: &[u8]) -> Option<Self> {
        let elf = cubin::parse(image).ok()?;
        let arch = cubin::architecture(&elf, image)?;
        let entry = |symbol: &str| Entry { symbol: symbol.into(), ..Entry::default() };
        Some(Self {
            arch,
            entries: cubin::kernels(&elf).into_iter().map(entry).collect(),
            variables: cubin::variables(&elf).into_iter().map(String::from).collect(),
        })
    }

    fn of_ptx(text: &str) -> Option<Self> {
        let tokens = lexer::tokens(text);
        let (mut arch, mut entries, mut variables) = (None, Vec::new(), Vec::new());
        let mut at = 0;
        while let Some(token) = tokens.get(at) {
            let rest = &tokens[at..];
            let statement =
                || rest.split(|token| matches!(token.text, "{" | ";")).next().unwrap_or(rest);
            at += match (token.text, rest.get(1).map(|token| token.text)) {
                (".", Some("target")) => {
                    arch = Some(Arch { as_ptx: true, ..Arch::parse(rest.get(2)?.text).ok()? });
                    2
                }
                (".", Some("entry")) => {
                    let head = statement();
                    if rest.get(head.len())?.text == "{" {
                        entries.push(ptx_entry(&head[2..])?);
                    }
                    head.len()
                }
                (".", Some("const" | "global")) => {
                    let declared =
                        statement().split(|token| matches!(token.text, "[" | "=")).next()?;
                    variables.push(declared.last()?.text.into());
                    statement().len()
                }
                ("{" | "(", _) => after_group(rest, 0),
                _ => 1,
            };
        }
        Some(Self { arch: arch?, entries, variables })
    }

    /// Each kernel's name, with its parameters only if another kernel shares the rest.
    fn names(&self) -> Vec<KernelName> {
        let full: Vec<_> =
            self.entries.iter().map(|entry| cubin::demangle(&entry.symbol)).collect();
        let mut short: Vec<_> = full.iter().map(|name| split_parameters(name).0).collect();
        short.sort_unstable();
        let name = |full: &String| {
            let own = split_parameters(full).0;
            let is_shared =
                short.get(short.partition_point(|other| *other < own) + 1) == Some(&own);
            KernelName {
                needs_arguments: false,
                name: if is_shared { full.clone() } else { own.into() },
                is_template: false,
            }
        };
        full.iter().map(name).collect()
    }

    fn find(&self, file: &str, wanted: Option<&str>) -> Result<(String, &Entry)> {
        let names = self.names();
        let squeezed = |name: &str| name.replace("const", "").replace(' ', "");
        let matches = |entry: &Entry| {
            let Some(wanted) = wanted else { return true };
            let full = cubin::demangle(&entry.symbol);
            let forms = [&entry.symbol, &full, split_parameters(&full).0, choice::base_of(&full)];
            forms.iter().any(|form| squeezed(form) == squeezed(wanted))
        };
        let found: Vec<_> =
            names.iter().zip(&self.entries).filter(|(_, entry)| matches(entry)).collect();
        match (&found[..], wanted) {
            ([(name, entry)], _) => Ok((name.name.clone(), entry)),
            ([], Some(wanted)) => Err(choice::not_found(wanted, file, &names)),
            _ => Err(choice::no_name(
                file,
                &found.iter().map(|(name, _)| (*name).clone()).collect::<Vec<_>>(),
            )),
        }
    }
}

fn parameter((size, kind): (usize, ParameterKind)) -> Parameter {
    let type_name = match kind {
        ParameterKind::Scalar(element) => element.name().into(),
        _ => format!("{size} bytes"),
    };
    Parameter { name: None, type_name, size, kind, layout: None }
}

fn cubin_entry(elf: &object::File<'_>, symbol: &str, arch: Arch) -> Entry {
    let untyped = |size| match size {
        1 | 2 | 4 | 8 => (size, ParameterKind::Untyped { may_be_float: size >= 4 }),
        _ => (size, ParameterKind::Struct),
    };
    let sizes = cubin::parameter_sizes(elf, symbol).into_iter();
    Entry {
        symbol: symbol.into(),
        parameters: sizes.map(untyped).map(parameter).collect(),
        max_threads: cubin::max_threads(elf, symbol),
        resources: cubin::resources(elf, symbol, arch.number),
    }
}

/// Reads a head such as `name(.param .u64 a, .param .align 8 .b8 b[24]) .maxntid 64, 1, 1`.
fn ptx_entry(head: &[Token<'_>]) -> Option<Entry> {
    let has_list = head.get(1).is_some_and(|token| token.text == "(");
    let end = if has_list { after_group(head, 1) } else { 1 };
    let list = head.get(2..end - 1).unwrap_or_default().split(|token| token.text == ",");
    let parameters =
        list.filter(|words| !words.is_empty()).map(ptx_parameter).collect::<Option<_>>()?;
    let bounds = head.get(end..)?.split(|token| token.text == ".").find_map(|directive| {
        let (name, sides) = directive.split_first()?;
        let mut sides = sides.iter().filter_map(|side| side.text.parse().ok());
        matches!(name.text, "maxntid" | "reqntid").then(|| sides.try_fold(1, u32::checked_mul))?
    });
    Some(Entry {
        symbol: head.first()?.text.into(),
        parameters,
        max_threads: bounds,
        resources: None,
    })
}

fn ptx_parameter(tokens: &[Token<'_>]) -> Option<Parameter> {
    let (class, bits) = tokens.windows(2).filter(|pair| pair[0].text == ".").find_map(|pair| {
        let (class, bits) = pair[1].text.split_at_checked(1)?;
        Some((class, bits.parse::<usize>().ok()?))
    })?;
    let size = bits / 8;
    let count = tokens.iter().position(|token| token.text == "[");
    Some(parameter(match (class, size, count) {
        (_, _, Some(open)) => {
            (size.checked_mul(tokens.get(open + 1)?.text.parse().ok()?)?, ParameterKind::Struct)
        }
        ("f", 2, _) => (size, ParameterKind::Scalar(ElementType::F16)),
        ("f", 4, _) => (size, ParameterKind::Scalar(ElementType::F32)),
        ("f", 8, _) => (size, ParameterKind::Scalar(ElementType::F64)),
        _ => (size, ParameterKind::Untyped { may_be_float: class == "b" && size >= 4 }),
    }))
}

/// Splits `name<arguments>(types)` into `name<arguments>` and the types.
fn split_parameters(demangled: &str) -> (&str, Vec<String>) {
    let tokens = lexer::tokens(demangled);
    let skip = |at: usize| {
        if matches!(tokens[at].text, "<" | "(") { after_group(&tokens, at) } else { at + 1 }
    };
    let mut open = 0;
    while tokens.get(open).is_some_and(|token| token.text != "(") {
        open = skip(open);
    }
    let Some(parenthesis) = tokens.get(open) else { return (demangled, Vec::new()) };
    let (mut types, mut start, mut at) = (Vec::new(), open + 1, open + 1);
    while let Some(token) = tokens.get(at) {
        if matches!(token.text, "," | ")") && at > start {
            types.push(spell(&tokens[start..at]));
            start = at + 1;
        }
        at = skip(at);
    }
    (&demangled[..parenthesis.start], types)
}

impl Entry {
    fn typed_parameters(&self) -> Vec<Parameter> {
        let demangled = cubin::demangle(&self.symbol);
        let types = split_parameters(&demangled).1;
        if types.len() != self.parameters.len() {
            return self.parameters.clone();
        }
        let typed = |(type_name, untyped): (String, &Parameter)| {
            // A name alone does not tell an enum from a class.
            let kind = signature::kind_by_name(&type_name);
            let kind = match kind {
                ParameterKind::Struct => untyped.kind,
                // The user's own type may have the name of one of CUDA's.
                ParameterKind::Vector { element, lanes }
                    if lanes * element.size() != untyped.size =>
                {
                    untyped.kind
                }
                known => known,
            };
            Parameter { type_name, kind, ..untyped.clone() }
        };
        types.into_iter().zip(&self.parameters).map(typed).collect()
    }
}
