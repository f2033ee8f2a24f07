//! `[[job]]`

use std::ffi::OsString;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::axes::Values;
use super::form::{At, Definitions, FromToml, Named, Node, distinct};
use super::formula::{Bindings, Count};
use super::source::Location;
use super::text::{Command, FixedText, Text};
use super::{misplaced, options};
use crate::jobs::{self, Bind, Job, Plan, Ready, Template, Variables, Workers};
use crate::lua::expression::Value;
use crate::model::declaration::Unit;
use crate::model::element::Number;
use crate::model::sharing::{SbatchOption, SbatchValue};
use crate::model::{Result, seconds, suggest};
use crate::os::interrupt;

table! {
    pub struct JobTable {
        /// The job's name in logs and for `after` [default: job1, job2, ...]
        name: Option<At<String>>,
        /// The program and its arguments: a list, or one string that is split as a shell would
        command: Command,
        /// Processes on each node: a number, or "gpu" for one per GPU [default: 1]
        workers: Option<Workers>,
        /// How many GPUs each run needs to itself
        gpus: Option<Count<usize>>,
        /// Environment variables, by name
        env: Named<Text>,
        /// The workers' working directory
        cwd: Option<Text>,
        /// The jobs that must succeed, or be ready, before this one starts
        after: Vec<At<String>>,
        /// Go on with the plan if this job fails
        allow_failure: bool,
        /// Makes the job a server: its dependents start once it is ready, and it stops when they end
        ready: Option<At<ReadyTable>>,
        /// How long an attempt may take, in seconds or as "10m"
        timeout: Option<Time>,
        /// The time between SIGTERM and SIGKILL [default: "10s"]
        grace: Option<Time>,
        /// How often to start all workers again after a failure [default: 0]
        restarts: Option<Count<u32>>,
        /// A folder for each worker's output
        log_dir: Option<Text>,
        /// The local ranks whose output the console shows [default: all]
        local_ranks_filter: Vec<Count<usize>>,
        /// Keep each worker on the CPUs near its GPU
        bind: Option<Bind>,
        /// Let each worker see only its own GPU
        isolate_gpus: bool,
        /// How many machines the job spans [default: 1]
        nodes: Option<Count<usize>>,
        /// Which of several nodes this is, from 0
        node_rank: Option<Count<usize>>,
        /// The address of the node with rank 0
        master_addr: Option<FixedText>,
        /// The port at which the workers meet [default: a free one]
        master_port: Option<Count<u16>>,
        /// There is one run for each combination of these values
        axes: Named<Values>,
        /// Under --slurm, options for sbatch by their long names
        slurm: Named<Text>,
    }
}

table! {
    struct ReadyTable {
        /// It is ready once a worker prints this text
        log: Option<FixedText>,
        /// It is ready once this port takes connections
        port: Option<Count<u16>>,
    }
}

pub struct JobEntry {
    table: JobTable,
    place: Location,
}

impl FromToml for JobEntry {
    fn read(node: Node<'_>) -> Result<Self> {
        misplaced::check_axes::<JobTable>(node)?;
        misplaced::warn_of_strays::<JobTable>(node, "env", "an environment variable")?;
        misplaced::warn_of_strays::<JobTable>(node, "slurm", "an option for sbatch")?;
        let names = [node.keys_of("axes")?, Variables::NAMES.into()].concat();
        Ok(Self { table: JobTable::read(Node { names: &names, ..node })?, place: node.place() })
    }

    fn schema(definitions: &mut Definitions) -> Json {
        JobTable::schema(definitions)
    }
}

/// The plan, checked as far as can be without starting anything.
pub fn plan(entries: &[JobEntry], max_parallel: Option<&At<Count<usize>>>) -> Result<Plan> {
    let mut plan = Plan { jobs: Vec::new(), max_parallel: max_parallel.map(|limit| limit.0) };
    if let Some(limit) = max_parallel {
        limit.place.blaming(|| jobs::check(&plan))?;
    }
    for (number, entry) in (1..).zip(entries) {
        plan.jobs.push(entry.place.blaming(|| check_alone(entry.table.job(number)?))?);
    }
    let places = entries
        .iter()
        .map(|entry| entry.table.name.as_ref().map_or(&entry.place, |name| &name.place));
    let names: Vec<_> = plan.jobs.iter().map(|job| job.name.clone()).collect();
    let known = distinct("jobs", names.iter().zip(places))?;
    for (job, entry) in plan.jobs.iter_mut().zip(entries) {
        for name in &entry.table.after {
            if !known.contains(&name.value) {
                let unknown = suggest::unknown("job", name, names.iter().map(String::as_str));
                return Err(name.blame(unknown));
            }
            job.after.push(name.value.clone());
        }
    }
    // Only a cycle is left to find.
    let Err(mut error) = jobs::check(&plan) else { return Ok(plan) };
    let cycle = error.cause.take().and_then(|cause| cause.downcast::<Vec<usize>>().ok());
    let link = cycle.and_then(|cycle| {
        entries[cycle[0]].table.after.iter().find(|link| link.value == names[cycle[1]])
    });
    Err(link.map_or(error.clone(), |link| link.blame(error)))
}

