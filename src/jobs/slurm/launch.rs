//! One run of a job as the flags of `moonwarp launch`, which supervises it on each node.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::jobs::job::{Job, Template, Variables};
use crate::jobs::settings::{Conduct, Gpus, Workers};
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

/// What the nodes get in a private file, as other users can read a command line.
#[derive(Serialize, Deserialize)]
struct Commands {
    /// By attempt and then by rank, or just one if all are the same.
    starts: Vec<Start>,
    variables: Vec<String>,
    conduct: Conduct,
}

pub struct NodeLaunch<'a> {
    job: &'a Job,
    point: &'a Point,
    /// On each node.
    pub workers: usize,
    pub gpus: usize,
    starts: Vec<Start>,
    pub options: Vec<SbatchOption>,
}

fn workers_and_gpus(job: &Job, point: &Point) -> Result<(usize, usize)> {
    let shape = job.shape(point)?;
    match (shape.workers, shape.gpus) {
        (_, Some(Gpus::Share(_))) => {
            bail!(Value, "Slurm gives out whole GPUs; run the plan inside one allocation")
        }
        (Workers::Count(count), _) => Ok((count, shape.claim(count).count())),
        (Workers::PerGpu | Workers::Auto, Some(Gpus::Whole(count @ 1..))) => Ok((count, count)),
        (Workers::PerCpu, _) => bail!(Value, "Slurm needs the number of workers on each node"),
        _ => bail!(
            Value,
            "it has a worker for each GPU, so Slurm needs 'gpus', the number on each node"
        ),
    }
}

impl<'a> NodeLaunch<'a> {
    pub fn new(job: &'a Job, point: &'a Point) -> Result<Self> {
        let (workers, gpus) = workers_and_gpus(job, point)?;
        let world_size = workers.saturating_mul(job.nodes.max);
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
        Ok(Self { job, point, workers, gpus, starts, options: options.collect::<Result<_>>()? })
    }

    /// The words after `launch`. They show the first worker's command; `commands` has the others'.
    pub fn words(&self, report: &Path, commands: &Path, sweep: &str) -> Result<Vec<OsString>> {
        let (job, first) = (self.job, &self.starts[0]);
        let text = |value: &dyn ToString| Some(OsString::from(value.to_string()));
        let time = |time| text(&humantime::format_duration(time));
        let filter: Vec<_> = job.local_ranks_filter.iter().map(ToString::to_string).collect();
        let flags = [
            ("name", text(&job.name)),
            ("nodes", text(&job.nodes.max)),
            ("workers", text(&self.workers)),
            ("gpus", text(&self.gpus).filter(|_| self.gpus > 0)),
            ("timeout", job.timeout.and_then(time)),
            ("grace", time(job.grace)),
            ("restarts", text(&job.restarts).filter(|_| job.restarts > 0)),
            ("master-port", job.master_port.and_then(|port| text(&port))),
            ("local-ranks-filter", text(&filter.join(",")).filter(|_| !filter.is_empty())),
            ("cwd", first.cwd.clone()),
            ("log-dir", first.log_dir.clone()),
            ("report", Some(report.into())),
            ("commands", self.needs_file().then(|| commands.into())),
            ("sweep", text(&sweep).filter(|_| job.log_dir.is_some())),
        ];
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

    fn needs_file(&self) -> bool {
        self.starts.len() > 1 || !self.job.env.is_empty() || self.job.conduct != Conduct::default()
    }

    pub fn write_commands(&self, path: &Path) -> Result<()> {
        if !self.needs_file() {
            return Ok(());
        }
        let variables = self.job.env.iter().map(|(name, _)| name.clone()).collect();
        let commands =
            Commands { starts: self.starts.clone(), variables, conduct: self.job.conduct.clone() };
        let bytes =
            postcard::to_stdvec(&commands).map_err(|cause| Error::io("list commands", cause))?;
        let file = std::fs::File::options().write(true).create_new(true).mode(0o600).open(path);
        file.and_then(|mut file| file.write_all(&bytes))
            .map_err(|cause| output_file::unwritable(path, cause))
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
    let commands: Commands = postcard::from_bytes(&bytes).map_err(|cause| unreadable(&cause))?;
    let starts = Rc::new(commands.starts);
    job.conduct = commands.conduct;
    job.command = template(&starts, |start| Some(start.command.clone()));
    job.cwd = job.cwd.take().map(|_| template(&starts, |start| start.cwd.clone().map(Into::into)));
    job.log_dir = job
        .log_dir
        .take()
        .map(|_| template(&starts, |start| start.log_dir.clone().map(Into::into)));
    for (place, name) in commands.variables.into_iter().enumerate() {
        job.env.push((name, template(&starts, move |start| start.env.get(place).cloned())));
    }
    Ok(())
}

fn template<T: Clone + 'static>(
    starts: &Rc<Vec<Start>>,
    part: impl Fn(&Start) -> Option<T> + 'static,
) -> Template<T> {
    let starts = starts.clone();
    Template::new(move |worker| {
        let place = worker.attempt as usize * worker.world_size + worker.rank;
        let start = starts.get(if starts.len() == 1 { 0 } else { place });
        start
            .and_then(&part)
            .ok_or(error!(Value, "the batch script was changed; submit the job again"))
    })
}
