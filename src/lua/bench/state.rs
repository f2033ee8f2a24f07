//! The State that a benchmark's function is given.

use std::path::PathBuf;
use std::rc::Rc;

use mlua::{
    FromLua, Function, IntoLua, Lua, MetaMethod, MultiValue, UserData, UserDataFields,
    UserDataMethods, UserDataRegistry, Value, Variadic,
};

use super::callback::Callback;
use super::decorator::Registered;
use super::{exec, modifier};
use crate::device::{Buffer, Tolerance};
use crate::lua::convert::{Count, Fields, List, beside_script, expected, object};
use crate::lua::error::RethrowingMethod;
use crate::lua::gpu::numbers;
use crate::lua::session::Session;
use crate::measure::{Answer, State};
use crate::model::axis::AxisValue;
use crate::model::declaration::{OptionValue, Unit};
use crate::model::element::Number;
use crate::model::options::OF_THE_SEARCH;
use crate::model::options::{OPTIONS, Options};
use crate::results::ColumnSource;

/// These describe a whole benchmark, so one state cannot change them.
pub const NOT_FOR_A_STATE: [&str; 6] =
    ["set_name", "set_is_cpu_only", "set_rounds", "set_budget", "set_seed", "set_start"];

#[derive(Clone)]
pub struct LuaState {
    pub state: Rc<State>,
    pub benchmark: Registered,
}

impl std::ops::Deref for LuaState {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl FromLua for LuaState {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        object("a State", &value)
    }
}

impl FromLua for Answer {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        Ok(match value {
            Value::Integer(_) | Value::Number(_) => Self::Value(lua.unpack(value)?),
            Value::Table(_) => Self::List(List::from_lua(value, lua)?.0),
            Value::String(_) => Self::File(beside_script(lua, lua.unpack::<PathBuf>(value)?)),
            Value::UserData(_) => Self::Buffer(lua.unpack(value)?),
            Value::Function(function) => {
                let is_right = Callback::new(lua, function);
                Self::Function(Rc::new(move |buffer| {
                    Ok(match &is_right.call::<MultiValue>(buffer.clone())?.into_vec()[..] {
                        [Value::Boolean(true), ..] => None,
                        [Value::String(why), ..]
                        | [Value::Nil | Value::Boolean(false), Value::String(why), ..] => {
                            Some(why.display().to_string())
                        }
                        [] | [Value::Nil | Value::Boolean(false), ..] => {
                            Some("the function given to expect did not return true".into())
                        }
                        [other, ..] => Some(format!(
                            "the function given to expect returned {}, and only true passes",
                            other.to_string()?
                        )),
                    })
                }))
            }
            other => {
                return Err(expected(
                    "a Buffer, a list, a number, a .npy path or a function",
                    &other,
                ));
            }
        })
    }
}

impl UserData for LuaState {
    fn register(registry: &mut UserDataRegistry<Self>) {
        registry.add_meta_field(MetaMethod::Type, "State");
        registry.add_meta_method(MetaMethod::ToString, |_, state, ()| {
            Ok(format!("State({})", state.description()))
        });
        add_axis_methods(registry);
        add_context_methods(registry);
        add_work_methods(registry);
        add_option_methods(registry);
        registry.add_method("restore", |_, state, buffers: Variadic<Buffer>| {
            Ok(buffers.into_iter().try_for_each(|buffer| state.restore(buffer))?)
        });
        registry.add_method(
            "expect",
            |lua, state, (buffer, answer, options): (Buffer, Value, Value)| {
                let answer =
                    numbers::or_other(lua, buffer.element(), answer, Answer::Value, Answer::List)?;
                let fields = Fields::new("expect", options, &["rtol", "atol"])?;
                let tolerance =
                    |key| fields.get::<Number>(key).map(|number| number.map(Number::as_f64));
                Ok(state.expect(
                    buffer,
                    answer,
                    Tolerance { rtol: tolerance("rtol")?, atol: tolerance("atol")? },
                )?)
            },
        );
        let exec = |lua: &Lua, (state, function, options): (Self, Function, Value)| {
            exec::run(lua, &state.state, function, exec::options(options)?)
        };
        RethrowingMethod("exec", exec).add_to(registry);
    }
}

impl LuaState {
    fn axis_text(&self) -> String {
        let device = self.device.as_ref().map(|device| format!("Device={} ", device.id().index));
        format!("{}{}", device.unwrap_or_default(), self.point).trim_end().into()
    }

    fn description(&self) -> String {
        format!("{} [{}]", self.benchmark_name, self.axis_text())
    }

