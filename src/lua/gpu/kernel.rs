//! `gpu.kernel` and the Kernel type.

use std::collections::BTreeMap;
use std::path::PathBuf;

use mlua::{FromLua, Lua, MetaMethod, Table, UserData, UserDataMethods, Value, Variadic};

use super::numbers;
use crate::compile::{KernelSpec, Origin};
use crate::device::{self, Argument, Buffer, Kernel, LaunchConfig};
use crate::lua::convert::{Count, Fields, Flag, List, beside_script, expected};
use crate::lua::session::Session;

/// A macro's value.
struct Definition(String);

impl FromLua for Definition {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        Ok(Self(match value {
            Value::String(text) => text.to_str()?.to_owned(),
            Value::Boolean(value) => u8::from(value).to_string(),
            Value::Integer(value) => value.to_string(),
            // `2^5` is a float in Lua, and `32.0` is no array size in C++.
            Value::Number(value) if value.fract() == 0.0 && value.abs() < 1e15 => value.to_string(),
            Value::Number(value) => format!("{value:?}"),
            other => return Err(expected("a number or text", &other)),
        }))
    }
}

fn defines(value: Value) -> mlua::Result<BTreeMap<String, String>> {
    const SHAPE: &str = "macros by name, as in { BLOCK = 64 }";
    let table = value.as_table().ok_or_else(|| expected(SHAPE, &value))?;
    if table.raw_len() > 0 {
        bail!(Value, "expected {SHAPE}, got a list");
    }
    table.pairs().map(|pair| pair.map(|(name, Definition(value))| (name, value))).collect()
}

pub const KEYS: [&str; 8] =
    ["file", "source", "name", "defines", "include", "flags", "prelude", "arch"];

pub fn new(lua: &Lua, options: Value) -> mlua::Result<Kernel> {
    let fields = Fields::new("gpu.kernel", options, &[&KEYS[..], &["compiler"]].concat())?;
    Ok(Kernel::new(spec(lua, &fields, "gpu.kernel needs one of 'file' and 'source'")?)?)
}

/// `no_origin` is the message for a table that does not say where the code is.
pub fn spec(lua: &Lua, fields: &Fields, no_origin: &str) -> mlua::Result<KernelSpec> {
    let origin = match (fields.get::<PathBuf>("file")?, fields.get("source")?) {
        (Some(file), None) => Origin::File(beside_script(lua, file)),
        (None, Some(source)) => {
            Session::of(lua).add_top_level_input(String::as_bytes(&source));
            Origin::Text { source, directory: beside_script(lua, ".") }
        }
        _ => bail!(Value, "{no_origin}"),
    };
    let defines = fields.get_with("defines", defines)?.unwrap_or_default();
    let include = fields.get::<List<PathBuf>>("include")?.map_or(Vec::new(), |list| list.0);
    Ok(KernelSpec {
        name: fields.get("name")?,
        defines,
        include: include.into_iter().map(|folder| beside_script(lua, folder)).collect(),
        flags: fields.get::<List<String>>("flags")?.map_or(Vec::new(), |list| list.0),
        prelude: fields.get("prelude")?,
        arch: fields.get("arch")?,
        compiler: fields.get::<String>("compiler")?.map(|name| name.parse()).transpose()?,
        ..KernelSpec::new(origin)
    })
}

fn launch_config(options: Value) -> mlua::Result<LaunchConfig> {
    let fields = Fields::new(
        "launch",
        options,
        &["grid", "block", "shared", "stream", "cluster", "cooperative"],
    )?;
    Ok(LaunchConfig {
        grid: fields.require::<List<Count>>("grid")?.counts(),
        block: fields.require::<List<Count>>("block")?.counts(),
        shared_bytes: fields.get::<Count>("shared")?.map_or(0, |bytes| bytes.0),
        stream: fields.get("stream")?,
        cluster: fields.get("cluster")?.map(List::counts),
        cooperative: fields.get::<Flag>("cooperative")?.is_some_and(|flag| flag.0),
    })
}

fn info(lua: &Lua, kernel: &Kernel) -> mlua::Result<Table> {
    let (compiled, loaded) = kernel.loaded_on(&device::current()?)?;
    let info = lua.create_table_from([
        ("name", &*compiled.name),
        ("compiler", &compiled.compiler),
        ("arch", &compiled.arch),
    ])?;
    info.set("max_threads", loaded.max_threads)?;
    info.set("shared", loaded.static_shared_bytes)?;
    info.set("registers", loaded.registers)?;
    if let Some(resources) = compiled.resources {
        info.set("stack", resources.stack_bytes)?;
        info.set("spill_stores", resources.spill_store_bytes)?;
        info.set("spill_loads", resources.spill_load_bytes)?;
    }
    let parameters = compiled.parameters.iter().map(|parameter| {
        lua.create_table_from([
            ("name", parameter.name.as_deref()),
            ("type", Some(&parameter.type_name)),
        ])
    });
    info.set("parameters", parameters.collect::<mlua::Result<Vec<_>>>()?)?;
    Ok(info)
}

fn set_constant(
    lua: &Lua,
    kernel: &Kernel,
    (name, second, list): (String, Value, Value),
) -> mlua::Result<()> {
    let value = match second {
        Value::String(_) if !list.is_nil() => {
            let element = lua.unpack(second)?;
            let values = numbers::list(lua, element, list)?;
            Argument::Buffer(Buffer::from_list(&device::current()?, element, &values)?)
        }
        value => lua.unpack(value)?,
    };
    Ok(kernel.set_constant(&name, &value)?)
}

impl UserData for Kernel {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method(
            "launch",
            |_, kernel, (config, arguments): (Value, Variadic<Argument>)| {
                Ok(kernel.launch(&launch_config(config)?, &arguments)?)
            },
        );
        methods.add_method("info", |lua, kernel, ()| info(lua, kernel));
        methods.add_method("set_constant", set_constant);
        methods.add_meta_method(MetaMethod::ToString, |_, kernel, ()| Ok(kernel.to_string()));
    }
}
