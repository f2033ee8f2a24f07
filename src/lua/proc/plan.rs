//! `proc.launch`: tables to a plan, and its outcome to rows.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::rc::Rc;

use mlua::{FromLua, Function, Lua, Table, Value};
use nix::sys::signal::Signal;

use super::arguments::{Span, Word, flush_output, named};
use crate::jobs::{
    self, Company, Conduct, Goal, Gpus, Job, Nodes, Outcome, PerRun, Plan, Plans, Ready, Template,
    TimerRules, Variables, Workers,
};
use crate::lua::convert::{Count, Fields, Flag, List, expected};
use crate::lua::error;
use crate::lua::session::Session;
use crate::model::axis::{Axis, AxisKind, AxisValue};
use crate::model::budget::Budget;
use crate::model::element::Number;
use crate::model::sharing::{SbatchOption, SbatchValue};
use crate::model::space::{Filter, Space};
use crate::model::{Error, Result};
use crate::os::interrupt;
use crate::results::JobRun;
use crate::sweep::Modifier;

const JOB_KEYS: &[&str] = &[
    "name",
    "command",
    "workers",
    "gpus",
    "env",
    "cwd",
    "after",
    "allow_failure",
    "ready",
    "timeout",
    "grace",
    "restarts",
    "log_dir",
    "local_ranks_filter",
    "bind",
    "isolate_gpus",
    "nodes",
    "node_rank",
    "master_addr",
    "master_port",
    "axes",
    "slurm",
    "after_each",
    "stall_timeout",
    "where",
    "zip",
    "metrics",
    "timer",
    "minimize",
    "maximize",
    "budget",
    "seed",
];

pub fn launch(lua: &Lua, plan: Value) -> Result<(bool, Vec<Table>)> {
    let (plan, session) = (read_plan(lua, plan)?, Session::of(lua));
    // A loop of launches is not to outlast a Ctrl-C that the prompt's first launch took.
    if session.is_interrupted.get() {
        interrupt::restore(Signal::SIGINT);
    }
    interrupt::check()?;
    flush_output();
    let Outcome { rows, exit_code, cut_short, .. } = run(&session, plan)?;
    let is_at_prompt = session.catalog.borrow().replaces_namesakes;
    if is_at_prompt {
        session.write_runs(true)?;
    }
    let is_ok = exit_code == 0 && cut_short.is_none();
    if is_at_prompt
        && std::io::stdin().is_terminal()
        && interrupt::pending() == Some(Signal::SIGINT)
    {
        interrupt::clear();
        session.is_interrupted.set(true);
        notice!("interrupted; the plan returns its rows so far");
    } else if let Some(error) = cut_short {
        return Err(error);
    }
    let rows = rows.into_iter().map(|row| row_table(lua, row));
    Ok((is_ok, rows.collect::<mlua::Result<_>>()?))
}

fn run(session: &Session, mut plan: Plan) -> Result<Outcome> {
    let (config, plans) = (&session.config, &session.plans);
    if session.runner.try_borrow().is_err() {
        return Plans::run_aside(&plan, config);
    }
    let company = if session.has_benchmarks() { Company::Benchmarks } else { Company::Unknown };
    plans.select(&mut plan, config, &session.catalog.borrow(), company)?;
    if config.only_lists() && !config.dry_run {
        jobs::check(&plan)
    } else {
        plans.run(&plan, config, company, None)
    }
}

fn read_plan(lua: &Lua, plan: Value) -> Result<Plan> {
    if plan.as_table().is_some_and(|plan| plan.contains_key("command").unwrap_or(false)) {
        bail!(
            Value,
            "proc.launch takes a list of jobs; write proc.launch {{ {{ command = ... }} }}"
        );
    }
    let plan = Fields::with_items("proc.launch", plan, &["max_parallel"])?;
    let jobs = (1..).zip(plan.items()?).map(|(place, job)| {
        read_job(lua, place, job)
            .map_err(|error| Error::from(error).context(format!("proc.launch: item {place}")))
    });
    Ok(Plan { jobs: jobs.collect::<Result<_>>()?, max_parallel: whole(&plan, "max_parallel")? })
}

