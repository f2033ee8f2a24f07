//! `gpu.callable` and the Callable type.

use std::path::PathBuf;

use mlua::{Lua, MetaMethod, UserData, UserDataMethods, Value, Variadic};

use super::kernel;
use crate::compile::{CallSpec, KernelSpec};
use crate::device::{Argument, Buffer, Callable, CallableSpec, PythonModule, PythonSpec};
use crate::lua::convert::{Fields, List, beside_script};

const OWNER: &str = "gpu.callable";
const NO_ORIGIN: &str = "gpu.callable needs one of 'file', 'source' and 'module'";
const PYTHON_KEYS: [&str; 5] = ["file", "module", "name", "python", "arrays"];

pub fn new(lua: &Lua, options: Value) -> mlua::Result<Callable> {
    let compiled_keys = [&kernel::KEYS[..], &["libs", "signature"]].concat();
    let fields = Fields::new(OWNER, options.clone(), &[&compiled_keys, &PYTHON_KEYS[..]].concat())?;
    let name: String = fields.require("name")?;
    let module = match (fields.get::<PathBuf>("file")?, fields.get("module")?) {
        (Some(_), Some(_)) => bail!(Value, "{NO_ORIGIN}"),
        (None, Some(name)) => Some(PythonModule::Named { name, folder: beside_script(lua, ".") }),
        (file, None) => file
            .filter(|it| PythonSpec::is_source(it))
            .map(|it| PythonModule::File(beside_script(lua, it))),
    };
    let spec = if let Some(module) = module {
        let fields = Fields::new("gpu.callable, for Python", options, &PYTHON_KEYS)?;
        let is_path = |named: &PathBuf| named.components().count() > 1;
        let python =
            fields.get("python")?.map(|it| if is_path(&it) { beside_script(lua, it) } else { it });
        let arrays = fields.get::<String>("arrays")?.map(|name| name.parse()).transpose()?;
        CallableSpec::Python(PythonSpec {
            module,
            name,
            python,
            arrays: arrays.unwrap_or_default(),
        })
    } else {
        let fields = Fields::new("gpu.callable, for C++", options, &compiled_keys)?;
        let libs = fields.get::<List<String>>("libs")?.map_or(Vec::new(), |list| list.0);
        let call = CallSpec::new(libs, fields.get("signature")?, |path| beside_script(lua, path));
        CallableSpec::Compiled(KernelSpec {
            call: Some(call),
            ..kernel::spec(lua, &fields, NO_ORIGIN)?
        })
    };
    Ok(Callable::new(spec)?)
}

impl UserData for Callable {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method(MetaMethod::Call, |_, callable, arguments: Variadic<Argument>| {
            Ok(callable.call(&arguments)?)
        });
        methods.add_method("into", |_, callable, buffers: Variadic<Buffer>| {
            Ok(callable.with_results_in(buffers.to_vec())?)
        });
        methods.add_meta_method(MetaMethod::ToString, |_, callable, ()| Ok(callable.to_string()));
    }
}
