//! `proc.launch`: tables to a plan, and its outcome to rows.

use std::ffi::OsString;
use std::path::PathBuf;

use mlua::{FromLua, Lua, Table, Value};

use super::arguments::{Span, Word, flush_output, variables};
use crate::jobs::{self, Job, JobRun, Plan, Ready, Template, Variables, Workers};
use crate::lua::convert::{Count, Fields, Flag, List, expected};
use crate::lua::session::Session;
use crate::lua::{bench, error};
use crate::model::sharing::{SbatchOption, SbatchValue};
use crate::model::{Error, Result};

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
];

pub fn launch(lua: &Lua, plan: Value) -> Result<(bool, Vec<Table>)> {
    let plan = read_plan(lua, plan)?;
    let (only_lists, dry_run) =
        (Session::of(lua).config.only_lists(), Session::of(lua).config.dry_run);
    flush_output();
    let outcome =
        if only_lists && !dry_run { jobs::check(&plan) } else { jobs::run(&plan, dry_run) }?;
    let rows = outcome.rows.into_iter().map(|row| row_table(lua, row));
    Ok((outcome.exit_code == 0, rows.collect::<mlua::Result<_>>()?))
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
    Ok(Job {
        workers: job.get("workers")?.unwrap_or(default.workers),
        gpus: whole(&job, "gpus")?,
        env: variables(&job)?,
        cwd: job.get("cwd")?,
        after: job.get("after")?.map_or_else(Vec::new, |List(names)| names),
        allow_failure: flag("allow_failure")?,
        ready: job.get("ready")?,
        timeout: job.get("timeout")?.map(|Span(timeout)| timeout),
        grace: job.get("grace")?.map_or(default.grace, |Span(grace)| grace),
        restarts: whole(&job, "restarts")?.unwrap_or(default.restarts),
        log_dir: job.get("log_dir")?,
        local_ranks_filter: ranks.into_iter().map(|Count(rank)| rank as usize).collect(),
        bind: job.get::<String>("bind")?.map(|bind| bind.parse()).transpose()?,
        isolate_gpus: flag("isolate_gpus")?,
        nodes: whole(&job, "nodes")?.unwrap_or(default.nodes),
        node_rank: whole(&job, "node_rank")?,
        master_addr: job.get("master_addr")?,
        master_port: whole(&job, "master_port")?,
        axes: job.get("axes")?.map(bench::space_of).transpose()?.unwrap_or_default(),
        slurm: job.get_with("slurm", |table| sbatch_options(lua, table))?.unwrap_or_default(),
        ..default
    })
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
        match (ready.get("log")?, whole(&ready, "port")?) {
            (Some(text), None) => Ok(Self::Log(text)),
            (None, Some(port)) => Ok(Self::Port(port)),
            _ => bail!(Value, "give either {{ log = \"text\" }} or {{ port = N }}"),
        }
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
    Ok(table)
}
