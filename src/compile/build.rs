//! Preparing a unit, and trying again with less of it while the compiler rejects host code.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::choice::Choice;
use super::prepare::{Declaration, Outline, Rejections, Role, Selection, Storage, lexer};
use super::request::CompileRequest;
use super::shim_headers::{self, Library};
use super::signature::Signature;
use super::unit::{Treatment, Unit, outline};
use super::{CompiledKernel, Parameter, VariableUse, copies, diagnostics};
use crate::model::Result;

impl<'a> Unit<'a> {
    pub fn new(job: &'a CompileRequest, work: &'a Path, treatment: Treatment) -> Result<Self> {
        let outline = outline(&job.sources, &job.options);
        let choose = |name: Option<&str>| -> Result<Choice> {
            if job.libraries.is_some() {
                return Choice::of_function(name.unwrap_or_default(), &job.sources, &outline);
            }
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
        let all = selection
            .declarations()
            .filter(|each| each.role == Role::DeviceVariable && job.libraries.is_none());
        unit.variables = all
            .filter(|each| !each.is_template)
            // NVRTC defines such a variable itself, and the host's linker would miss it.
            .filter(|each| !(each.is_only_declared && treatment == Treatment::ForCpu))
            .flat_map(Declaration::qualified_names)
            .chain(job.instances.iter().cloned())
            .collect();
        Ok(Self { library_headers, undefines, ..unit })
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
            image,
            digest: self.job.digest.to_hex().to_string(),
            parameters,
            variable_types: variables,
            program: self.job.program.to_hex().to_string(),
            uses: self.variable_use(),
            ..CompiledKernel::default()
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

    fn variable_use(&self) -> VariableUse {
        let mut uses = VariableUse::default();
        if self.outline.declarations.iter().any(|each| each.storage != Storage::None) {
            for each in
                self.select(|_| false).declarations().filter(|it| it.storage != Storage::None)
            {
                let is_named = each.role == Role::DeviceVariable;
                uses.names.extend(each.qualified_names().filter(|_| is_named));
                // An includer or a macro may have put the variable in a namespace.
                let is_listed =
                    is_named && each.qualified_names().all(|it| self.variables.contains(&it));
                uses.has_unnamed |= !is_listed && !each.is_template;
                uses.may_write |= each.storage == Storage::Writable;
            }
        }
        uses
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
