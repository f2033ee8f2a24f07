//! The keys that say how a kernel is compiled. A benchmark has them, and so does each launch.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::form::{At, Definitions, FromToml, Named, Node};
use super::formula::Bindings;
use super::text::{Text, TextOrAxis};
use crate::compile::{CudaCompiler, KernelSpec, Origin, Target};
use crate::model::{Error, Result};

table! {
    pub struct KernelKeys {
        /// A .cu, .cuh, .ptx or .cubin file, relative to the spec
        file: Option<Text>,
        /// CUDA C++ text, in place of `file`
        source: Option<At<String>>,
        /// Macros, by name. A launch's are added to its benchmark's
        defines: Named<TextOrAxis>,
        /// Folders to look for headers in, relative to the spec
        include: Option<Vec<Text>>,
        /// Flags for the compiler
        flags: Option<Vec<Text>>,
        /// C++ text to put before the file
        prelude: Option<String>,
        /// Such as "sm_90a" [default: the device's own]
        arch: Option<Text>,
        /// Use this compiler only [default: nvrtc, then nvcc if that fails]
        compiler: Option<Compiler>,
    }
}

impl KernelKeys {
    /// These keys over those of `lower`, and both over `defines`.
    pub fn spec(
        &self,
        lower: &Self,
        mut defines: BTreeMap<String, String>,
        scope: &Bindings,
    ) -> Result<KernelSpec> {
        let lower_origin = lower.origin(scope)?;
        let Some(origin) = self.origin(scope)?.or(lower_origin) else {
            bail!(Value, "this launch needs 'file' or 'source', here or in its [[bench]]")
        };
        for (name, value) in lower.defines.0.iter().chain(&self.defines.0) {
            defines.insert(name.value.clone(), value.0.fill(scope)?);
        }
        let include = self.include.as_ref().or(lower.include.as_ref()).into_iter().flatten();
        let flags = self.flags.as_ref().or(lower.flags.as_ref()).into_iter().flatten();
        let arch = self.arch.as_ref().or(lower.arch.as_ref());
        let compiler = self.compiler.as_ref().or(lower.compiler.as_ref());
        Ok(KernelSpec {
            defines,
            include: include.map(|folder| folder.path(scope)).collect::<Result<_>>()?,
            flags: flags.map(|flag| flag.fill(scope)).collect::<Result<_>>()?,
            prelude: self.prelude.as_ref().or(lower.prelude.as_ref()).cloned(),
            arch: arch.map(|arch| architecture(arch, scope)).transpose()?,
            compiler: compiler.map(|compiler| compiler.0.parsed(scope)).transpose()?,
            ..KernelSpec::new(origin)
        })
    }

    fn origin(&self, scope: &Bindings) -> Result<Option<Origin>> {
        Ok(match (&self.file, &self.source) {
            (None, None) => None,
            (Some(file), None) => {
                let path = file.path(scope)?;
                let unreadable = |cause| Error::io(format!("read {}", path.display()), cause);
                file.place.blaming(|| std::fs::metadata(&path).map_err(unreadable))?;
                Some(Origin::File(path))
            }
            (None, Some(At { value, place })) => {
                Some(Origin::Text { source: value.clone(), directory: place.beside(".") })
            }
            (Some(file), Some(_)) => {
                return Err(file.place.blame(error!(Value, "give 'file' or 'source', not both")));
            }
        })
    }
}

fn architecture(given: &Text, scope: &Bindings) -> Result<String> {
    let arch = given.fill(scope)?;
    given.place.blaming(|| Target::for_arch(&arch)).map(|_| arch)
}

struct Compiler(Text);

impl FromToml for Compiler {
    fn read(node: Node<'_>) -> Result<Self> {
        Text::read(node).map(Self)
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "anyOf": [{ "enum": CudaCompiler::NAMES }, { "type": "string", "pattern": "\\{\\{" }] })
    }
}
