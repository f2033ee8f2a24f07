//! Building a host function and its kernels for the `cpu` device. Only what the function can reach
//! is compiled, so the rest of its file may need a GPU.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::process::Command;
use std::time::SystemTime;

use super::entry::{HEADER, exports, function, read_signature};
use super::{explain, launches, link};
use crate::compile::cpu::{self, compiler::HostBuild};
use crate::compile::dependencies::Dependencies;
use crate::compile::libraries::GpuLibrary;
use crate::compile::prepare::{Declaration, Role, blank, edited};
use crate::compile::request::CompileRequest;
use crate::compile::unit::{Treatment, Unit, copy_name, line_directive};
use crate::compile::{CompiledKernel, cache, diagnostics, shim_headers};
use crate::model::Result;

const BEFORE: &str =
    "#include <moonwarp/runtime.h>\n#include <moonwarp_signature.h>\n#include <moonwarp_call.h>\n";
/// Each attempt leaves out more of what could not be read, and does not compile.
const MAX_ATTEMPTS: usize = 4;

pub fn compile(job: &CompileRequest, work: &Path) -> Result<CompiledKernel> {
    let unit = Unit::new(job, work, Treatment::Untouched)?;
    let (host, header) = (HostBuild::new()?, cache::header_folder(&[HEADER])?);
    let command = |before: &str, file: &str, after: &str| -> Result<Command> {
        let mut command = host.command(&unit, file, before, after)?;
        command
            .args(["-DMOONWARP_CALL", "-fexceptions", "-ffunction-sections", "-pthread", "-I"])
            .arg(&header);
        Ok(command)
    };
    let (began, rule, image) = (SystemTime::now(), work.join("read.d"), work.join("image.so"));
    let (mut rejected, mut attempts) = (HashSet::new(), 0);
    let before = loop {
        let before = write_copies(&unit, &rejected)?;
        let mut build = command(&before, "unit.cpp", &exports(&unit))?;
        build.args(host_flags(&job.options.flags)).arg(format!("-Wl,{}", link::FLAGS.join(",")));
        link::add_libraries(&mut build, job)?;
        build.args(["-ldl", "-MD", "-MT", "image", "-MF"]).arg(&rule).arg("-o").arg(&image);
        let Err(log) = diagnostics::run(build, work)? else { break before };
        let count = rejected.len();
        rejected.extend(unread_and_blamed(&unit, &log));
        attempts += 1;
        if rejected.len() == count || attempts == MAX_ATTEMPTS {
            return Err(explain::failure(&unit, &log));
        }
    };
    let signature = read_signature(&unit, &image)?;
    let signature =
        host.with_layouts(signature, &unit, |file, after| command(&before, file, after))?;
    Ok(CompiledKernel {
        compiler: host.name.clone(),
        arch: "cpu".into(),
        dependencies: Dependencies::of_rule(&rule, began),
        ..function(&unit, signature, image)
    })
}

/// What nvcc would pass on to its host compiler and linker.
fn host_flags(flags: &[String]) -> impl Iterator<Item = &str> {
    let passed = flags.iter().filter_map(|flag| match flag.split_once('=') {
        Some(("-Xcompiler" | "--compiler-options", list)) => Some(list),
        _ => flag.starts_with("-L").then_some(flag),
    });
    passed.flat_map(|list| list.split([',', ' '])).filter(|flag| !flag.is_empty())
}

/// The declarations with errors in them that have no name to be reached by, such as Python bindings.
fn unread_and_blamed(unit: &Unit<'_>, log: &str) -> Vec<usize> {
    let complaints = diagnostics::complaints(log, &unit.job.sources);
    let is_blamed = |each: &Declaration| {
        let mut here = complaints.iter().filter(|it| it.file == each.file);
        here.any(|it| it.line.start < each.range.end && each.range.start < it.line.end)
    };
    let all = unit.outline.declarations.iter().enumerate();
    let unread = all.filter(|(_, each)| matches!(each.role, Role::Stray | Role::Launcher));
    unread.filter(|(_, each)| is_blamed(each)).map(|(index, _)| index).collect()
}

/// Returns the text to put before the copies.
fn write_copies(unit: &Unit<'_>, rejected: &HashSet<usize>) -> Result<String> {
    let (sources, outline) = (&unit.job.sources, &unit.outline);
    let texts = sources.texts();
    let (is_kept, words) = outline.reach(&texts, &unit.choice.name, rejected);
    for (index, file) in sources.files.iter().enumerate() {
        let own = outline.declarations.iter().zip(&is_kept).filter(|(each, _)| each.file == index);
        let (kept, gone): (Vec<_>, Vec<_>) = own.partition(|(_, is_kept)| **is_kept);
        let text =
            blank(&file.text, &Vec::from_iter(gone.iter().map(|(each, _)| each.range.clone())));
        let mut edits = launches::edits(&text, kept.iter().map(|(each, _)| *each));
        // As in `Cuts::remove`, an attribute before what has gone must not land on what follows.
        edits.extend(gone.iter().map(|(each, _)| (each.range.end..each.range.end, ";".into())));
        for include in file.includes.iter().filter(|it| !text[it.range.clone()].trim().is_empty()) {
            let replacement = || {
                shim_headers::replacement_for_host_code(&include.name)
                    .filter(|_| !include.is_only_asked)
            };
            let name = include.file.map(copy_name).or_else(|| replacement().map(Into::into));
            edits.extend(name.map(|name| (include.range.clone(), format!("\"{name}\""))));
        }
        let text = line_directive(&file.name) + &cpu::adapt(&edited(&text, edits)) + "\n\n";
        cache::write(&unit.work.join(copy_name(index)), text)?;
    }
    Ok(BEFORE.to_owned() + &cublas_refusals(unit, &words))
}

/// A launcher often has cuBLAS as one case among its own kernels, so that is refused only if called.
fn cublas_refusals(unit: &Unit<'_>, words: &HashSet<&str>) -> String {
    let declared = HashSet::<_>::from_iter(
        unit.outline.declarations.iter().flat_map(|it| &it.names).map(String::as_str),
    );
    let is_function = |word: &&&str| {
        let is_verb =
            word.strip_prefix("cublas").is_some_and(|rest| rest.starts_with(char::is_uppercase));
        is_verb
            && !word.ends_with("_t")
            && !declared.contains(**word)
            && !unit.outline.macros.is_defined(word)
    };
    let line = |word: &&str| {
        let title = GpuLibrary::of_word(word).map_or("cuBLAS", |library| library.title);
        let result =
            if word.starts_with("cublasGetStatus") { "const char*" } else { "cublasStatus_t" };
        format!("MOONWARP_LIBRARY_CALL({result}, {word}, \"{title}\")\n")
    };
    let lines = String::from_iter(BTreeSet::from_iter(words.iter().filter(is_function).map(line)));
    if lines.is_empty() { lines } else { format!("#include <moonwarp_cublas.h>\n{lines}") }
}
