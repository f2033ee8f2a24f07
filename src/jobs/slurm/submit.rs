//! A plan on Slurm: one batch job for each run.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};

use super::dependencies::{Dependencies, after};
use super::launch::NodeLaunch;
use super::queue::{JobState, Queue, States, new_folder};
use super::script::{Batch, own_path};
use super::srun;
use crate::jobs::job::{Job, Plan};
use crate::jobs::plan::ledger::Ledger;
use crate::jobs::plan::schedule::{Outcome, mark_best};
use crate::jobs::plan::validate::{Checked, in_order};
use crate::jobs::tail::Relay;
use crate::model::sharing::SlurmConfig;
use crate::model::{Result, exit};
use crate::results::{JobRun, RunStatus, run_name};

struct Submitted {
    /// The place of its job in the plan.
    place: usize,
    /// The number of the run that it follows, if that was submitted too.
    leader: Option<usize>,
    id: String,
    row: JobRun,
    relay: Relay,
    report: PathBuf,
    /// What Slurm last said.
    state: Option<JobState>,
    has_ended: bool,
}

pub fn submit(
    plan: &Plan,
    checked: &[Checked],
    mut ledger: Ledger<'_>,
    flags: &SlurmConfig,
    dry_run: bool,
) -> Result<Outcome> {
    let launches = plan.jobs.iter().zip(checked).map(|(job, checked)| {
        let launches = checked.points.iter().map(|point| NodeLaunch::new(job, point));
        check(job).and_then(|()| launches.collect()).map_err(|error| job.blame(error).bad_input())
    });
    let launches: Vec<Vec<NodeLaunch<'_>>> = launches.collect::<Result<_>>()?;
    let mut queue = Queue::new(dry_run)?;
    let folder = new_folder(dry_run)?;
    let has_several = launches.iter().map(Vec::len).sum::<usize>() > 1;
    let (mut runs, mut order) = (Vec::<Submitted>::new(), Dependencies::new(plan, checked));
    let (mut numbers, mut rows) = (HashMap::new(), vec![Vec::new(); plan.jobs.len()]);
    let mut left = Vec::new();
    for place in in_order(checked) {
        for (launch, point) in launches[place].iter().zip(&checked[place].points) {
            let lead = plan.jobs[place].lead_of(point);
            let leader =
                checked[place].leader.and_then(|it| numbers.get(&(it, lead.to_string())).copied());
            let earlier = if leader.is_none() { ledger.recall(place, point)? } else { None };
            if earlier.is_none() {
                numbers.insert((place, point.to_string()), left.len());
                left.push((place, leader, launch, point));
            }
            rows[place].push(earlier);
        }
    }
    ledger.announce();
    for (place, leader, launch, point) in left {
        let job = &plan.jobs[place];
        let (name, stem) = (run_name(&job.name, point), folder.join(runs.len().to_string()));
        let follows =
            leader.map(|number: usize| after(&plan.jobs[runs[number].place], &runs[number].id));
        ledger.begin(place, point)?;
        let submit = || {
            let mut batch = batch(job, &name, launch, &stem, &ledger.sweep)?;
            batch.wait_for(order.of_next(place).into_iter().chain(follows));
            batch.apply(launch.options.iter().chain(&flags.options));
            if !dry_run {
                launch.write_commands(&stem.with_extension("commands"))?;
            }
            queue.submit(batch, &stem.with_extension("sh"))
        };
        let id = submit().map_err(|error| job.blame(error))?;
        order.add(place, &id);
        let prefix = if has_several { format!("[{name}] ") } else { String::new() };
        let (row, relay) = (JobRun::planned(&job.name, point.clone()), Relay::new(&stem, prefix));
        let report = stem.with_extension("json");
        runs.push(Submitted {
            place,
            leader,
            id,
            row,
            relay,
            report,
            state: None,
            has_ended: false,
        });
    }
    if !dry_run {
        announce(&runs, &folder, flags.detach);
    }
    let mut outcome = Outcome::default();
    if flags.detach {
        queue.detach(order.of_later_plans());
    } else if !dry_run && !runs.is_empty() {
        outcome = follow(queue, &mut runs, plan, checked, &mut ledger);
    }
    runs.sort_by_key(|run| run.place);
    let mut submitted = runs.into_iter().map(|run| run.row);
    for (job, earlier) in plan.jobs.iter().zip(rows) {
        let mut own =
            Vec::from_iter(earlier.into_iter().filter_map(|row| row.or_else(|| submitted.next())));
        mark_best(job, &mut own);
        outcome.rows.append(&mut own);
    }
    Ok(outcome)
}

