//! The translation unit for one kernel: prepared copies of its files, in a work folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use super::choice::Choice;
pub use super::copies::Treatment;
use super::copies::{self, line_directive};
use super::dependencies::Dependencies;
use super::job::CompileRequest;
use super::options::Options;
use super::prepare::{
    Declaration, Inclusion, Outline, Rejections, Role, Selection, Storage, lexer,
};
use super::shim_headers::{self, Library};
use super::signature::Signature;
use super::sources::{MAIN, PRELUDE, Sources};
use super::{CompiledKernel, Parameter, VariableUse, cache, diagnostics};
use crate::model::Result;

/// What the compilers call the text that follows the user's.
pub const GENERATED: &str = "<moonwarp>";

pub struct Unit<'a> {
    pub job: &'a CompileRequest,
    pub outline: Outline,
    pub choice: Choice,
    pub companions: Vec<Choice>,
    pub(super) work: &'a Path,
    pub(super) treatment: Treatment,
    pub(super) rejections: Rejections,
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
        file.includes.iter().filter(|include| !include.is_only_asked).filter_map(move |include| {
            Some(Inclusion { from, offset: include.range.start, to: include.file? })
        })
    });
    let defines = options.define_lines(|_| true) + shim_headers::LIBRARY_MACROS;
    Outline::of(&texts, &inclusions.collect::<Vec<_>>(), &defines)
}

impl<'a> Unit<'a> {
    pub fn new(job: &'a CompileRequest, work: &'a Path, treatment: Treatment) -> Result<Self> {
        let outline = outline(&job.sources, &job.options);
        let choose = |name: Option<&str>| -> Result<Choice> {
            let mut choice = Choice::new(name, job.sources.name(), &outline)?;
            if treatment == Treatment::Untouched {
                choice.tell_from_host_functions(&outline);
            }
            Ok(choice)
        };
        let choice = choose(job.name.as_deref())?;
        let companions = job.companions.iter().map(|it| choose(Some(it))).collect::<Result<_>>()?;
        let mut unit = Self {
            job,
            outline,
            choice,
            companions,
            work,
            treatment,
            rejections: Rejections::default(),
            library_headers: String::new(),
            undefines: String::new(),
            variables: BTreeSet::new(),
        };
        let selection = unit.selection();
        copies::write(&unit, &selection)?;
        let (mut library_headers, mut undefines) = Default::default();
        if let Some(library) = treatment.library() {
            library_headers = headers_to_read_first(job, &unit.outline, &selection, library);
            let declared = selection.declarations().flat_map(|each| &each.names);
            let declared = declared.filter(|name| shim_headers::is_given_macro(name));
            undefines = declared.map(|name| format!("#undef {name}\n")).collect();
        }
        let all = selection.declarations().filter(|each| each.role == Role::DeviceVariable);
        unit.variables = all
            .filter(|each| !each.is_template)
            // NVRTC defines such a variable itself, and the host's linker would miss it.
            .filter(|each| !(each.is_only_declared && treatment == Treatment::ForCpu))
            .flat_map(Declaration::qualified_names)
            .chain(job.instances.iter().cloned())
            .collect();
        Ok(Self { library_headers, undefines, ..unit })
    }

    pub fn choices(&self) -> impl Iterator<Item = &Choice> {
        [&self.choice].into_iter().chain(&self.companions)
    }

