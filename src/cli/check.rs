//! `moonwarp check`: compiles kernels with no GPU, and shows what they use.

use std::path::PathBuf;
use std::sync::Arc;

use comfy_table::{CellAlignment, Table, presets};

use super::check_program::{self, Faults, Findings};
use super::kernel_flags::KernelFlags;
use crate::compile::{self, CompiledKernel, DEFAULT_ARCH, KernelSpec, Origin, Target};
use crate::init;
use crate::model::{Error, Kind, Result};
use crate::os::{self, interrupt};

#[derive(clap::Args)]
pub struct Args {
    /// A spec, a script, or a .cu, .cuh, .ptx or .cubin file
    file: PathBuf,
    #[command(flatten)]
    compiling: KernelFlags,
    /// Print all that is known of each kernel, as JSON
    #[arg(long)]
    json: bool,
}

pub fn main(args: Args) -> Result<u8> {
    let as_json = args.json;
    let Findings { kernels, exit_code } = match check_program::is_program(&args.file) {
        true => program(&args)?,
        false => kernel_file(args)?,
    };
    if as_json {
        let json = serde_json::to_string_pretty(&kernels);
        let json = json.map_err(|cause| Error::io("write JSON", cause))?;
        os::print(|out| writeln!(out, "{json}"))?;
    } else if !kernels.is_empty() {
        os::print(|out| writeln!(out, "{}", table(&kernels)))?;
    }
    Ok(exit_code)
}

fn program(args: &Args) -> Result<Findings> {
    let plain = KernelSpec::new(Origin::File(args.file.clone()));
    if (KernelSpec { arch: None, ..spec(args, args.compiling.kernels.first().cloned()) }) != plain {
        let error =
            error!(Usage, "a spec or script says how its kernels compile; give only --arch");
        return Err(error.bad_input());
    }
    check_program::check(&args.file, args.compiling.arch.as_deref())
}

fn kernel_file(mut args: Args) -> Result<Findings> {
    if args.compiling.arch.is_none() {
        args.compiling.arch =
            compile::arch_of_compiled_file(&spec(&args, None)).map_err(Error::bad_input)?;
    }
    let arch = args.compiling.arch.as_deref().unwrap_or(DEFAULT_ARCH);
    let target = Target::for_arch(arch).map_err(Error::bad_input)?;
    let names = names(&args, target)?;
    let is_listed = args.compiling.kernels.is_empty() && names.iter().all(Option::is_some);
    let started = names.into_iter().map(|name| compile::start(&spec(&args, name), target));
    let (mut kernels, mut faults) = (Vec::new(), Faults::default());
    for compilation in started.collect::<Result<Vec<_>>>().map_err(Error::bad_input)? {
        let outcome = compilation.wait();
        interrupt::check()?;
        match outcome {
            Ok(kernel) => kernels.push(kernel),
            // The file lists it, but inside an `#if` that is off.
            Err(error) if error.kind == Kind::NotFound && is_listed => notice!("{error}"),
            Err(error) => faults.tell(error),
        }
    }
    Ok(Findings { kernels, exit_code: faults.exit_code })
}

fn spec(args: &Args, name: Option<String>) -> KernelSpec {
    KernelSpec { name, ..args.compiling.spec(&args.file) }
}

/// The kernels to compile. With none to name, it is `[None]`: compiling then says what is missing.
fn names(args: &Args, target: Target) -> Result<Vec<Option<String>>> {
    if !args.compiling.kernels.is_empty() {
        return Ok(args.compiling.kernels.iter().cloned().map(Some).collect());
    }
    let all = compile::kernel_names(&spec(args, None)).map_err(Error::bad_input)?;
    let (templates, plain): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|each| each.needs_arguments);
    let mut names = Vec::from_iter(plain.into_iter().map(|each| Some(each.name)));
    let instances = match names.is_empty() {
        true => init::likely_instances(&args.file, &spec(args, None), &templates),
        false => vec![Vec::new(); templates.len()],
    };
    let start = |name: &String| compile::start(&spec(args, Some(name.clone())), target);
    // The first of each compile side by side, and most templates need no other.
    instances.iter().filter_map(|each| each.first()).for_each(|name| drop(start(name)));
    for (template, instances) in templates.iter().zip(instances) {
        let error = |name: &String| start(name).and_then(|compilation| compilation.wait()).err();
        let valid = instances.iter().find(|name| error(name).is_none_or(|error| error.unsupported));
        interrupt::check()?;
        if valid.is_none() {
            instances.first().and_then(error).into_iter().for_each(|error| notice!("{error}"));
            notice!("{0} is a template; to check it, add --kernel '{0}<...>'", template.name);
        }
        names.extend(valid.cloned().map(Some));
    }
    Ok(if names.is_empty() { vec![None] } else { names })
}

/// Registers, spills and shared memory, a row for each kernel.
fn table(kernels: &[Arc<CompiledKernel>]) -> Table {
    let mut table = Table::new();
    table.load_style(presets::ASCII_MARKDOWN);
    table.set_header([
        "Kernel",
        "Arch",
        "Compiler",
        "Registers",
        "Shared",
        "Stack",
        "Spill stores",
        "Spill loads",
    ]);
    for kernel in kernels {
        let figures = kernel.resources.map_or([const { String::new() }; 5], |used| {
            let bytes = |count| format!("{count} B");
            [
                used.registers.to_string(),
                bytes(used.static_shared_bytes),
                bytes(used.stack_bytes),
                bytes(used.spill_store_bytes),
                bytes(used.spill_load_bytes),
            ]
        });
        table.add_row([&kernel.name, &kernel.arch, &kernel.compiler].into_iter().chain(&figures));
    }
    table
        .column_iter_mut()
        .skip(3)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    table
}
