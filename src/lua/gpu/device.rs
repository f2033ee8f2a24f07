//! Device and Stream.

use mlua::{FromLua, Lua, MetaMethod, UserData, UserDataFields, UserDataMethods, Value};

use crate::device::{self, Device, DeviceKind, Stream};
use crate::lua::convert::{expected, object, to_lua};

impl FromLua for Device {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        match value {
            Value::Integer(index) => Ok(device::by_index(DeviceKind::Gpu, index.into())?),
            Value::Number(index) => {
                bail!(Value, "a GPU's index is an integer, and {index:?} is a float")
            }
            Value::String(name) => Ok(device::named(&name.to_string_lossy())?),
            Value::UserData(_) => object("a Device", &value),
            other => Err(expected("a GPU's index, a device's name or a Device", &other)),
        }
    }
}

impl UserData for Device {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        fields.add_field_method_get("id", |_, device| Ok(device.to_string()));
        fields.add_field_method_get("full_name", |_, device| Ok(device.id().full_name()));
        fields.add_field_method_get("name", |_, device| Ok(device.properties().name.clone()));
        fields.add_field_method_get("kind", |_, device| Ok(device.id().kind.name()));
        fields.add_field_method_get("index", |_, device| Ok(device.id().index));
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("properties", |lua, device, ()| to_lua(lua, device.properties()));
        methods.add_method("synchronize", |_, device, ()| Ok(device.synchronize()?));
        methods.add_meta_method(MetaMethod::ToString, |_, device, ()| Ok(device.to_string()));
        methods.add_meta_function(MetaMethod::Eq, |_, (a, b): (Value, Value)| {
            Ok(same::<Self>(&a, &b))
        });
    }
}

impl FromLua for Stream {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        object("a Stream", &value)
    }
}

impl UserData for Stream {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("device", |_, stream, ()| Ok(stream.device().clone()));
        methods.add_method("synchronize", |_, stream, ()| Ok(stream.device().synchronize()?));
        methods.add_method("addressof", |_, stream, ()| Ok(stream.id()?));
        methods.add_meta_method(MetaMethod::ToString, |_, stream, ()| Ok(stream.to_string()));
        methods.add_meta_function(MetaMethod::Eq, |_, (a, b): (Value, Value)| {
            Ok(same::<Self>(&a, &b))
        });
    }
}

fn same<T: Clone + PartialEq + 'static>(a: &Value, b: &Value) -> bool {
    matches!((object::<T>("", a), object::<T>("", b)), (Ok(a), Ok(b)) if a == b)
}