    fn selection(&self) -> Selection<'_> {
        // Other kernels are left out: they cost time, and may not fit with these defines.
        self.select(|each| match each.role {
            Role::DeviceVariable => true,
            Role::Kernel => self.treatment != Treatment::ForCpu && each.is_extern_c,
            _ => false,
        })
    }

    fn select(&self, also: impl Fn(&Declaration) -> bool) -> Selection<'_> {
        let names = self.choices().map(|it| &it.name).chain(&self.job.instances);
        let tokens = Vec::from_iter(names.flat_map(|name| lexer::tokens(name)));
        let kernels = Vec::from_iter(self.choices().filter_map(|it| it.base.rsplit("::").next()));
        Selection::new(&self.outline, &self.rejections, &kernels, lexer::words(&tokens), also)
    }

    fn variable_use(&self) -> VariableUse {
        let mut uses = VariableUse::default();
        if self.outline.declarations.iter().any(|each| each.storage != Storage::None) {
            for each in
                self.select(|_| false).declarations().filter(|it| it.storage != Storage::None)
            {
                let is_named = each.role == Role::DeviceVariable;
                uses.names.extend(each.qualified_names().filter(|_| is_named));
                // An includer or a macro may have put it in a namespace.
                let is_listed =
                    is_named && each.qualified_names().all(|it| self.variables.contains(&it));
                uses.has_unnamed |= !is_listed && !each.is_template;
                uses.may_write |= each.storage == Storage::Writable;
            }
        }
        uses
    }

    /// The start of the file to compile, which many kernels share.
    pub fn head(&self, own_includes: &str) -> String {
        self.job.options.define_lines(shim_headers::configures_headers)
            + own_includes
            + &self.library_headers
    }

    /// Writes the file to compile: `head`, the defines, the user's files, and `after`.
    pub fn write(&self, name: &str, head: &str, after: &str) -> Result<PathBuf> {
        let mut text = format!("{head}{}{}", self.undefines, line_directive("<defines>"));
        text.extend((self.treatment == Treatment::ForNvrtc).then(copies::platform_macros));
        text += &self.job.options.define_lines(|name| !shim_headers::configures_headers(name));
        text += &line_directive(GENERATED);
        for file in [PRELUDE, MAIN] {
            let _ = writeln!(text, "#include \"{}\"", copies::name(file));
        }
        let path = self.work.join(name);
        cache::write(&path, text + after)?;
        Ok(path)
    }

    /// Where `#include MACRO` looks, and the compiler's own headers.
    pub fn include_folders(&self) -> Result<Vec<PathBuf>> {
        let (sources, options) = (&self.job.sources, &self.job.options);
        let beside = [&sources.files[MAIN].directory];
        let of_build = options.build_include.iter().filter(|_| !sources.computed_in.is_empty());
        let folders =
            sources.computed_in.iter().chain(&options.include).chain(of_build).chain(beside);
        let plain = |(index, folder): (usize, &PathBuf)| {
            let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
            cache::plainly_named(folder, &self.work.join(format!("folder{index}")))
        };
        folders.enumerate().map(plain).collect()
    }

    /// Runs `attempt`, which gives a product or the compiler's log, again for as long as its errors
    /// are in parts that the kernel can do without.
    pub fn build<T>(
        &mut self,
        mut attempt: impl FnMut(&Self) -> Result<Result<T, String>>,
    ) -> Result<T> {
        /// A compiler stops at 100 errors, and a large file may hold several times as many.
        const MAX_ATTEMPTS: usize = 12;
        let mut attempts = 1;
        loop {
            let log = match attempt(self)? {
                Ok(product) => return Ok(product),
                Err(log) => log,
            };
            if attempts == MAX_ATTEMPTS || !(self.drop_variables(&log) || self.reject(&log)?) {
                return Err(diagnostics::explain(self, &log));
            }
            attempts += 1;
        }
    }

    /// A variable may be inside an `#if` that is off, which only the compiler can tell.
    fn drop_variables(&mut self, log: &str) -> bool {
        let (unknown, count) = (diagnostics::unknown_variables(log), self.variables.len());
        let mut numbers = 0..;
        self.variables.retain(|_| numbers.next().is_some_and(|number| !unknown.contains(&number)));
        // nvcc's own output lists the variables, so there only their types are lost.
        if self.variables.len() == count
            && self.treatment == Treatment::Untouched
            && diagnostics::is_only_about_generated_text(log)
        {
            self.variables.clear();
        }
        self.variables.len() < count
    }

    /// Whether more of the host's code could go, because the compiler does not take it.
    fn reject(&mut self, log: &str) -> Result<bool> {
        let complaints = diagnostics::complaints(log, &self.job.sources);
        let rejections = self.selection().reject(&complaints, log);
        if self.treatment == Treatment::Untouched || rejections == self.rejections {
            return Ok(false);
        }
        self.rejections = rejections;
        copies::write(self, &self.selection()).map(|()| true)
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
            program: self.job.program.to_hex().to_string(),
            uses: self.variable_use(),
            companions: Vec::new(),
            dependencies: Dependencies::default(),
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

fn headers_to_read_first(
    job: &CompileRequest,
    outline: &Outline,
    selection: &Selection<'_>,
    library: Library,
) -> String {
    let mut own_macros =
        outline.macros.names().filter(|name| !job.options.defines.contains_key(*name));
    let mut names = Vec::new();
    if !own_macros.any(shim_headers::configures_headers) {
        let replaced =
            |name| shim_headers::replacement(name, library, &selection.mentions).unwrap_or(name);
        names.extend(job.sources.certain_includes().into_iter().map(replaced));
    }
    let names = names.into_iter().filter(|name| shim_headers::goes_first(name));
    let lines: String = names.map(|name| format!("#include <{name}>\n")).collect();
    lines + &shim_headers::standard_headers(library, &selection.mentions)
}
