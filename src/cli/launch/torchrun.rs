//! The flags and variables that torchrun has and a job has no key for.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use nix::sys::signal::Signal;

use crate::cli::flags::time;
use crate::jobs::{Conduct, Job, MeetingRules, StreamChoice};
use crate::model::{Error, Result};
use crate::os::interrupt;

const C10D_PORT: u16 = 29400;
const GRACE: Duration = Duration::from_secs(30);

/// The flags for which `PET_` and the name in capitals gives a default.
const WITH_VALUES: [&str; 23] = [
    "nnodes",
    "nproc_per_node",
    "rdzv_backend",
    "rdzv_endpoint",
    "rdzv_id",
    "rdzv_conf",
    "max_restarts",
    "monitor_interval",
    "start_method",
    "event_log_handler",
    "role",
    "log_dir",
    "redirects",
    "tee",
    "local_ranks_filter",
    "duplicate_stdout_filters",
    "duplicate_stderr_filters",
    "node_rank",
    "master_addr",
    "master_port",
    "local_addr",
    "signals_to_handle",
    "shutdown_timeout",
];
const SWITCHES: [&str; 5] = ["standalone", "module", "no_python", "run_path", "virtual_local_rank"];

#[derive(clap::Args)]
#[command(next_help_heading = "As in torchrun, whose PET_* variables work too")]
pub struct TorchrunFlags {
    /// Run the command as a Python module
    #[arg(short, long, conflicts_with = "no_python")]
    pub module: bool,
    /// Run the command as it is, without Python
    #[arg(long)]
    pub no_python: bool,
    /// Run the command as a Python script, whatever its name
    #[arg(long)]
    pub run_path: bool,
    /// One node and a free port, which is the default outside Slurm
    #[arg(long)]
    pub standalone: bool,
    /// With c10d, the nodes need no ranks, and may come and go
    #[arg(long, value_name = "static|c10d", default_value = "static")]
    rdzv_backend: String,
    /// Where the nodes meet
    #[arg(long, value_name = "HOST[:PORT]")]
    rdzv_endpoint: Option<String>,
    /// The job's id, which all its nodes must give
    #[arg(long, value_name = "ID")]
    rdzv_id: Option<String>,
    /// join_timeout, last_call_timeout, keep_alive_interval, keep_alive_max_attempt or is_host
    #[arg(long, value_name = "KEY=VALUE,...")]
    pub rdzv_conf: Option<String>,
    /// The address at which the workers reach this node, if it is the first
    #[arg(long, value_name = "HOST")]
    local_addr: Option<String>,
    /// The workers' ROLE_NAME
    #[arg(long, value_name = "NAME")]
    role: Option<String>,
    /// Send stdout (1), stderr (2) or both (3) only to the log files; 0:1,1:2 is by local rank
    #[arg(short, long, value_name = "STREAMS")]
    redirects: Option<StreamChoice>,
    /// As --redirects, but to the console too
    #[arg(short, long, value_name = "STREAMS")]
    tee: Option<StreamChoice>,
    /// Also keep the lines with any of these texts in filtered_stdout.log; ,, is a comma
    #[arg(long, value_name = "A,B")]
    duplicate_stdout_filters: Option<String>,
    /// The same for stderr
    #[arg(long, value_name = "A,B")]
    duplicate_stderr_filters: Option<String>,
    /// With SIGUSR1 or SIGUSR2 among them, that signal also stops the job
    #[arg(long, value_name = "SIGNALS")]
    signals_to_handle: Option<String>,
    /// Needless, as a worker's end is noticed at once
    #[arg(long, value_name = "TIME", value_parser = time)]
    monitor_interval: Option<Duration>,
    /// Needless, as each worker is a program of its own
    #[arg(long, value_name = "HOW", value_parser = ["spawn", "fork", "forkserver"])]
    start_method: Option<String>,
    /// Python's plug-ins cannot be loaded, and events always go to stderr
    #[arg(long, value_name = "NAME", value_parser = ["null", "console"])]
    event_log_handler: Option<String>,
    /// Python's plug-ins cannot be loaded
    #[arg(long, value_name = "NAME", value_parser = ["default"])]
    logs_specs: Option<String>,
}

/// Puts the flags that the `PET_` variables stand for before the user's own, which so prevail.
pub fn insert_defaults(args: &mut Vec<OsString>) {
    let variable = |name: &str| {
        std::env::var_os(format!("PET_{}", name.to_uppercase())).filter(|it| !it.is_empty())
    };
    let with_value =
        |name: &str| Some([format!("--{name}=").into(), variable(name)?].join("".as_ref()));
    let values = WITH_VALUES.into_iter().filter_map(with_value);
    let switches = SWITCHES.into_iter().filter(|name| variable(name).is_some_and(|it| it != "0"));
    args.splice(2..2, values.chain(switches.map(|name| format!("--{name}").into())));
}

pub fn grace(is_torchruns: bool) -> Result<Option<Duration>> {
    const NAME: &str = "TORCH_ELASTIC_SHUTDOWN_TIMEOUT";
    let given =
        std::env::var(NAME).ok().map(|text| time(&text).map_err(|error| error.context(NAME)));
    Ok(given.transpose()?.or(is_torchruns.then_some(GRACE)))
}

