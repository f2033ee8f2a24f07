//! A plan on Slurm: one batch job for each run.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

use super::dependencies::{self, Dependencies};
use super::launch::{self, NodeLaunch};
use super::queue::{JobState, Queue, States, new_folder};
use super::script::{Batch, own_path};
use super::srun;
use crate::jobs::outcome::run_name;
use crate::jobs::tail::Relay;
use crate::jobs::validate::Checked;
use crate::jobs::{Job, JobRun, Outcome, Plan, Status, gpus};
use crate::model::sharing::SlurmConfig;
use crate::model::{Error, Result, exit};

struct Submitted {
    /// The place of its job in the plan.
    place: usize,
    id: String,
    row: JobRun,
    relay: Relay,
    /// What Slurm last said.
    state: Option<JobState>,
    has_ended: bool,
}

pub fn submit(
    plan: &Plan,
    checked: &[Checked],
    flags: &SlurmConfig,
    dry_run: bool,
) -> Result<Outcome> {
    let launches = plan.jobs.iter().zip(checked).map(|(job, checked)| {
        let launches = checked.points.iter().map(|point| NodeLaunch::new(job, point));
        let checked = check(job).map_err(Error::bad_input);
        checked.and_then(|()| launches.collect()).map_err(|error| job.blame(error))
    });
    let launches: Vec<Vec<NodeLaunch<'_>>> = launches.collect::<Result<_>>()?;
    let mut queue = Queue::new(dry_run)?;
    let folder = new_folder(dry_run)?;
    let has_several = launches.iter().map(Vec::len).sum::<usize>() > 1;
    let (mut runs, mut order) = (Vec::new(), Dependencies::new(plan, checked));
    for place in dependencies::in_order(checked) {
        let job = &plan.jobs[place];
        for (launch, point) in launches[place].iter().zip(&checked[place].points) {
            let (name, stem) = (run_name(&job.name, point), folder.join(runs.len().to_string()));
            let mut submit = |conditions| {
                let mut batch = batch(job, &name, launch, &stem)?;
                batch.wait_for(conditions);
                batch.apply(launch.options.iter().chain(&flags.options));
                if !dry_run {
                    launch.write_commands(&stem.with_extension("commands"))?;
                }
                queue.submit(batch, &stem.with_extension("sh"))
            };
            let id = submit(order.of_next(place)).map_err(|error| job.blame(error))?;
            order.add(place, &id);
            let prefix = if has_several { format!("[{name}] ") } else { String::new() };
            let (row, relay) = (JobRun::planned(job, point.clone()), Relay::new(&stem, prefix));
            runs.push(Submitted { place, id, row, relay, state: None, has_ended: false });
        }
    }
    if !dry_run {
        announce(&runs, &folder, flags.detach);
    }
    let mut exit_code = 0;
    if flags.detach {
        queue.detach(order.of_later_plans());
    } else if !dry_run {
        exit_code = follow(queue, &mut runs, &folder, plan, checked)?;
    }
    runs.sort_by_key(|run| run.place);
    Ok(Outcome { rows: runs.into_iter().map(|run| run.row).collect(), exit_code })
}

fn check(job: &Job) -> Result<()> {
    if job.ready.is_some() {
        bail!(
            Value,
            "Slurm cannot wait for a server to be 'ready'; run the plan inside one allocation"
        );
    } else if job.node_rank.is_some() || job.master_addr.is_some() {
        bail!(Value, "Slurm chooses the nodes, so leave out 'node_rank' and 'master_addr'");
    }
    launch::workers(job).map(drop)
}

fn batch(job: &Job, name: &str, launch: &NodeLaunch<'_>, stem: &Path) -> Result<Batch> {
    let workers = launch::workers(job)?;
    let mut words = srun::words(job.nodes);
    words.extend([own_path()?, OsString::from("launch")]);
    words.extend(launch.words(&stem.with_extension("json"), &stem.with_extension("commands"))?);
    let mut batch = Batch::new(name, srun::script_preamble() + &Batch::exec(&words));
    batch.set("nodes", job.nodes);
    batch.set("ntasks-per-node", 1);
    batch.set("cpus-per-task", workers);
    if let gpus @ 1.. = gpus::claim(job, workers) {
        batch.set("gres", format!("gpu:{gpus}"));
    }
    if let Some(timeout) = job.timeout {
        // The nodes keep the timeout to the second. Slurm's limit comes a minute after theirs.
        let seconds =
            timeout.saturating_add(job.grace).as_secs_f64() * (f64::from(job.restarts) + 1.0);
        batch.set("time", (seconds / 60.0).ceil() + 1.0);
    }
    let (folder, number) = stem.parent().zip(stem.file_name()).expect("it is a file in a folder");
    batch.log_to(folder, &number.to_string_lossy()).map(|()| batch)
}

