//! Modifiers. Each is listed once, and becomes a function of `bench` and a method of Benchmark.

use std::rc::Rc;

use mlua::{FromLua, Lua, MetaMethod, MultiValue, UserData, UserDataMethods, Value, Variadic};

use super::callback::Callback;
use super::decorator;
use crate::lua::convert::{List, expected, object};
use crate::model::axis::{Axis, AxisKind, AxisValue};
use crate::model::criterion::{Custom, Judge, Rule};
use crate::model::declaration::{Setting, Unit};
use crate::model::options::{OPTIONS, Options};
use crate::model::space::Space;
use crate::search::starts::Start;
use crate::sweep::{Modifier, Prepared};

type Build = Rc<dyn Fn(&Lua, MultiValue) -> mlua::Result<Modifier>>;

pub struct Builder {
    /// `axis`, `option`, or empty for `bench` itself.
    pub group: &'static str,
    pub names: Vec<String>,
    pub method: Option<String>,
    pub build: Build,
}

fn builder<A: mlua::FromLuaMulti>(
    group: &'static str,
    names: &[&str],
    method: Option<&str>,
    build: impl Fn(&Lua, A) -> mlua::Result<Modifier> + 'static,
) -> Builder {
    let build = move |lua: &Lua, args| {
        let modifier = build(lua, lua.unpack_multi(args)?)?;
        // A bad value is reported on the line that gives it.
        modifier.apply_to_options(&mut Options::default())?;
        Ok(modifier)
    };
    let names = names.iter().map(|name| (*name).into()).collect();
    Builder { group, names, method: method.map(Into::into), build: Rc::new(build) }
}

fn axis(kind: AxisKind, names: &[&str]) -> Builder {
    builder(
        "axis",
        names,
        names.last().copied(),
        move |_, (name, List(values), more): (String, List<AxisValue>, Value)| {
            if !more.is_nil() {
                bail!(Type, "axis '{name}' takes its values as one list, as in {{ 1, 2, 3 }}");
            }
            Ok(Modifier::Axes(vec![Axis::new(&name, kind, values)?]))
        },
    )
}

fn option<A: mlua::FromLuaMulti>(
    name: &str,
    build: impl Fn(&Lua, A) -> mlua::Result<Modifier> + 'static,
) -> Builder {
    let setter = format!("set_{name}");
    builder("option", &[name, &setter], Some(&setter), build)
}

pub fn builders() -> Vec<Builder> {
    let mut builders = vec![
        axis(AxisKind::Int64, &["int64", "add_int64_axis"]),
        axis(
            AxisKind::PowerOfTwo,
            &["int64_power_of_two", "power_of_two", "add_int64_power_of_two_axis"],
        ),
        axis(AxisKind::Float64, &["float64", "add_float64_axis"]),
        axis(AxisKind::String, &["string", "add_string_axis"]),
        builder("axis", &["zip"], None, zip),
        builder("", &[], Some("zip_axes"), |_, names| Ok(Modifier::Zip(names_in(names)))),
        builder("", &["where"], Some("where"), |lua, function| {
            let keep = Callback::new(lua, function);
            Ok(Modifier::Where(Rc::new(move |point| keep.call(point))))
        }),
        builder("", &["prepare"], Some("prepare"), |lua, function| {
            let prepare = Callback::new(lua, function);
            Ok(Modifier::Prepare(Rc::new(move |point| {
                Ok(Rc::new(prepare.call::<MultiValue>(point)?) as Prepared)
            })))
        }),
        builder("", &["setup"], Some("setup"), |lua, function| {
            let setup = Callback::new(lua, function);
            Ok(Modifier::Setup(Rc::new(move || setup.call(()))))
        }),
        builder("", &["baseline"], Some("baseline"), |_, (axis, value)| {
            Ok(Modifier::Baseline(axis, value))
        }),
        builder("", &["tune"], Some("tune"), |_, names| Ok(Modifier::Tune(names_in(names)))),
        option("name", |_, name| Ok(Modifier::Name(name))),
        option("stopping_criterion", criterion),
        option("start", |_, values| start_of(values).map(Modifier::Start)),
    ];
    builders.extend(["int64", "float64", "string"].map(|type_name| {
        option(&format!("criterion_param_{type_name}"), |_, (name, value)| {
            Ok(Modifier::CriterionParameter(name, value))
        })
    }));
    builders.extend(OPTIONS.iter().map(|declared| {
        option(declared.name, move |lua, value: Value| {
            let is_bare_switch =
                matches!(declared.unit, Unit::Switch | Unit::Choice(_)) && value.is_nil();
            Ok(Modifier::Option(
                declared.name.into(),
                if is_bare_switch { Setting::Switch(true) } else { lua.unpack(value)? },
            ))
        })
    }));
    builders
}

