//! The translation unit for one kernel: prepared copies of its files, in a work folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::choice::Choice;
use super::job::Job;
use super::options::Options;
use super::prepare::{Declaration, Inclusion, Outline, Role, Selection, lexer};
use super::signature::Signature;
use super::sources::{MAIN, PRELUDE, SourceFile, Sources};
use super::standins::{self, Library};
use super::{CompiledKernel, Parameter, cache, cpu, diagnostics};
use crate::model::Result;

/// What the compilers call the text that follows the user's.
pub const GENERATED: &str = "<moonwarp>";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    ForNvrtc,
    ForCpu,
    Untouched,
}

impl Treatment {
    fn library(self) -> Option<Library> {
        match self {
            Self::ForNvrtc => Some(Library::Cuda),
            Self::ForCpu => Some(Library::Host),
            Self::Untouched => None,
        }
    }
}

type Edit = (Range<usize>, String);

pub struct Unit<'a> {
    pub job: &'a Job,
    pub outline: Outline,
    pub choice: Choice,
    work: &'a Path,
    is_untouched: bool,
    /// The large headers that the device code needs, as lines of C++.
    pub library_headers: String,
    /// Lines that take back the macros whose names the file declares for itself.
    undefines: String,
    /// The `__constant__` and `__device__` variables, by qualified name.
    pub variables: BTreeSet<String>,
}

pub fn outline(sources: &Sources, options: &Options) -> Outline {
    let texts: Vec<_> = sources.files.iter().map(|file| file.text.as_str()).collect();
    let inclusions = sources.files.iter().enumerate().flat_map(|(from, file)| {
        file.includes.iter().filter_map(move |include| {
            Some(Inclusion { from, offset: include.range.start, to: include.file? })
        })
    });
    Outline::of(&texts, &inclusions.collect::<Vec<_>>(), &options.define_lines(|_| true))
}

fn copy_path(work: &Path, file: usize) -> PathBuf {
    work.join(format!("moonwarp_source_{file}.h"))
}

fn line_directive(name: &str) -> String {
    let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("#line 1 \"{name}\"\n")
}

impl<'a> Unit<'a> {
    pub fn new(job: &'a Job, work: &'a Path, treatment: Treatment) -> Result<Self> {
        let outline = outline(&job.sources, &job.options);
        let choice = Choice::new(job.name.as_deref(), job.sources.name(), &outline)?;
        let name = lexer::tokens(&choice.name);
        // Other kernels are left out: they cost time, and may not fit with these defines.
        let selection = Selection::new(&outline, lexer::words(&name), |each| match each.role {
            Role::DeviceVariable => true,
            Role::Kernel => treatment != Treatment::ForCpu && each.is_extern_c,
            _ => false,
        });
        for (index, file) in job.sources.files.iter().enumerate() {
            let text = match treatment {
                Treatment::Untouched => file.text.clone(),
                _ => selection.blank(index, &file.text),
            };
            let mut edits = include_edits(file, work, treatment, &selection);
            edits.retain(|(range, _)| !text[range.clone()].trim().is_empty());
            let text = match treatment {
                Treatment::ForCpu => cpu::adapt(&edited(
                    &text,
                    [edits, bounds_markers(&outline, &choice, index)].concat(),
                )),
                _ => edited(&text, edits),
            };
            cache::write(&copy_path(work, index), line_directive(&file.name) + &text + "\n\n")?;
        }
        let (mut library_headers, mut undefines) = Default::default();
        if let Some(library) = treatment.library() {
            library_headers = headers_to_read_first(job, &outline, &selection, library);
            let declared = selection.declarations().flat_map(|each| &each.names);
            let declared = declared.filter(|name| standins::is_given_macro(name));
            undefines = declared.map(|name| format!("#undef {name}\n")).collect();
        }
        let all = selection.declarations().filter(|each| each.role == Role::DeviceVariable);
        let variables = all
            .filter(|each| !each.is_template)
            // NVRTC defines such a variable itself, and the host's linker would miss it.
            .filter(|each| !(each.is_only_declared && treatment == Treatment::ForCpu))
            .flat_map(Declaration::qualified_names)
            .collect();
        let is_untouched = treatment == Treatment::Untouched;
        Ok(Self { job, outline, choice, work, is_untouched, library_headers, undefines, variables })
    }

    /// The start of the file to compile, which many kernels share.
    pub fn head(&self, own_includes: &str) -> String {
        self.job.options.define_lines(standins::configures_headers)
            + own_includes
            + &self.library_headers
    }

    /// Writes the file to compile: `head`, the defines, the user's files, and `after`.
    pub fn write(&self, name: &str, head: &str, after: &str) -> Result<PathBuf> {
        let mut text = format!("{head}{}{}", self.undefines, line_directive("<defines>"));
        text += &self.job.options.define_lines(|name| !standins::configures_headers(name));
        text += &line_directive(GENERATED);
        for file in [PRELUDE, MAIN] {
            let _ = writeln!(text, "#include \"{}\"", copy_path(self.work, file).display());
        }
        let path = self.work.join(name);
        cache::write(&path, text + after)?;
        Ok(path)
    }