fn announce(runs: &[Submitted], folder: &Path, is_detached: bool) {
    for run in runs {
        notice!("job '{}' is Slurm job {}", run_name(&run.row.job, &run.row.point), run.id);
        if is_detached {
            let _ = writeln!(std::io::stdout(), "{}", run.id);
        }
    }
    notice!("scripts and logs are in {}", folder.display());
}

/// Passes on the output until all runs have ended, and returns the plan's exit code.
fn follow(
    queue: Queue,
    runs: &mut [Submitted],
    folder: &Path,
    plan: &Plan,
    checked: &[Checked],
) -> Result<u8> {
    let mut ended = Vec::new();
    queue.wait(|states| {
        for (number, run) in runs.iter_mut().enumerate().filter(|(_, run)| !run.has_ended) {
            run.update(states);
            ended.extend(run.has_ended.then_some(number));
        }
    })?;
    // For each job, the job whose failure keeps its dependents from running.
    let mut culprits: Vec<Option<String>> = vec![None; plan.jobs.len()];
    for (number, run) in runs.iter_mut().enumerate() {
        let (place, job) = (run.place, &plan.jobs[run.place]);
        if let Some(culprit) =
            checked[place].after.iter().find_map(|&earlier| culprits[earlier].clone())
        {
            (run.row.status, run.row.reason) =
                (Status::Skipped, Some(format!("job '{culprit}' failed")));
            culprits[place] = Some(culprit);
        } else {
            run.judge(&folder.join(format!("{number}.json")));
            if run.row.status != Status::Ok && !job.allow_failure {
                culprits[place] = Some(job.name.clone());
            }
        }
        if run.row.status != Status::Ok {
            notice!("{}", run.row);
        }
    }
    let counted =
        ended.iter().map(|&number| &runs[number]).filter(|run| !plan.jobs[run.place].allow_failure);
    Ok(counted.filter_map(|run| run.row.code).find(|&code| code != 0).unwrap_or(0))
}

impl Submitted {
    fn update(&mut self, states: &States) {
        let state = states.get(&self.id);
        self.has_ended = state.is_none_or(JobState::has_ended);
        if let Some(state) = state.filter(|state| state.is_pending()) {
            let is_news = self.state.as_ref() != Some(state);
            if is_news && !["None", "Dependency"].contains(&&*state.reason) {
                notice!("Slurm job {} is pending: {}", self.id, state.reason);
            }
        } else {
            self.relay.pass_on(self.has_ended);
        }
        self.state = state.cloned();
    }

    /// Fills in the row from the first node's report, unless Slurm itself ended the job.
    fn judge(&mut self, report: &Path) {
        let state = self.state.as_ref().map_or("ended", |state| &state.name);
        let report = std::fs::read(report)
            .ok()
            .and_then(|json| serde_json::from_slice::<JobRun>(&json).ok());
        let (row, id) = (&mut self.row, &self.id);
        match (state, report) {
            ("COMPLETED" | "FAILED" | "ended", Some(report)) => {
                *row = JobRun { point: std::mem::take(&mut row.point), ..report };
            }
            ("COMPLETED", None) => (row.status, row.code) = (Status::Ok, Some(0)),
            ("FAILED" | "ended", None) => row.fail(
                exit::FAILURE,
                format!("Slurm job {id} left no report; the nodes must see this folder and moonwarp itself"),
            ),
            ("TIMEOUT" | "DEADLINE", _) => {
                row.fail(exit::TIMEOUT, format!("Slurm job {id} reached its time limit"));
                row.status = Status::Timeout;
            }
            _ => row.fail(exit::after_signal(libc::SIGTERM), format!("Slurm ended job {id} as {state}")),
        }
    }
}
