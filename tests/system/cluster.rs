//! A real Slurm cluster for each test. `slurm-cluster`, beside this file, describes it.

use std::fs::File;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::support::{Run, Scratch, eventually, heed_signals, project};

pub const MOONWARP: &str = env!("CARGO_BIN_EXE_moonwarp");

pub struct Cluster {
    namespace: Child,
    state: Scratch,
    /// The root folder of the Debian whose Slurm runs, if that is not this one.
    system: Option<PathBuf>,
    /// The working directory of clients, and so of jobs.
    pub work: Scratch,
}

impl Cluster {
    /// With the Slurm that is installed.
    pub fn start() -> Self {
        Self::start_in(None)
    }

    pub fn start_with_slurm_24_11() -> Self {
        Self::start_in(Some(project("target/system-parts/slurm-24.11")))
    }

    fn start_in(system: Option<PathBuf>) -> Self {
        let state = Scratch::new();
        let log = File::create(state.path("log")).unwrap();
        let mut command = Command::new(project("tests/system/slurm-cluster"));
        command
            .arg(state.path(""))
            .args(&system)
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log);
        let mut cluster =
            Self { namespace: command.spawn().unwrap(), state, system, work: Scratch::new() };
        eventually("the nodes are idle", || {
            let has_ended = cluster.namespace.try_wait().unwrap().is_some();
            assert!(!has_ended, "Slurm did not start:\n{}", cluster.state.read("log"));
            cluster.state.path("ready").exists()
        });
        cluster
    }

    /// A program on the login node, with the variables that the binary has in other tests.
    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--net", "--target", &self.namespace.id().to_string()]);
        if let Some(system) = &self.system {
            let with_its_usr = r#"mount --bind "$0/usr" /usr; exec "$@""#;
            command.args(["unshare", "--mount", "sh", "-ec", with_its_usr]).arg(system);
        }
        command.args(words);
        heed_signals(&mut command);
        let usual = self.work.command([""; 0]);
        command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
        command.env("SLURM_CONF", self.state.path("slurm.conf")).current_dir(self.work.path(""));
        command
    }

    pub fn run(&self, words: &[&str]) -> Run {
        Run::of(&mut self.command(words))
    }

    /// Splits `flags` at spaces, and adds `rest` as it is.
    pub fn moonwarp(&self, flags: &str, rest: &[&str]) -> Command {
        let words = [MOONWARP].into_iter().chain(flags.split(' ')).chain(rest.iter().copied());
        let mut command = self.command(&Vec::from_iter(words));
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn await_files(&self, names: &[&str]) {
        eventually("the files exist", || names.iter().all(|name| self.work.path(name).exists()));
    }

    /// The ids of the jobs that have not ended.
    pub fn queue(&self) -> Vec<String> {
        let listing = self.run(&["squeue", "--noheader", "--array", "--format=%i"]).succeeds();
        listing.stdout.lines().map(Into::into).collect()
    }

    /// The command lines of the processes that jobs have in the working directory.
    pub fn job_processes(&self) -> Vec<Vec<String>> {
        let work = self.work.path("").canonicalize().unwrap();
        let processes = procfs::process::all_processes().unwrap().flatten();
        let inside = processes.filter(|process| process.cwd().is_ok_and(|cwd| cwd == work));
        inside.filter_map(|process| process.cmdline().ok()).collect()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.namespace.kill();
        let _ = self.namespace.wait();
    }
}
