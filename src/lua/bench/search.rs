//! `bench.search`

use mlua::{Function, Lua, Table, Value};

use super::callback::Callback;
use super::modifier::start_of;
use crate::lua::convert::{Fields, expected};
use crate::model::{Error, Kind, Result};
use crate::sweep::{Benchmark, Modifier, minimize};

const KEYS: [&str; 4] = ["budget", "seed", "start", "objective"];

pub fn search(lua: &Lua, description: Value) -> Result<(Option<Table>, Table)> {
    let in_search = |error: Error| match error.kind {
        Kind::Interrupted | Kind::Script => error,
        _ => error.context("bench.search"),
    };
    let fields = Fields::with_items("bench.search", description, &KEYS)?;
    let (space, objective) = read(lua, &fields).map_err(in_search)?;
    let objective = Callback::new(lua, objective);
    let trials = minimize(&space, |point| match objective.call::<Value>(point)? {
        Value::Nil => Ok(None),
        Value::Integer(cost) => Ok(Some(cost as f64)),
        Value::Number(cost) => Ok(Some(cost).filter(|cost| !cost.is_nan())),
        other => {
            let what = format!("the objective to give a number or nil at [{point}]");
            Err(expected(&what, &other).into())
        }
    });
    let (list, mut best) = (lua.create_table()?, None);
    for (point, cost) in trials.map_err(in_search)? {
        let trial = lua.create_table_from([("axes", &point)])?;
        trial.set("cost", cost)?;
        list.raw_push(&trial)?;
        if let Some(cost) = cost.filter(|it| best.as_ref().is_none_or(|(least, _)| it < least)) {
            best = Some((cost, trial));
        }
    }
    Ok((best.map(|(_, trial)| trial), list))
}

/// The axes, conditions and options, held as a benchmark holds them, and the objective.
fn read(lua: &Lua, fields: &Fields) -> Result<(Benchmark, Function)> {
    let mut space = Benchmark::new("bench.search".into(), |_, _| Ok(()));
    let mut objectives = Vec::from_iter(fields.get::<Function>("objective")?);
    for item in fields.items::<Value>()? {
        let modifier = match item {
            Value::Function(objective) => {
                objectives.push(objective);
                continue;
            }
            other => lua.unpack::<Modifier>(other)?,
        };
        match &modifier {
            Modifier::Axes(_) | Modifier::Where(_) | Modifier::Start(_) => space.apply(modifier)?,
            Modifier::Option(name, _) if KEYS.contains(&&**name) => space.apply(modifier)?,
            _ => bail!(Type, "it takes axes, bench.where and one function, and no other modifier"),
        }
    }
    for name in ["budget", "seed"] {
        fields.get(name)?.map_or(Ok(()), |setting| space.options.set(name, &setting))?;
    }
    space.starts.extend(fields.get_with("start", start_of)?);
    match <[_; 1]>::try_from(objectives) {
        Ok([objective]) => Ok((space, objective)),
        Err(_) => bail!(Value, "it needs one function, which gives a configuration's cost"),
    }
}