    /// Where `#include MACRO` looks.
    pub fn include_folders(&self) -> impl Iterator<Item = &Path> {
        let beside = self.job.sources.files[MAIN].directory.as_path();
        let beside = if beside.as_os_str().is_empty() { Path::new(".") } else { beside };
        self.job.options.include.iter().map(PathBuf::as_path).chain([beside])
    }

    /// Runs `attempt`, which gives a product or the compiler's log. A variable may be inside an
    /// `#if` that is off, which only the compiler can tell: then it is tried again without.
    pub fn build<T>(
        &mut self,
        mut attempt: impl FnMut(&Self) -> Result<Result<T, String>>,
    ) -> Result<T> {
        loop {
            let log = match attempt(self)? {
                Ok(product) => return Ok(product),
                Err(log) => log,
            };
            let named = diagnostics::names_rejected_in_generated_text(&log);
            let is_our_fault = diagnostics::is_only_about_generated_text(&log);
            let count = self.variables.len();
            self.variables.retain(|name| !named.contains(name.rsplit("::").next().unwrap_or(name)));
            // nvcc's own output lists the variables, so there only their types are lost.
            if self.variables.len() == count && self.is_untouched && is_our_fault {
                self.variables.clear();
            }
            if self.variables.len() == count {
                return Err(diagnostics::explain(self, &log));
            }
        }
    }

    /// The part of the result that every compiler shares.
    pub fn kernel(&self, signature: Signature, image: PathBuf) -> CompiledKernel {
        let Signature { mut parameters, variables } = signature;
        self.name_parameters(&mut parameters);
        CompiledKernel {
            name: self.choice.name.clone(),
            symbol: String::new(),
            image,
            digest: self.job.digest.to_hex().to_string(),
            compiler: String::new(),
            arch: String::new(),
            compiler_predates_gpu: false,
            parameters,
            variables: BTreeMap::new(),
            variable_types: variables,
            max_threads: None,
            resources: None,
        }
    }

    /// Takes the names from the definition that is written most like the compiler's types.
    fn name_parameters(&self, parameters: &mut [Parameter]) {
        let types: Vec<_> = parameters.iter().map(|each| each.type_name.as_str()).collect();
        let types = types.join(", ");
        let likeness = |list: &str| {
            let tokens = lexer::tokens(list);
            let mut written = tokens.iter().map(|token| token.text);
            lexer::tokens(&types)
                .iter()
                .take_while(|token| written.any(|text| text == token.text))
                .count()
        };
        let definitions = self.outline.kernels().filter(|(each, _)| self.choice.is(each));
        let best = (definitions.map(|(_, kernel)| kernel))
            .filter(|kernel| kernel.parameter_names.len() == parameters.len())
            .min_by_key(|kernel| {
                (std::cmp::Reverse(likeness(&kernel.parameter_list)), kernel.parameter_list.len())
            });
        for (parameter, name) in
            parameters.iter_mut().zip(best.iter().flat_map(|k| &k.parameter_names))
        {
            parameter.name.clone_from(name);
        }
    }
}

/// Points each `#include` at the prepared copy or at the stand-in.
fn include_edits(
    file: &SourceFile,
    work: &Path,
    treatment: Treatment,
    selection: &Selection<'_>,
) -> Vec<Edit> {
    let edits = file.includes.iter().filter_map(|include| {
        let name = match include.file {
            Some(file) => copy_path(work, file).display().to_string(),
            None => {
                standins::replacement(&include.name, treatment.library()?, &selection.mentions)?
                    .into()
            }
        };
        Some((include.range.clone(), format!("\"{name}\"")))
    });
    edits.collect()
}

fn headers_to_read_first(
    job: &Job,
    outline: &Outline,
    selection: &Selection<'_>,
    library: Library,
) -> String {
    let mut own_macros =
        outline.macros.names().filter(|name| !job.options.defines.contains_key(*name));
    let mut names = Vec::new();
    if !own_macros.any(standins::configures_headers) {
        let replaced =
            |name| standins::replacement(name, library, &selection.mentions).unwrap_or(name);
        names.extend(job.sources.certain_includes().into_iter().map(replaced));
    }
    let names = names.into_iter().filter(|name| standins::goes_first(name));
    let lines: String = names.map(|name| format!("#include <{name}>\n")).collect();
    lines + &standins::standard_headers(library, &selection.mentions)
}

/// On `cpu` the bounds become a symbol, made by a statement at the start of the kernel.
fn bounds_markers(outline: &Outline, choice: &Choice, file: usize) -> Vec<Edit> {
    let definitions = outline.kernels().filter(|(each, _)| each.file == file && choice.is(each));
    let markers = definitions.filter_map(|(_, kernel)| {
        let marker = format!("MOONWARP_NOTE_BOUNDS{};", kernel.launch_bounds.as_ref()?);
        Some((kernel.body_start..kernel.body_start, marker))
    });
    markers.collect()
}

fn edited(text: &str, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut result, mut at) = (String::with_capacity(text.len()), 0);
    for (range, replacement) in edits {
        result += &text[at..range.start];
        result += &replacement;
        result.extend(text[range.clone()].matches('\n').map(|_| "\\\n"));
        at = range.end;
    }
    result + &text[at..]
}
