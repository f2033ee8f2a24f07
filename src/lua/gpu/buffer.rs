//! `gpu.buffer` and the Buffer type.

use std::cell::Cell;
use std::path::PathBuf;

use mlua::{FromLua, Lua, MetaMethod, Table, UserData, UserDataMethods, Value};

use super::numbers::{self, Unsigned};
use crate::device::{self, Buffer, Fill};
use crate::lua::convert::{Count, Fields, List, beside_script, expected, object};
use crate::model::element::ElementType;
use crate::model::{Error, Kind};

const FILL_KEYS: [&str; 4] = ["fill", "min", "max", "seed"];

impl FromLua for ElementType {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        match value {
            Value::String(name) => Ok(name.to_string_lossy().parse()?),
            other => Err(expected("an element type such as \"f32\"", &other)),
        }
    }
}

impl FromLua for Buffer {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        object("a Buffer", &value)
    }
}

impl FromLua for Fill {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        Ok(match value {
            Value::Integer(_) | Value::Number(_) => Self::Value(lua.unpack(value)?),
            Value::String(name) => Self::named(&name.to_string_lossy())?,
            Value::Table(_) => Self::List(List::from_lua(value, lua)?.0),
            Value::UserData(_) => Self::Copy(lua.unpack(value)?),
            other => {
                return Err(expected(
                    "a number, a list, a Buffer, \"random\", \"normal\" or \"iota\"",
                    &other,
                ));
            }
        })
    }
}

/// `given` is nil where the fill is among the `options`, if anywhere.
fn fill_from(
    lua: &Lua,
    element: ElementType,
    given: Value,
    options: &Fields,
) -> mlua::Result<Fill> {
    let read = |value| numbers::or_other(lua, element, value, Fill::Value, Fill::List);
    let fill = match given {
        Value::Nil => options.get_with("fill", read)?.unwrap_or_default(),
        given => read(given)?,
    };
    let bound = |key| match element {
        ElementType::U64 => Ok(options.get(key)?.map(|Unsigned(number)| number)),
        _ => options.get(key),
    };
    let seed = options.get_with("seed", |seed| numbers::seed(lua, seed))?;
    Ok(fill.with(bound("min")?, bound("max")?, seed)?)
}

pub fn new(lua: &Lua, (first, count, options): (Value, Value, Value)) -> mlua::Result<Buffer> {
    let device = device::current()?;
    let has_count = |table: &Table| table.contains_key("count").unwrap_or(false);
    if is_list(&first) || first.as_table().is_some_and(has_count) {
        bail!(Type, "write gpu.buffer(type, count, options), or gpu.buffer {{ file = PATH }}");
    } else if first.is_table() {
        let fields = Fields::new("gpu.buffer", first, &["file", "type"])?;
        let path = beside_script(lua, fields.require::<PathBuf>("file")?);
        let element = fields.get("type")?;
        return allocating(lua, || Buffer::load(&device, &path, element));
    }
    let element = lua.unpack(first)?;
    let shape = match count.is_table() {
        true => lua
            .unpack(count)
            .map(List::counts)
            .map_err(|it| Error::from(it).context("gpu.buffer: the shape")),
        false => lua
            .unpack(count)
            .map(|Count(it)| vec![it])
            .map_err(|it| Error::from(it).context("gpu.buffer: the count")),
    }?;
    if shape.is_empty() {
        bail!(Value, "gpu.buffer: a shape is a list of lengths, as in {{ rows, columns }}");
    }
    let count = Buffer::count_of(&shape)?;
    let fill =
        fill_from(lua, element, Value::Nil, &Fields::new("gpu.buffer", options, &FILL_KEYS)?)?;
    let buffer = allocating(lua, || Buffer::allocate(&device, element, count))?;
    buffer.fill(&fill)?;
    Ok(buffer.reshape(&shape)?)
}

/// Lua's collector sees only a small handle, so it is run for the sake of the memory behind it.
fn allocating(lua: &Lua, allocate: impl Fn() -> Result<Buffer, Error>) -> mlua::Result<Buffer> {
    const COLLECT_EVERY: u64 = 1 << 30;
    thread_local!(static ALLOCATED: Cell<u64> = const { Cell::new(0) });
    if ALLOCATED.get() > COLLECT_EVERY {
        ALLOCATED.set(0);
        lua.gc_collect()?;
    }
    let buffer = match allocate() {
        Err(error) if error.kind == Kind::Device && device::current()?.is_running() => {
            lua.gc_collect()?;
            allocate()?
        }
        other => other?,
    };
    ALLOCATED.set(ALLOCATED.get() + buffer.bytes());
    Ok(buffer)
}

fn view(buffer: &Buffer, offset: Option<Count>, count: Option<Count>) -> mlua::Result<Buffer> {
    Ok(buffer.slice(offset.map_or(0, |offset| offset.0), count.map(|count| count.0))?)
}

fn is_list(value: &Value) -> bool {
    value.as_table().is_some_and(|table| table.raw_len() > 0)
}

impl UserData for Buffer {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("type", |_, buffer, ()| Ok(buffer.element().name()));
        methods.add_method("device", |_, buffer, ()| Ok(buffer.device().clone()));
        methods.add_method("sum", |lua, buffer, ()| numbers::to_lua(lua, buffer.sum()?));
        methods.add_method("read", |lua, buffer, (offset, count)| {
            let list = lua.create_table()?;
            view(buffer, offset, count)?
                .read(|number| Ok(list.raw_push(numbers::to_lua(lua, number)?)?))?;
            Ok(list)
        });
        methods.add_method("write", |lua, buffer, (values, offset): (Value, Option<Count>)| {
            let values = numbers::list(lua, buffer.element(), values)?;
            Ok(buffer.write(&values, offset.map_or(0, |offset| offset.0))?)
        });
        methods.add_method("fill", |lua, buffer, (first, options): (Value, Value)| {
            let (fill, options) = match first {
                Value::Table(_) if !is_list(&first) => (Value::Nil, first),
                fill => (fill, options),
            };
            let options = Fields::new("fill", options, &FILL_KEYS)?;
            Ok(buffer.fill(&fill_from(lua, buffer.element(), fill, &options)?)?)
        });
        methods.add_method("copy_from", |_, buffer, source: Buffer| Ok(buffer.copy_from(&source)?));
        methods.add_method("slice", |_, buffer, (offset, count)| view(buffer, Some(offset), count));
        methods.add_method("shape", |_, buffer, ()| Ok(buffer.shape()));
        methods.add_method("reshape", |_, buffer, shape: List<Count>| {
            Ok(buffer.reshape(&shape.counts())?)
        });
        methods.add_method("save", |_, buffer, path: PathBuf| Ok(buffer.save(&path)?));
        methods.add_method("free", |_, buffer, ()| Ok(buffer.free()?));
        methods.add_meta_method(MetaMethod::Len, |_, buffer, ()| Ok(buffer.count()));
        methods.add_meta_method(MetaMethod::ToString, |_, buffer, ()| Ok(buffer.to_string()));
    }
}
