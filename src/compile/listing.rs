//! What a file holds, before any kernel is chosen.

use std::path::PathBuf;

use super::choice::names_in;
use super::options::Options;
use super::prepare::FunctionDefinition;
use super::sources::{MAIN, Sources};
use super::word_list::lists;
use super::{KernelName, KernelSpec, binary};
use crate::model::Result;

/// The kernels that a file and its local headers define, in their order.
pub fn kernel_names(spec: &KernelSpec) -> Result<Vec<KernelName>> {
    let options = Options::of(spec)?;
    let sources = Sources::current(spec, &options)?;
    match &sources.image {
        Some(image) => binary::kernel_names(sources.name(), image),
        None => Ok(names_in(&super::unit::outline(&sources, &options))),
    }
}

/// The GPU that a `.ptx` or `.cubin` file was compiled for.
pub fn arch_of_compiled_file(spec: &KernelSpec) -> Result<Option<String>> {
    if spec.call.is_some() {
        return Ok(None);
    }
    let sources = Sources::current(spec, &Options::of(spec)?)?;
    let arch = sources.image.as_ref().map(|image| binary::arch(sources.name(), image));
    Ok(arch.transpose()?.map(|arch| arch.to_string()))
}

/// The headers that the kernel includes, less the system's.
pub fn headers_of(spec: &KernelSpec) -> Vec<PathBuf> {
    let read = Options::of(spec).and_then(|options| Sources::current(spec, &options));
    let headers = read.iter().flat_map(|read| &read.files[MAIN + 1..]);
    headers.map(|header| header.name.clone().into()).collect()
}

/// A host function that launches kernels on the memory that it is given.
pub struct Launcher {
    pub name: String,
    /// The unqualified names of its kernels.
    pub kernels: Vec<String>,
}

/// Those that need no template's arguments, and have no overloads.
pub fn launchers(spec: &KernelSpec) -> Result<Vec<Launcher>> {
    /// A function that uses these takes the host's memory, or is a whole program.
    const OF_A_PROGRAM: &str =
        "cudaMemcpyHostToDevice cudaMemcpyDeviceToHost cudaEventRecord malloc";
    let options = Options::of(spec)?;
    let sources = Sources::current(spec, &options)?;
    let outline = super::unit::outline(&sources, &options);
    let functions = outline.functions(&sources.texts());
    let launcher = |function: &FunctionDefinition| {
        let names = outline.kernels().flat_map(|(each, _)| &each.names);
        let kernels = Vec::from_iter(names.filter(|name| function.words.contains(*name)).cloned());
        let is_alone = functions.iter().filter(|other| other.name == function.name).count() == 1;
        let is_program =
            function.name == "main" || function.words.iter().any(|word| lists(OF_A_PROGRAM, word));
        let launches = function.words.contains("<<<") && !kernels.is_empty();
        (launches && is_alone && !is_program && !function.is_template)
            .then(|| Launcher { name: function.name.clone(), kernels })
    };
    Ok(functions.iter().filter_map(launcher).collect())
}