pub fn start_of(values: Value) -> mlua::Result<Start> {
    let Value::Table(values) = values else {
        return Err(expected("axes' values, as in { Block = 128 }", &values));
    };
    let mut start = Start::new();
    for pair in values.pairs::<Value, AxisValue>() {
        match pair? {
            (Value::String(name), value) => start.push((name.to_string_lossy(), value)),
            _ => bail!(Type, "a start names each value's axis, as in {{ Block = 128 }}"),
        }
    }
    start.sort_by(|a, b| a.0.cmp(&b.0));
    Ok(start)
}

/// Names given one by one, or as a list.
fn names_in(lists: Variadic<List<String>>) -> Vec<String> {
    lists.into_iter().flat_map(|list| list.0).collect()
}

fn zip(_: &Lua, lists: Variadic<List<Modifier>>) -> mlua::Result<Modifier> {
    let mut zipped = Vec::new();
    for modifier in lists.into_iter().flat_map(|list| list.0) {
        let Modifier::Axes(axes) = modifier else {
            bail!(Type, "zip takes axes, such as bench.axis.int64 makes")
        };
        zipped.extend(axes);
    }
    if zipped.len() < 2 {
        bail!(Value, "zip needs at least two axes");
    }
    let modifier = Modifier::Axes(zipped);
    modifier.apply_to_space(&mut Space::default())?;
    Ok(modifier)
}

fn criterion(lua: &Lua, rule: Value) -> mlua::Result<Modifier> {
    let is_enough = match rule {
        Value::String(name) => {
            return Ok(Modifier::Criterion(Rule::named(&name.to_string_lossy())?));
        }
        Value::Function(function) => Callback::new(lua, function),
        other => return Err(expected("a criterion's name, or a function of the samples", &other)),
    };
    Ok(Modifier::Criterion(Rule::Custom(Custom(Rc::new(move || {
        // One list grows, so that the cost of a sample does not grow with it.
        let (list, mut listed, is_enough) =
            (is_enough.lua.upgrade().create_table()?, 0, is_enough.clone());
        Ok(Box::new(move |samples: &[f64]| {
            samples[listed..].iter().try_for_each(|sample| list.raw_push(*sample))?;
            listed = samples.len();
            is_enough.call(&list)
        }) as Judge)
    })))))
}

impl FromLua for Setting {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        match value {
            Value::Boolean(on) => Ok(Self::Switch(on)),
            Value::Integer(number) => Ok(Self::Number(number as f64)),
            Value::Number(number) => Ok(Self::Number(number)),
            Value::String(text) => Ok(Self::Text(text.to_string_lossy())),
            other => Err(expected("an option's value", &other)),
        }
    }
}

impl FromLua for Modifier {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        object(
            "a modifier, such as bench.axis.int64(...) or bench.option.timeout(...) makes",
            &value,
        )
    }
}

impl UserData for Modifier {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_meta_method(MetaMethod::Call, |lua, modifier, target: Value| {
            decorator::decorate(lua, modifier, target)
        });
        methods.add_meta_method(MetaMethod::ToString, |_, modifier, ()| {
            Ok(match modifier {
                Self::Axes(axes) => format!(
                    "Axis({})",
                    axes.iter().map(|axis| &*axis.name).collect::<Vec<_>>().join(", ")
                ),
                Self::Option(name, value) | Self::CriterionParameter(name, value) => {
                    format!("Option({name} = {value})")
                }
                _ => "Modifier".into(),
            })
        });
    }
}