fn read_job(lua: &Lua, place: usize, job: Value) -> mlua::Result<Job> {
    let job = Fields::new("job", job, JOB_KEYS)?;
    let name = job.get("name")?.unwrap_or_else(|| format!("job{place}"));
    let default = Job::new(name, job.require("command")?);
    let flag = |key| job.get(key).map(|flag| flag.is_some_and(|Flag(flag)| flag));
    let ranks = job.get("local_ranks_filter")?.map_or_else(Vec::new, |List(ranks)| ranks);
    let (axes, filters) = space(lua, &job)?;
    let budget = job.get("budget")?.map(|Word(word)| Budget::parse(&word.to_string_lossy()));
    Ok(Job {
        after_each: job.get("after_each")?,
        goal: Goal::of(job.get("minimize")?, job.get("maximize")?)?,
        budget: budget.transpose()?,
        seed: whole(&job, "seed")?.unwrap_or(default.seed),
        workers: job.get("workers")?.unwrap_or(default.workers),
        gpus: job.get("gpus")?,
        env: named(&job, "env")?,
        cwd: job.get("cwd")?,
        after: job.get("after")?.map_or_else(Vec::new, |List(names)| names),
        allow_failure: flag("allow_failure")?,
        ready: job.get("ready")?,
        timeout: job.get("timeout")?.map(|Span(timeout)| timeout),
        grace: job.get("grace")?.map_or(default.grace, |Span(grace)| grace),
        restarts: whole(&job, "restarts")?.unwrap_or(default.restarts),
        log_dir: job.get("log_dir")?,
        local_ranks_filter: ranks.into_iter().map(|Count(rank)| rank as usize).collect(),
        conduct: conduct(&job)?,
        isolate_gpus: flag("isolate_gpus")?,
        nodes: job.get("nodes")?.unwrap_or(default.nodes),
        node_rank: whole(&job, "node_rank")?,
        master_addr: job.get("master_addr")?,
        master_port: whole(&job, "master_port")?,
        axes,
        filters,
        slurm: job.get_with("slurm", |table| sbatch_options(lua, table))?.unwrap_or_default(),
        ..default
    })
}

/// `axes` has values of `bench.axis` and `bench.where` as its items, and plain lists by name.
fn space(lua: &Lua, job: &Fields) -> mlua::Result<(Space, Vec<Filter>)> {
    let (mut space, mut filters) = (Space::default(), Vec::new());
    job.get_with("axes", |axes: Value| {
        let mut entries = match &axes {
            Value::Table(table) => table.pairs::<Value, Value>().collect::<mlua::Result<_>>()?,
            _ => vec![(Value::Integer(1), axes)],
        };
        entries.sort_by_key(|(key, _)| (key.as_string().map(|name| name.to_string_lossy()), key.as_i64()));
        for (key, value) in entries {
            let Value::String(name) = key else {
                match lua.unpack(value)? {
                    Modifier::Where(filter) => filters.push(filter),
                    axis if axis.apply_to_space(&mut space)? => {}
                    _ => bail!(Type, "expected axes, such as bench.axis.int64 makes, and got another kind of modifier"),
                }
                continue;
            };
            let value_of = |value: Value| value.as_boolean().map_or_else(|| lua.unpack(value), |it| Ok(AxisValue::Bool(it)));
            let values = lua.unpack::<List<Value>>(value)?.0.into_iter().map(value_of).collect::<mlua::Result<Vec<_>>>()?;
            space.add(Axis::new(&name.to_str()?, AxisKind::of(&values), values)?)?;
        }
        Ok(())
    })?;
    job.get_with("zip", |groups: Table| {
        let groups = if groups.raw_get::<Value>(1)?.is_table() {
            lua.convert::<List<List<String>>>(groups)?.0
        } else {
            vec![lua.convert(groups)?]
        };
        Ok(groups.iter().try_for_each(|List(names)| space.zip(names))?)
    })?;
    for condition in job.get::<List<Function>>("where")?.map_or(Vec::new(), |List(all)| all) {
        let lua = lua.clone();
        filters.push(Rc::new(move |point| error::call(&lua, &condition, point)));
    }
    Ok((space, filters))
}

fn conduct(job: &Fields) -> mlua::Result<Conduct> {
    let mut timer = job.get::<Table>("timer")?.map(|_| TimerRules::default());
    for (key, Word(value)) in named(job, "timer")? {
        timer.iter_mut().try_for_each(|rules| rules.set(&key, &value.to_string_lossy()))?;
    }
    Ok(Conduct {
        bind: job.get::<String>("bind")?.map(|bind| bind.parse()).transpose()?,
        stall_timeout: job.get("stall_timeout")?.map(|Span(limit)| limit),
        metrics: named(job, "metrics")?,
        timer,
        ..Conduct::default()
    })
}

impl FromLua for Gpus {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        Ok(Self::new(lua.unpack::<Number>(value)?.as_f64())?)
    }
}

