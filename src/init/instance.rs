//! Which instance of each kernel to measure: the first that compiles, of those that the file uses.

use std::path::Path;
use std::rc::Rc;

use super::source::{Code, Definition, Evaluator, LaunchSite, TemplateArguments};
use crate::compile::{self, Compilation, DEFAULT_ARCH, KernelName, KernelSpec, Parameter, Target};
use crate::model::{Error, Kind, Result};
use crate::os::interrupt;

/// How many of the file's own instances of one template are tried, as each that fails costs a compilation.
const MAX_CANDIDATES: usize = 3;

pub struct Instance<'a> {
    /// The kernel's name, with its template's arguments.
    pub name: String,
    pub definition: Rc<Definition<'a>>,
    pub template_arguments: TemplateArguments,
    /// The file's launches of this instance.
    pub launches: Vec<LaunchSite>,
    pub parameters: Vec<Parameter>,
    pub max_threads: Option<u32>,
    pub build: Build,
    /// Why it does not compile for one kind of device, though it does for the other.
    pub complaint: Option<Error>,
}

#[derive(Clone)]
pub enum Build {
    ForCpu,
    /// The error says why the `cpu` device cannot run the kernel.
    ForGpuOnly(Error),
    Failed(Error),
}

/// The kernels that `-k` chose, or else all. It fails if the file or a flag is of no use.
pub fn names(whole: &KernelSpec, chosen: &[String]) -> Result<Vec<KernelName>> {
    whole.arch.as_deref().map(Target::for_arch).transpose().map_err(Error::bad_input)?;
    let all = compile::kernel_names(whole).map_err(Error::bad_input)?;
    let named = |name: &String| {
        let mut same =
            all.iter().filter(|each| Definition::bare(&each.name) == Definition::bare(name));
        let is_template = name.contains('<') || same.all(|each| each.is_template);
        KernelName { name: name.trim().into(), is_template, needs_arguments: is_template }
    };
    Ok(if chosen.is_empty() { all } else { chosen.iter().map(named).collect() })
}

/// A kernel that an `#if` hides is left out, unless the user chose it.
pub fn compile_all<'a>(
    whole: &KernelSpec,
    code: &'a Code,
    names: &[KernelName],
    are_chosen: bool,
) -> Result<Vec<Instance<'a>>> {
    let mut instances = Vec::new();
    for instance in first_that_compile(whole, code, names)? {
        let is_unfinished_template =
            instance.definition.is_found() && !instance.template_arguments.values.is_empty();
        match &instance.build {
            Build::Failed(error) if error.kind == Kind::Io => return Err(error.clone()),
            Build::Failed(error) if error.kind != Kind::Compile && !is_unfinished_template => {
                match are_chosen {
                    true => return Err(error.clone().bad_input()),
                    false => notice!("{} is left out: {error}", instance.name),
                }
            }
            _ => instances.push(instance),
        }
    }
    Ok(instances)
}

/// For each name, its first instance that compiles, or else its first.
pub fn first_that_compile<'a>(
    whole: &KernelSpec,
    code: &'a Code,
    names: &[KernelName],
) -> Result<Vec<Instance<'a>>> {
    let compiler = Compiler { whole, gpu: gpu_target(whole)? };
    let candidates = Vec::from_iter(names.iter().map(|name| candidates(code, name)));
    // The first candidates compile side by side, and most kernels need no other.
    candidates.iter().for_each(|each| drop(compiler.start(&each[0].name)));
    let mut instances = Vec::new();
    for candidates in candidates {
        let mut chosen = None;
        for mut candidate in candidates {
            compiler.build(&mut candidate)?;
            if !matches!(candidate.build, Build::Failed(_)) {
                chosen = Some(candidate);
                break;
            }
            chosen.get_or_insert(candidate);
        }
        instances.extend(chosen);
    }
    // A trial goes by times, which a compiler beside it would spoil.
    compile::wait_until_idle().map(|()| instances)
}

/// For each of `templates`, the names of its likely instances, the most likely first.
pub fn likely_instances(
    file: &Path,
    whole: &KernelSpec,
    templates: &[KernelName],
) -> Vec<Vec<String>> {
    let code = Code::read(file, whole);
    let names = |kernel| candidates(&code, kernel).into_iter().map(|each| each.name).collect();
    templates.iter().map(names).collect()
}

