//! The library's one entry, and what the compiler tells of the function behind it.

use std::path::{Path, PathBuf};

use crate::compile::choice::is_within;
use crate::compile::signature::{self, Signature};
use crate::compile::unit::Unit;
use crate::compile::{CompiledKernel, cache};
use crate::model::{Error, Result};

pub const HEADER: (&str, &str) = ("moonwarp_call.h", include_str!("../headers/call.h"));
const ENTRY: &str = "moonwarp_call";
const EXPORTED: &str = "__attribute__((used, visibility(\"default\")))";
pub const STREAM: &str = "CUstream_st*";

/// A macro of a `.so` file's importer, which holds the function's name for messages.
pub const IMPORTED: &str = "MOONWARP_IMPORTED";

/// The text that follows the user's.
pub fn exports(unit: &Unit<'_>) -> String {
    let function = unit.choice.function.as_deref().unwrap_or_default();
    signature::probe(unit, EXPORTED)
        + &format!(
            "extern \"C\" {EXPORTED} int {ENTRY}(const void* const* moonwarp_arguments, CUstream_st* moonwarp_stream, \
             const moonwarp_calling::moonwarp_runtime* moonwarp_worker, char* moonwarp_message) {{\n\
             return moonwarp_calling::moonwarp_run({function}, moonwarp_arguments, moonwarp_stream, moonwarp_worker, moonwarp_message);\n}}\n"
        )
}

pub fn read_signature(unit: &Unit<'_>, image: &Path) -> Result<Signature> {
    let bytes = cache::read(image)?;
    let elf = object::File::parse(&bytes[..])
        .map_err(|cause| Error::io("read the compiler's output", cause))?;
    signature::read(&elf, unit)
}

/// The part of the result that both compilers share. Streams are not among its parameters.
pub fn function(unit: &Unit<'_>, signature: Signature, image: PathBuf) -> CompiledKernel {
    let (job, mut parameters) = (unit.job, signature.parameters);
    let all = unit.outline.functions(&job.sources.texts());
    let mut fitting = all.iter().filter(|it| {
        is_within(&it.name, &unit.choice.base) && it.parameter_names.len() == parameters.len()
    });
    if let (Some(only), None) = (fitting.next(), fitting.next()) {
        parameters
            .iter_mut()
            .zip(&only.parameter_names)
            .for_each(|(it, name)| it.name.clone_from(name));
    }
    parameters.retain(|parameter| parameter.type_name != STREAM);
    CompiledKernel {
        name: job.options.defines.get(IMPORTED).unwrap_or(&unit.choice.name).clone(),
        is_host_function: true,
        symbol: ENTRY.into(),
        image,
        digest: job.digest.to_hex().to_string(),
        parameters,
        program: job.program.to_hex().to_string(),
        ..CompiledKernel::default()
    }
}