impl FromLua for Nodes {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        match value {
            Value::String(text) => Ok(text.to_str()?.parse()?),
            other => Ok(Self::exactly(Count::from_lua(other, lua)?.0 as usize)),
        }
    }
}

impl<T: FromLua + Clone + 'static> FromLua for PerRun<T> {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        let Value::Function(function) = value else {
            return T::from_lua(value, lua).map(Self::fixed);
        };
        let lua = lua.clone();
        Ok(Self::new(move |point| error::call(&lua, &function, point)))
    }
}

fn whole<T: TryFrom<u64>>(fields: &Fields, key: &str) -> mlua::Result<Option<T>> {
    let narrow = |Count(count)| {
        T::try_from(count).map_err(|_| error!(Value, "'{key}': {count} is too large"))
    };
    Ok(fields.get(key)?.map(narrow).transpose()?)
}

impl FromLua for Workers {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        match value {
            Value::String(text) => Ok(text.to_str()?.parse()?),
            other => Ok(Self::Count(Count::from_lua(other, lua)?.0 as usize)),
        }
    }
}

impl FromLua for Ready {
    fn from_lua(value: Value, _: &Lua) -> mlua::Result<Self> {
        let ready = Fields::new("ready", value, &["log", "port"])?;
        Ok(Self::of(ready.get("log")?, whole(&ready, "port")?)?)
    }
}

/// The `slurm` key, in order of name.
fn sbatch_options(lua: &Lua, table: Table) -> mlua::Result<Vec<Template<SbatchOption>>> {
    let mut options = Vec::new();
    for pair in table.pairs() {
        let (name, value) = match pair? {
            (Value::String(name), Value::Boolean(is_on)) => (name, SbatchValue::Switch(is_on)),
            (Value::String(name), value) => {
                let Word(word) = Word::from_lua(value, lua)?;
                (name, SbatchValue::Text(word.to_string_lossy().into()))
            }
            (other, _) => return Err(expected("an option's name as each key", &other)),
        };
        options.push(SbatchOption::new(&name.to_str()?, value)?);
    }
    options.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(options.into_iter().map(Template::fixed).collect())
}

/// What a job's key may hold, or a function of the worker's variables may return.
trait PerWorker: Clone + 'static {
    fn read(value: Value, lua: &Lua) -> mlua::Result<Self>;
}

impl PerWorker for OsString {
    fn read(value: Value, lua: &Lua) -> mlua::Result<Self> {
        Word::from_lua(value, lua).map(|Word(word)| word)
    }
}

impl PerWorker for PathBuf {
    fn read(value: Value, lua: &Lua) -> mlua::Result<Self> {
        OsString::read(value, lua).map(Into::into)
    }
}

impl PerWorker for Vec<OsString> {
    fn read(value: Value, lua: &Lua) -> mlua::Result<Self> {
        match List::from_lua(value, lua)? {
            List(words) if words.is_empty() => {
                bail!(Value, "it is empty; give a program and its arguments")
            }
            List(words) => Ok(words.into_iter().map(|Word(word)| word).collect()),
        }
    }
}

impl<T: PerWorker> FromLua for Template<T> {
    fn from_lua(value: Value, lua: &Lua) -> mlua::Result<Self> {
        let Value::Function(function) = value else { return T::read(value, lua).map(Self::fixed) };
        let lua = lua.clone();
        Ok(Self::new(move |variables| {
            let worker: Table = lua.convert(variables.point)?;
            for (name, number) in Variables::NAMES.into_iter().zip(variables.numbers()) {
                worker.set(name, number)?;
            }
            T::read(error::call(&lua, &function, worker)?, &lua)
                .map_err(|error| Error::from(error).context("the result of a job's function"))
        }))
    }
}

fn row_table(lua: &Lua, row: JobRun) -> mlua::Result<Table> {
    let table = lua.create_table()?;
    table.set("name", row.job)?;
    table.set("axes", &row.point)?;
    table.set("status", row.status.name())?;
    table.set("code", row.code)?;
    table.set("reason", row.reason)?;
    table.set("rank", row.rank)?;
    table.set("signal", row.signal)?;
    table.set("stderr", (!row.stderr.is_empty()).then(|| row.stderr.join("\n")))?;
    table.set("attempts", row.attempts)?;
    table.set("elapsed", row.elapsed)?;
    table.set("gpus", row.gpus)?;
    table.set("log_dir", row.log_dir)?;
    table.set("best", row.is_best)?;
    let metrics = row.metrics.into_iter().map(|(name, value)| (name, value.unwrap_or(f64::NAN)));
    table.set("metrics", lua.create_table_from(metrics)?)?;
    Ok(table)
}