fn gpu_target(whole: &KernelSpec) -> Result<Option<Target>> {
    let has_compiler = whole.compiler.is_some() || compile::tools::nvrtc(None).is_ok();
    let arch = whole.arch.clone().or(compile::arch_of_compiled_file(whole)?);
    let arch = arch.as_deref().or(has_compiler.then_some(DEFAULT_ARCH));
    Ok(arch.map(Target::for_arch).transpose()?.filter(|target| *target != Target::Cpu))
}

/// At least one instance of `kernel`, the most likely first. None is built yet.
fn candidates<'a>(code: &'a Code, kernel: &KernelName) -> Vec<Instance<'a>> {
    let name = &kernel.name;
    let definition = Rc::new(Definition::find(code, name, kernel.is_template));
    let launches =
        code.launches(Definition::bare(name)).into_iter().filter(|it| definition.accepts(it));
    let launches = Vec::from_iter(launches.map(|it| (definition.template_arguments(&it), it)));
    let mut all = Vec::<TemplateArguments>::new();
    let given = name
        .split('(')
        .next()
        .and_then(|it| it.split_once('<'))
        .map(|(_, rest)| rest.trim().trim_end_matches('>'));
    if let Some(given) = given {
        let values = given.split(',').map(|value| value.trim().into()).collect();
        all.push(TemplateArguments { values, has_guess: false });
    } else {
        let mut own = Vec::from_iter(&launches);
        own.sort_by_cached_key(|(arguments, launch)| {
            (arguments.has_guess, !names_its_block(code, arguments, launch))
        });
        let own = own.into_iter().map(|(arguments, _)| (arguments.clone(), MAX_CANDIDATES));
        let guessed = definition.template_arguments(&LaunchSite::default());
        for (arguments, limit) in own.chain([(guessed, usize::MAX)]) {
            if all.len() < limit && !all.iter().any(|other| other.values == arguments.values) {
                all.push(arguments);
            }
        }
    }
    let instance = |arguments: TemplateArguments| {
        let own = launches.iter().filter(|(its, launch)| {
            its.values == arguments.values && !launch.configuration.is_empty()
        });
        let (base, parameters) = name.split_at(name.find('(').unwrap_or(name.len()));
        Instance {
            name: match given.is_some() || arguments.values.is_empty() {
                true => name.clone(),
                false => format!("{base}<{}>{parameters}", arguments.values.join(", ")),
            },
            launches: own.map(|(_, launch)| launch.clone()).collect(),
            parameters: definition.parameters(&arguments),
            definition: definition.clone(),
            template_arguments: arguments,
            max_threads: None,
            build: Build::ForCpu,
            complaint: None,
        }
    };
    all.into_iter().map(instance).collect()
}

/// Of `k<16>` and `k<32>` in two branches with one `block`, this tells the one that is taken.
fn names_its_block(code: &Code, arguments: &TemplateArguments, launch: &LaunchSite) -> bool {
    let block = launch.configuration.get(1).and_then(|it| Evaluator::new(code).sides(it.clone()));
    block.is_some_and(|sides| arguments.values.contains(&sides[0].to_string()))
}

struct Compiler<'a> {
    whole: &'a KernelSpec,
    /// `None` with no CUDA compiler, or with `--arch cpu`.
    gpu: Option<Target>,
}

impl Compiler<'_> {
    fn start(&self, name: &str) -> (Result<Compilation>, Option<Result<Compilation>>) {
        let spec = KernelSpec { name: Some(name.into()), ..self.whole.clone() };
        (compile::start(&spec, Target::Cpu), self.gpu.map(|gpu| compile::start(&spec, gpu)))
    }

    fn build(&self, instance: &mut Instance<'_>) -> Result<()> {
        let (for_cpu, for_gpu) = self.start(&instance.name);
        let cpu = for_cpu.and_then(|compilation| {
            let kernel = compilation.wait()?;
            compilation.instrumented().map(|_| kernel)
        });
        let gpu = for_gpu.map(|compilation| compilation?.wait());
        interrupt::check()?;
        for kernel in cpu.iter().chain(gpu.iter().flatten()) {
            instance.parameters.clone_from(&kernel.parameters);
            instance.max_threads = kernel.max_threads.or(instance.max_threads);
        }
        (instance.build, instance.complaint) = match (cpu, gpu) {
            (Ok(_), gpu) => (Build::ForCpu, gpu.and_then(Result::err)),
            (Err(_), Some(Err(error))) => (Build::Failed(error), None),
            (Err(reason), _) if reason.unsupported => (Build::ForGpuOnly(reason), None),
            (Err(reason), Some(Ok(_))) => (Build::ForGpuOnly(reason.clone()), Some(reason)),
            (Err(error), None) => (Build::Failed(error), None),
        };
        Ok(())
    }
}
