//! Kernel arguments, with the two that are built by value: structs and tensor maps.

use mlua::{FromLua, Lua, MetaMethod, UserData, UserDataMethods, Value};

use crate::device::{Argument, StructField, TensorMapSpec, pack_struct};
use crate::lua::convert::{Count, Fields, Flag, List, expected, object};
use crate::model::suggest;

/// Far more than a GPU takes. Without a limit, structs of structs could double until memory ran out.
const MOST_STRUCT_BYTES: usize = 1 << 20;

pub struct Struct(Argument);

impl UserData for Struct {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method(MetaMethod::ToString, |_, packed, ()| Ok(packed.0.describe()));
    }
}

impl FromLua for Argument {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        Ok(match &value {
            Value::Nil => Self::Null,
            Value::Boolean(value) => Self::Bool(*value),
            Value::Integer(_) | Value::Number(_) => Self::Number(lua.unpack(value)?),
            Value::Table(_) => Self::List(List::from_lua(value, lua)?.0),
            Value::UserData(packed) if packed.is::<Struct>() => {
                packed.borrow::<Struct>()?.0.clone()
            }
            _ => object("", &value).map_or_else(|_| Self::Other(value.type_name()), Self::Buffer),
        })
    }
}

impl FromLua for StructField {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        let pair = match &value {
            Value::Table(pair) => pair,
            Value::UserData(_) => return Ok(Self::Nested(lua.unpack(value)?)),
            other => return Err(expected("a field such as { \"f32\", 1.5 }", other)),
        };
        Ok(match pair.get::<String>(1)?.as_str() {
            "ptr" => Self::Pointer(pair.get(2)?),
            "bool" => Self::Bool(pair.get::<Flag>(2)?.0),
            element => Self::Numbers(element.parse()?, pair.get::<List<_>>(2)?.0),
        })
    }
}

pub fn new_struct(_: &Lua, List(fields): List<StructField>) -> mlua::Result<Struct> {
    match pack_struct(fields)? {
        Argument::Struct(packed) if packed.size() > MOST_STRUCT_BYTES => {
            bail!(Value, "a struct has at most 1 MiB; pass so much in a buffer")
        }
        packed => Ok(Struct(packed)),
    }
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
    Ok(Struct(spec.encode(&fields.require("buffer")?)?))
}
