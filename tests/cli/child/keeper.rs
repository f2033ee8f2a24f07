//! No process outlives the host, however the host ends and however the process hides.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use procfs::process::Process;

use crate::support::background::Background;
use crate::support::processes::{assert_deserted, inhabitants};
use crate::support::{Scratch, eventually};

/// Each leaves a `sleep` or two behind, and then says that it is up.
const WORKERS: [(&str, &str); 5] = [
    ("plain", "up"),
    ("forking", "sleep 300 & up"),
    ("setsid", r#"setsid sh -c 'touch "up.$0"; exec sleep 300' $$ &"#),
    ("double-forking", r#"(setsid sh -c '(sleep 300 &); touch "up.$0"' $$ &)"#),
    ("SIGTERM-ignoring", "trap '' TERM; setsid sleep 300 & up"),
];

/// Waits for a file called `go`, and exits with the code in it. Rank 1 stays if that is a failure.
const STAY: &str = r#"
until [ -s go ]; do sleep 0.02; done
[ "$RANK$(cat go)" = 17 ] && exec sleep 300
exit "$(cat go)""#;

/// A host in a process group of its own. Its descendants are known by their working directory.
fn start(scratch: &Scratch, mut command: Command) -> Background<'_> {
    Background::start(scratch, command.process_group(0))
}

fn until_files(scratch: &Scratch, prefix: &str, count: usize) {
    eventually(&format!("{count} files are called {prefix}*"), || {
        let files = std::fs::read_dir(scratch.path("")).unwrap().flatten();
        files.filter(|file| file.file_name().to_string_lossy().starts_with(prefix)).count() >= count
    });
}

fn keepers(host: &Background<'_>) -> Vec<Pid> {
    let is_child =
        |process: &Process| process.stat().is_ok_and(|it| it.ppid == host.pid().as_raw());
    inhabitants(host.scratch).into_iter().filter(is_child).map(|it| Pid::from_raw(it.pid)).collect()
}

/// Starts two of each kind of worker through `args`, ends the host by `end`, and expects `code`.
fn matrix(args: &[&str], end: impl Fn(&Background<'_>), code: i32) {
    let mut bystander = Command::new("sleep").arg("300").spawn().unwrap();
    for (kind, body) in WORKERS {
        let scratch = Scratch::new();
        scratch.write("worker.sh", format!("up() {{ touch up.$$; }}\n{body}{STAY}"));
        let host = start(&scratch, scratch.command(args));
        if code != 124 {
            until_files(&scratch, "up.", 2);
        }
        end(&host);
        host.finish().exits(code);
        if code < 0 {
            eventually(&format!("{kind} workers are gone"), || inhabitants(&scratch).is_empty());
        }
        assert_deserted(&scratch, kind);
    }
    assert!(bystander.try_wait().unwrap().is_none(), "the bystander was ended");
    bystander.kill().unwrap();
    bystander.wait().unwrap();
}

const LAUNCH: [&str; 7] = ["launch", "-n", "2", "--grace", "0.2", "sh", "worker.sh"];

fn go(code: &'static str) -> impl Fn(&Background<'_>) {
    move |host| drop(host.scratch.write("go", code))
}

#[test]
fn nothing_survives_success() {
    matrix(&LAUNCH, go("0"), 0);
}

#[test]
fn nothing_survives_a_failure() {
    matrix(&LAUNCH, go("7"), 7);
}

#[test]
fn nothing_survives_a_timeout() {
    matrix(
        &["launch", "-n", "2", "--grace", "0.2", "--timeout", "0.5", "sh", "worker.sh"],
        |_| {},
        124,
    );
}

#[test]
fn nothing_survives_a_signal() {
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        matrix(&LAUNCH, |host| killpg(host.pid(), signal).unwrap(), 128 + signal as i32);
    }
}

#[test]
fn nothing_survives_sigkill_to_the_host_or_its_group() {
    matrix(&LAUNCH, |host| _ = host.signal(Signal::SIGKILL), -9);
    matrix(&LAUNCH, |host| killpg(host.pid(), Signal::SIGKILL).unwrap(), -9);
}

#[test]
fn nothing_survives_sigkill_to_the_keeper() {
    matrix(&LAUNCH, |host| kill(keepers(host)[0], Signal::SIGKILL).unwrap(), 137);
}

#[test]
fn nothing_survives_the_end_of_a_script() {
    for (last_words, code) in
        [("", 0), ("error 'late'", 1), ("os.exit(5)", 5), ("os.exit(6, true)", 6)]
    {
        let script = format!(
            "for _ = 1, 2 do proc.spawn {{ 'sh', 'worker.sh', grace = 0.2 }} end collectgarbage()
             repeat timer.sleep(0.01) until io.open('end') {last_words}"
        );
        matrix(&["-e", &script], |host| drop(host.scratch.write("end", "")), code);
    }
}

#[test]
fn the_standard_library_leaves_no_orphan() {
    let script = "os.execute 'setsid sleep 300 &'
        local pipe = io.popen 'setsid sleep 300 & exec sleep 300'
        io.open('up', 'w'):close() os.execute 'sleep 300'";
    for (signal, code) in [(Signal::SIGKILL, -9), (Signal::SIGTERM, 143)] {
        let scratch = Scratch::new();
        let host = start(&scratch, scratch.command(["-e", script]));
        until_files(&scratch, "up", 1);
        killpg(host.pid(), signal).unwrap();
        host.finish().exits(code);
        eventually("all are gone", || inhabitants(&scratch).is_empty());
    }
    let scratch = Scratch::new();
    let script = "os.execute 'setsid sleep 300 &' io.popen 'sleep 300'
        io.popen('sleep 0.1; cat', 'w'):write 'unclosed'";
    start(&scratch, scratch.command(["-e", script])).finish().succeeds().prints("unclosed");
    assert_deserted(&scratch, "os.execute");
}

#[test]
fn a_child_that_the_host_inherited_is_spared() {
    let scratch = Scratch::new();
    let mut shell = Command::new("sh");
    let script = r#"cat <&3 >/dev/null & exec "$0" launch sh -c 'kill -9 $PPID; sleep 300'"#;
    shell.args(["-c", &format!("exec 3<&0; {script}"), env!("CARGO_BIN_EXE_moonwarp")]);
    shell.current_dir(scratch.path("")).stdin(Stdio::piped()).stderr(Stdio::null());
    let mut host = shell.spawn().unwrap();
    let keeps_cat_alive = host.stdin.take();
    assert_eq!(host.wait().unwrap().code(), Some(137));
    assert_eq!(inhabitants(&scratch).len(), 1);
    drop(keeps_cat_alive);
}

const STUBBORN: &str =
    "trap 'echo saving; touch term.$$' INT TERM; touch up.$$; while :; do sleep 0.02; done";

#[test]
fn a_second_ctrl_c_skips_the_grace() {
    let spawn = format!("proc.spawn {{ 'sh', '-c', [[{STUBBORN}]], grace = 3600 }}:wait()");
    for args in [&["launch", "--grace", "1h", "sh", "-c", STUBBORN][..], &["-e", &spawn]] {
        let scratch = Scratch::new();
        let host = start(&scratch, scratch.command(args));
        until_files(&scratch, "up.", 1);
        host.signal(Signal::SIGINT);
        until_files(&scratch, "term.", 1);
        host.signal(Signal::SIGINT);
        host.finish().exits(130).prints("saving");
        assert_deserted(&scratch, args[0]);
    }
}

#[test]
fn user_signals_are_forwarded_and_nohup_is_respected() {
    let scratch = Scratch::new();
    let worker =
        "trap 'touch one.$$' USR1; trap 'exit 0' USR2; touch up.$$; while :; do sleep 0.02; done";
    let mut nohup = Command::new("nohup");
    nohup.args([env!("CARGO_BIN_EXE_moonwarp"), "launch", "-n", "2", "sh", "-c", worker]);
    nohup.current_dir(scratch.path(""));
    let host = start(&scratch, nohup);
    until_files(&scratch, "up.", 2);
    host.signal(Signal::SIGHUP);
    host.signal(Signal::SIGUSR1);
    until_files(&scratch, "one.", 2);
    host.signal(Signal::SIGUSR2);
    host.finish().succeeds();
}

#[test]
fn ctrl_z_stops_the_workers_until_the_host_goes_on() {
    let scratch = Scratch::new();
    let worker = "echo $$ >pid; touch up; exec sleep 300";
    let host = start(&scratch, scratch.command(["launch", "sh", "-c", worker]));
    until_files(&scratch, "up", 1);
    let pids = [host.pid().as_raw(), scratch.read("pid").trim().parse().unwrap()];
    let stopped = || pids.map(|pid| state(Pid::from_raw(pid)) == 'T');
    let keeper = Process::new(keepers(&host)[0].as_raw()).unwrap().stat().unwrap();
    assert_eq!((keeper.comm.as_str(), keeper.session), ("moonwarp", keeper.pid));
    host.signal(Signal::SIGTSTP);
    eventually("both are stopped", || stopped() == [true; 2]);
    host.signal(Signal::SIGCONT);
    eventually("both run", || stopped() == [false; 2]);
    host.signal(Signal::SIGTERM);
    host.finish().exits(143);
}

#[test]
fn many_children_leave_no_descriptor_behind() {
    let script = r#"
        local self = io.open("/proc/self/stat"):read("n")
        local function open() return #proc.run { "ls", "/proc/" .. self .. "/fd" }.stdout end
        local before = open()
        for _ = 1, 200 do proc.run { "true" } os.execute "true" end
        assert(open() < before + 30)"#;
    Scratch::new().script(script, &[]).succeeds();
}

fn state(pid: Pid) -> char {
    Process::new(pid.as_raw()).unwrap().stat().unwrap().state
}

#[test]
fn the_first_to_fail_is_blamed_even_if_the_keeper_wakes_late() {
    let scratch = Scratch::new();
    let worker = "echo $$ >pid$RANK; touch up$RANK; exec sleep 300";
    let host = start(&scratch, scratch.command(["launch", "-n", "2", "sh", "-c", worker]));
    until_files(&scratch, "up", 2);
    let keeper = keepers(&host)[0];
    kill(keeper, Signal::SIGSTOP).unwrap();
    eventually("the keeper is stopped", || state(keeper) == 'T');
    for (file, signal) in [("pid1", Signal::SIGKILL), ("pid0", Signal::SIGTERM)] {
        let worker = Pid::from_raw(scratch.read(file).trim().parse().unwrap());
        kill(worker, signal).unwrap();
        eventually("the worker has ended", || state(worker) == 'Z');
    }
    kill(keeper, Signal::SIGCONT).unwrap();
    host.finish().exits(137).warns("rank 1");
}

#[test]
fn a_reader_that_ctrl_c_ended_does_not_cut_the_grace_short() {
    let scratch = Scratch::new();
    let worker = "trap 'seq 100000 && touch saved; exit' INT; touch up; while :; do sleep 1; done";
    let mut command = scratch.command(["launch", "--grace", "1h", "sh", "-c", worker]);
    let mut host = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the worker is up", || scratch.path("up").exists());
    drop(host.stdout.take());
    kill(Pid::from_raw(host.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(host.wait().unwrap().code(), Some(130));
    assert!(scratch.path("saved").exists());
}

#[test]
fn a_program_that_prints_for_ever_is_stopped() {
    let scratch = Scratch::new();
    scratch.script("proc.run { 'yes' }", &[]).exits(1).warns("more than 256 MiB");
    assert_deserted(&scratch, "proc.run");
}
