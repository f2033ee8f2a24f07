//! `moonwarp cleanup`. It is pointed at plain files in a scratch folder, which only the test's own
//! processes can have open.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use crate::support::standin::Standin;
use crate::support::{Run, Scratch, eventually};

struct Holder(Child);

impl Holder {
    fn of(scratch: &Scratch, file: &str, before: &str) -> Self {
        let file = File::open(scratch.write(file, "")).unwrap();
        let script = format!("{before} exec sleep 300");
        let child = Command::new("sh").args(["-c", &script]).stdin(file).spawn().unwrap();
        let name = format!("/proc/{}/comm", child.id());
        eventually("the holder sleeps", || std::fs::read_to_string(&name).unwrap() == "sleep\n");
        Self(child)
    }

    fn ended_by(&mut self) -> Option<i32> {
        self.0.try_wait().unwrap().and_then(|status| status.signal())
    }
}

impl Drop for Holder {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn confined(scratch: &Scratch, mut command: Command) -> Command {
    command.env("MOONWARP_DEVICE_DIR", scratch.path("dev")).stdin(Stdio::null());
    command
}

fn cleanup(scratch: &Scratch, flags: &[&str]) -> Command {
    confined(scratch, scratch.command(["cleanup"].iter().chain(flags)))
}

#[test]
fn holders_are_listed_and_ended_only_on_request() {
    let scratch = Scratch::new();
    let mut plain = Holder::of(&scratch, "dev/nvidia0", "");
    let mut stubborn = Holder::of(&scratch, "dev/nvidia-uvm", "trap '' TERM;");
    let mut bystander = Holder::of(&scratch, "elsewhere/nvidia0", "");
    let user = nix::unistd::User::from_uid(nix::unistd::getuid()).unwrap().map(|user| user.name);

    let listed = Run::of(&mut cleanup(&scratch, &[])).succeeds().prints(&user.unwrap_or_default());
    let listed = listed.prints(&plain.0.id().to_string()).prints("nvidia-uvm").prints("sleep 300");
    assert_eq!(listed.stdout.lines().count(), 3);
    Run::of(&mut cleanup(&scratch, &["--kill"])).exits(2).warns("add --yes");
    assert_eq!((plain.ended_by(), stubborn.ended_by()), (None, None));

    Run::of(&mut cleanup(&scratch, &["--kill", "--yes", "--grace", "0.5"])).succeeds();
    assert_eq!(
        (plain.ended_by(), stubborn.ended_by(), bystander.ended_by()),
        (Some(15), Some(9), None)
    );
    Run::of(&mut cleanup(&scratch, &[])).succeeds().warns("no process");
}

#[test]
fn on_a_terminal_it_asks_first() {
    let scratch = Scratch::new();
    let mut holder = Holder::of(&scratch, "dev/nvidia0", "");
    for (answer, code, signal) in [("\n", 1, None), ("y\n", 0, Some(15))] {
        let terminal = nix::pty::openpty(None, None).unwrap();
        let mut keyboard = File::from(terminal.master);
        keyboard.write_all(answer.as_bytes()).unwrap();
        Run::of(cleanup(&scratch, &["--kill"]).stdin(terminal.slave)).exits(code).warns("[y/N]");
        assert_eq!(holder.ended_by(), signal);
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn nvml_adds_memory_but_cannot_accuse_a_process_that_holds_nothing() {
    let scratch = Scratch::new();
    let holder = Holder::of(&scratch, "dev/nvidia0", "");
    let bystander = Holder::of(&scratch, "elsewhere/file", "");
    let script = "for _, h in ipairs(proc.gpu_holders()) do print(h.pid, h.command, #h.devices, h.memory ~= nil) end";
    for (listed, has_memory) in [(&holder, true), (&bystander, false)] {
        let standin = Standin::new(&scratch, &format!("other_process={}", listed.0.id()));
        let run = Run::of(&mut confined(&scratch, standin.command(["-e", script]))).succeeds();
        assert_eq!(run.stdout, format!("{}\tsleep 300\t1\t{has_memory}\n", holder.0.id()));
    }
}

#[test]
#[ignore = "needs NVRTC: run tests/run"]
fn the_wider_records_of_early_535_drivers_are_read_safely() {
    let scratch = Scratch::new();
    let holder = Holder::of(&scratch, "dev/nvidia0", "");
    let script = "for _, h in ipairs(proc.gpu_holders()) do print(h.pid, h.memory) end";
    for others in [1, 40] {
        let settings = format!("wide_records={others} other_process={}", holder.0.id());
        let standin = Standin::new(&scratch, &settings);
        let run = Run::of(&mut confined(&scratch, standin.command(["-e", script]))).succeeds();
        standin.assert_no_violation();
        assert_eq!(run.stdout, format!("{}\t{}\n", holder.0.id(), 256 << 20));
    }
}

#[test]
fn a_defunct_process_whose_threads_run_on_is_found() {
    let scratch = Scratch::new();
    let program = "import ctypes, threading, time
threading.Thread(target=time.sleep, args=[300]).start()
ctypes.CDLL(None).pthread_exit(None)";
    let file = File::open(scratch.write("dev/nvidia0", "")).unwrap();
    let mut holder =
        Holder(Command::new("python3").args(["-c", program]).stdin(file).spawn().unwrap());
    let process = procfs::process::Process::new(holder.0.id() as i32).unwrap();
    eventually("its main thread has ended", || process.stat().unwrap().state == 'Z');
    let run = Run::of(&mut cleanup(&scratch, &["--kill", "--yes"])).succeeds();
    run.warns(&format!("ended process {}", holder.0.id()));
    assert_eq!(holder.ended_by(), Some(15));
}