fn check(job: &Job) -> Result<()> {
    if job.ready.is_some() {
        bail!(
            Value,
            "Slurm cannot wait for a server to be 'ready'; run the plan inside one allocation"
        );
    } else if job.budget.is_some() {
        bail!(Value, "a search chooses its runs one by one; run the plan inside one allocation");
    } else if job.nodes.is_elastic() {
        bail!(
            Value,
            "--slurm needs one number of nodes; use MIN:MAX in a batch script of your own"
        );
    } else if job.node_rank.is_some() || job.master_addr.is_some() {
        bail!(Value, "Slurm chooses the nodes, so leave out 'node_rank' and 'master_addr'");
    }
    Ok(())
}

fn batch(
    job: &Job,
    name: &str,
    launch: &NodeLaunch<'_>,
    stem: &Path,
    sweep: &str,
) -> Result<Batch> {
    let mut words = srun::words(job.nodes.max);
    words.extend([own_path()?, OsString::from("launch")]);
    words.extend(launch.words(
        &stem.with_extension("json"),
        &stem.with_extension("commands"),
        sweep,
    )?);
    let mut batch = Batch::new(name, srun::script_preamble() + &Batch::exec(&words));
    batch.set("nodes", job.nodes.max);
    batch.set("ntasks-per-node", 1);
    batch.set("cpus-per-task", launch.workers);
    if let gpus @ 1.. = launch.gpus {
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

/// Passes on the output until all runs have ended. The outcome has no rows.
fn follow(
    queue: Queue,
    runs: &mut [Submitted],
    plan: &Plan,
    checked: &[Checked],
    ledger: &mut Ledger<'_>,
) -> Outcome {
    let (mut ended, mut noted) = (Vec::new(), Ok(()));
    let waited = queue.wait(|states| {
        for (number, run) in runs.iter_mut().enumerate().filter(|(_, run)| !run.has_ended) {
            run.update(states);
            if run.has_ended {
                ended.push(number);
                run.judge();
                noted = noted.clone().and(ledger.note(run.place, &run.row));
            }
        }
    });
    // For each job, the job whose failure keeps its dependents from running.
    let mut culprits: Vec<Option<String>> = vec![None; plan.jobs.len()];
    for number in 0..runs.len() {
        let (place, job) = (runs[number].place, &plan.jobs[runs[number].place]);
        let has_blocked = |run: &&Submitted| match run.row.status {
            RunStatus::Ok => false,
            status => status == RunStatus::Skipped || !plan.jobs[run.place].allow_failure,
        };
        let leader = runs[number]
            .leader
            .map(|leader| &runs[leader])
            .filter(has_blocked)
            .map(|it| it.row.name());
        let row = &mut runs[number].row;
        if waited.is_err() {
            row.status = if row.status == RunStatus::Failed && row.attempts == 0 {
                RunStatus::Stopped
            } else {
                row.status
            };
            continue;
        } else if let Some(culprit) =
            checked[place].after.iter().find_map(|&it| culprits[it].clone()).or(leader)
        {
            (row.status, row.code, row.reason) =
                (RunStatus::Skipped, None, Some(format!("job '{culprit}' failed")));
            culprits[place] = Some(culprit);
        } else if row.status != RunStatus::Ok && !job.allow_failure {
            culprits[place] = Some(job.name.clone());
        }
        // The job's own log, which has been passed on, has the evidence.
        if row.status != RunStatus::Ok {
            notice!("{}", JobRun { stderr: Vec::new(), details: Vec::new(), ..row.clone() });
        }
    }
    let counted =
        ended.iter().map(|&number| &runs[number]).filter(|run| !plan.jobs[run.place].allow_failure);
    let exit_code = counted.filter_map(|run| run.row.code).find(|&code| code != 0).unwrap_or(0);
    Outcome { exit_code, cut_short: waited.and(noted).err(), ..Outcome::default() }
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
    fn judge(&mut self) {
        let state = self.state.as_ref().map_or("ended", |state| &state.name);
        let report = std::fs::read(&self.report)
            .ok()
            .and_then(|json| serde_json::from_slice::<JobRun>(&json).ok());
        let (row, id) = (&mut self.row, &self.id);
        match (state, report) {
            ("COMPLETED" | "FAILED" | "ended", Some(report)) => {
                *row = JobRun { point: std::mem::take(&mut row.point), ..report };
            }
            ("COMPLETED", None) => (row.status, row.code) = (RunStatus::Ok, Some(0)),
            ("FAILED" | "ended", None) => row.fail(
                exit::FAILURE,
                format!("Slurm job {id} left no report; the nodes must see this folder and moonwarp itself"),
            ),
            ("TIMEOUT" | "DEADLINE", _) => {
                row.fail(exit::TIMEOUT, format!("Slurm job {id} reached its time limit"));
                row.status = RunStatus::Timeout;
            }
            _ => row.fail(exit::after_signal(libc::SIGTERM), format!("Slurm ended job {id} as {state}")),
        }
    }
}