    fn axis(&self, name: &str, wanted: &str) -> mlua::Result<&AxisValue> {
        let value = self.point.get(name)?;
        let held = value.type_name();
        if held != wanted {
            bail!(Type, "axis '{name}' holds {held} values, not {wanted}; use get_{held}");
        }
        Ok(value)
    }
}

fn add_axis_methods(registry: &mut UserDataRegistry<LuaState>) {
    for wanted in ["int64", "float64", "string"] {
        registry.add_method(format!("get_{wanted}"), move |lua, state, name: String| {
            state.axis(&name, wanted)?.into_lua(lua)
        });
        registry.add_method(
            format!("get_{wanted}_or_default"),
            move |lua, state, (name, default): (String, Value)| {
                state.axis(&name, wanted).map_or(Ok(default), |value| value.into_lua(lua))
            },
        );
    }
    registry.add_field_method_get("axes", |lua, state| lua.pack(&state.point));
    registry.add_method("get_axis_values", |lua, state, ()| lua.pack(&state.point));
    registry.add_method("get_axis_values_as_string", |_, state, ()| Ok(state.axis_text()));
    registry.add_method("get_short_description", |_, state, ()| Ok(state.description()));
}

fn add_context_methods(registry: &mut UserDataRegistry<LuaState>) {
    registry.add_method("has_device", |_, state, ()| Ok(state.device.is_some()));
    registry.add_method("get_device", |_, state, ()| {
        Ok(state.device.as_ref().map(|device| device.id().index))
    });
    registry.add_method("has_printers", |lua, _, ()| Ok(!Session::of(lua).config.outputs.quiet));
    registry.add_method("get_benchmark", |_, state, ()| Ok(state.benchmark));
    registry.add_method("get_stream", |_, state, ()| Ok(state.stream()?));
    registry.add_method("set_stream", |_, state, stream| Ok(state.set_stream(stream)?));
    registry.add_method("skip", |_, state, reason: String| Ok(state.skip(&reason)?));
    registry.add_method("is_skipped", |_, state, ()| Ok(state.skip_reason()?.is_some()));
    registry
        .add_method("get_skip_reason", |_, state, ()| Ok(state.skip_reason()?.unwrap_or_default()));
}

fn add_work_methods(registry: &mut UserDataRegistry<LuaState>) {
    for (name, source) in [
        ("add_element_count", ColumnSource::Elements),
        ("add_global_memory_reads", ColumnSource::Reads),
        ("add_global_memory_writes", ColumnSource::Writes),
    ] {
        registry.add_method(
            name,
            move |_, state, (Count(amount), column): (Count, Option<String>)| {
                Ok(state.add_count(source, amount, column.as_deref())?)
            },
        );
    }
    registry.add_method("get_element_count", |_, state, ()| Ok(state.element_count()?));
    registry.add_method("set_element_count", |_, state, Count(count)| {
        Ok(state.set_element_count(count)?)
    });
    registry
        .add_method("add_flops", |_, state, count: Number| Ok(state.add_flops(count.as_f64())?));
    registry.add_method("add_summary", |_, state, (name, value): (String, AxisValue)| {
        Ok(state.add_column(ColumnSource::Summary, &name, value)?)
    });
}

fn add_option_methods(registry: &mut UserDataRegistry<LuaState>) {
    registry.add_method("get_stopping_criterion", |_, state, ()| {
        Ok(state.settings()?.criterion.name())
    });
    for option in OPTIONS.iter().filter(|option| !OF_THE_SEARCH.contains(&option.name)) {
        registry.add_method(format!("get_{}", option.name), move |lua, state, ()| {
            let value = state.option(option.name)?.unwrap_or(option.default);
            Ok(match (value, option.unit) {
                (OptionValue::Switch(on), _) => Value::Boolean(on),
                (OptionValue::Word(_) | OptionValue::Budget(_), _) => {
                    lua.pack(value.to_string())?
                }
                (OptionValue::Number(count), Unit::Count | Unit::Runs) => {
                    Value::Integer(count as i64)
                }
                (OptionValue::Number(number), _) => Value::Number(number),
            })
        });
    }
    for builder in modifier::builders().into_iter().filter(|builder| builder.group == "option") {
        let Some(setter) =
            builder.method.filter(|setter| !NOT_FOR_A_STATE.contains(&setter.as_str()))
        else {
            continue;
        };
        registry.add_method(setter, move |lua, state, args: MultiValue| {
            let mut layer = Options::default();
            (builder.build)(lua, args)?.apply_to_options(&mut layer)?;
            Ok(state.set_options(&layer)?)
        });
    }
}
