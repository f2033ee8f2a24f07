//! What can be refused from the plan alone.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::jobs::gpus;
use crate::jobs::job::{Job, Plan, Shape, Variables};
use crate::jobs::settings::{Gpus, Ready, Workers};
use crate::jobs::worker::metrics;
use crate::model::budget::Budget;
use crate::model::space::{Point, first_unmet};
use crate::model::{Error, Result, suggest};
use crate::os::interrupt;
use crate::search::{Grid, Region};

pub const MAX_WORKERS: usize = 4096;
const MAX_NODES: usize = 100_000;
/// A run is named by all those that it follows.
const MAX_LEADERS: usize = 100;
const MAX_RUNS: usize = 100_000;

#[derive(Default)]
pub struct Checked {
    /// The places in the plan of the jobs that this one comes after.
    pub after: Vec<usize>,
    /// The place of the job whose every run it follows.
    pub leader: Option<usize>,
    /// A follower's are those after all its leader's. A search has just one, as an example.
    pub points: Vec<Point>,
    /// The points of its own axes, if it follows.
    pub own_points: Vec<Point>,
    pub shapes: Vec<Shape>,
    /// For a search, its grid and the number of its example.
    pub grid: Option<(Grid, u128)>,
}

impl Checked {
    pub fn earlier(&self) -> impl Iterator<Item = usize> {
        self.after.iter().copied().chain(self.leader)
    }
}

pub fn check(plan: &Plan) -> Result<Vec<Checked>> {
    let mut checked = links(plan)?;
    for place in in_order(&checked) {
        let job = &plan.jobs[place];
        check_job(plan, place, &mut checked).map_err(|error| blame(job, place, error))?;
    }
    Ok(checked)
}

/// The places of the jobs that an error is about. Several make a cycle.
pub type Culprits = Vec<usize>;

fn blame(job: &Job, place: usize, error: Error) -> Error {
    let cause = error.cause.clone().or(Some(Arc::new(Culprits::from([place]))));
    Error { cause, ..job.blame(error) }
}

fn links(plan: &Plan) -> Result<Vec<Checked>> {
    if plan.max_parallel == Some(0) {
        bail!(Value, "max_parallel is 0; give at least 1");
    }
    let mut places = HashMap::new();
    for (place, job) in plan.jobs.iter().enumerate() {
        if places.insert(job.name.as_str(), place).is_some() {
            bail!(Value, "two jobs are called '{}'; give each its own name", job.name);
        }
    }
    let place_of = |name: &String, key| {
        let known = plan.jobs.iter().map(|job| job.name.as_str());
        let place = places.get(name.as_str()).copied();
        place.ok_or_else(|| suggest::unknown("job", name, known).context(key))
    };
    let link = |job: &Job| {
        let after = job.after.iter().map(|name| place_of(name, "after")).collect::<Result<_>>()?;
        let leader =
            job.after_each.as_ref().map(|name| place_of(name, "after_each")).transpose()?;
        Ok(Checked { after, leader, ..Checked::default() })
    };
    let linked = (0..).zip(&plan.jobs).map(|(at, job)| link(job).map_err(|it| blame(job, at, it)));
    let linked = linked.collect::<Result<Vec<_>>>()?;
    let Err(cycle) = walk(&linked) else { return Ok(linked) };
    let names: Vec<_> = cycle.iter().map(|&place| plan.jobs[place].name.as_str()).collect();
    let path = names.join(" after ");
    let error = error!(Value, "'after' makes a cycle: {path}; remove one of its links");
    Err(Error { cause: Some(Arc::new(cycle)), ..error })
}

/// The jobs' places, each after those that it waits for. There is no cycle.
pub fn in_order(jobs: &[Checked]) -> Vec<usize> {
    walk(jobs).unwrap_or_default()
}

