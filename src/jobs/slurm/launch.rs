//! One run of a job as the flags of `moonwarp launch`, which supervises it on each node.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::jobs::{Job, Template, Variables, Workers};
use crate::model::sharing::SbatchOption;
use crate::model::space::Point;
use crate::model::{Error, Result};
use crate::os::{interrupt, output_file};

const MAX_STARTS: usize = 1_000_000;

/// What a job's templates give for one worker. The nodes have no script to ask.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Start {
    command: Vec<OsString>,
    env: Vec<OsString>,
    cwd: Option<OsString>,
    log_dir: Option<OsString>,
}

impl Start {
    fn of(job: &Job, variables: &Variables<'_>) -> Result<Self> {
        interrupt::check()?;
        let path = |template: &Option<Template<PathBuf>>| {
            template.as_ref().map(|path| path.render(variables).map(OsString::from)).transpose()
        };
        Ok(Self {
            command: job.command.render(variables)?,
            env: job.env.iter().map(|(_, value)| value.render(variables)).collect::<Result<_>>()?,
            cwd: path(&job.cwd)?,
            log_dir: path(&job.log_dir)?,
        })
    }
}

pub struct NodeLaunch<'a> {
    job: &'a Job,
    point: &'a Point,
    /// The workers' starts by attempt and then by rank, or just one if all are the same.
    starts: Vec<Start>,
    pub options: Vec<SbatchOption>,
}

/// The number of workers on each node.
pub fn workers(job: &Job) -> Result<usize> {
    match (job.workers, job.gpus) {
        (Workers::Count(count), _) | (Workers::PerGpu, Some(count)) => Ok(count),
        (Workers::PerGpu, None) => {
            bail!(
                Value,
                "it has a worker for each GPU, so Slurm needs 'gpus', the number on each node"
            )
        }
    }
}

impl<'a> NodeLaunch<'a> {
    pub fn new(job: &'a Job, point: &'a Point) -> Result<Self> {
        let workers = workers(job)?;
        let world_size = workers.saturating_mul(job.nodes);
        if world_size.saturating_mul(job.restarts as usize + 1) > MAX_STARTS {
            bail!(Value, "its workers times its attempts are over {MAX_STARTS}; lower 'restarts'");
        }
        let mut starts = Vec::new();
        for attempt in 0..=job.restarts {
            for rank in 0..world_size {
                let local_rank = rank % workers;
                starts.push(Start::of(
                    job,
                    &Variables { rank, local_rank, world_size, attempt, point },
                )?);
            }
        }
        if starts.iter().all(|start| *start == starts[0]) {
            starts.truncate(1);
        }
        let first = Variables { rank: 0, local_rank: 0, world_size, attempt: 0, point };
        let options = job.slurm.iter().map(|option| option.render(&first));
        Ok(Self { job, point, starts, options: options.collect::<Result<_>>()? })
    }

    /// The words after `launch`. They show the first worker's command; `commands` has the others'.
    pub fn words(&self, report: &Path, commands: &Path) -> Result<Vec<OsString>> {
        let (job, first) = (self.job, &self.starts[0]);
        let text = |value: &dyn ToString| Some(OsString::from(value.to_string()));
        let time = |time| text(&humantime::format_duration(time));
        let filter: Vec<_> = job.local_ranks_filter.iter().map(ToString::to_string).collect();
        let mut flags = vec![
            ("name", text(&job.name)),
            ("nodes", text(&job.nodes)),
            ("workers", text(&workers(job)?)),
            ("gpus", job.gpus.and_then(|gpus| text(&gpus))),
            ("bind", job.bind.and(text(&"numa"))),
            ("timeout", job.timeout.and_then(time)),
            ("grace", time(job.grace)),
            ("restarts", text(&job.restarts).filter(|_| job.restarts > 0)),
            ("master-port", job.master_port.and_then(|port| text(&port))),
            ("local-ranks-filter", text(&filter.join(",")).filter(|_| !filter.is_empty())),
            ("cwd", first.cwd.clone()),
            ("log-dir", first.log_dir.clone()),
            ("report", Some(report.into())),
            ("commands", (self.starts.len() > 1).then(|| commands.into())),
        ];
        let variables = job.env.iter().zip(&first.env);
        flags.extend(variables.map(|((name, _), value)| ("env", Some(assignment(name, value)))));
        let flags = flags
            .into_iter()
            .filter_map(|(flag, value)| Some(assignment(&format!("--{flag}"), &value?)));
        let mut words: Vec<OsString> = flags.collect();
        words.extend(job.isolate_gpus.then(|| "--isolate-gpus".into()));
        for coordinate in &self.point.0 {
            words.extend(["--at", &coordinate.name, &coordinate.value.to_string()].map(Into::into));
        }
        words.push("--".into());
        words.extend(first.command.iter().cloned());
        if words.iter().any(|word| word.as_encoded_bytes().contains(&0)) {
            bail!(Value, "a program cannot be given a string with a zero byte in it");
        }
        Ok(words)
    }

    pub fn write_commands(&self, path: &Path) -> Result<()> {
        if self.starts.len() == 1 {
            return Ok(());
        }
        let bytes =
            postcard::to_stdvec(&self.starts).map_err(|cause| Error::io("list commands", cause))?;
        output_file::replace(path, |file| {
            file.write_all(&bytes).map_err(|e| output_file::unwritable(path, e))
        })
    }
}

fn assignment(name: &str, value: &OsStr) -> OsString {
    [OsStr::new(name), value].join(OsStr::new("="))
}

/// Gives each worker of `job` its own start, from a file that `write_commands` wrote.
pub fn use_commands_in(path: &Path, job: &mut Job) -> Result<()> {
    let unreadable =
        |cause: &dyn std::fmt::Display| Error::io(format!("read {}", path.display()), cause);
    let bytes = std::fs::read(path).map_err(|cause| unreadable(&cause))?;
    let starts: Rc<Vec<Start>> =
        Rc::new(postcard::from_bytes(&bytes).map_err(|cause| unreadable(&cause))?);
    job.command = template(&starts, |start| Some(start.command.clone()));
    job.cwd = job.cwd.take().map(|_| template(&starts, |start| start.cwd.clone().map(Into::into)));
    job.log_dir = job
        .log_dir
        .take()
        .map(|_| template(&starts, |start| start.log_dir.clone().map(Into::into)));
    for (place, (_, value)) in job.env.iter_mut().enumerate() {
        *value = template(&starts, move |start| start.env.get(place).cloned());
    }
    Ok(())
}

fn template<T: Clone + 'static>(
    starts: &Rc<Vec<Start>>,
    part: impl Fn(&Start) -> Option<T> + 'static,
) -> Template<T> {
    let starts = starts.clone();
    Template::new(move |worker| {
        let start = starts.get(worker.attempt as usize * worker.world_size + worker.rank);
        start
            .and_then(&part)
            .ok_or(error!(Value, "the batch script was changed; submit the job again"))
    })
}
