//! The translation unit for one kernel: prepared copies of its files, in a work folder.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::choice::Choice;
use super::job::Job;
use super::options::Options;
use super::prepare::{Declaration, Outline, Role, Selection, lexer};
use super::sources::{MAIN, PRELUDE, Sources};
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

pub struct Unit<'a> {
    pub job: &'a Job,
    pub outline: Outline,
    pub choice: Choice,
    work: &'a Path,
    /// The headers that the device code needs in place of the host's.
    pub standard_headers: String,
    /// The `__constant__` and `__device__` variables, by qualified name.
    pub variables: Vec<String>,
}

pub fn outline(sources: &Sources, options: &Options) -> Outline {
    let texts: Vec<_> = sources.files.iter().map(|file| file.text.as_str()).collect();
    Outline::of(&texts, &options.define_lines())
}

fn copy_name(file: usize) -> String {
    format!("moonwarp_source_{file}.h")
}

fn line_directive(name: &str) -> String {
    let name = name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
    format!("#line 1 \"{name}\"\n")
}

impl<'a> Unit<'a> {
    pub fn new(job: &'a Job, work: &'a Path, treatment: Treatment) -> Result<Self> {
        let outline = outline(&job.sources, &job.options);
        let choice = Choice::new(job.name.as_deref(), job.sources.name(), &outline)?;
        // Other kernels are left out: they cost time, and may not fit or compile with these defines.
        let also = |each: &Declaration| match each.role {
            Role::DeviceVariable => true,
            Role::Kernel => treatment != Treatment::ForCpu && each.is_extern_c,
            _ => false,
        };
        let name = lexer::tokens(&choice.name);
        let selection = Selection::new(&outline, lexer::words(&name), also);
        let library = if treatment == Treatment::ForCpu { Library::Host } else { Library::Cuda };
        for (index, file) in job.sources.files.iter().enumerate() {
            let mut edits = Vec::new();
            for include in &file.includes {
                let name = match include.file {
                    Some(file) => Some(copy_name(file)),
                    None if treatment == Treatment::Untouched => None,
                    None => standins::replacement(&include.name, library, &selection.mentions)
                        .map(String::from),
                };
                edits.extend(name.map(|name| (include.range.clone(), format!("\"{name}\""))));
            }
            let text = match treatment {
                Treatment::Untouched => edited(&file.text, edits),
                Treatment::ForNvrtc => edited(&selection.blank(index, &file.text), edits),
                Treatment::ForCpu => {
                    edits.extend(bounds_markers(&outline, &choice, index));
                    cpu::adapt(&edited(&selection.blank(index, &file.text), edits))
                }
            };
            cache::write(
                &work.join(copy_name(index)),
                line_directive(&file.name) + &text + "\n\n",
            )?;
        }
        let standard_headers = standins::standard_headers(library, &selection.mentions);
        let variables = selection.declarations().filter(|each| each.role == Role::DeviceVariable);
        let variables =
            variables.filter(|each| !each.is_template).flat_map(Declaration::qualified_names);
        let mut variables: Vec<_> = variables.collect();
        variables.sort();
        variables.dedup();
        Ok(Self { job, outline, choice, work, standard_headers, variables })
    }

    /// Writes the file to compile: `before`, the defines, the user's files, and `after`.
    pub fn write(&self, name: &str, before: &str, after: &str) -> Result<PathBuf> {
        let mut text = format!("{before}{}", line_directive("<defines>"));
        text += &self.job.options.define_lines();
        for file in [PRELUDE, MAIN] {
            let _ = writeln!(text, "{}#include \"{}\"", line_directive(GENERATED), copy_name(file));
        }
        let path = self.work.join(name);
        cache::write(&path, text + &line_directive(GENERATED) + after)?;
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
            let complaints = diagnostics::about_generated_text(&log).join("\n");
            let complaints = lexer::tokens(&complaints.replace(['"', '\'', '‘', '’'], " "))
                .iter()
                .map(|t| t.text.to_owned())
                .collect::<Vec<_>>();
            let count = self.variables.len();
            self.variables.retain(|name| {
                !name
                    .split("::")
                    .last()
                    .is_some_and(|word| complaints.iter().any(|each| each == word))
            });
            if self.variables.len() == count {
                return Err(diagnostics::explain(self, &log));
            }
        }
    }

    /// The part of the result that every compiler shares.
    pub fn kernel(&self, mut parameters: Vec<Parameter>, image: PathBuf) -> CompiledKernel {
        self.name_parameters(&mut parameters);
        CompiledKernel {
            name: self.choice.name.clone(),
            symbol: String::new(),
            image,
            digest: self.job.digest.to_hex().to_string(),
            compiler: String::new(),
            arch: String::new(),
            parameters,
            variables: BTreeMap::new(),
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

/// On `cpu` the bounds become a symbol, made by a statement at the start of the kernel.
fn bounds_markers(outline: &Outline, choice: &Choice, file: usize) -> Vec<(Range<usize>, String)> {
    let definitions = outline.kernels().filter(|(each, _)| each.file == file && choice.is(each));
    let markers = definitions.filter_map(|(_, kernel)| {
        let marker = format!("MOONWARP_NOTE_BOUNDS{};", kernel.launch_bounds.as_ref()?);
        Some((kernel.body_start..kernel.body_start, marker))
    });
    markers.collect()
}

fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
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
