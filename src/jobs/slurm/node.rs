//! One node's part in a job on Slurm. All nodes start each attempt together, stop when one
//! fails, and exit with the code of the worker that failed first.

use std::cell::Cell;
use std::io::BufReader;
use std::net::TcpStream;
use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;

use super::allocation::NodeRank;
use super::hub::{self, Failure, Order};
use super::in_background;
use super::rendezvous::{self, PATIENCE, RETRY};
use crate::jobs::outcome::run_name;
use crate::jobs::{JobRun, Plan, Status, gpus, validate};
use crate::model::axis::{Axis, AxisKind};
use crate::model::space::{Point, Space};
use crate::model::{Error, Kind, Result, exit};
use crate::os::{interrupt, output_file};

const REMINDER: Duration = Duration::from_secs(15);
/// Made pending, never sent, to stop the workers for another node's failure.
const STOP: Signal = Signal::SIGALRM;

/// Runs the plan's one job. The first node writes the last run's row to `report`.
pub fn run_node(mut plan: Plan, place: Option<&NodeRank>, report: Option<&Path>) -> Result<u8> {
    let points = validate::check(&plan).map_err(Error::bad_input)?.swap_remove(0).points;
    let link = place.map(|place| Link::join(place, workers_here(&plan))).transpose()?;
    let mut exit_code = 0;
    for point in points {
        plan.jobs[0].axes = space_of(&point);
        let mut row = run_attempts(&mut plan, &point, link.as_ref())?;
        let is_first = link.as_ref().is_none_or(Link::is_first);
        if exit_code == 0 && !plan.jobs[0].allow_failure {
            exit_code = row.code.unwrap_or(exit::FAILURE);
        }
        if let Some(path) = report.filter(|_| is_first) {
            let unwritable = |cause: serde_json::Error| output_file::unwritable(path, cause.into());
            output_file::replace(path, |file| {
                serde_json::to_writer(file, &row).map_err(unwritable)
            })?;
            // The submitter shows them, and they are in this log already.
            row.stderr.clear();
        }
        if is_first && row.status != Status::Ok {
            notice!("{row}");
        }
    }
    Ok(exit_code)
}

/// This node's number of workers, or 0 if its GPUs are missing, which its first attempt reports.
fn workers_here(plan: &Plan) -> usize {
    let one_for_each_gpu = |_| gpus::visible_if_needed(plan).map(|gpus| gpus.len());
    super::launch::workers(&plan.jobs[0]).or_else(one_for_each_gpu).unwrap_or(0)
}

fn space_of(point: &Point) -> Space {
    let mut space = Space::default();
    for coordinate in &point.0 {
        let values = vec![coordinate.value.clone()];
        let axis = Axis { name: coordinate.name.clone(), kind: AxisKind::String, values };
        space.add(axis).expect("a point's axes have different names");
    }
    space
}

fn run_attempts(plan: &mut Plan, point: &Point, link: Option<&Link>) -> Result<JobRun> {
    let (start, restarts) = (Instant::now(), plan.jobs[0].restarts);
    for attempt in 0.. {
        plan.jobs[0].only_attempt = Some(attempt);
        let (mut row, may_retry) = match link {
            Some(link) => link.attempt(plan, point)?,
            None => (attempt_here(plan, point)?, true),
        };
        (row.attempts, row.elapsed) = (attempt + 1, start.elapsed().as_secs_f64());
        if row.status != Status::Failed || attempt == restarts || !may_retry {
            return Ok(row);
        }
        if link.is_none_or(Link::is_first) {
            let (name, reason) = (run_name(&row.job, point), row.reason.unwrap_or_default());
            notice!("job '{name}': {reason}; restart {} of {restarts}", attempt + 1);
        }
    }
    unreachable!("the last attempt returns")
}

/// The only error is a signal. Any other is this node's failure, which the others must hear of.
fn attempt_here(plan: &Plan, point: &Point) -> Result<JobRun> {
    let mut row = match crate::jobs::run(plan, false) {
        Ok(mut outcome) => outcome.rows.swap_remove(0),
        Err(error) if error.kind == Kind::Interrupted => return Err(error),
        Err(error) => failed(plan, point, error.exit_code, error),
    };
    let host = nix::unistd::gethostname().unwrap_or_default();
    row.reason = row.reason.map(|reason| format!("on {}, {reason}", host.display()));
    Ok(row)
}

