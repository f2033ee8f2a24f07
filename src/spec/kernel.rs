//! The keys that say how a kernel is compiled. A benchmark has them, and so does each launch.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use super::form::{At, Definitions, FromToml, Named, Node};
use super::formula::Bindings;
use super::source::Location;
use super::text::{Text, TextOrAxis};
use crate::compile::CallSpec;
use crate::compile::{CudaCompiler, KernelSpec, Origin, Target};
use crate::device::{CallableSpec, PythonModule, PythonSpec};
use crate::model::{Error, Result};

table! {
    pub struct KernelKeys {
        /// A .cu, .cuh, .ptx or .cubin file, or for `call` a .cpp, .so or .py file, relative to the spec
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
        /// For `call` in C++: libraries to link, as names such as "cublas", or as paths
        libs: Option<Vec<Text>>,
        /// For `call` in a .so whose symbol does not tell it, such as "void(float*, int, cudaStream_t)"
        signature: Option<Text>,
        /// For `call`: a Python module such as "torch", in place of `file`
        module: Option<Text>,
        /// For `call` in Python: the interpreter [default: the active environment's]
        python: Option<Text>,
        /// For `call` in Python: what a buffer becomes, of torch, cupy, numpy and jax [default: torch]
        arrays: Option<Text>,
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

    /// As `spec`, for the host function `name`. Relative paths are taken from beside `place`.
    pub fn callable(
        &self,
        lower: &Self,
        name: String,
        defines: BTreeMap<String, String>,
        scope: &Bindings,
        place: &Location,
    ) -> Result<CallableSpec> {
        let says_where = self.file.is_some() || self.source.is_some() || self.module.is_some();
        let keys = if says_where { self } else { lower };
        let module = match (&keys.module, keys.origin(scope)?) {
            (Some(module), Some(_)) => {
                return Err(module
                    .place
                    .blame(error!(Value, "give one of 'file', 'source' and 'module'")));
            }
            (Some(module), None) => {
                Some(PythonModule::Named { name: module.fill(scope)?, folder: place.beside(".") })
            }
            (None, Some(Origin::File(path))) if PythonSpec::is_source(&path) => {
                Some(PythonModule::File(path))
            }
            (None, Some(_)) => None,
            (None, None) => bail!(
                Value,
                "this call needs 'file', 'source' or 'module', here or in its [[bench]]"
            ),
        };
        let either = |key: fn(&Self) -> &Option<Text>| key(self).as_ref().or(key(lower).as_ref());
        let Some(module) = module else {
            let libs = self.libs.as_ref().or(lower.libs.as_ref()).into_iter().flatten();
            let libs = libs.map(|library| library.fill(scope)).collect::<Result<_>>()?;
            let signature = either(|keys| &keys.signature).map(|it| it.fill(scope)).transpose()?;
            let call = Some(CallSpec::new(libs, signature, |path| place.beside(path)));
            return Ok(CallableSpec::Compiled(KernelSpec {
                name: Some(name),
                call,
                ..self.spec(lower, defines, scope)?
            }));
        };
        let python = either(|keys| &keys.python).map(|it| it.fill(scope)).transpose()?;
        let python = python.map(|it| if it.contains('/') { place.beside(&it) } else { it.into() });
        let arrays = either(|keys| &keys.arrays).map(|it| it.parsed(scope)).transpose()?;
        Ok(CallableSpec::Python(PythonSpec {
            module,
            name,
            python,
            arrays: arrays.unwrap_or_default(),
        }))
    }

    /// One of these keys that a kernel has no use for, if any is given.
    pub fn key_of_a_call(&self) -> Option<&'static str> {
        let texts = [
            ("signature", &self.signature),
            ("module", &self.module),
            ("python", &self.python),
            ("arrays", &self.arrays),
        ];
        texts
            .into_iter()
            .find_map(|(key, given)| given.as_ref().map(|_| key))
            .or(self.libs.as_ref().map(|_| "libs"))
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
