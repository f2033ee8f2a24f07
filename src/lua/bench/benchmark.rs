//! Registering benchmarks, with modifiers as arguments, as decorators or as methods.

use mlua::{
    AnyUserData, Function, IntoLua, Lua, MetaMethod, MultiValue, UserData, UserDataMethods, Value,
};

use super::callback::Callback;
use super::decorator::{Registered, decorated};
use super::modifier;
use super::state::LuaState;
use crate::lua::convert::{List, expected};
use crate::lua::session::Session;
use crate::model::Error;
use crate::sweep::{Benchmark, Modifier};

pub fn register(lua: &Lua, args: MultiValue) -> mlua::Result<Value> {
    let items = match args.front() {
        Some(list @ Value::Table(_)) if args.len() == 1 => {
            let shape = "bench.register takes a name, modifiers and a function";
            let items = lua.unpack::<List<Value>>(list.clone());
            items.map_err(|error| Error::from(error).context(shape))?.0
        }
        _ => args.into_vec(),
    };
    let (mut modifiers, mut body) = (Vec::new(), None);
    for (position, item) in items.into_iter().enumerate() {
        match item {
            Value::String(name) if position == 0 => {
                modifiers.push(Modifier::Name(name.to_string_lossy()))
            }
            Value::Function(_) if body.is_some() => {
                bail!(
                    Value,
                    "bench.register takes one function; wrap others in bench.where, bench.prepare or bench.setup"
                )
            }
            Value::Function(function) => body = Some(function),
            Value::UserData(_) => modifiers.push(lua.unpack(item)?),
            other => {
                return Err(expected(
                    "a name first, then modifiers and the benchmark's function",
                    &other,
                ));
            }
        }
    }
    match body {
        Some(body) => add(lua, body, &modifiers)?.into_lua(lua),
        None => {
            Session::of(lua).unused_decorators.update(|count| count + 1);
            let decorator = move |lua: &Lua, body: Function| {
                Session::of(lua).unused_decorators.update(|count| count.saturating_sub(1));
                add(lua, body.clone(), &modifiers).map(|_| body)
            };
            lua.create_function(decorator)?.into_lua(lua)
        }
    }
}

fn add(lua: &Lua, function: Function, own: &[Modifier]) -> mlua::Result<Registered> {
    let session = Session::of(lua);
    let position = session.catalog.borrow().benchmarks.len();
    let body = Callback::new(lua, function.clone());
    let mut benchmark = Benchmark::new(format!("bench{}", position + 1), move |state, prepared| {
        let prepared = prepared.and_then(|values| values.downcast_ref::<MultiValue>());
        let state = LuaState { state: state.clone(), benchmark: Registered(position) };
        body.call((state, prepared.cloned().unwrap_or_default()))
    });
    let mut decorated = decorated(lua, &function)?;
    for modifier in decorated.modifiers.iter().rev().chain(own) {
        benchmark.apply(modifier.clone())?;
    }
    decorated.is_registered = true;
    session.catalog.borrow_mut().add(benchmark);
    Ok(Registered(position))
}

impl UserData for Registered {
    fn register(registry: &mut mlua::UserDataRegistry<Self>) {
        mlua::UserDataFields::add_meta_field(registry, MetaMethod::Type, "Benchmark");
        registry.add_method("get_name", |lua, this, ()| Ok(this.name(lua)));
        registry.add_meta_method(MetaMethod::ToString, |lua, this, ()| {
            Ok(format!("Benchmark({})", this.name(lua)))
        });
        for builder in modifier::builders() {
            let Some(method) = builder.method else { continue };
            registry.add_function(method, move |lua, (this, args): (AnyUserData, MultiValue)| {
                let (position, modifier) = (this.borrow::<Self>()?.0, (builder.build)(lua, args)?);
                Session::of(lua).catalog.borrow_mut().benchmarks[position].apply(modifier)?;
                Ok(this)
            });
        }
    }
}
