//! What each worker of a run is started with: its command, variables, directory and CPUs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::gpus::{self, Gpu};
use super::job::{Bind, Job, Variables, Workers};
use super::ports;
use super::validate::MAX_WORKERS;
use crate::child::Program;
use crate::model::Result;
use crate::model::space::Point;

/// One point of a job's axes, with the GPUs that it was granted.
pub struct Run<'a> {
    pub id: usize,
    pub job: &'a Job,
    pub point: Point,
    pub gpus: Vec<Gpu>,
    pub attempt: u32,
}

/// How the workers of one attempt find each other.
pub struct Rendezvous {
    pub address: String,
    /// The master's port, and then one for each rank, which Paddle wants.
    pub ports: Vec<u16>,
}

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
    pub fn workers(&self) -> usize {
        match self.job.workers {
            Workers::Count(count) => count,
            Workers::PerGpu => self.gpus.len(),
        }
    }

    fn workers_on_first(&self, nodes: usize) -> usize {
        match &self.job.workers_by_node {
            Some(workers) => workers.iter().take(nodes).sum(),
            None => self.workers() * nodes,
        }
    }

    fn world_size(&self) -> usize {
        self.workers_on_first(self.job.nodes)
    }

    pub fn rendezvous(&self, promised: impl Fn(u16) -> bool) -> Result<Rendezvous> {
        let address = self.job.master_addr.clone().unwrap_or_else(|| "127.0.0.1".into());
        let ports = match ports::fixed_master(self.job) {
            None => ports::free(1 + self.workers(), promised)?,
            Some(master) => ports::next_to(master, self.world_size().min(MAX_WORKERS) as u16),
        };
        Ok(Rendezvous { address, ports })
    }

    pub fn plan_workers(&self, rendezvous: &Rendezvous) -> Result<Vec<Worker>> {
        let shared = self.shared_env(rendezvous);
        let worker = |local_rank| self.worker(local_rank, shared.clone(), rendezvous);
        (0..self.workers()).map(worker).collect()
    }

    fn worker(&self, local_rank: usize, mut env: Env, meeting: &Rendezvous) -> Result<Worker> {
        let job = self.job;
        let rank = self.workers_on_first(job.node_rank.unwrap_or(0)) + local_rank;
        let (world_size, attempt, point) = (self.world_size(), self.attempt, &self.point);
        let variables = Variables { rank, local_rank, world_size, attempt, point };
        set(&mut env, &["RANK", "ROLE_RANK", "PADDLE_GLOBAL_RANK", "PADDLE_TRAINER_ID"], rank);
        // Programs pick their device by these, and an isolated worker's is its first.
        let seen_rank = if job.isolate_gpus { 0 } else { local_rank };
        set(&mut env, &["LOCAL_RANK", "PADDLE_LOCAL_RANK", "PADDLE_RANK_IN_NODE"], seen_rank);
        if let Some(port) = meeting.ports.get(1 + rank) {
            set(&mut env, &["PADDLE_CURRENT_ENDPOINT"], format!("{}:{port}", meeting.address));
        }
        let gpu = self.set_gpus(&mut env, local_rank);

        let log_dir = job.log_dir.as_ref().map(|dir| dir.render(&variables)).transpose()?;
        let log_dir = log_dir.map(|dir| self.log_folder(&dir));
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
            cpus: match job.bind {
                Some(Bind::Numa) => gpus::near_cpus(gpu).map_err(|error| job.blame(error))?,
                None => Vec::new(),
            },
        };
        Ok(Worker { rank, program, log_dir })
    }

    fn shared_env(&self, Rendezvous { address, ports }: &Rendezvous) -> Env {
        let (job, mut shared) = (self.job, Env::new());
        let env = &mut shared;
        let world = ["WORLD_SIZE", "ROLE_WORLD_SIZE", "PADDLE_GLOBAL_SIZE", "PADDLE_TRAINERS_NUM"];
        set(env, &world, self.world_size());
        set(env, &["LOCAL_WORLD_SIZE", "PADDLE_LOCAL_SIZE"], self.workers());
        set(env, &["GROUP_RANK"], job.node_rank.unwrap_or(0));
        set(env, &["GROUP_WORLD_SIZE", "PADDLE_NNODES"], job.nodes);
        set(env, &["ROLE_NAME"], "default");
        set(env, &["MASTER_ADDR"], address);
        set(env, &["MASTER_PORT"], ports[0]);
        set(env, &["TORCHELASTIC_RUN_ID"], &job.name);
        set(env, &["TORCHELASTIC_RESTART_COUNT"], self.attempt);
        set(env, &["TORCHELASTIC_MAX_RESTARTS"], job.restarts);
        let endpoints: Vec<_> = ports.iter().map(|port| format!("{address}:{port}")).collect();
        set(env, &["PADDLE_MASTER"], &endpoints[0]);
        if self.world_size() < endpoints.len() {
            set(env, &["PADDLE_TRAINER_ENDPOINTS"], endpoints[1..].join(","));
        }
        for coordinate in &self.point.0 {
            let name = coordinate.name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            set(env, &[&format!("MOONWARP_AXIS_{name}")], &coordinate.value);
        }
        set_unless_inherited(env, "TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
        set_unless_inherited(env, "PYTHONUNBUFFERED", "1");
        if self.workers() > 1 {
            set_unless_inherited(env, "OMP_NUM_THREADS", "1");
        }
        env.extend(super::slurm::restored_limits());
        // If this were inherited, no rank would host PyTorch's store, and all would time out.
        env.insert("TORCHELASTIC_USE_AGENT_STORE".into(), None);
        shared
    }

    /// Returns the host's ordinal for the worker's first GPU.
    fn set_gpus(&self, env: &mut Env, local_rank: usize) -> usize {
        let is_managed = gpus::is_managed(self.job);
        let visible = match gpus::inherited() {
            _ if is_managed => self.gpus.len(),
            Some(entries) => entries.len(),
            None if Path::new("/dev/nvidiactl").exists() => self.workers(),
            None => 0,
        };
        let own = gpus::share(visible, self.workers(), local_rank);
        let seen = if self.job.isolate_gpus { own.clone() } else { 0..visible };
        if is_managed {
            let entries: Vec<_> = self.gpus[seen.clone()].iter().map(|gpu| &*gpu.entry).collect();
            set(env, &[gpus::VISIBLE], entries.join(","));
        }
        // Programs take the GPU that LOCAL_RANK names.
        let place = if self.job.isolate_gpus { own.start } else { local_rank % visible.max(1) };
        match visible {
            0 => set_unless_inherited(env, "PADDLE_DISTRI_BACKEND", "gloo"),
            _ => set(env, &["FLAGS_selected_gpus"], place - seen.start),
        }
        self.gpus.get(place).map_or(place, |gpu| gpu.index)
    }

    fn log_folder(&self, log_dir: &Path) -> PathBuf {
        let mut folder = log_dir.join(file_name(&self.job.name));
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

/// Different texts give different names, and none leads out of its folder.
fn file_name(text: &str) -> String {
    let name = text.replace('%', "%25").replace('/', "%2F");
    name.strip_prefix('.').map_or(name.clone(), |rest| format!("%2E{rest}"))
}
