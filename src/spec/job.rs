//! `[[job]]`

use std::ffi::OsString;
use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::axes::{Values, Zips};
use super::form::{At, Definitions, FromToml, Named, Node, distinct};
use super::formula::{Bindings, Count, Formula};
use super::source::Location;
use super::text::{Command, FixedText, Text};
use super::{misplaced, options};
use crate::jobs::{
    self, Bind, Conduct, Goal, Gpus, Job, Nodes, PerRun, Plan, Ready, Template, TimerRules,
    Variables, Workers,
};
use crate::lua::expression::Value;
use crate::model::budget::Budget;
use crate::model::declaration::Unit;
use crate::model::element::Number;
use crate::model::sharing::{SbatchOption, SbatchValue};
use crate::model::space::{Filter, Point};
use crate::model::{Result, seconds, suggest};
use crate::os::interrupt;

table! {
    pub struct JobTable {
        /// The job's name in logs and for `after` [default: job1, job2, ...]
        name: Option<At<String>>,
        /// The program and its arguments: a list, or one string that is split as a shell would
        command: Command,
        /// Processes on each node: a number, an expression of the axes, or "gpu", "cpu" or "auto" [default: 1]
        workers: Option<PerRun<Workers>>,
        /// How many GPUs each run needs to itself, or a share of one such as 0.25
        gpus: Option<Formula>,
        /// Environment variables, by name
        env: Named<Text>,
        /// The workers' working directory
        cwd: Option<Text>,
        /// The jobs that must succeed, or be ready, before this one starts
        after: Vec<At<String>>,
        /// A job whose runs are each followed by this one, with their axes
        after_each: Option<At<String>>,
        /// Go on with the plan if this job fails
        allow_failure: bool,
        /// Makes the job a server: its dependents start once it is ready, and it stops when they end
        ready: Option<At<ReadyTable>>,
        /// How long an attempt may take, in seconds or as "10m"
        timeout: Option<Time>,
        /// An attempt fails when it has had no output and no report for this long
        stall_timeout: Option<Time>,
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
        /// How many machines the job spans, or "MIN:MAX" [default: 1]
        nodes: Option<Nodes>,
        /// Which of several nodes this is, from 0
        node_rank: Option<Count<usize>>,
        /// The address of the node with rank 0
        master_addr: Option<FixedText>,
        /// The port at which the workers meet [default: a free one]
        master_port: Option<Count<u16>>,
        /// There is one run for each combination of these values
        axes: Named<Values>,
        /// Conditions on the axes. Other runs are left out
        r#where: Vec<Formula>,
        /// Axes that advance together
        zip: Zips,
        /// For each metric, a regular expression that finds its value in the output
        metrics: Named<String>,
        /// For the timer that MOONWARP_REPORT drives: global_bs, example_type, warmup and so on
        timer: Option<Named<Text>>,
        /// The metric whose lowest value marks the best run
        minimize: Option<String>,
        /// The metric whose highest value marks the best run
        maximize: Option<String>,
        /// Search the axes, for this many runs or for a time such as "8h"
        budget: Option<Text>,
        /// Another seed gives another search [default: 0]
        seed: Option<Count<u64>>,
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
        // A follower's leader is not known here, so it may name any job's axis until it is rendered.
        let led = if node.get("after_each").is_some() { node.names } else { &[] };
        let names = [&node.keys_of("axes")?, led, &Variables::NAMES].concat();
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
        plan.jobs.push(entry.place.blaming(|| entry.table.job(number))?);
    }
    let places = entries
        .iter()
        .map(|entry| entry.table.name.as_ref().map_or(&entry.place, |name| &name.place));
    let names: Vec<_> = plan.jobs.iter().map(|job| job.name.clone()).collect();
    let known = distinct("jobs", names.iter().zip(places))?;
    if let Some(link) =
        entries.iter().flat_map(JobEntry::links).find(|it| !known.contains(&it.value))
    {
        return Err(link.blame(suggest::unknown("job", link, names.iter().map(String::as_str))));
    }
    let runs = jobs::check(&plan).map_err(|mut error| {
        let culprits = error.cause.take().and_then(|cause| cause.downcast::<Vec<usize>>().ok());
        let place = match culprits.as_deref().map(Vec::as_slice) {
            Some(&[job]) => Some(&entries[job].place),
            Some(&[job, next, ..]) => {
                entries[job].links().find(|link| link.value == names[next]).map(|it| &it.place)
            }
            _ => None,
        };
        place.map_or(error.clone(), |place| place.blame(error))
    })?;
    for runs in runs.rows.chunk_by(|a, b| a.job == b.job) {
        let place = names.iter().position(|name| *name == runs[0].job).unwrap_or_default();
        let render = || runs.iter().try_for_each(|run| render_once(&plan.jobs[place], &run.point));
        entries[place].place.blaming(render)?;
    }
    Ok(plan)
}

impl JobEntry {
    fn links(&self) -> impl Iterator<Item = &At<String>> {
        self.table.after.iter().chain(&self.table.after_each)
    }
}

/// The names of the axes of all of a spec's jobs.
pub fn axis_names(root: Node<'_>) -> Vec<&str> {
    let jobs = root.get("job").into_iter().flat_map(Node::items);
    jobs.flat_map(|job| job.keys_of("axes").unwrap_or_default()).collect()
}