fn failed(plan: &Plan, point: &Point, code: u8, reason: impl ToString) -> JobRun {
    let mut row = JobRun::planned(&plan.jobs[0], point.clone());
    row.fail(code, reason);
    row
}

/// This node's connection to the hub.
struct Link {
    stream: TcpStream,
    /// The hub's orders, but for `Stop`, which interrupts instead.
    orders: Receiver<Order>,
    rank: usize,
    is_hub_lost: Cell<bool>,
}

impl Link {
    fn join(place: &NodeRank, workers: usize) -> Result<Self> {
        if place.rank == 0 {
            hub::start(place)?;
        }
        let stream = rendezvous::arrive(place, workers)?;
        let failed =
            |cause| Error::io(format!("reach the first node, {}", place.first_host), cause);
        let mut reader = BufReader::new(stream.try_clone().map_err(failed)?);
        // With no buffer, no `Stop` is acted on before the `Start` that it belongs to was taken.
        let (sender, orders) = mpsc::sync_channel(0);
        in_background(move || {
            let (mut is_running, stop) =
                (false, || interrupt::restore(interrupt::pending().unwrap_or(STOP)));
            while let Some(order) = hub::receive(&mut reader) {
                is_running = !matches!(order, Order::Verdict(_));
                match order {
                    Order::Stop => stop(),
                    order => drop(sender.send(order)),
                }
            }
            is_running.then(stop);
        });
        Ok(Self { stream, orders, rank: place.rank, is_hub_lost: Cell::new(false) })
    }

    /// Whether this is the first of the nodes that are left, which speaks for all.
    fn is_first(&self) -> bool {
        self.rank == usize::from(self.is_hub_lost.get())
    }

    /// The job's row, and whether all nodes are still there.
    fn attempt(&self, plan: &mut Plan, point: &Point) -> Result<(JobRun, bool)> {
        let mut own = None;
        let mut order = self.next_order(Some(Instant::now()))?;
        if let Order::Start { master_port, workers } = order {
            plan.jobs[0].workers_by_node = Some(workers);
            let given = plan.jobs[0].master_port;
            plan.jobs[0].master_port = given.or(master_port);
            own = attempt_here(plan, point).ok();
            plan.jobs[0].master_port = given;
            check_for_signal()?;
            // If the hub has gone, the next order says so.
            let _ = hub::send(&self.stream, &own);
            order = self.next_order(None)?;
            if interrupt::pending() == Some(STOP) {
                interrupt::clear();
            }
        }
        let lost = |rank| failed(plan, point, exit::FAILURE, format!("node {rank} was lost"));
        Ok(match (order, own) {
            (Order::Verdict(None), Some(own)) => (own, true),
            (Order::Verdict(Some(Failure::Workers(row))), _) => (*row, true),
            (Order::Verdict(Some(Failure::Lost(rank))), _) => (lost(rank), false),
            _ => (lost(0), false),
        })
    }

    /// With `since`, it waits only as long as the other nodes may take to arrive.
    fn next_order(&self, since: Option<Instant>) -> Result<Order> {
        let mut has_reminded = false;
        loop {
            check_for_signal()?;
            match self.orders.recv_timeout(RETRY) {
                Ok(order) => return Ok(order),
                Err(RecvTimeoutError::Disconnected) => {
                    self.is_hub_lost.set(true);
                    return Ok(Order::Verdict(Some(Failure::Lost(0))));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
            let waited = since.map_or(Duration::ZERO, |since| since.elapsed());
            if waited > PATIENCE {
                return Err(
                    error!(Timeout, "some nodes never started moonwarp").exit_with(exit::TIMEOUT)
                );
            }
            if waited > REMINDER && !std::mem::replace(&mut has_reminded, true) {
                notice!("waiting for srun's other nodes; --nnodes 1 runs a job on this one alone");
            }
        }
    }
}

fn check_for_signal() -> Result<()> {
    interrupt::pending().filter(|&signal| signal != STOP).map_or(Ok(()), |_| interrupt::check())
}
