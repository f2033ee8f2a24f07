//! The `gpu` module.

mod argument;
mod buffer;
mod callable;
mod device;
mod kernel;
pub mod numbers;

use mlua::{Function, Lua, Table, Value};

use super::convert::{Count, List, to_lua};
use crate::device::{self as devices, Buffer, Device, Stream};
use crate::model::Result;
use crate::model::element::{ElementType, Number};

pub fn module(lua: &Lua) -> mlua::Result<Table> {
    let which = |device: Option<Device>| device.map_or_else(devices::current, Ok);
    let functions: [(&str, Function); 15] = [
        ("device_count", lua.create_function(|_, ()| Ok(devices::inventory()?.gpus.len()))?),
        (
            "devices",
            lua.create_function(|_, pattern: Option<String>| {
                Ok(devices::all_named(&pattern.unwrap_or_default())?)
            })?,
        ),
        ("device", lua.create_function(move |_, device| Ok(which(device)?))?),
        (
            "set_device",
            lua.create_function(|_, device: Device| {
                devices::choose(Some(device.clone()));
                Ok(device)
            })?,
        ),
        (
            "get_device_properties",
            lua.create_function(move |lua, device| to_lua(lua, which(device)?.properties()))?,
        ),
        (
            "get_device_localities",
            lua.create_function(|lua, List(named): List<Device>| {
                let localities = named.iter().map(|device| devices::locality(device.properties()));
                to_lua(lua, &localities.collect::<Result<Vec<_>>>()?)
            })?,
        ),
        ("buffer", lua.create_function(buffer::new)?),
        ("kernel", lua.create_function(kernel::new)?),
        ("callable", lua.create_function(callable::new)?),
        ("stream", lua.create_function(|_, ()| Ok(Stream::new(&devices::current()?)))?),
        ("synchronize", lua.create_function(move |_, device| Ok(which(device)?.synchronize()?))?),
        ("cdiv", lua.create_function(|_, (a, b): (Count, Count)| Ok(cdiv(a.0, b.0)?))?),
        ("sizeof", lua.create_function(|_, element: ElementType| Ok(element.size()))?),
        ("struct", lua.create_function(argument::new_struct)?),
        ("tensor_map", lua.create_function(argument::new_tensor_map)?),
    ];
    lua.create_table_from(functions)
}

pub(super) fn cdiv(count: u64, divisor: u64) -> Result<Number> {
    if divisor == 0 {
        bail!(Value, "cdiv cannot divide {count} by 0");
    }
    Ok(Number::Int(count.div_ceil(divisor).into()))
}

/// A wait for the work queued on the device of a Buffer, a Stream or a Device.
pub fn waiter(value: &Value) -> Option<Box<dyn Fn() -> Result<()>>> {
    let object = value.as_userdata()?;
    let device = (object.borrow::<Buffer>().map(|buffer| buffer.device().clone()))
        .or_else(|_| object.borrow::<Stream>().map(|stream| stream.device().clone()))
        .or_else(|_| object.borrow::<Device>().map(|device| device.clone()))
        .ok()?;
    Some(Box::new(move || device.synchronize()))
}