fn render_once(job: &Job, point: &Point) -> Result<()> {
    interrupt::check()?;
    let workers = if let Workers::Count(count) = job.shape(point)?.workers { count } else { 1 };
    let first = Variables {
        rank: 0,
        local_rank: 0,
        world_size: workers * job.nodes.max,
        attempt: 0,
        point,
    };
    job.command.render(&first)?;
    job.env.iter().try_for_each(|(_, value)| value.render(&first).map(drop))?;
    job.slurm.iter().try_for_each(|option| option.render(&first).map(drop))?;
    job.cwd.iter().chain(&job.log_dir).try_for_each(|path| path.render(&first).map(drop))
}

impl JobTable {
    fn job(&self, number: usize) -> Result<Job> {
        let name = self.name.as_ref().map_or(format!("job{number}"), |name| name.value.clone());
        let words = self.command.0.clone();
        let command = Template::new(move |variables| {
            let scope = scope(variables);
            words.iter().map(|word| word.fill(&scope).map(OsString::from)).collect()
        });
        let default = Job::new(name, command);
        let mut axes = self.axes.space()?;
        for group in &self.zip.0 {
            group
                .place
                .blaming(|| axes.zip(&Vec::from_iter(group.iter().map(|name| &name.value))))?;
        }
        self.axes.blame(axes.check())?;
        let filter = |condition: &Formula| -> Filter {
            let condition = condition.clone();
            Rc::new(move |point| condition.holds(&Bindings::of_run(point)))
        };
        let gpus = |number: Formula| {
            PerRun::new(move |point| {
                number
                    .place
                    .blaming(|| Gpus::new(number.number(&Bindings::of_run(point))?.as_f64()))
            })
        };
        let budget =
            |text: &Text| text.place.blaming(|| Budget::parse(&text.fill(&Bindings::default())?));
        let env = self.env.0.iter().map(|(name, value)| (name.value.clone(), template(value)));
        Ok(Job {
            workers: self.workers.clone().unwrap_or(default.workers),
            gpus: self.gpus.clone().map(gpus),
            after: self.after.iter().map(|name| name.value.clone()).collect(),
            after_each: self.after_each.as_ref().map(|name| name.value.clone()),
            filters: self.r#where.iter().map(filter).collect(),
            goal: Goal::of(self.minimize.clone(), self.maximize.clone())?,
            budget: self.budget.as_ref().map(budget).transpose()?,
            seed: self.seed.as_ref().map_or(0, |seed| seed.0),
            env: env.collect(),
            cwd: self.cwd.as_ref().map(template),
            allow_failure: self.allow_failure,
            ready: self.ready.as_ref().map(ready).transpose()?,
            timeout: self.timeout.as_ref().map(|time| time.0),
            grace: self.grace.as_ref().map_or(default.grace, |time| time.0),
            restarts: self.restarts.as_ref().map_or(default.restarts, |count| count.0),
            log_dir: self.log_dir.as_ref().map(template),
            local_ranks_filter: self.local_ranks_filter.iter().map(|rank| rank.0).collect(),
            conduct: self.conduct()?,
            isolate_gpus: self.isolate_gpus,
            nodes: self.nodes.unwrap_or(default.nodes),
            node_rank: self.node_rank.as_ref().map(|rank| rank.0),
            master_addr: self.master_addr.as_ref().map(|address| address.0.clone()),
            master_port: self.master_port.as_ref().map(|port| port.0),
            slurm: self.slurm.0.iter().map(|(name, value)| sbatch_option(name, value)).collect(),
            axes,
            ..default
        })
    }

    fn conduct(&self) -> Result<Conduct> {
        let mut timer = self.timer.as_ref().map(|_| TimerRules::default());
        for (key, value) in self.timer.iter().flat_map(|timer| &timer.0) {
            let set = |rules: &mut TimerRules| rules.set(key, &value.fill(&Bindings::default())?);
            key.place.blaming(|| timer.iter_mut().try_for_each(set))?;
        }
        Ok(Conduct {
            bind: self.bind,
            stall_timeout: self.stall_timeout.as_ref().map(|time| time.0),
            metrics: self
                .metrics
                .0
                .iter()
                .map(|(name, it)| (name.value.clone(), it.clone()))
                .collect(),
            timer,
            ..Conduct::default()
        })
    }
}

fn scope(variables: &Variables<'_>) -> Bindings {
    let mut scope = Bindings::of_run(variables.point);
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
    let log = given.log.as_ref().map(|text| text.0.clone());
    Ready::of(log, given.port.as_ref().map(|port| port.0)).map_err(|error| given.blame(error))
}

impl FromToml for PerRun<Workers> {
    fn read(node: Node<'_>) -> Result<Self> {
        match node.value().as_str() {
            Some(word) if !node.names.contains(&word) && word.chars().all(char::is_alphabetic) => {
                word.parse().map(Self::fixed)
            }
            _ => {
                let count = Formula::read(node)?;
                Ok(Self::new(move |point| {
                    count.count(&Bindings::of_run(point)).map(Workers::Count)
                }))
            }
        }
    }

    fn schema(definitions: &mut Definitions) -> Json {
        json!({ "anyOf": [{ "enum": ["gpu", "cpu", "auto"] }, Count::<usize>::schema(definitions)] })
    }
}

impl FromToml for Nodes {
    fn read(node: Node<'_>) -> Result<Self> {
        match node.value().as_str().filter(|text| text.contains(':')) {
            Some(range) => range.parse(),
            None => Count::read(node).map(|count| Self::exactly(count.0)),
        }
    }

    fn schema(definitions: &mut Definitions) -> Json {
        Count::<usize>::schema(definitions)
    }
}

impl FromToml for Bind {
    fn read(node: Node<'_>) -> Result<Self> {
        String::read(node)?.parse()
    }

    fn schema(_: &mut Definitions) -> Json {
        json!({ "enum": Bind::NAMES })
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
