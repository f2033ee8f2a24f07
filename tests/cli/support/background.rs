//! The binary, left running while a test acts on it.

use std::fs::File;
use std::process::{Child, Command, Output, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{Run, Scratch, eventually};

pub struct Background<'a> {
    pub scratch: &'a Scratch,
    child: Child,
    logs: [String; 2],
}

impl<'a> Background<'a> {
    pub fn start(scratch: &'a Scratch, command: &mut Command) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let logs = ["stdout", "stderr"].map(|name| format!("{name}.{number}"));
        let [stdout, stderr] =
            logs.each_ref().map(|name| File::create(scratch.path(name)).unwrap());
        let child = command.stdin(Stdio::null()).stdout(stdout).stderr(stderr).spawn().unwrap();
        Self { scratch, child, logs }
    }

    /// `launch FLAGS -- sh -c SCRIPT`
    pub fn launch(scratch: &'a Scratch, flags: &str, script: &str) -> Self {
        Self::start(scratch, &mut launch(scratch, flags, script))
    }

    /// Waits for the text on either stream.
    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        let has = |name: &String| self.scratch.read(name).contains(text);
        eventually(&format!("it shows {text:?}"), || self.logs.iter().any(has));
        self
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id() as i32)
    }

    pub fn signal(&self, signal: Signal) -> &Self {
        kill(self.pid(), signal).unwrap();
        self
    }

    #[track_caller]
    pub fn finish(mut self) -> Run {
        eventually("it ends", || self.child.try_wait().unwrap().is_some());
        let [stdout, stderr] =
            self.logs.each_ref().map(|name| self.scratch.read(name).into_bytes());
        Output { status: self.child.wait().unwrap(), stdout, stderr }.into()
    }
}

impl Drop for Background<'_> {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        // The test runner shows this if the test has failed.
        self.logs.iter().for_each(|name| println!("{name}:\n{}", self.scratch.read(name)));
    }
}

pub fn launch(scratch: &Scratch, flags: &str, script: &str) -> Command {
    let flags = flags.split_whitespace();
    scratch.command(["launch"].into_iter().chain(flags).chain(["--", "sh", "-c", script]))
}
