//! `moonwarp init`: a spec, a script and editor settings to start from.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::check_program::Faults;
use super::kernel_flags::KernelFlags;
use crate::compile::KernelSpec;
use crate::init::instance::{self, Build, Instance};
use crate::init::plan::{Plan, Status};
use crate::init::source::{Code, Definition};
use crate::init::{guess, launchers, render, trial};
use crate::model::{Result, exit};
use crate::os::{self, output_file};
use crate::{lua, spec};

/// Holds what editors read.
const FOLDER: &str = ".moonwarp";
const SCHEMA: &str = "spec.schema.json";

#[derive(clap::Args)]
pub struct Args {
    /// A file with the kernels to measure [default: write a starter kernel too]
    #[arg(value_name = "FILE.cu")]
    file: Option<PathBuf>,
    #[command(flatten)]
    compiling: KernelFlags,
}

struct Starter {
    /// The name of the spec and the script, without the ending.
    name: String,
    spec: String,
    script: String,
    /// Whether it has a benchmark that is ready to run.
    is_ready: bool,
}

pub fn main(args: &Args) -> Result<u8> {
    let Starter { name, spec, script, is_ready } = match &args.file {
        Some(file) => starter_for(file, &args.compiling)?,
        None if args.compiling != KernelFlags::default() => {
            let error =
                error!(Usage, "these flags are for a file, as in: moonwarp init k.cu -D N=4");
            return Err(error.bad_input());
        }
        None => example()?,
    };
    let spec_name = format!("{name}.toml");
    create_and_tell(&spec_name, &format!("#:schema ./{FOLDER}/{SCHEMA}\n\n{spec}"))?;
    create_and_tell(&format!("{name}.lua"), &script)?;

    create(&Path::new(FOLDER).join(SCHEMA), &spec::schema())?;
    for (name, text) in lua::api::FILES {
        create(&Path::new(FOLDER).join(name), text)?;
    }
    let settings = serde_json::json!({
        "runtime.version": "Lua 5.5",
        "workspace.library": [FOLDER],
    });
    create_and_tell(".luarc.json", &format!("{settings:#}\n"))?;
    let word = shlex::try_quote(&spec_name).unwrap_or_default();
    let next = match is_ready {
        true => format!("moonwarp run {word}"),
        false => format!("finish {word}, or delete it and {name}.lua and give init other flags"),
    };
    os::print(|out| writeln!(out, "\nNext: {next}")).map(|()| exit::SUCCESS)
}

fn example() -> Result<Starter> {
    create_and_tell("kernels/saxpy.cu", include_str!("../../scripts/kernels/saxpy.cu"))?;
    let reference = include_str!("../../scripts/kernels/saxpy_reference.cu");
    create_and_tell("kernels/saxpy_reference.cu", reference)?;
    Ok(Starter {
        name: "saxpy".into(),
        spec: include_str!("../../configs/saxpy.toml").into(),
        script: include_str!("../../scripts/saxpy.lua").into(),
        is_ready: true,
    })
}

fn starter_for(file: &Path, flags: &KernelFlags) -> Result<Starter> {
    let whole = flags.spec(file);
    let folders = whole.include.iter().map(PathBuf::as_path);
    if let Some(path) = folders.chain([file]).find(|path| path.to_str().is_none()) {
        let error = error!(Value, "a spec cannot name {path:?}; give a path with a UTF-8 name");
        return Err(error.bad_input());
    }
    let plans = plans(file, &whole, &flags.kernels)?;
    // `-d` chooses the device of a run, and a spec for `cpu` alone would fail on a GPU.
    let keys = KernelSpec { arch: whole.arch.clone().filter(|arch| arch != "cpu"), ..whole };
    Ok(Starter {
        name: file.file_stem().unwrap_or_default().to_string_lossy().into(),
        spec: render::spec(file, &keys, &plans),
        script: render::script(file, &keys, &plans),
        is_ready: plans.iter().any(|plan| plan.status.is_ready()),
    })
}

/// A benchmark for each launcher that runs, and for each other kernel. What keeps one from running is told on stderr.
fn plans(file: &Path, whole: &KernelSpec, chosen: &[String]) -> Result<Vec<Plan>> {
    let mut names = instance::names(whole, chosen)?;
    let code = Code::read(file, whole);
    let launched = if chosen.is_empty() { launchers::plans(whole, &code)? } else { Vec::new() };
    let (mut plans, covered): (Vec<_>, Vec<_>) = launched.into_iter().unzip();
    names.retain(|each| !covered.iter().flatten().any(|it| it == Definition::bare(&each.name)));
    let instances = instance::compile_all(whole, &code, &names, !chosen.is_empty())?;
    if instances.is_empty() && plans.is_empty() {
        let file = file.display();
        let error = error!(
            NotFound,
            "found no __global__ function in {file}; if a macro makes or hides it, add -k or -D"
        );
        return Err(error.bad_input());
    }
    let (mut taken, mut faults) = (HashSet::new(), Faults::default());
    for instance in &instances {
        plans.push(plan(whole, instance, &mut faults)?);
    }
    for plan in &mut plans {
        let numbered = (2..).map(|number| format!("{}{number}", plan.name));
        let mut names = std::iter::once(plan.name.clone()).chain(numbered);
        let free = names.find(|name| taken.insert(name.clone()));
        plan.name = free.unwrap_or_default();
        plan.notes.iter().for_each(|note| notice!("{}: {note}", plan.name));
    }
    Ok(plans)
}

fn plan(whole: &KernelSpec, instance: &Instance<'_>, faults: &mut Faults) -> Result<Plan> {
    let guesses = guess::guesses(instance);
    let untried = |status| Plan { status, ..guesses[0].clone() };
    instance.complaint.iter().for_each(|error| faults.tell(error.clone()));
    Ok(match &instance.build {
        Build::Failed(error) => {
            faults.tell(error.clone());
            untried(Status::DoesNotCompile(error.message.clone()))
        }
        Build::ForGpuOnly(reason) => untried(Status::Untried(reason.message.clone())),
        Build::ForCpu => {
            let spec = KernelSpec { name: Some(instance.name.clone()), ..whole.clone() };
            trial::find(&spec, &guesses)?.unwrap_or_else(|reason| {
                notice!("found no launch of {} that runs on cpu: {reason}", instance.name);
                untried(Status::Fails(reason))
            })
        }
    })
}

fn create_and_tell(name: &str, text: &str) -> Result<()> {
    let is_new = create(Path::new(name), text)?;
    os::print(|out| match is_new {
        true => writeln!(out, "wrote {name}"),
        false => writeln!(out, "kept {name}, which was already there"),
    })
}

/// Returns false, and changes nothing, if the file exists.
fn create(path: &Path, text: &str) -> Result<bool> {
    let unwritable = |cause| output_file::unwritable(path, cause);
    fs::create_dir_all(path.parent().unwrap_or(path)).map_err(unwritable)?;
    match File::create_new(path) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => Ok(false),
        created => created
            .and_then(|mut file| file.write_all(text.as_bytes()))
            .map(|()| true)
            .map_err(unwritable),
    }
}
