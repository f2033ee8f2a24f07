//! `moonwarp init`: a spec, a script and editor settings to start from.

mod definition;
mod guess;
mod render;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use self::definition::Definition;
use self::guess::Guess;
use super::check_program::DEFAULT_ARCH;
use crate::compile::{self, KernelSpec, Origin, Target};
use crate::model::{Error, Kind, Result, exit, interrupt, output_file};
use crate::{lua, results, spec};

/// Holds what editors read.
const FOLDER: &str = ".moonwarp";
const SCHEMA: &str = "spec.schema.json";

#[derive(clap::Args)]
pub struct Args {
    /// A file with the kernels to measure [default: write a starter kernel too]
    #[arg(value_name = "FILE.cu")]
    file: Option<PathBuf>,
}

struct Starter {
    /// Of the spec and the script, without the ending.
    name: String,
    spec: String,
    script: String,
}

pub fn main(args: &Args) -> Result<u8> {
    let Starter { name, spec, script } = match &args.file {
        Some(file) => starter_for(file)?,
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
    results::print(|out| writeln!(out, "\nNext: moonwarp run {word}")).map(|()| exit::SUCCESS)
}

fn example() -> Result<Starter> {
    create_and_tell("kernels/saxpy.cu", include_str!("../../../scripts/kernels/saxpy.cu"))?;
    let reference = include_str!("../../../scripts/kernels/saxpy_reference.cu");
    create_and_tell("kernels/saxpy_reference.cu", reference)?;
    Ok(Starter {
        name: "saxpy".into(),
        spec: include_str!("../../../configs/saxpy.toml").into(),
        script: include_str!("../../../scripts/saxpy.lua").into(),
    })
}

fn starter_for(file: &Path) -> Result<Starter> {
    let Some(path) = file.to_str() else {
        let error = error!(Value, "a spec cannot name {file:?}; give a file with a UTF-8 name");
        return Err(error.bad_input());
    };
    let guesses = guesses(file)?;
    Ok(Starter {
        name: file.file_stem().unwrap_or_default().to_string_lossy().into(),
        spec: render::spec(path, &guesses),
        script: render::script(path, &guesses),
    })
}

/// Compiles each kernel to learn its signature. One that does not compile is left out.
fn guesses(file: &Path) -> Result<Vec<Guess>> {
    let whole = KernelSpec::new(Origin::File(file.into()));
    let names = compile::kernel_names(&whole).map_err(Error::bad_input)?;
    let text = definition::without_comments(&fs::read(file).unwrap_or_default());
    let target = match compile::arch_of_compiled_file(&whole)? {
        Some(arch) => Target::for_arch(&arch)?,
        None if compile::tools::nvrtc(None).is_ok() => Target::for_arch(DEFAULT_ARCH)?,
        None => Target::Cpu,
    };
    let started = names.iter().map(|kernel| {
        let definition = Definition::find(&text, &kernel.name, kernel.is_template);
        let spec = KernelSpec { name: Some(definition.instance.clone()), ..whole.clone() };
        (compile::start(&spec, target), definition)
    });
    let (mut guesses, mut failures) = (Vec::new(), Vec::new());
    for (compilation, definition) in started.collect::<Vec<_>>() {
        match compilation.and_then(|compilation| compilation.wait()) {
            Ok(kernel) => guesses.push(Guess::new(&kernel, &definition, &guesses)),
            Err(error) => failures.push((definition.instance, error)),
        }
        interrupt::check()?;
    }
    if guesses.is_empty() {
        let none = || error!(NotFound, "found no __global__ function in {}", file.display());
        let error = failures.into_iter().next().map_or_else(none, |(_, error)| error);
        return Err(if error.kind == Kind::Compile { error } else { error.bad_input() });
    }
    for (name, error) in failures {
        notice!("{name} is left out: {error}");
    }
    Ok(guesses)
}

fn create_and_tell(name: &str, text: &str) -> Result<()> {
    let is_new = create(Path::new(name), text)?;
    results::print(|out| match is_new {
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
