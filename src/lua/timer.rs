//! The `timer` module.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use mlua::{
    FromLua, Function, IntoLua, Lua, MetaMethod, Table, UserData, UserDataFields, UserDataMethods,
    Value,
};

use super::convert::{Count, Fields, Flag, Seconds, expected, object};
use super::error::{self, RethrowingMethod, rethrowing};
use super::error_text::EMBEDDED;
use super::{gpu, proc};
use crate::device;
use crate::model::element::Number;
use crate::model::{Result, seconds};
use crate::os::interrupt;
use crate::timer::{self, Cores, Schedule, Stopwatch, Totals, Training};

const SAVED: [&str; 4] =
    ["accum_program_time", "accum_train_time", "accum_pause_time", "accum_examples_seen"];

pub fn module(lua: &Lua) -> mlua::Result<Table> {
    let sleep = |_: &Lua, Seconds(time)| {
        if time < 0.0 {
            bail!(Value, "cannot sleep for {time} seconds; give a time from 0");
        }
        Ok(interrupt::sleep(seconds::duration(time))?)
    };
    let module = lua.create_table()?;
    module.set("now", lua.create_function(|_, ()| Ok(timer::now()))?)?;
    module.set("sleep", lua.create_function(sleep)?)?;
    module.set("new", rethrowing(lua, Timer::new)?)?;
    Ok(module)
}

type Wait = dyn Fn(&Lua) -> Result<()>;

/// Something that `pause` waits for.
struct Work(Box<Wait>);

impl Work {
    /// Looks through tables of any shape. Numbers, strings and the like are ready already.
    fn find(value: Value) -> mlua::Result<Vec<Self>> {
        let (mut found, mut unseen, mut seen) = (Vec::new(), vec![value], HashSet::new());
        while let Some(value) = unseen.pop() {
            match value {
                Value::Function(function) => {
                    found.push(Self(Box::new(move |lua| error::call(lua, &function, ()))))
                }
                Value::Table(table) if seen.insert(table.to_pointer()) => {
                    let values =
                        Vec::from_iter(table.pairs::<Value, Value>().flatten().map(|it| it.1));
                    unseen.extend(values.into_iter().rev());
                }
                Value::UserData(_) => {
                    let wanted = "a Buffer, Stream, Device, Process or function to wait for";
                    let wait = gpu::waiter(&value).or_else(|| proc::waiter(&value));
                    let wait = wait.ok_or_else(|| expected(wanted, &value))?;
                    found.push(Self(Box::new(move |_| wait())));
                }
                _ => {}
            }
        }
        Ok(found)
    }
}

struct WaitFor(Vec<Work>);

impl FromLua for WaitFor {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        Work::find(value).map(Self)
    }
}

struct Clock(Option<Function>);

impl Clock {
    fn read(&self, lua: &Lua) -> Result<f64> {
        let Some(function) = &self.0 else { return Ok(timer::now()) };
        match error::call(lua, function, ())? {
            Value::Integer(time) => Ok(time as f64),
            Value::Number(time) if time.is_finite() => Ok(time),
            other => Err(expected("the clock to return seconds", &other).into()),
        }
    }
}

/// Nothing is borrowed while a script's function runs, so that one may read the timer.
struct Shared {
    clock: Clock,
    wait_for: Vec<Work>,
    stopwatch: Cell<Stopwatch>,
    training: RefCell<Training>,
}

#[derive(Clone)]
struct Timer(Rc<Shared>);

impl FromLua for Timer {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        object("a Timer", &value)
    }
}

impl Timer {
    fn new(lua: &Lua, options: Value) -> Result<Self> {
        let keys = ["clock", "paused", "wait_for", "warmup", "example_type"];
        let options = Fields::new("timer.new", options, &keys)?;
        let clock = Clock(options.get("clock")?);
        let paused = options.get("paused")?.is_some_and(|Flag(paused)| paused);
        let wait_for = options.get("wait_for")?.map_or_else(Vec::new, |WaitFor(work)| work);
        let training = RefCell::new(Training::new(
            options.get("example_type")?,
            options.get("warmup")?.map(|Count(ticks)| ticks),
        ));
        let stopwatch = Cell::new(Stopwatch::new(clock.read(lua)?, paused));
        Ok(Self(Rc::new(Shared { clock, wait_for, stopwatch, training })))
    }

    fn pause(lua: &Lua, (Self(timer), wait_for): (Self, Option<WaitFor>)) -> Result<()> {
        let wait_for = wait_for.as_ref().map_or(&timer.wait_for, |WaitFor(work)| work);
        let mut stopwatch = timer.stopwatch.get();
        stopwatch.pause(|| {
            wait_for.iter().try_for_each(|Work(wait)| wait(lua))?;
            timer.clock.read(lua)
        })?;
        timer.stopwatch.set(stopwatch);
        Ok(())
    }

    fn resume(lua: &Lua, Self(timer): Self) -> Result<()> {
        let mut stopwatch = timer.stopwatch.get();
        stopwatch.resume(|| timer.clock.read(lua))?;
        timer.stopwatch.set(stopwatch);
        Ok(())
    }

