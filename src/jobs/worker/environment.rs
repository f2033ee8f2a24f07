//! What each worker of a run is started with: its command, variables, directory and CPUs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use nix::sys::signal::Signal;
use serde::{Deserialize, Serialize};

use super::binding;
use super::log_folder::file_name;
use crate::child::Program;
use crate::jobs::job::{Job, Variables};
use crate::jobs::plan::pool::{CLAIMED, Grant};
use crate::jobs::plan::validate::MAX_WORKERS;
use crate::jobs::{gpus, ports, slurm};
use crate::model::Result;
use crate::model::space::Point;

/// One point of a job's axes, with the GPUs that it was granted.
pub struct Run<'a> {
    pub id: usize,
    /// Its job's place in the plan.
    pub place: usize,
    pub job: &'a Job,
    pub point: Point,
    /// On this node.
    pub workers: usize,
    pub grant: Grant,
    pub attempt: u32,
}

/// This node's place among those of one attempt, and how their workers find each other.
#[derive(Serialize, Deserialize)]
pub struct Placement {
    pub node_rank: usize,
    pub nodes: usize,
    /// Its first worker's rank and the number of workers: among all, and among those of its role.
    pub world: (usize, usize),
    pub role: (usize, usize),
    /// In place of the job's own address for the master.
    pub address: Option<String>,
    /// The master's port, and on one node then one for each rank, which Paddle wants.
    pub ports: Vec<u16>,
}

impl Placement {
    /// For a job on one node, or a dry run, which takes all nodes to be alike.
    pub fn assumed(run: &Run<'_>, promised: impl Fn(u16) -> bool) -> Result<Self> {
        let (node_rank, nodes) = (run.job.node_rank.unwrap_or(0), run.job.nodes.max);
        let world = (node_rank * run.workers, nodes * run.workers);
        let ports = match ports::fixed_master(run.job) {
            None => ports::free(1 + run.workers, promised)?,
            Some(master) => vec![master],
        };
        let address = run.job.meeting.local_addr.clone();
        Ok(Self { node_rank, nodes, world, role: world, address, ports })
    }

    /// For one that came over the network.
    pub fn is_sound(&self, workers: usize) -> bool {
        let fits =
            |(first, all): (usize, usize)| first.checked_add(workers).is_some_and(|end| end <= all);
        !self.ports.is_empty() && fits(self.world) && fits(self.role) && self.world.1 < 1 << 31
    }
}

struct Rendezvous<'a> {
    placement: &'a Placement,
    address: &'a str,
    ports: Vec<u16>,
}

/// Gives the folder for a job's logs, from its `log_dir` and its name as a file's.
pub type JobFolder<'a> = dyn FnMut(&Path, &str) -> Result<PathBuf> + 'a;

pub struct Worker {
    pub rank: usize,
    pub program: Program,
    pub log_dir: Option<PathBuf>,
}

type Env = BTreeMap<String, Option<OsString>>;

fn set(env: &mut Env, names: &[&str], value: impl ToString) {
    env.extend(names.iter().map(|&name| (name.into(), Some(value.to_string().into()))));
}

