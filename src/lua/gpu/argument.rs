//! Kernel arguments, with the two that are built by value: structs and tensor maps.

use mlua::{FromLua, Lua, MetaMethod, Table, UserData, UserDataMethods, Value};

use crate::compile::layout::MAX_STRUCT_BYTES;
use crate::device::{Argument, StructField, TensorMapSpec, pack_struct};
use crate::lua::convert::{Count, Fields, Flag, List, expected, object};
use crate::model::element::{ElementType, Number};
use crate::model::{Error, suggest};

const MAX_DEPTH: usize = 64;

pub struct Struct {
    argument: Argument,
    /// How many tables and structs lie within each other in it.
    depth: usize,
}

impl UserData for Struct {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method(MetaMethod::ToString, |_, it, ()| Ok(it.argument.describe()));
    }
}

/// Counts what it has read, since a table may hold itself, or hold another many times over.
#[derive(Default)]
struct Reader {
    values: usize,
    deepest: usize,
}

impl Reader {
    fn reach(&mut self, depth: usize) -> mlua::Result<()> {
        (self.values, self.deepest) = (self.values + 1, self.deepest.max(depth));
        if depth > MAX_DEPTH {
            bail!(Value, "a struct has at most {MAX_DEPTH} levels; does a table hold itself?");
        } else if self.values > MAX_STRUCT_BYTES {
            bail!(Value, "a struct has at most 1 MiB; pass so much in a buffer");
        }
        Ok(())
    }

    fn argument(&mut self, lua: &Lua, value: Value, depth: usize) -> mlua::Result<Argument> {
        self.reach(depth)?;
        Ok(match &value {
            Value::Nil => Argument::Null,
            Value::Boolean(value) => Argument::Bool(*value),
            Value::Integer(value) => Argument::LuaInteger(*value),
            Value::Number(value) => Argument::Number(Number::Float(*value)),
            Value::String(text) => Argument::Text(text.to_string_lossy().into()),
            Value::Table(table) if has_names(table) => {
                let mut members = Vec::new();
                for pair in table.pairs::<Value, Value>() {
                    let (Value::String(name), value) = pair? else {
                        bail!(Value, "a struct has either names or a list of fields, not both");
                    };
                    members.push((name.to_string_lossy(), self.argument(lua, value, depth + 1)?));
                }
                // Lua's own order changes from run to run, and the first error would with it.
                members.sort_by(|a, b| a.0.cmp(&b.0));
                Argument::Members(members.into())
            }
            Value::Table(_) => {
                let items = List::from_lua(value, lua)?.0.into_iter();
                let items = items.map(|item| self.argument(lua, item, depth + 1));
                Argument::List(items.collect::<mlua::Result<_>>()?)
            }
            Value::UserData(inner) if inner.is::<Struct>() => {
                let inner = inner.borrow::<Struct>()?;
                self.reach(depth + inner.depth)?;
                inner.argument.clone()
            }
            _ => match object("", &value) {
                Ok(buffer) => Argument::Buffer(buffer),
                Err(_) => Argument::Other(value.type_name()),
            },
        })
    }
}

fn has_names(table: &Table) -> bool {
    table.pairs::<Value, Value>().flatten().any(|(key, _)| key.is_string())
}

impl FromLua for Argument {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        Reader::default().argument(lua, value, 0)
    }
}

impl FromLua for StructField {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        let pair = match &value {
            Value::Table(pair) if !has_names(pair) => pair,
            Value::Table(_) | Value::UserData(_) => return Ok(Self::Nested(lua.unpack(value)?)),
            other => return Err(expected("a field such as { \"f32\", 1.5 }", other)),
        };
        if pair.raw_len() > 2 {
            bail!(
                Value,
                "a field is a type and one value; an array is as {{ \"f32\", {{ 1, 2 }} }}"
            );
        }
        Ok(match pair.get::<String>(1)?.as_str() {
            "ptr" => {
                Self::Pointer(pair.get::<Option<_>>(2)?.map_or(Argument::Null, Argument::Buffer))
            }
            "bool" => Self::Bool(pair.get::<Flag>(2)?.0),
            element => {
                let element: ElementType = element.parse()?;
                let values = pair.get::<List<Argument>>(2)?.0;
                let numbers = values.iter().map(|value| value.number(element));
                Self::Numbers(element, numbers.collect::<Result<_, Error>>()?)
            }
        })
    }
}

pub fn new_struct(lua: &Lua, fields: Value) -> mlua::Result<Struct> {
    let mut reader = Reader::default();
    let argument = match fields.as_table().is_some_and(has_names) {
        true => reader.argument(lua, fields, 0)?,
        false => pack_struct(List::from_lua(fields, lua)?.0)?,
    };
    Ok(Struct { argument, depth: reader.deepest })
}

pub fn new_tensor_map(_: &Lua, options: Value) -> mlua::Result<Struct> {
    let keys = [
        "buffer",
        "dims",
        "strides",
        "box",
        "element_strides",
        "interleave",
        "swizzle",
        "l2_promotion",
        "oob_fill",
    ];
    let fields = Fields::new("gpu.tensor_map", options, &keys)?;
    let bytes = |key| fields.get::<Count>(key).map(|bytes| bytes.map_or(0, |bytes| bytes.0));
    let spec = TensorMapSpec {
        dims: fields.require::<List<Count>>("dims")?.counts(),
        strides: fields.get("strides")?.map(List::counts).unwrap_or_default(),
        box_dims: fields.require::<List<Count>>("box")?.counts(),
        element_strides: fields.get("element_strides")?.map(List::counts).unwrap_or_default(),
        interleave_bytes: bytes("interleave")?,
        swizzle_bytes: bytes("swizzle")?,
        l2_promotion_bytes: bytes("l2_promotion")?,
        fill_with_nan: match fields.get::<String>("oob_fill")?.as_deref() {
            None | Some("zero") => false,
            Some("nan") => true,
            Some(other) => return Err(suggest::unknown("oob_fill", other, ["zero", "nan"]).into()),
        },
    };
    Ok(Struct { argument: spec.encode(&fields.require("buffer")?)?, depth: 0 })
}