fn check_job(plan: &Plan, place: usize, checked: &mut [Checked]) -> Result<()> {
    let job = &plan.jobs[place];
    check_keys(job)?;
    check_nodes(job)?;
    let leader = checked[place].leader;
    if std::iter::successors(leader, |it| checked[*it].leader).nth(MAX_LEADERS).is_some() {
        bail!(Value, "it ends a chain of over {MAX_LEADERS} links of 'after_each'; use 'after'");
    }
    let (mut points, mut own_points) = (Vec::new(), Vec::new());
    if job.budget.is_some() {
        let grid = Grid::of(&job.axes, |_| true)?;
        let mut region = Region::new(&job.axes, &job.filters, &grid, 0);
        let Some(example) = region.any()? else { bail!(Value, "{}", region.why_empty()) };
        points.push(job.axes.point(example));
        checked[place].grid = Some((grid, example));
    } else if let Some(leader) = leader {
        check_follower(job, &plan.jobs[leader], checked[leader].points.first())?;
        let own = job.axes.points()?;
        check_count(own.len().saturating_mul(checked[leader].points.len()))?;
        own_points = own.collect();
        for lead in &checked[leader].points {
            points.extend(points_after(job, &own_points, lead)?);
        }
    } else {
        for point in job.axes.points()? {
            interrupt::check()?;
            points.extend(first_unmet(&job.filters, &point)?.is_none().then_some(point));
            check_count(points.len())?;
        }
        if points.is_empty() {
            bail!(Value, "its 'where' keeps none of its runs");
        }
    }
    let has_fixed_port = job.master_port.is_some() || matches!(job.ready, Some(Ready::Port(_)));
    if job.ready.is_some() && (has_fixed_port || job.spans_nodes()) && points.len() > 1 {
        bail!(Value, "a server's runs all go at once, so they cannot share a fixed port");
    }
    let is_timed = matches!(job.budget, Some(Budget::Seconds(_)))
        || job.goal.as_ref().is_some_and(|it| it.metric == "elapsed");
    if job.nodes.is_elastic() && (points.len() > 1 || job.budget.is_some()) {
        bail!(
            Value,
            "a node that comes late could not tell which run is due; give a sweep one number of nodes"
        );
    } else if job.spans_nodes() && job.budget.is_some() && is_timed {
        bail!(
            Value,
            "its nodes' clocks would choose different runs; search by a metric, for a number of runs"
        );
    }
    let shapes = points.iter().map(|point| shape(job, point)).collect::<Result<_>>()?;
    let own = &mut checked[place];
    (own.points, own.own_points, own.shapes) = (points, own_points, shapes);
    Ok(())
}

/// The runs of a follower that come after its leader's run at `lead`.
pub fn points_after(job: &Job, own: &[Point], lead: &Point) -> Result<Vec<Point>> {
    let mut points = Vec::new();
    for own in own {
        let point = Point([&lead.0[..], &own.0].concat());
        points.extend(first_unmet(&job.filters, &point)?.is_none().then_some(point));
    }
    Ok(points)
}

fn check_count(runs: usize) -> Result<()> {
    if runs > MAX_RUNS {
        bail!(Value, "its axes make more than {MAX_RUNS} runs; search them under a budget");
    }
    Ok(())
}

fn check_follower(job: &Job, leader: &Job, lead: Option<&Point>) -> Result<()> {
    let mut names = job.axes.axes().iter().map(|axis| &axis.name);
    if job.ready.is_some() || leader.ready.is_some() {
        bail!(Value, "'after_each' does not go with a server; use 'after'");
    } else if let Some(name) = names.find(|name| lead.is_some_and(|lead| lead.get(name).is_ok())) {
        bail!(Value, "it has axis '{name}' from job '{}' already; leave it out", leader.name);
    }
    Ok(())
}

pub fn check_variable(name: &str) -> Result<()> {
    if name.is_empty() || name.contains(['=', '\0']) {
        bail!(Value, "{name:?} cannot be the name of an environment variable");
    }
    Ok(())
}