/// Where the files of `--redirects` and `--tee` go if no folder is named.
pub fn default_log_dir(dry_run: bool, is_on_slurm: bool) -> Result<PathBuf> {
    // The compute nodes' temporary folders are not this one.
    let parent = if is_on_slurm { ".".into() } else { std::env::temp_dir() };
    let folder = tempfile::TempDir::with_prefix_in("moonwarp-logs-", parent)
        .map_err(|cause| Error::io("make a folder for the logs", cause))?;
    if dry_run {
        return Ok(folder.path().into());
    }
    notice!("the logs are in {}; --log-dir names another folder", folder.path().display());
    Ok(folder.keep())
}

impl TorchrunFlags {
    pub fn has_endpoint(&self) -> bool {
        self.rdzv_endpoint.as_ref().is_some_and(|it| !it.trim().is_empty()) && !self.standalone
    }

    pub fn wants_files(&self) -> bool {
        [&self.redirects, &self.tee].into_iter().flatten().any(|streams| !streams.is_empty())
            || self.duplicate_stdout_filters.is_some()
            || self.duplicate_stderr_filters.is_some()
    }

    pub fn conduct(&self) -> Result<Conduct> {
        let texts = |list: &Option<String>| {
            let list = list.as_deref().unwrap_or_default().replace(",,", "\0");
            list.split(',')
                .filter(|text| !text.is_empty())
                .map(|text| text.replace('\0', ","))
                .collect()
        };
        let mut stop_signals = Vec::new();
        for name in self.signals_to_handle.iter().flat_map(|names| names.split(',')) {
            match name.trim().parse() {
                Ok(signal @ (Signal::SIGUSR1 | Signal::SIGUSR2)) => {
                    stop_signals.push(signal as i32)
                }
                Ok(signal) if signal == Signal::SIGQUIT || interrupt::SIGNALS.contains(&signal) => {
                }
                _ => bail!(
                    Value,
                    "--signals-to-handle takes SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1 and SIGUSR2, not '{name}'"
                ),
            }
        }
        Ok(Conduct {
            role: self.role.clone(),
            run_id: self.rdzv_id.clone().filter(|_| !self.standalone),
            redirects: self.redirects.clone().unwrap_or_default(),
            tee: self.tee.clone().unwrap_or_default(),
            duplicates: [&self.duplicate_stdout_filters, &self.duplicate_stderr_filters].map(texts),
            stop_signals,
            ..Conduct::default()
        })
    }

    /// Says whether the nodes get their ranks as they come.
    pub fn apply_rendezvous(&self, job: &mut Job) -> Result<bool> {
        job.meeting.identity = self.rdzv_id.clone().unwrap_or_default();
        job.meeting.local_addr.clone_from(&self.local_addr);
        for setting in
            self.rdzv_conf.iter().flat_map(|all| all.split(',')).filter(|it| !it.trim().is_empty())
        {
            configure(&mut job.meeting, setting)
                .map_err(|error| error.context(format!("--rdzv-conf {setting}")))?;
        }
        let is_dynamic = match &*self.rdzv_backend {
            _ if self.standalone => false,
            "static" => false,
            "c10d" => true,
            other => bail!(
                Value,
                "--rdzv-backend {other} cannot be had; use c10d, which needs no server, with one node's address as the endpoint"
            ),
        };
        let endpoint = self
            .rdzv_endpoint
            .as_deref()
            .filter(|_| self.has_endpoint())
            .map(endpoint)
            .transpose()?;
        if is_dynamic {
            let (host, port) = endpoint.unwrap_or(("localhost".into(), None));
            job.node_rank = None;
            (job.master_addr, job.master_port) = match job.nodes.max {
                1 => (None, None),
                _ => (Some(host), port.or(Some(C10D_PORT))),
            };
        } else if let Some((host, port)) = endpoint {
            job.master_addr = Some(host);
            job.master_port =
                port.or(job.master_port).filter(|port| *port != 0 || job.nodes.max > 1);
        }
        Ok(is_dynamic)
    }
}

fn endpoint(text: &str) -> Result<(String, Option<u16>)> {
    let text = text.trim();
    let (host, port) = text
        .rsplit_once(':')
        .filter(|_| !text.ends_with(']'))
        .map_or((text, None), |it| (it.0, Some(it.1)));
    match (host.trim_matches(['[', ']']), port.map(str::parse).transpose()) {
        (host, Ok(port)) if !host.is_empty() => Ok((host.into(), port)),
        _ => bail!(Value, "--rdzv-endpoint is '{text}'; write it as HOST or HOST:PORT"),
    }
}

fn configure(rules: &mut MeetingRules, setting: &str) -> Result<()> {
    let Some((key, value)) = setting.split_once('=') else { bail!(Value, "write it as KEY=VALUE") };
    match (key.trim(), value.trim()) {
        ("join_timeout" | "timeout", value) => rules.join_timeout = time(value)?,
        ("last_call_timeout", value) => rules.last_call = time(value)?,
        ("keep_alive_interval", value) => rules.beat = time(value)?,
        ("keep_alive_max_attempt", value) => {
            rules.missed_beats = value
                .parse()
                .ok()
                .filter(|it| *it > 0)
                .ok_or(error!(Value, "give a whole number from 1"))?;
        }
        ("is_host", value) => match &*value.to_lowercase() {
            "1" | "true" | "t" | "yes" | "y" => rules.is_host = Some(true),
            "0" | "false" | "f" | "no" | "n" => rules.is_host = Some(false),
            _ => bail!(Value, "give true or false"),
        },
        ("store_type", "tcp") => {}
        ("store_type", other) => {
            bail!(Value, "a store of type {other} cannot be had; the nodes meet over TCP")
        }
        (key, _) => notice!("--rdzv-conf {key} has nothing to set here"),
    }
    Ok(())
}