/// A job is checked without the others, so that a fault can be given its line.
fn check_alone(job: Job) -> Result<Job> {
    let mut plan = Plan { jobs: vec![job], max_parallel: None };
    let runs = jobs::check(&plan)?.rows;
    let job = plan.jobs.remove(0);
    let workers = if let Workers::Count(count) = job.workers { count } else { 1 };
    for run in &runs {
        interrupt::check()?;
        let (world_size, point) = (workers * job.nodes, &run.point);
        let first = Variables { rank: 0, local_rank: 0, world_size, attempt: 0, point };
        job.command.render(&first)?;
        job.env.iter().try_for_each(|(_, value)| value.render(&first).map(drop))?;
        job.slurm.iter().try_for_each(|option| option.render(&first).map(drop))?;
        job.cwd.iter().chain(&job.log_dir).try_for_each(|path| path.render(&first).map(drop))?;
    }
    Ok(job)
}

impl JobTable {
    /// The job without its `after`, which `plan` adds.
    fn job(&self, number: usize) -> Result<Job> {
        let name = self.name.as_ref().map_or(format!("job{number}"), |name| name.value.clone());
        let words = self.command.0.clone();
        let command = Template::new(move |variables| {
            let scope = scope(variables);
            words.iter().map(|word| word.fill(&scope).map(OsString::from)).collect()
        });
        let default = Job::new(name, command);
        let axes = self.axes.space()?;
        self.axes.blame(axes.points().map(drop))?;
        let env = self.env.0.iter().map(|(name, value)| (name.value.clone(), template(value)));
        Ok(Job {
            workers: self.workers.unwrap_or(default.workers),
            gpus: self.gpus.as_ref().map(|count| count.0),
            env: env.collect(),
            cwd: self.cwd.as_ref().map(template),
            allow_failure: self.allow_failure,
            ready: self.ready.as_ref().map(ready).transpose()?,
            timeout: self.timeout.as_ref().map(|time| time.0),
            grace: self.grace.as_ref().map_or(default.grace, |time| time.0),
            restarts: self.restarts.as_ref().map_or(default.restarts, |count| count.0),
            log_dir: self.log_dir.as_ref().map(template),
            local_ranks_filter: self.local_ranks_filter.iter().map(|rank| rank.0).collect(),
            bind: self.bind,
            isolate_gpus: self.isolate_gpus,
            nodes: self.nodes.as_ref().map_or(default.nodes, |count| count.0),
            node_rank: self.node_rank.as_ref().map(|rank| rank.0),
            master_addr: self.master_addr.as_ref().map(|address| address.0.clone()),
            master_port: self.master_port.as_ref().map(|port| port.0),
            slurm: self.slurm.0.iter().map(|(name, value)| sbatch_option(name, value)).collect(),
            axes,
            ..default
        })
    }
}

fn scope(variables: &Variables<'_>) -> Bindings {
    let mut scope = Bindings::of(variables.point);
    for (name, number) in Variables::NAMES.into_iter().zip(variables.numbers()) {
        scope.set(name, Value::Number(Number::Int(number as i128)));
    }
    scope
}

fn template<T: From<String> + Clone + 'static>(text: &Text) -> Template<T> {
    let text = text.clone();
    Template::new(move |variables| text.fill(&scope(variables)).map(T::from))
}

fn sbatch_option(name: &At<String>, text: &Text) -> Template<SbatchOption> {
    let (name, place, text) = (name.value.clone(), name.place.clone(), text.clone());
    Template::new(move |variables| {
        let text = text.fill(&scope(variables))?;
        let value = text.parse().map_or(SbatchValue::Text(text), SbatchValue::Switch);
        place.blaming(|| SbatchOption::new(&name, value))
    })
}

fn ready(given: &At<ReadyTable>) -> Result<Ready> {
    match (&given.log, &given.port) {
        (Some(text), None) => Ok(Ready::Log(text.0.clone())),
        (None, Some(port)) => Ok(Ready::Port(port.0)),
        _ => Err(given.blame(error!(Value, "give either {{ log = \"text\" }} or {{ port = N }}"))),
    }
}

impl FromToml for Workers {
    fn read(node: Node<'_>) -> Result<Self> {
        match node.value().as_str() {
            Some(word) if !node.names.contains(&word) && word.chars().all(char::is_alphabetic) => {
                word.parse()
            }
            _ => Count::read(node).map(|count| Self::Count(count.0)),
        }
    }

    fn schema(definitions: &mut Definitions) -> Json {
        json!({ "anyOf": [{ "enum": ["gpu"] }, Count::<usize>::schema(definitions)] })
    }
}

impl FromToml for Bind {
    fn read(node: Node<'_>) -> Result<Self> {
        String::read(node)?.parse()
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "enum": ["numa"] })
    }
}

struct Time(Duration);

impl FromToml for Time {
    fn read(node: Node<'_>) -> Result<Self> {
        if node.number().is_none() && node.value().as_str().is_none() {
            return Err(node.expected("seconds, or a time with a unit such as \"10m\""));
        }
        let setting = options::setting(node, Some(Unit::Delay))?;
        Unit::Delay.read_number(&setting).map(|time| Self(seconds::duration(time)))
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "type": ["number", "string"], "minimum": 0 })
    }
}