    fn elapsed(lua: &Lua, Self(timer): Self) -> Result<f64> {
        Ok(timer.stopwatch.get().read(timer.clock.read(lua)?).running)
    }

    fn paused_time(lua: &Lua, Self(timer): Self) -> Result<f64> {
        timer.stopwatch.get().paused_time(|| timer.clock.read(lua))
    }

    fn tick(lua: &Lua, (Self(timer), Count(step)): (Self, Count)) -> Result<(Table, String)> {
        let cores = cores()?;
        let time = timer.stopwatch.get().read(timer.clock.read(lua)?);
        let tick = timer.training.borrow_mut().tick(step, time, &cores)?;
        Ok((lua.create_table_from(tick.metrics)?, tick.note))
    }

    fn inform(_: &Lua, timer: &Self, schedule: Value) -> mlua::Result<()> {
        let keys = ["first_step", "total_steps", "global_bs", "steps_per_epoch"];
        let schedule = Fields::new("inform", schedule, &keys)?;
        let count = |key| schedule.get(key).map(|count| count.map_or(0, |Count(count)| count));
        timer.0.training.borrow_mut().inform(Schedule {
            first_step: count("first_step")?,
            total_steps: count("total_steps")?,
            global_bs: schedule.require::<Count>("global_bs")?.0,
            steps_per_epoch: amount(&schedule, "steps_per_epoch")?,
        });
        Ok(())
    }

    fn save(lua: &Lua, timer: &Self, (): ()) -> mlua::Result<Table> {
        let totals = timer.0.training.borrow().totals;
        let times = [totals.program_time, totals.train_time, totals.pause_time].map(Number::Float);
        let examples = Number::Int(totals.examples_seen.into());
        lua.create_table_from(SAVED.into_iter().zip(times.into_iter().chain([examples])))
    }

    fn load(_: &Lua, timer: &Self, saved: Table) -> mlua::Result<()> {
        let saved = Fields::new("load", Value::Table(saved), &SAVED)?;
        let [program, train, pause, examples] = SAVED;
        timer.0.training.borrow_mut().totals = Totals {
            program_time: amount(&saved, program)?,
            train_time: amount(&saved, train)?,
            pause_time: amount(&saved, pause)?,
            examples_seen: saved.get(examples)?.map_or(0, |Count(count)| count),
        };
        Ok(())
    }
}

/// A number from 0, which is 0 if it is left out.
fn amount(fields: &Fields, key: &str) -> mlua::Result<f64> {
    let amount = fields.get(key)?.map_or(0.0, Number::as_f64);
    if !(0.0..f64::INFINITY).contains(&amount) {
        bail!(Value, "'{key}' is {amount}; give a finite number from 0");
    }
    Ok(amount)
}

fn cores() -> Result<Cores> {
    let gpus = &device::inventory()?.gpus;
    Ok(Cores { count: gpus.len().max(1), kind: gpus.first().map_or("cpu", |gpu| &gpu.name).into() })
}

impl UserData for Timer {
    fn add_fields<F: UserDataFields<Self>>(fields: &mut F) {
        RethrowingMethod("pause", Self::pause).add_to(fields);
        RethrowingMethod("resume", Self::resume).add_to(fields);
        fields.add_field("paused", PausedMethod);
        RethrowingMethod("elapsed", Self::elapsed).add_to(fields);
        RethrowingMethod("paused_time", Self::paused_time).add_to(fields);
        RethrowingMethod("tick", Self::tick).add_to(fields);
    }

    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        methods.add_method("pause_start", |_, timer, ()| Ok(timer.0.stopwatch.get().pause_start()));
        methods.add_method("inform", Self::inform);
        methods.add_method("save", Self::save);
        methods.add_method("load", Self::load);
    }
}

/// `paused` is written in Lua, so that its function may yield.
struct PausedMethod;

impl IntoLua for PausedMethod {
    fn into_lua(self, lua: &Lua) -> mlua::Result<Value> {
        let pause = |lua: &Lua, (timer, wait_for, _): (Timer, _, Option<Function>)| {
            Timer::pause(lua, (timer.clone(), wait_for))?;
            Ok(Pause(timer))
        };
        let is_function = lua.create_function(|_, value: Value| Ok(value.is_function()))?;
        let chunk = lua.load(include_str!("timer.lua")).set_name(EMBEDDED);
        chunk.call((RethrowingMethod("paused", pause), is_function))
    }
}

/// Resumes its timer when it is closed.
struct Pause(Timer);

impl UserData for Pause {
    fn add_methods<M: UserDataMethods<Self>>(methods: &mut M) {
        // The block may have resumed already, and an error here would hide the block's own.
        methods.add_meta_method(MetaMethod::Close, |lua, Self(timer), ()| {
            match timer.0.stopwatch.get().pause_start() {
                Some(_) => Ok(Timer::resume(lua, timer.clone())?),
                None => Ok(()),
            }
        });
    }
}
