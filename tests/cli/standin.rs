//! Running the binary against the stand-in driver, which tests/standin/README.md describes.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::support::{Run, Scratch, project};

static LIBRARIES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("standin");
    Run::of(Command::new(project("tests/standin/build")).arg(&folder)).succeeds();
    folder
});

/// One line of the trace. Times are virtual nanoseconds.
#[derive(Debug, Clone, PartialEq)]
pub struct Traced {
    pub pid: u32,
    pub device: u32,
    pub stream: u32,
    pub kind: String,
    /// A kernel's unmangled name, or empty.
    pub name: String,
    pub bytes: u64,
    pub start: u64,
    pub end: u64,
}

pub struct Standin<'a> {
    scratch: &'a Scratch,
    settings: String,
    log: PathBuf,
}

impl<'a> Standin<'a> {
    /// Each has a log of its own, to which all its runs append.
    pub fn new(scratch: &'a Scratch, settings: &str) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let log =
            scratch.write(&format!("standin-{}.log", COUNT.fetch_add(1, Ordering::Relaxed)), "");
        Self { scratch, settings: settings.into(), log }
    }

    /// The binary, with the stand-in as its driver. Call `assert_no_violation` after it has run.
    pub fn command(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        self.attach(self.scratch.command(args))
    }

    #[track_caller]
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Run {
        let run = Run::of(&mut self.command(args));
        self.assert_no_violation();
        run
    }

    /// Runs `source` as `script.lua`.
    #[track_caller]
    pub fn script(&self, source: &str, flags: &[&str]) -> Run {
        self.scratch.write("script.lua", source);
        self.run(["script.lua"].iter().chain(flags))
    }

    #[track_caller]
    pub fn assert_no_violation(&self) {
        let violations = self.lines("VIOLATION ");
        assert!(
            violations.is_empty(),
            "the driver's rules were broken:\n{}",
            violations.join("\n")
        );
    }

    /// The calls that failed on a limit, such as the size of a block or of the device's memory.
    pub fn refusals(&self) -> Vec<String> {
        self.lines("REFUSED ")
    }

    /// What ran, in order. It needs `trace=1`.
    pub fn trace(&self) -> Vec<Traced> {
        let parse = |line: &String| {
            let fields = fields(line);
            Traced {
                pid: fields["pid"].parse().unwrap(),
                device: fields["device"].parse().unwrap(),
                stream: fields["stream"].parse().unwrap(),
                kind: fields["kind"].into(),
                name: fields["name"].into(),
                bytes: fields["bytes"].parse().unwrap(),
                start: fields["start"].parse().unwrap(),
                end: fields["end"].parse().unwrap(),
            }
        };
        self.lines("TRACE ").iter().map(parse).collect()
    }

    /// The virtual nanoseconds for which devices worked, over all contexts that have ended.
    pub fn busy(&self) -> u64 {
        self.lines("BUSY ").iter().map(|line| fields(line)["busy"].parse::<u64>().unwrap()).sum()
    }

    fn attach(&self, mut command: Command) -> Command {
        let old = self.settings.split_whitespace().any(|word| word == "elapsed_v2=0");
        let folder = if old { LIBRARIES.join("before-12.8") } else { LIBRARIES.clone() };
        command.env("LD_LIBRARY_PATH", folder);
        command.env("STANDIN", &self.settings).env("STANDIN_LOG", &self.log);
        for name in ["CUDA_VISIBLE_DEVICES", "CUDA_MODULE_LOADING", "CUDA_LAUNCH_BLOCKING"] {
            command.env_remove(name);
        }
        command
    }

    fn lines(&self, prefix: &str) -> Vec<String> {
        let log = std::fs::read_to_string(&self.log).unwrap();
        log.lines().filter_map(|line| line.strip_prefix(prefix)).map(String::from).collect()
    }
}

fn fields(line: &str) -> HashMap<&str, &str> {
    line.split(' ').filter_map(|word| word.split_once('=')).collect()
}