impl Run<'_> {
    pub fn plan_workers(
        &self,
        placement: &Placement,
        folder: &mut JobFolder<'_>,
    ) -> Result<Vec<Worker>> {
        let address = placement.address.as_ref().or(self.job.master_addr.as_ref());
        let ports = match placement.ports[..] {
            [master] => ports::next_to(master, placement.world.1.min(MAX_WORKERS) as u16),
            _ => placement.ports.clone(),
        };
        let meeting =
            Rendezvous { placement, address: address.map_or("127.0.0.1", |it| it), ports };
        let shared = self.shared_env(&meeting);
        (0..self.workers)
            .map(|place| self.worker(place, shared.clone(), &meeting, folder))
            .collect()
    }

    fn worker(
        &self,
        local_rank: usize,
        mut env: Env,
        meeting: &Rendezvous<'_>,
        folder: &mut JobFolder<'_>,
    ) -> Result<Worker> {
        let (job, Placement { world: (first_rank, world_size), role, .. }) =
            (self.job, meeting.placement);
        let (rank, attempt, point) = (first_rank + local_rank, self.attempt, &self.point);
        let variables = Variables { rank, local_rank, world_size: *world_size, attempt, point };
        set(&mut env, &["RANK", "PADDLE_GLOBAL_RANK", "PADDLE_TRAINER_ID"], rank);
        set(&mut env, &["ROLE_RANK"], role.0 + local_rank);
        // Programs pick their device by these, and an isolated worker's is its first.
        let seen_rank = if job.isolate_gpus { 0 } else { local_rank };
        set(&mut env, &["LOCAL_RANK", "PADDLE_LOCAL_RANK", "PADDLE_RANK_IN_NODE"], seen_rank);
        if let Some(port) = meeting.ports.get(1 + rank) {
            set(&mut env, &["PADDLE_CURRENT_ENDPOINT"], format!("{}:{port}", meeting.address));
        }
        let gpu = self.set_gpus(&mut env, local_rank);

        let log_dir = job.log_dir.as_ref().map(|dir| dir.render(&variables)).transpose()?;
        let log_dir = log_dir.map(|dir| folder(&dir, &file_name(&job.name))).transpose()?;
        let log_dir = log_dir.map(|dir| self.log_folder(dir));
        if let Some(dir) = log_dir.as_ref().and_then(|dir| std::path::absolute(dir).ok()) {
            env.insert("PADDLE_LOG_DIR".into(), Some(dir.into()));
        }
        for (name, value) in &job.env {
            env.insert(name.clone(), Some(value.render(&variables)?));
        }
        let cwd = job.cwd.as_ref().map(|cwd| cwd.render(&variables)).transpose()?;
        let program = Program {
            argv: job.command.render(&variables)?,
            env: env.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            cwd: cwd.map(Into::into),
            cpus: match job.conduct.bind {
                Some(bind) => binding::cpus(bind, gpu).map_err(|error| job.blame(error))?,
                None => Vec::new(),
            },
        };
        Ok(Worker { rank, program, log_dir })
    }

    fn shared_env(&self, Rendezvous { placement, address, ports }: &Rendezvous<'_>) -> Env {
        let (job, mut shared) = (self.job, Env::new());
        let env = &mut shared;
        let world = ["WORLD_SIZE", "PADDLE_GLOBAL_SIZE", "PADDLE_TRAINERS_NUM"];
        set(env, &world, placement.world.1);
        set(env, &["ROLE_WORLD_SIZE"], placement.role.1);
        set(env, &["LOCAL_WORLD_SIZE", "PADDLE_LOCAL_SIZE"], self.workers);
        set(env, &["GROUP_RANK"], placement.node_rank);
        set(env, &["GROUP_WORLD_SIZE", "PADDLE_NNODES"], placement.nodes);
        set(env, &["ROLE_NAME"], job.conduct.role.as_deref().unwrap_or("default"));
        set(env, &["MASTER_ADDR"], address);
        set(env, &["MASTER_PORT"], ports[0]);
        set(env, &["TORCHELASTIC_RUN_ID"], job.conduct.run_id.as_ref().unwrap_or(&job.name));
        let more = job.conduct.stop_signals.iter().filter_map(|it| Signal::try_from(*it).ok());
        let more = String::from_iter(more.map(|signal| format!(",{signal}")));
        set(
            env,
            &["TORCHELASTIC_SIGNALS_TO_HANDLE"],
            format!("SIGTERM,SIGINT,SIGHUP,SIGQUIT{more}"),
        );
        set(env, &["TORCHELASTIC_RESTART_COUNT"], self.attempt);
        set(env, &["TORCHELASTIC_MAX_RESTARTS"], job.restarts);
        let endpoints: Vec<_> = ports.iter().map(|port| format!("{address}:{port}")).collect();
        set(env, &["PADDLE_MASTER"], &endpoints[0]);
        if placement.world.1 < endpoints.len() {
            set(env, &["PADDLE_TRAINER_ENDPOINTS"], endpoints[1..].join(","));
        }
        for coordinate in &self.point.0 {
            let name = coordinate.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            set(env, &[&format!("MOONWARP_AXIS_{name}")], &coordinate.value);
        }
        set_unless_inherited(env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
        set_unless_inherited(env, "PYTHONUNBUFFERED", "1");
        if self.workers > 1 {
            set_unless_inherited(env, "OMP_NUM_THREADS", "1");
        }
        env.extend(slurm::restored_limits());
        // If this were inherited, no rank would host PyTorch's store, and all would time out.
        env.insert("TORCHELASTIC_USE_AGENT_STORE".into(), None);
        shared
    }

    /// Returns the host's ordinal for the worker's first GPU.
    fn set_gpus(&self, env: &mut Env, local_rank: usize) -> usize {
        let given = self.grant.visible.as_ref();
        let visible = match gpus::inherited() {
            _ if let Some(given) = given => given.len(),
            Some(entries) => entries.len(),
            None if Path::new("/dev/nvidiactl").exists() => self.workers,
            None => 0,
        };
        let own = gpus::share(visible, self.workers, local_rank);
        let seen = if self.job.isolate_gpus { own.clone() } else { 0..visible };
        if !self.grant.names.is_empty() {
            set(env, &[CLAIMED], self.grant.names.join(","));
        }
        if let Some(given) = given {
            let entries: Vec<_> = given[seen.clone()].iter().map(|gpu| &*gpu.entry).collect();
            set(env, &[gpus::VISIBLE], entries.join(","));
        }
        // Programs take the GPU that LOCAL_RANK names.
        let place = if self.job.isolate_gpus { own.start } else { local_rank % visible.max(1) };
        match visible {
            0 => set_unless_inherited(env, "PADDLE_DISTRI_BACKEND", "gloo"),
            _ => set(env, &["FLAGS_selected_gpus"], place - seen.start),
        }
        given.and_then(|given| given.get(place)).map_or(place, |gpu| gpu.index)
    }

    fn log_folder(&self, mut folder: PathBuf) -> PathBuf {
        for coordinate in &self.point.0 {
            folder.push(file_name(&format!("{}={}", coordinate.name, coordinate.value)));
        }
        folder.join(format!("attempt{}", self.attempt))
    }
}

fn set_unless_inherited(env: &mut Env, name: &str, value: &str) {
    if std::env::var_os(name).is_none() {
        set(env, &[name], value);
    }
}
