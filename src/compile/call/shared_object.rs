//! A function in a `.so` file, which is called through a few lines of C++ that import it.

use std::fs::File;
use std::path::{Path, absolute};

use object::{Object, ObjectSymbol, ReadCache, SymbolKind};

use super::entry::{IMPORTED, STREAM};
use crate::compile::prepare::lexer::{self, after_group, spell};
use crate::compile::{CallSpec, KernelSpec, Origin, ParameterKind, Target, cubin, kind_by_name};
use crate::model::{Error, Result, suggest};
use crate::os::reads;

fn is_shared_object(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.ends_with(".so") || name.contains(".so.")
}

/// If `spec` names a function in a `.so` file, the spec of its importer. That needs no CUDA compiler.
pub fn importer(spec: &KernelSpec, target: Target) -> Result<Option<KernelSpec>> {
    let Some(call) = &spec.call else { return Ok(None) };
    let (path, name) = match (&spec.origin, spec.name.as_deref().unwrap_or_default().trim()) {
        (Origin::File(path), name) if is_shared_object(path) => (path, name),
        _ if call.signature.is_some() => {
            bail!(Value, "'signature' is for a .so file; C++ text tells its own")
        }
        _ => return Ok(None),
    };
    let (shown, version) = (path.display(), reads::note_loaded(path).digest);
    let unreadable =
        |cause: &dyn std::fmt::Display| Error::io(format!("read {shown}"), cause).bad_input();
    let file = ReadCache::new(File::open(path).map_err(|cause| unreadable(&cause))?);
    let elf = object::File::parse(&file).map_err(|cause| unreadable(&cause))?;
    let has_kernels = elf.section_by_name(".nv_fatbin").is_some();
    let mut imports =
        elf.dynamic_symbols().filter(|it| it.is_undefined()).filter_map(|it| it.name().ok());
    if target == Target::Cpu
        && (has_kernels || imports.any(|it| it.starts_with("cuda") || it.starts_with("cublas")))
    {
        return Err(
            error!(Compile, "{name} in {shown} needs a GPU: it is compiled for one").unsupported()
        );
    }
    let exported =
        elf.dynamic_symbols().filter(|it| it.is_definition() && it.kind() == SymbolKind::Text);
    let exported = Vec::from_iter(
        exported.filter_map(|it| it.name().ok()).map(|it| (it, cubin::demangle(it))),
    );
    let (symbol, declaration) = choose(name, &exported).map_err(|error| error.context(&shown))?;
    let signature = match &call.signature {
        Some(given) => given.clone(),
        None => signature_of(declaration).ok_or_else(|| {
            error!(Value, "{shown} does not tell the parameters of {declaration}; give a signature such as \"void(float*, int, cudaStream_t)\"")
        })?,
    };
    // nvcc links a runtime of its own into a library, whose last error ours does not know.
    let address =
        |name| elf.symbol_by_name(name).filter(|it| it.is_definition()).map(|it| it.address());
    let to_last_error = address("cudaGetLastError").zip(address(symbol));
    let to_last_error = to_last_error.map_or(0, |(getter, own)| getter.wrapping_sub(own) as i64);
    // The loader knows a library by its path, so each version of the file gets another spelling.
    let path = absolute(path).map_err(|cause| unreadable(&cause))?;
    let detour = String::from_iter(
        version.bytes().flat_map(|digit| ["/.".into(), "/".repeat(usize::from(digit % 32))]),
    );
    let bytes = detour.bytes().chain(path.as_os_str().as_encoded_bytes().iter().copied());
    let literal = String::from_iter(bytes.map(|byte| format!("\\{byte:03o}")));
    let source = format!(
        "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n#include <cuda_fp8.h>\n#include <moonwarp_handles.h>\n\
         extern const char moonwarp_path[] = \"{literal}\", moonwarp_symbol[] = {symbol:?};\n\
         #line 1 \"signature\"\nusing moonwarp_imported = moonwarp_calling::moonwarp_import<moonwarp_path, moonwarp_symbol, {to_last_error}, {signature}>;\n"
    );
    let mut defines = spec.defines.clone();
    defines.insert(IMPORTED.into(), name.into());
    Ok(Some(KernelSpec {
        origin: Origin::Text { source, directory: path.with_file_name("") },
        name: Some("moonwarp_imported::moonwarp_forward".into()),
        call: Some(CallSpec { signature: None, ..call.clone() }),
        defines,
        ..spec.clone()
    }))
}

/// The symbol that `name` means, and its declaration.
fn choose<'a>(name: &str, exported: &'a [(&'a str, String)]) -> Result<(&'a str, &'a str)> {
    let squeezed = |text: &str| text.replace(' ', "");
    let bare = |declaration: &'a str| declaration.split('(').next().unwrap_or(declaration);
    // A template's instance is spelt with its return type first.
    let is_named = |declaration: &'a str| {
        let starts = [0].into_iter().chain(bare(declaration).match_indices(' ').map(|(at, _)| at));
        starts.into_iter().any(|at| {
            [&declaration[at..], &bare(declaration)[at..]].map(squeezed).contains(&squeezed(name))
        })
    };
    let same = Vec::from_iter(
        exported.iter().filter(|(symbol, declaration)| *symbol == name || is_named(declaration)),
    );
    match same[..] {
        [(symbol, declaration)] => Ok((symbol, declaration)),
        [] => {
            let near = suggest::nearest(name, exported.iter().map(|(_, it)| bare(it)));
            let near = near.map(|near| format!("; did you mean '{near}'?")).unwrap_or_default();
            bail!(NotFound, "it exports no function '{name}'{near}")
        }
        _ => bail!(
            Value,
            "{name} is overloaded; name one of {}",
            Vec::from_iter(same.iter().map(|it| it.1.as_str())).join(", ")
        ),
    }
}

/// The type of a demangled function, unless it takes a struct by value or has a C name.
fn signature_of(declaration: &str) -> Option<String> {
    let tokens = lexer::tokens(declaration);
    let mut at = tokens.iter().position(|token| token.text == "(")? + 1;
    let (mut start, mut types) = (at, Vec::new());
    while let Some(token) = tokens.get(at) {
        if matches!(token.text, "," | ")") {
            let written = spell(&tokens[start..at]).replace(" restrict", "");
            types.extend(match kind_by_name(&written) {
                _ if written.is_empty() => None,
                ParameterKind::Struct => return None,
                ParameterKind::Pointer { element: None, .. } if written != STREAM => {
                    Some("void*".into())
                }
                _ => Some(written),
            });
            start = at + 1;
        }
        at = if matches!(token.text, "(" | "<") { after_group(&tokens, at) } else { at + 1 };
    }
    Some(format!("void({})", types.join(", ")))
}