fn check_keys(job: &Job) -> Result<()> {
    let mut axes = job.axes.axes().iter();
    if job.name.is_empty() {
        bail!(Value, "its name is empty");
    } else if job.ready == Some(Ready::Log(String::new())) {
        bail!(Value, "'ready' waits for an empty text; give what the server prints");
    } else if let Some(axis) = axes.find(|axis| Variables::NAMES.contains(&&*axis.name)) {
        bail!(Value, "axis '{}' hides the worker's variable of that name; rename it", axis.name);
    } else if job.budget.is_some() && job.goal.is_none() {
        bail!(Value, "a budget is for a search; name its metric in 'minimize' or 'maximize'");
    } else if job.budget.is_some() && (job.ready.is_some() || job.after_each.is_some()) {
        bail!(Value, "a budget does not go with 'ready' or 'after_each'");
    } else if job.conduct.stall_timeout.is_some_and(|limit| limit.is_zero()) {
        bail!(Value, "its stall_timeout is 0; leave it out, or give a time");
    }
    metrics::patterns(&job.conduct)?;
    job.env.iter().try_for_each(|(name, _)| check_variable(name))
}

pub fn shape(job: &Job, point: &Point) -> Result<Shape> {
    let shape = job.shape(point)?;
    if let Workers::Count(count) = shape.workers {
        if !(1..=MAX_WORKERS).contains(&count) {
            bail!(Value, "{count} workers is out of range; give from 1 to {MAX_WORKERS}");
        }
        // Scripts for several sizes name the same ranks for all, as torchrun lets them.
        if let Some(rank) = job.local_ranks_filter.iter().min().filter(|&&rank| rank >= count) {
            bail!(Value, "the filter names local rank {rank}, but the last is {}", count - 1);
        }
    }
    if shape.gpus == Some(Gpus::Whole(0)) && (shape.workers == Workers::PerGpu || job.isolate_gpus)
    {
        bail!(Value, "its workers need GPUs, but 'gpus' is 0");
    }
    if shape.is_managed() && job.env.iter().any(|(name, _)| name == gpus::VISIBLE) {
        bail!(Value, "it is given its GPUs, so set {} for moonwarp, not in 'env'", gpus::VISIBLE);
    }
    Ok(shape)
}

fn check_nodes(job: &Job) -> Result<()> {
    if job.master_port == Some(0) || job.ready == Some(Ready::Port(0)) {
        bail!(Value, "port 0 cannot be reached; give one from 1 to 65535");
    }
    match (if job.nodes.min == 0 { 0 } else { job.nodes.max }, job.node_rank) {
        (nodes, _) if !(1..=MAX_NODES).contains(&nodes) => {
            bail!(Value, "{nodes} nodes is out of range; give from 1 to {MAX_NODES}")
        }
        (nodes, Some(rank)) if rank >= nodes => {
            bail!(Value, "node rank {rank} is out of range; the last node is {}", nodes - 1)
        }
        _ => Ok(()),
    }
}

/// The jobs in order, or else a path through `after` that ends where it began. The walk keeps its
/// own stack, since a chain of jobs may be long.
fn walk(jobs: &[Checked]) -> Result<Vec<usize>, Culprits> {
    let mut links: Vec<_> = jobs.iter().map(Checked::earlier).collect();
    let (mut order, mut done, mut on_path) = (Vec::new(), HashSet::new(), vec![false; jobs.len()]);
    for first in 0..jobs.len() {
        let mut path = vec![first];
        while let Some(&job) = path.last() {
            on_path[job] = true;
            match links[job].next() {
                Some(next) if on_path[next] => {
                    return Err(path
                        .into_iter()
                        .skip_while(|&job| job != next)
                        .chain([next])
                        .collect());
                }
                Some(next) => path.push(next),
                None => {
                    on_path[job] = false;
                    order.extend(path.pop().filter(|job| done.insert(*job)));
                }
            }
        }
    }
    Ok(order)
}
